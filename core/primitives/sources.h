// Primitives that bring values into a program: constants, counters and random numbers.
#pragma once

#include <functional>
#include <string>
#include <utility>

#include "core/primitives/program.h"

namespace mxcore {

/// A tensor that never changes, computed or fetched only when a back end asks for it.
/// Within one ConstantPool, equal keys mean equal contents.
struct Constant final : Primitive {
  Constant(std::string name, TensorType constant_type, std::function<Tensor()> make)
      : key(std::move(name)), type(std::move(constant_type)), evaluate(std::move(make)) {}
  std::string describe() const override;
  TensorTypes infer(const TensorTypes& inputs) const override;
  void reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;

  std::string key;
  TensorType type;
  /// Gives the contents, on any device.
  std::function<Tensor()> evaluate;
  /// If set, it is told when a pool keeps the contents in a form from which `recover` gives them back bit for bit, in
  /// host memory and for as long as it lives. What they were made from can then be dropped.
  std::function<void(const Tensor& contents, std::function<Tensor()> recover)> on_kept;
};

/// One number of rank 0.
struct Scalar final : Primitive {
  Scalar(DType scalar_dtype, double number) : dtype(scalar_dtype), value(number) {}
  std::string describe() const override;
  TensorTypes infer(const TensorTypes& inputs) const override;
  void reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;

  DType dtype;
  double value;
};

/// 0, 1, ..., count - 1.
struct Iota final : Primitive {
  Iota(DType iota_dtype, std::int64_t length) : dtype(iota_dtype), count(length) {}
  std::string describe() const override;
  TensorTypes infer(const TensorTypes& inputs) const override;
  void reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;

  DType dtype;
  std::int64_t count;
};

enum class Distribution : std::uint8_t {
  uniform,  ///< On [0, 1).
  normal,   ///< Mean 0, deviation 1.
};

/// The first elements of RandomStream(key, lane), as float32. The key is an input, so a plan can be run again.
struct Random final : Primitive {
  Random(Distribution kind, Shape random_shape, std::uint64_t stream_lane)
      : distribution(kind), shape(std::move(random_shape)), lane(stream_lane) {}
  std::string describe() const override;
  TensorTypes infer(const TensorTypes& inputs) const override;
  void reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;

  Distribution distribution;
  Shape shape;
  std::uint64_t lane;
};

/// The type of Random's input.
inline const TensorType random_key_type{DType::uint64, {}};

/// A tensor that nobody will change while the program, or a plan made from it, exists. `key` is unique to it.
Value constant(Program& program, std::string key, const Tensor& tensor);
Value scalar(Program& program, DType dtype, double value);
/// A scalar of the dtype of `like`.
Value scalar_like(Value like, double value);
Value full(Program& program, const TensorType& type, double value);
Value iota(Program& program, DType dtype, std::int64_t count);
Value random(Value key, Distribution distribution, const Shape& shape, std::uint64_t lane);

}  // namespace mxcore
