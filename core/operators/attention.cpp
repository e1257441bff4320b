// The products of multi-head attention, on projections that are interleaved as GluonNLP's transformers make them:
// [time, batch, heads * parts * width], where the parts of a head are its query, key and value, or some of those.
#include <cmath>

#include "core/base/error.h"
#include "core/operators/catalog.h"
#include "core/operators/rules.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/matmul.h"
#include "core/primitives/movement.h"

namespace mxcore {
namespace {

Value over_root_of_width(Value x) { return x * (1 / std::sqrt(static_cast<double>(x.shape()[x.rank() - 1]))); }

/// Where the queries, the keys or the values are.
struct Projection {
  std::size_t input;
  std::int64_t part;
  std::int64_t parts;
};

class Attention : public Operator {
 public:
  explicit Attention(std::vector<InputSlot> slots) : slots_(std::move(slots)) {}

  void declare(Fields& fields) override {
    fields.required("heads", heads_, "How many heads there are.").at_least(1).at_most(max_attribute);
  }
  std::vector<InputSlot> inputs() const override { return slots_; }

 protected:
  /// [batch * heads, time, width]
  Shape infer_heads(Inference& types, const Projection& projection) const {
    require_floating(types, 0);
    share_dtype(types);
    types.expect_input(projection.input, with_shape(unknown_shape(3)), "that is [time, batch, features]");
    const Shape& shape = *types.input(projection.input).shape;
    if (shape[2] != unknown && shape[2] % (heads_ * projection.parts) != 0) {
      fail("input {}, whose last axis does not divide into {} heads of {} parts",
           types.describe_input(projection.input), heads_, projection.parts);
    }
    return heads_shape(shape, projection);
  }

  Value heads(const Lowering& lowering, const Projection& projection) const {
    const Value x = lowering.inputs[projection.input];
    const Shape shape = heads_shape(x.shape(), projection);
    const Value parts = reshape(x, {shape[1], shape[0], projection.parts * shape[2]});
    return transpose(slice_axis(parts, 2, projection.part * shape[2], (projection.part + 1) * shape[2]), {1, 0, 2});
  }

  std::int64_t heads_ = 0;

 private:
  Shape heads_shape(const Shape& input, const Projection& projection) const {
    return {Shape{input[1], heads_}.count(), input[0],
            input[2] == unknown ? unknown : input[2] / heads_ / projection.parts};
  }

  std::vector<InputSlot> slots_;
};

class Scores final : public Attention {
 public:
  Scores(std::vector<InputSlot> slots, Projection queries, Projection keys)
      : Attention(std::move(slots)), queries_(queries), keys_(keys) {}

  void infer(Inference& types) const override {
    const Shape queries = infer_heads(types, queries_);
    const Shape keys = infer_heads(types, keys_);
    if (!merge(with_shape(without_axis(queries, 1)), with_shape(without_axis(keys, 1)))) {
      fail("input {} and {}, which differ in their batch or in the width of a head", types.describe_input(0),
           types.describe_input(1));
    }
    types.set_output(0, with_shape(Shape{queries[0], queries[1], keys[1]}));
  }

  Values lower(Lowering& lowering) const override {
    return {matmul(over_root_of_width(heads(lowering, queries_)), heads(lowering, keys_), {.right = true})};
  }

 private:
  Projection queries_;
  Projection keys_;
};

class WeightedValues final : public Attention {
 public:
  WeightedValues(std::string source, Projection values)
      : Attention({{std::move(source)}, {"attention"}}), values_(values) {}

  void infer(Inference& types) const override {
    const Shape values = infer_heads(types, values_);
    types.expect_input(1, with_shape(Shape{values[0], unknown, values[1]}),
                       "that is [batch * heads, queries, keys], " + because(types, 0));
    types.set_output(
        0, with_shape(Shape{(*types.input(1).shape)[1], (*types.input(0).shape)[1], Shape{heads_, values[2]}.count()}));
  }

  Values lower(Lowering& lowering) const override {
    const Value weighted = matmul(lowering.inputs[1], heads(lowering, values_));
    return {reshape(transpose(weighted, {1, 0, 2}), lowering.outputs[0].shape)};
  }

 private:
  Projection values_;
};

class DivideByRootOfWidth final : public Operator {
 public:
  void infer(Inference& types) const override {
    keep_type(types);
    require_floating(types, 0);
    require_rank_at_least(types, 0, 1);
  }
  Values lower(Lowering& lowering) const override { return {over_root_of_width(lowering.inputs[0])}; }
};

}  // namespace

void add_attention(Catalog& catalog) {
  catalog.add({"_contrib_div_sqrt_dim"}, "The data over the square root of its last extent.", DivideByRootOfWidth());
  catalog.add({"_contrib_interleaved_matmul_selfatt_qk"},
              "The scaled scores [batch * heads, time, time] of [time, batch, heads * 3 * width].",
              Scores({{"queries_keys_values"}}, {0, 0, 3}, {0, 1, 3}));
  catalog.add({"_contrib_interleaved_matmul_selfatt_valatt"},
              "The values of [time, batch, heads * 3 * width], weighted by the attention.",
              WeightedValues("queries_keys_values", {0, 2, 3}));
  catalog.add({"_contrib_interleaved_matmul_encdec_qk"},
              "The scaled scores of [queries, batch, heads * width] against [keys, batch, heads * 2 * width].",
              Scores({{"queries"}, {"keys_values"}}, {0, 0, 1}, {1, 0, 2}));
  catalog.add({"_contrib_interleaved_matmul_encdec_valatt"},
              "The values of [keys, batch, heads * 2 * width], weighted by the attention.",
              WeightedValues("keys_values", {0, 1, 2}));
}

}  // namespace mxcore
