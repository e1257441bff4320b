// The state of one compilation for the CPU.
#pragma once

#include <memory>
#include <string>

#include "core/backends/cpu/layout.h"
#include "core/backends/schedule_builder.h"

namespace mxcore::cpu_kernels {

using scheduling::Group;

/// Where a kernel writes a channels-last value.
struct PixelTarget {
  BufferId buffer = 0;
  /// The elements from the start of one pixel to that of the next. Those beyond the channels must not be touched.
  std::int64_t stride = 0;
};

/// Scratch space with a slot for each thread.
struct ThreadScratch {
  BufferId buffer = 0;
  /// The floats from one slot to the next.
  std::int64_t stride = 0;
};

class OneDnnStream;

class Scheduler final : public scheduling::ScheduleBuilder {
 public:
  using ScheduleBuilder::ScheduleBuilder;

  /// `define` with the channels last, for a kernel that can leave gaps between pixels. A value that only a Concat of
  /// channels reads is given its place in that one's output.
  PixelTarget define_pixels(ValueId value);
  /// Whether `define_pixels` did so. The Concat's output is then defined, and the value itself cannot be read.
  bool is_concatenated(ValueId value) const { return homes_[value].is_concatenated; }
  /// A new name for some bytes of a buffer.
  BufferId part(Within place, std::size_t bytes);
  /// Makes the value's buffer a part of another, so that the step which writes it writes there. False if it cannot be.
  bool relocate(ValueId value, Within place);

  /// Slots of at least `floats`, which many steps share and none may count on keeping. So a thread finds its slot in
  /// its own cache, where other scratch space was often last written by another core.
  ThreadScratch thread_scratch(std::int64_t floats);

  /// Shared by the schedule's oneDNN kernels; null until the first needs it.
  std::shared_ptr<OneDnnStream>& onednn_stream() { return onednn_stream_; }

  void add_copy(std::string name, BufferId to, const StridedView& to_view, BufferId from, const StridedView& from_view,
                DType dtype) override;

 private:
  void add_scalar(const Scalar& scalar, BufferId to) override;

  std::shared_ptr<OneDnnStream> onednn_stream_;
  ThreadScratch thread_scratch_;
};

}  // namespace mxcore::cpu_kernels
