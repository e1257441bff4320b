#include "core/primitives/normalization.h"

#include <utility>

#include "core/base/error.h"
#include "core/operators/catalog.h"
#include "core/operators/rules.h"
#include "core/primitives/differentiate.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/movement.h"

namespace mxcore {
namespace {

/// `batch_norm` with the channels along any axis.
Normalized batch_norm_along(std::int64_t axis, Value data, Value scale, Value shift, double epsilon) {
  const Shape& shape = data.shape();
  if (data.rank() == 1) {
    Normalized result = batch_norm(reshape(data, {1, shape[0]}), scale, shift, epsilon);
    result.output = reshape(result.output, shape);
    return result;
  }
  // The channels move to the second place and the other axes keep their order, which for data with the channels last
  // is the layout that back ends prefer.
  Ints order = without_axis(Shape(axes_between(0, shape.rank())), axis).extents();
  order.insert(order.begin() + 1, axis);
  Ints inverse(order.size());
  for (std::int64_t position = 0; position < shape.rank(); ++position) inverse[order[position]] = position;
  Normalized result = batch_norm(transpose(data, order), scale, shift, epsilon);
  result.output = transpose(result.output, inverse);
  return result;
}

class BatchNormOperator final : public Operator {
 public:
  enum class Kind : std::uint8_t { usual, with_relu, first_version, synchronized };
  explicit BatchNormOperator(Kind kind) : kind_(kind) {}

  void declare(Fields& fields) override {
    fields.optional("eps", epsilon_, "Added to the variance.").at_least(0);
    fields.optional("momentum", momentum_, "The share of a moving average that each training step keeps.");
    fields.optional("fix_gamma", fix_gamma_, "Scales by 1 whatever gamma holds, and gives gamma no gradient.");
    fields.optional("use_global_stats", use_stored_,
                    "Uses the moving averages in training too, and leaves them as they are.");
    fields.optional(
        "output_mean_var", with_statistics_,
        is_old() ? "Also outputs the mean and the variance." : "Also outputs the mean and 1 / sqrt(variance + eps).");
    if (kind_ == Kind::synchronized) {
      fields.hint("ndev", "How many devices shared their statistics in MXNet.");
      fields.hint("key", "The name under which they did.");
    }
    if (is_old()) return;
    fields.optional("axis", axis_, "The axis of the channels.");
    fields.hint("cudnn_off", "Kept MXNet from using cuDNN.");
    fields.hint("min_calib_range", "The least output seen in calibrating for quantisation.");
    fields.hint("max_calib_range", "The greatest output seen in calibrating for quantisation.");
  }

  std::vector<InputSlot> inputs() const override {
    return {{"data"},
            {"gamma", Role::parameter},
            {"beta", Role::parameter},
            {"moving_mean", Role::auxiliary, R"(["zero", {}])"},
            {"moving_var", Role::auxiliary, R"(["one", {}])"}};
  }
  Strings outputs() const override { return with_statistics_ ? Strings{"output", "mean", "var"} : Strings{"output"}; }
  std::size_t hidden_outputs() const override {
    return (with_statistics_ ? 0 : 2) + (kind_ == Kind::with_relu ? 1 : 0);
  }

  void infer(Inference& types) const override {
    keep_type(types);
    require_floating(types, 0);
    const PartialType& data = types.input(0);
    PartialType vector = with_shape(Shape{data.shape ? (*data.shape)[axis_of(types, 0, axis_)] : unknown});
    if (data.dtype) vector.dtype = working_dtype(*data.dtype);
    const std::string reason = text("that is one number for each channel along axis {}, {}", axis_, because(types, 0));
    for (std::size_t index = gamma; index <= moving_variance; ++index) types.expect_input(index, vector, reason);
    for (std::size_t index = 1; index < types.output_count(); ++index) types.set_output(index, vector);
  }

  Values lower(Lowering& lowering) const override {
    const Values& inputs = lowering.inputs;
    const Value data = cast(inputs[0], inputs[gamma].dtype());
    const std::int64_t axis = normalize_axis(axis_, data.rank());
    const Value scale = fix_gamma_ ? full(lowering.program, inputs[gamma].type(), 1) : inputs[gamma];
    // An empty batch has no statistics, and must not spoil the moving averages.
    const bool from_batch = lowering.training && !use_stored_ && data.shape().count() > 0;

    Normalized result{{}, inputs[moving_mean], inputs[moving_variance]};
    if (from_batch) {
      result = batch_norm_along(axis, inputs[0], scale, inputs[beta], epsilon_);
      update(lowering, moving_mean, result.mean);
      update(lowering, moving_variance, result.variance);
    } else {
      const Value factor = scale / deviation(result.variance);
      result.output = scale_and_shift(data, factor, inputs[beta] - (result.mean * factor), axis);
    }
    if (kind_ == Kind::with_relu) result.output = map(Function::relu, result.output);
    const Value output = cast(result.output, inputs[0].dtype());
    if (!with_statistics_) return {output};
    return {output, stop_gradient(result.mean),
            stop_gradient(is_old() ? result.variance : 1.0 / deviation(result.variance))};
  }

 private:
  enum Input : std::uint8_t { gamma = 1, beta, moving_mean, moving_variance };

  /// Whether it has the options and the outputs of MXNet's first BatchNorm.
  bool is_old() const { return kind_ == Kind::first_version || kind_ == Kind::synchronized; }

  Value deviation(Value variance) const { return map(Function::sqrt, variance + epsilon_); }

  void update(Lowering& lowering, std::size_t average, Value seen) const {
    lowering.updates.emplace_back(average, (lowering.inputs[average] * momentum_) + (seen * (1 - momentum_)));
  }

  Kind kind_;
  double epsilon_ = 1e-3;
  double momentum_ = 0.9;
  bool fix_gamma_ = true;
  bool use_stored_ = false;
  bool with_statistics_ = false;
  std::int64_t axis_ = 1;
};

}  // namespace

void add_normalization(Catalog& catalog) {
  using Kind = BatchNormOperator::Kind;
  catalog.add({"BatchNorm", "CuDNNBatchNorm"},
              "Normalises each channel, by the batch's statistics in training and by their moving averages otherwise.",
              BatchNormOperator(Kind::usual));
  catalog.add({"BatchNorm_v1"}, "The old BatchNorm, whose channels lie along axis 1.",
              BatchNormOperator(Kind::first_version));
  catalog.add({"_contrib_BatchNormWithReLU"}, "BatchNorm and then relu.", BatchNormOperator(Kind::with_relu));
  catalog.add({"_contrib_SyncBatchNorm"}, "BatchNorm along axis 1. In training each device uses its own statistics.",
              BatchNormOperator(Kind::synchronized));
}

}  // namespace mxcore
