// The one interface through which all computation reaches a device.
#pragma once

#include <memory>
#include <string_view>

#include "core/backends/constant_pool.h"
#include "core/backends/kernel_options.h"
#include "core/backends/schedule.h"
#include "core/primitives/program.h"
#include "core/tensor/device.h"

namespace mxcore {

struct CompileSettings {
  /// How many host threads a kernel may use. Results may depend on it, but not on how many really run.
  int threads = 1;
  /// Where the program's constants are kept, in whatever form the back end wants them. Never null.
  ConstantPool* constants = nullptr;
  KernelOptions kernels;
};

/// Turns programs into kernels for one device, whose memory and stream are its Device. Any thread may call it.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual Device& device() const = 0;
  virtual bool supports(const Program& program, const Instruction& instruction) const = 0;
  /// Chooses fusions, layouts and kernels for a program whose instructions are all supported and all needed.
  virtual Schedule compile(const Program& program, const CompileSettings& settings) const = 0;
};

Backend& backend_of(Device& device);

/// The device called "cpu", "cpu:1", "gpu:0" and so on. Fails with Fault::device if there is none.
Device& find_device(std::string_view name);

/// Makes a back end's device known by name, for the life of the process.
Backend& register_backend(std::unique_ptr<Backend> backend);

}  // namespace mxcore
