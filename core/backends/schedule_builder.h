// The state of one compilation: which buffer holds each value, in which layout, and the steps so far.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/backends/backend.h"
#include "core/backends/layout.h"
#include "core/primitives/movement.h"

namespace mxcore::scheduling {

/// Instructions that one kernel runs together, in the program's order.
using Group = std::vector<const Instruction*>;

class ScheduleBuilder {
 public:
  ScheduleBuilder(const Program& program, Device& device, const CompileSettings& settings);
  ScheduleBuilder(const ScheduleBuilder&) = delete;
  ScheduleBuilder& operator=(const ScheduleBuilder&) = delete;
  virtual ~ScheduleBuilder() = default;

  const Program& program() const { return program_; }
  const TensorType& type(ValueId value) const { return program_.type(value); }
  const Shape& shape(ValueId value) const { return program_.type(value).shape; }
  int threads() const { return settings_.threads; }
  const KernelOptions& options() const { return settings_.kernels; }

  /// The instructions that read a value, once for each input that names it.
  const std::vector<const Instruction*>& users(ValueId value) const { return users_[value]; }
  bool is_result(ValueId value) const { return is_result_[value]; }
  /// The instruction that alone needs the value, if it is in the stage of the value's own.
  const Instruction* sole_user(ValueId value) const;

  /// The layout in which the value was made, and in which reading it is free.
  Layout layout(ValueId value) const { return homes_[value].layout; }
  StridedView view(ValueId value) const { return {shape(value), strides_of(shape(value), layout(value))}; }
  /// The value's buffer in a layout. A step that converts it is added if none has yet.
  BufferId read(ValueId value, Layout layout);
  BufferId read(ValueId value) { return read(value, layout(value)); }
  /// A new buffer that holds the value from now on.
  BufferId define(ValueId value, Layout layout);
  /// Says that an existing buffer holds the value.
  void alias(ValueId value, BufferId buffer, Layout layout);
  /// A buffer that no value names.
  BufferId scratch(std::size_t bytes) { return schedule_.add_buffer(bytes); }
  /// A Constant in a kernel's own format, from the pool: see ConstantPool::packed.
  BufferId packed(const Constant& constant, std::string_view format, const ConstantPool::Conversion& pack,
                  const ConstantPool::Conversion& unpack = {});

  /// What a forward kernel keeps for its gradient, by the value that it computed.
  std::unordered_map<ValueId, BufferId>& workspaces() { return workspaces_; }

  /// Steps get this stage and label.
  void set_stage(int stage) { stage_ = stage; }
  void set_label(std::string label) { label_ = std::move(label); }
  void add_step(Step step);
  std::span<const Step> steps() const { return schedule_.steps; }
  Step& last_step() { return schedule_.steps.back(); }
  /// A step that reads an instruction's inputs and defines its outputs, all row-major. It lacks only its kernel.
  Step row_major_step(const Instruction& instruction);
  /// Adds a step that copies between views of two buffers.
  virtual void add_copy(std::string name, BufferId to, const StridedView& to_view, BufferId from,
                        const StridedView& from_view, DType dtype) = 0;
  /// These keep the layout of their input where they can, and copy nothing where they need not.
  void add_reshape(const Instruction& instruction);
  void add_strided_copy(const Instruction& instruction);

  /// Notes the row-major buffer of each result of the current stage.
  void finish_stage();
  Schedule take_schedule() { return std::move(schedule_); }

 protected:
  /// Adds a step that writes the number.
  virtual void add_scalar(const Scalar& scalar, BufferId to) = 0;

  struct Home {
    Layout layout = Layout::row_major;
    std::array<std::optional<BufferId>, 2> buffers;
    bool is_concatenated = false;
  };
  /// Constants and scalars get a buffer only if some kernel wants them in one.
  BufferId materialize(ValueId value);

  const Program& program_;
  Device& device_;
  CompileSettings settings_;
  Schedule schedule_;
  std::vector<Home> homes_;
  std::vector<std::vector<const Instruction*>> users_;
  std::vector<bool> is_result_;
  std::unordered_map<ValueId, BufferId> workspaces_;
  int stage_ = 0;
  std::string label_;
};

}  // namespace mxcore::scheduling
