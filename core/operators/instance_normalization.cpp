#include "core/operators/instance_normalization.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/operators/catalog.h"
#include "core/operators/padding.h"
#include "core/operators/repeating.h"
#include "core/operators/rules.h"
#include "core/primitives/differentiate.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/movement.h"
#include "core/primitives/normalization.h"
#include "core/primitives/reduction.h"

namespace mxcore {
namespace {

/// `average` gives statistics, and `spread` makes them broadcast to `x`.
Standardized standardize_by(Value x, const std::function<Value(Value)>& average,
                            const std::function<Value(Value)>& spread, double epsilon) {
  const Value centre = average(x);
  // Not mean(x * x) - mean(x) ^ 2, which loses the variance of data that lies far from 0.
  const Value centred = x - spread(centre);
  const Value deviation = map(Function::sqrt, average(centred * centred) + epsilon);
  return {centred * spread(1.0 / deviation), centre, deviation};
}

/// An operator that standardises its data, and then scales and shifts it by learned vectors.
class Standardizing : public Operator {
 public:
  explicit Standardizing(double epsilon) : epsilon_(epsilon) {}

  std::vector<InputSlot> inputs() const final {
    return {{"data"}, {"gamma", Role::parameter}, {"beta", Role::parameter}};
  }
  Strings outputs() const final { return with_statistics_ ? Strings{"output", "mean", "std"} : Strings{"output"}; }
  std::size_t hidden_outputs() const final { return with_statistics_ ? 0 : 2; }

 protected:
  void declare_epsilon(Fields& fields) { fields.optional("eps", epsilon_, "Added to the variance.").at_least(0); }
  void declare_statistics(Fields& fields) {
    fields.optional("output_mean_var", with_statistics_, "Also outputs the mean and sqrt(variance + eps).");
  }

  static void infer_data(Inference& types, std::int64_t least_rank) {
    share_dtype(types);
    share_shape(types, 0, 1);
    require_floating(types, 0);
    require_rank_at_least(types, 0, least_rank);
    for (std::size_t index = 1; index < types.output_count(); ++index) {
      types.set_output(index, with_dtype(types.input(0).dtype));
    }
  }

  static void infer_rest(Inference& types, std::int64_t length, std::string_view meaning, const Shape& statistics) {
    for (const std::size_t index : {1, 2}) {
      types.expect_input(index, with_shape(Shape{length}),
                         text("that is one number for each {}, {}", meaning, because(types, 0)));
    }
    for (std::size_t index = 1; index < types.output_count(); ++index) types.set_output(index, with_shape(statistics));
  }

  static Value working(Value x) { return cast(x, working_dtype(x.dtype())); }

  /// A vector that is shorter than the axis has one element for each run of positions.
  Values finish(const Lowering& lowering, const Standardized& result, std::int64_t axis) const {
    const auto vector = [&](Value given) {
      const std::int64_t length = given.shape()[0];
      return working(length == 0 ? given : repeat(given, {result.output.shape()[axis] / length}));
    };
    const DType dtype = lowering.inputs[0].dtype();
    const Value output =
        cast(scale_and_shift(result.output, vector(lowering.inputs[1]), vector(lowering.inputs[2]), axis), dtype);
    if (!with_statistics_) return {output};
    return {output, stop_gradient(cast(result.mean, dtype)), stop_gradient(cast(result.deviation, dtype))};
  }

  double epsilon() const { return epsilon_; }

 private:
  double epsilon_;
  bool with_statistics_ = false;
};

class InstanceNorm final : public Standardizing {
 public:
  InstanceNorm() : Standardizing(1e-3) {}

  void declare(Fields& fields) override { declare_epsilon(fields); }

  void infer(Inference& types) const override {
    infer_data(types, 3);
    if (const std::optional<Shape> data = types.input(0).shape) infer_rest(types, (*data)[1], "channel", {});
  }

  Values lower(Lowering& lowering) const override {
    const Value x = working(lowering.inputs[0]);
    return finish(lowering, standardize(x, axes_between(2, x.rank()), epsilon()), 1);
  }
};

class LayerNorm final : public Standardizing {
 public:
  LayerNorm() : Standardizing(1e-5) {}

  void declare(Fields& fields) override {
    fields.optional("axis", axis_, "The axis along which the statistics are taken.");
    declare_epsilon(fields);
    declare_statistics(fields);
  }

  void infer(Inference& types) const override {
    infer_data(types, 1);
    const std::optional<Shape> data = types.input(0).shape;
    if (!data) return;
    const std::int64_t axis = axis_of(types, 0, axis_);
    infer_rest(types, (*data)[axis], text("position along axis {}", axis_), with_extent(*data, axis, 1));
  }

  Values lower(Lowering& lowering) const override {
    const Value x = working(lowering.inputs[0]);
    const std::int64_t axis = normalize_axis(axis_, x.rank());
    return finish(lowering, standardize(x, {axis}, epsilon()), axis);
  }

 private:
  std::int64_t axis_ = -1;
};

class GroupNorm final : public Standardizing {
 public:
  GroupNorm() : Standardizing(1e-5) {}

  void declare(Fields& fields) override {
    fields.optional("num_groups", groups_, "How many groups the channels form.").at_least(1).at_most(max_attribute);
    declare_epsilon(fields);
    declare_statistics(fields);
  }

  void infer(Inference& types) const override {
    infer_data(types, 3);
    const std::optional<Shape> data = types.input(0).shape;
    if (!data) return;
    const std::int64_t channels = (*data)[1];
    if (channels != unknown && channels % groups_ != 0) {
      fail("input {}, whose {} channels are not a multiple of num_groups = {}", types.describe_input(0), channels,
           groups_);
    }
    // MXNet 1 has a gamma and a beta for each group, and MXNet 2 for each channel.
    std::int64_t length = groups_;
    for (const std::size_t index : {2, 1}) {
      const std::optional<Shape>& given = types.input(index).shape;
      if (!given || given->rank() != 1) continue;
      const bool open = (*given)[0] == unknown || channels == unknown;
      if (open || (*given)[0] == channels) length = (*given)[0];
    }
    infer_rest(types, length, "group or for each channel", {(*data)[0], groups_});
  }

  Values lower(Lowering& lowering) const override {
    return finish(lowering, standardize_groups(working(lowering.inputs[0]), groups_, epsilon()), 1);
  }

 private:
  std::int64_t groups_ = 1;
};

class L2Normalization final : public Operator {
 public:
  void declare(Fields& fields) override {
    fields.optional("eps", epsilon_, "Added to the sum of squares.").at_least(0);
    fields.optional("mode", mode_, "The sum spans axis 1, all axes after the first, or all after the second.")
        .one_of({"channel", "instance", "spatial"});
  }

  std::size_t hidden_outputs() const override { return 1; }

  void infer(Inference& types) const override {
    keep_type(types);
    require_floating(types, 0);
    require_rank_at_least(types, 0, mode_ == "spatial" ? 3 : mode_ == "channel" ? 2 : 1);
  }

  Values lower(Lowering& lowering) const override {
    return {in_working_dtype(lowering.inputs[0], [&](Value x) {
      const Ints axes = axes_between(mode_ == "spatial" ? 2 : 1, mode_ == "channel" ? 2 : x.rank());
      return x / map(Function::sqrt, sum(x * x, axes) + epsilon_);
    })};
  }

 private:
  double epsilon_ = 1e-10;
  std::string mode_ = "instance";
};

class LocalResponseNorm final : public Operator {
 public:
  void declare(Fields& fields) override {
    fields.optional("alpha", alpha_, "Multiplies the mean of the squares.");
    fields.optional("beta", beta_, "The power to which the divisor is raised.");
    fields.optional("knorm", bias_, "Added to the divisor before that.");
    fields.required("nsize", size_, "How many channels take part; an odd number.").at_least(1).at_most(max_attribute);
  }

  void validate() const override {
    if (size_ % 2 == 0) fail("option \"nsize\" is {}, expected an odd number", size_);
  }

  std::size_t hidden_outputs() const override { return 1; }

  void infer(Inference& types) const override {
    keep_type(types);
    require_floating(types, 0);
    require_rank_at_least(types, 0, 2);
  }

  Values lower(Lowering& lowering) const override {
    return {in_working_dtype(lowering.inputs[0],
                             [&](Value x) { return local_response_norm(x, size_, alpha_, beta_, bias_); })};
  }

 private:
  double alpha_ = 1e-4;
  double beta_ = 0.75;
  double bias_ = 2;
  std::int64_t size_ = 1;
};

}  // namespace

Standardized standardize(Value x, const Ints& axes, double epsilon) {
  return standardize_by(x, [&](Value each) { return mean(each, axes); }, std::identity(), epsilon);
}

Standardized standardize_groups(Value x, std::int64_t groups, double epsilon) {
  // Only the statistics are regrouped, so the data stays in whatever layout it has.
  const std::int64_t batch = x.shape()[0];
  const std::int64_t members = x.shape()[1] / groups;
  const auto average = [&](Value each) {
    const Value of_channels = mean(each, axes_between(2, x.rank()));
    return reshape(mean(reshape(of_channels, {batch, groups, members}), {2}), {batch, groups});
  };
  Shape channels = x.shape().slice(0, 2);
  while (channels.rank() < x.rank()) channels.push_back(1);
  return standardize_by(x, average, [&](Value each) { return reshape(repeat(each, {1, members}), channels); }, epsilon);
}

Value local_response_norm(Value x, std::int64_t size, double alpha, double beta, double bias) {
  const std::int64_t channels = x.shape()[1];
  Ints before(x.rank());
  Ints after(x.rank());
  before[1] = std::min((size - 1) / 2, channels);
  after[1] = std::min(size / 2, channels);
  constexpr std::int64_t widest = 1 << 12;  // Each channel of the window is a step of the program.
  if (before[1] + after[1] >= widest) fail(Fault::unsupported, "the window may span at most {} channels", widest);
  const Value squares = pad(x * x, before, after);
  Value total = slice_axis(squares, 1, 0, channels);
  for (std::int64_t shift = 1; shift <= before[1] + after[1]; ++shift) {
    total = total + slice_axis(squares, 1, shift, shift + channels);
  }
  const Value base = (total * (alpha / static_cast<double>(size))) + bias;
  // The usual power is much faster as two roots.
  if (beta == 0.75) return x / map(Function::sqrt, base * map(Function::sqrt, base));
  return x * map(Function::power, base, -beta);
}

void add_instance_normalization(Catalog& catalog) {
  catalog.add({"InstanceNorm"}, "Normalises each channel of each sample.", InstanceNorm());
  catalog.add({"LayerNorm"}, "Normalises each run of elements along an axis.", LayerNorm());
  catalog.add({"GroupNorm"}, "Normalises each group of channels of each sample.", GroupNorm());
  catalog.add({"L2Normalization"}, "Divides by the Euclidean norm of each sample, position or channel.",
              L2Normalization());
  catalog.add({"LRN"}, "Divides each element by a power of the squares in the channels around it.",
              LocalResponseNorm());
}

}  // namespace mxcore
