// A graph bound to mutable tensors, run forwards and backwards.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "core/executor/bindings.h"
#include "core/executor/settings.h"
#include "core/graph/infer.h"
#include "core/graph/symbol.h"
#include "core/tensor/tensor.h"

namespace mxcore {

/// Every run reads the bound tensors afresh, so a write to one reaches the next run. One thread at a time may use it.
class Executor {
 public:
  Executor(Symbol symbol, const Bindings& bindings, const RunSettings& settings = {});
  Executor(Executor&&) noexcept;
  Executor& operator=(Executor&&) noexcept;
  ~Executor();

  const Symbol& symbol() const;
  Device& device() const;
  const RunSettings& settings() const;
  /// The tensor of each variable, in the order of Symbol::variables.
  const NamedTensors& values() const;
  /// The requested gradients, in the same order. Some may be row-sparse: see `row_sparse_gradients`.
  const NamedTensors& gradients() const;
  /// Each forward pass overwrites these.
  const NamedTensors& outputs() const;

  /// Gives some inputs new shapes or dtypes. Labels, and inputs that are listed without a shape, follow by inference;
  /// every other variable must still fit. Each value, gradient and output whose type changes becomes a new tensor of
  /// zeros. Plans for recent shapes are kept.
  void reshape(const NamedTypes& inputs);

  /// Copies tensors into the variables of their names, which have their shapes. It converts them. From host memory to
  /// a GPU they travel while that works on earlier passes. If any is refused, none is copied.
  void feed(const NamedTensors& inputs);

  void forward(bool training);
  /// Computes the gradients of the last forward pass, and if that was for training, updates auxiliary states.
  /// `output_gradients` are in the order of the outputs. That of a loss may be none, or be left off the end.
  /// `finished` gets each gradient and auxiliary state as soon as all work on it is done or queued.
  /// For a row-sparse gradient it gets parts, which belong to that gradient only once the call has returned.
  void backward(std::span<const Tensor> output_gradients = {}, const std::function<void(const Tensor&)>& finished = {});

  /// Random draws are a function of the seed and of this counter, which each forward pass advances if it is for
  /// training or draws anything.
  std::uint64_t random_counter() const;
  void set_random_counter(std::uint64_t counter);

  /// With the precision float16, a backward pass multiplies what it starts from by this float32 scalar, so that small
  /// gradients do not vanish, and divides its results by it. It may be on any device, and is read afresh by each pass.
  /// It is 1 at first.
  const Tensor& loss_scale() const;
  void set_loss_scale(Tensor scale);

  /// The steps of a forward pass, and for training those of the backward pass too.
  std::string listing(bool training);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace mxcore
