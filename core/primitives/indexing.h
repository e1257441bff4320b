// Primitives that read and write at positions which a tensor gives. Axes are counted from the front.
//
// Indices are int64, and one outside [0, length) names nothing: it reads 0, and what it would write is dropped.
// An operator that wants another meaning first passes them through `clamped`, `wrapped`, `from_either_end` or
// `checked`.
#pragma once

#include "core/primitives/program.h"

namespace mxcore {

/// (data [outer, length, inner], indices [outer or 1, count, inner or 1]) -> [outer, count, inner], where
/// output[o, c, i] = data[o, indices[o, c, i], i].
struct Gather final : Primitive {
  std::string describe() const override;
  TensorTypes infer(const TensorTypes& inputs) const override;
  Values gradient(const Backward& backward) const override;
  void reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;
};

/// What an update does to its place. Updates apply in order, so of several that overwrite one place the last stays.
enum class Update : std::uint8_t { overwrite, add };

/// (data, indices, updates) -> the data, with the updates applied to the places that Gather would have read them from.
struct Scatter final : Primitive {
  explicit Scatter(Update kind) : update(kind) {}
  std::string describe() const override;
  TensorTypes infer(const TensorTypes& inputs) const override;
  Values gradient(const Backward& backward) const override;
  void reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;

  Update update;
};

/// Gives its int64 input, and makes the run fail if an element is outside [-length, length), or with `from_front`
/// outside [0, length).
struct CheckIndices final : Primitive {
  CheckIndices(std::int64_t extent, bool only_from_front) : length(extent), from_front(only_from_front) {}
  std::string describe() const override;
  TensorTypes infer(const TensorTypes& inputs) const override;
  void reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;

  std::int64_t length;
  bool from_front;
};

// The functions below take indices of any dtype, and drop their fractions.

/// Whole slices, as NumPy's `take`: the axes of `indices` stand where `axis` stood. The first `batch_axes` axes, which
/// is at most `axis`, are common to both, so that each sample has indices of its own.
Value gather(Value x, Value indices, std::int64_t axis, std::int64_t batch_axes = 0);
/// Single elements, as NumPy's `take_along_axis`. `indices` has the rank of `x`, and along each other axis its extent
/// or 1.
Value gather_elements(Value x, Value indices, std::int64_t axis);
/// (x [batch..., k axes, rest...], indices [batch..., places..., k]) -> [batch..., places..., rest...].
Value gather_nd(Value x, Value indices, std::int64_t batch_axes = 0);

// Each is the reverse of the gather of its name, and `updates` is broadcast to the shape which that gives.
Value scatter(Update update, Value x, Value indices, Value updates, std::int64_t axis, std::int64_t batch_axes = 0);
Value scatter_elements(Update update, Value x, Value indices, Value updates, std::int64_t axis);
Value scatter_nd(Update update, Value x, Value indices, Value updates, std::int64_t batch_axes = 0);

/// Each index moved to the nearer end of [0, length).
Value clamped(Value indices, std::int64_t length);
/// Each index modulo `length`.
Value wrapped(Value indices, std::int64_t length);
/// Negative indices count from the end, as in Python. Those beyond either end stay outside.
Value from_either_end(Value indices, std::int64_t length);
/// The same, but one beyond either end is an error when the program runs.
Value checked(Value indices, std::int64_t length);
/// One outside [0, length) is an error when the program runs.
Value checked_from_front(Value indices, std::int64_t length);

}  // namespace mxcore
