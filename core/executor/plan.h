// A program compiled for one device. Running it allocates nothing.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/backends/constant_pool.h"
#include "core/backends/kernel_options.h"
#include "core/primitives/program.h"
#include "core/tensor/tensor.h"

namespace mxcore {

/// The memory of intermediates. Plans that take turns can share one, which grows to the largest's need.
class Arena {
 public:
  /// At least `bytes` on `device`. The contents are lost if it has to grow.
  const Tensor& reserve(std::size_t bytes, Device& device);

 private:
  Tensor memory_;
};

struct PlanSettings {
  /// 0 for the default.
  int threads = 0;
  /// If given, whatever depends on constants alone is computed once and kept there.
  ConstantPool* constants = nullptr;
  /// False gives each intermediate memory of its own, to tell a fault of the memory plan from any other.
  bool reuse_memory = true;
  KernelOptions kernels;
  /// With one of 16 bits, the program goes through `mix_precision`.
  DType precision = DType::float32;
  /// What profiles call the first stage; a later one is "backward". It must be a literal.
  const char* phase = "forward";
};

/// One thread at a time may run a plan.
class Plan {
 public:
  Plan(const Program& program, Device& device, const PlanSettings& settings = {});
  Plan(Plan&&) noexcept;
  Plan& operator=(Plan&&) noexcept;
  ~Plan();

  /// Runs every stage, or queues it on the device. Tensors are on the plan's device and have the program's types.
  /// An output, or an input that is updated, overlaps no other tensor. An input that is not used may be none.
  void run(std::span<const Tensor> inputs, std::span<const Tensor> outputs, Arena& arena);
  /// Runs one stage. Each needs the tensors and the arena as the stage before left them, and may spoil what it read
  /// in the arena. Tensors that the stage does not touch may be none. `finished` gets each output and updated input
  /// as soon as the last step that touches it has run or is queued.
  void run_stage(int stage, std::span<const Tensor> inputs, std::span<const Tensor> outputs, Arena& arena,
                 const std::function<void(const Tensor&)>& finished = {});
  /// Runs every stage into new output tensors.
  std::vector<Tensor> run(std::span<const Tensor> inputs, Arena& arena);

  const TensorTypes& output_types() const;
  bool uses_input(std::size_t index) const;
  std::size_t arena_bytes() const;
  /// A line for each step, with its kernel's name and the node that it came from.
  std::string listing() const;

 private:
  struct Compiled;
  std::unique_ptr<Compiled> compiled_;
};

}  // namespace mxcore
