#include "core/operators/matrices.h"

#include <algorithm>

#include "core/base/axes.h"
#include "core/base/error.h"
#include "core/operators/catalog.h"
#include "core/operators/rules.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/matmul.h"
#include "core/primitives/movement.h"

namespace mxcore {
namespace {

Shape batch_of(const Shape& shape) { return shape.slice(0, std::max<std::int64_t>(shape.rank() - 2, 0)); }

void expect_equal_extents(std::int64_t left, std::int64_t right) {
  if (left != right && left != unknown && right != unknown) {
    fail("the axes to sum over have the extents {} and {}, expected one extent", left, right);
  }
}

/// Products whose two operands have one floating dtype, and whose shapes give that of the output.
class Product : public Operator {
 public:
  std::vector<InputSlot> inputs() const override { return {{"a"}, {"b"}}; }

  void infer(Inference& types) const override {
    require_floating(types, 0);
    share_dtype(types);
    const std::optional<Shape>& left = types.input(0).shape;
    const std::optional<Shape>& right = types.input(1).shape;
    if (!left || !right) return;
    const auto place = [&] { return text("input {} and {}", types.describe_input(0), types.describe_input(1)); };
    types.set_output(0, with_shape(within(place, [&] { return output_shape(*left, *right); })));
  }

 private:
  virtual Shape output_shape(const Shape& left, const Shape& right) const = 0;
};

/// alpha * op(A) * op(B) + beta * C, for each matrix of a batch.
class BatchedProduct final : public Product {
 public:
  enum class Kind : std::uint8_t { batch_dot, gemm2, gemm };
  explicit BatchedProduct(Kind kind) : kind_(kind) {}

  void declare(Fields& fields) override {
    fields.optional("transpose_a", transposed_.left, "Transposes each matrix of the first input.");
    fields.optional("transpose_b", transposed_.right, "Transposes each matrix of the second input.");
    if (kind_ == Kind::batch_dot) {
      fields.optional("forward_stype", storage_, "Storage of the output.").one_of({"default"});
      return;
    }
    fields.optional("alpha", alpha_, "Multiplies the product.");
    if (kind_ == Kind::gemm) fields.optional("beta", beta_, "Multiplies C.");
    fields.optional("axis", row_axis_, "The axis of the matrices' rows. That of their columns is the last.");
  }

  std::vector<InputSlot> inputs() const override {
    if (kind_ == Kind::batch_dot) return {{"lhs"}, {"rhs"}};
    if (kind_ == Kind::gemm2) return {{"A"}, {"B"}};
    return {{"A"}, {"B"}, {"C"}};
  }

  void infer(Inference& types) const override {
    require_rank_at_least(types, 0, 2);
    Product::infer(types);
    if (kind_ != Kind::gemm) return;
    types.expect_input(2, with_shape(types.output(0).shape), "that is the shape of the product");
    share_shape(types, 2, 3);
  }

  Values lower(Lowering& lowering) const override {
    const Values& inputs = lowering.inputs;
    const std::int64_t rank = inputs[0].rank();
    Ints order = axes_between(0, rank);
    std::swap(order[normalize_axis(row_axis_, rank)], order[rank - 2]);
    Value result = transpose(matmul(transpose(inputs[0], order), transpose(inputs[1], order), transposed_), order);
    if (alpha_ != 1) result = result * alpha_;
    if (kind_ == Kind::gemm && beta_ != 0) result = result + (beta_ == 1 ? inputs[2] : inputs[2] * beta_);
    return {result};
  }

 private:
  Shape output_shape(const Shape& left, const Shape& right) const override {
    if (left.rank() != right.rank()) fail("they have different numbers of axes");
    const std::int64_t rows = normalize_axis(row_axis_, left.rank());
    const std::int64_t columns = left.rank() - 1;
    if (rows == columns) fail("axis = {} is the last axis, which is that of the columns", row_axis_);
    expect_equal_extents(left[transposed_.left ? rows : columns], right[transposed_.right ? columns : rows]);
    const auto as_output = [&](const Shape& operand) {
      return with_shape(with_extent(with_extent(operand, rows, left[transposed_.left ? columns : rows]), columns,
                                    right[transposed_.right ? rows : columns]));
    };
    const std::optional<PartialType> output = merge(as_output(left), as_output(right));
    if (!output) fail("their batch axes differ");
    return *output->shape;
  }

  Kind kind_;
  Transposed transposed_;
  std::optional<std::string> storage_;
  double alpha_ = 1;
  double beta_ = 1;
  std::int64_t row_axis_ = -2;
};

class BroadcastProduct final : public Product {
 public:
  Strings outputs() const override { return {"out"}; }
  Values lower(Lowering& lowering) const override { return {broadcast_matmul(lowering.inputs[0], lowering.inputs[1])}; }

 private:
  Shape output_shape(const Shape& left, const Shape& right) const override {
    return broadcast_matmul_shape(left, right);
  }
};

/// Sums products over pairs of axes. The output has the other axes of the left operand, and then those of the right.
class Contraction final : public Product {
 public:
  enum class Kind : std::uint8_t { dot, listed_axes, counted_axes };
  explicit Contraction(Kind kind) : kind_(kind) {}

  void declare(Fields& fields) override {
    if (kind_ == Kind::listed_axes) {
      fields.required("a_axes_summed", left_axes_, "The axes of a to sum over.");
      fields.required("b_axes_summed", right_axes_, "The axis of b that each of them meets.");
    } else if (kind_ == Kind::counted_axes) {
      fields.required("axes", count_, "How many of the last axes of a meet the first of b.").at_least(0);
    }
  }

  void validate() const override {
    if (left_axes_.size() != right_axes_.size()) fail("a_axes_summed and b_axes_summed differ in length");
  }

  Values lower(Lowering& lowering) const override {
    const Value left = lowering.inputs[0];
    const Value right = lowering.inputs[1];
    const auto [left_axes, right_axes] = summed_axes(left.rank(), right.rank());
    const Ints left_rest = other_axes(left_axes, left.rank());
    const Ints right_rest = other_axes(right_axes, right.rank());
    return {reshape(matmul(as_matrix(left, left_rest, left_axes), as_matrix(right, right_axes, right_rest)),
                    lowering.outputs[0].shape)};
  }

 private:
  static Value as_matrix(Value x, const Ints& rows, const Ints& columns) {
    Ints order = rows;
    order.insert(order.end(), columns.begin(), columns.end());
    return reshape(transpose(x, order), {extents_at(x.shape(), rows).count(), extents_at(x.shape(), columns).count()});
  }

  std::pair<Ints, Ints> summed_axes(std::int64_t left, std::int64_t right) const {
    if (kind_ == Kind::listed_axes) return {normalize_axes(left_axes_, left), normalize_axes(right_axes_, right)};
    if (kind_ == Kind::dot) {
      if (left == 0 || right == 0) return {};
      return {Ints{left - 1}, Ints{std::max<std::int64_t>(right - 2, 0)}};
    }
    if (count_ > std::min(left, right)) fail("they do not both have {} axes to sum over", count_);
    return {axes_between(left - count_, left), axes_between(0, count_)};
  }

  Shape output_shape(const Shape& left, const Shape& right) const override {
    const auto [left_axes, right_axes] = summed_axes(left.rank(), right.rank());
    for (std::size_t pair = 0; pair < left_axes.size(); ++pair) {
      expect_equal_extents(left[left_axes[pair]], right[right_axes[pair]]);
    }
    return joined({extents_at(left, other_axes(left_axes, left.rank())),
                   extents_at(right, other_axes(right_axes, right.rank()))});
  }

  Kind kind_;
  Ints left_axes_;
  Ints right_axes_;
  std::int64_t count_ = 0;
};

}  // namespace

Shape broadcast_matmul_shape(const Shape& left, const Shape& right) {
  if (left.rank() == 0 || right.rank() == 0) fail("an operand of a matrix product needs at least 1 axis");
  expect_equal_extents(left[left.rank() - 1], right[batch_of(right).rank()]);
  Shape output = broadcast_shapes(batch_of(left), batch_of(right));
  if (left.rank() > 1) output.push_back(left[left.rank() - 2]);
  if (right.rank() > 1) output.push_back(right[right.rank() - 1]);
  return output;
}

Value broadcast_matmul(Value left, Value right) {
  const Shape output = broadcast_matmul_shape(left.shape(), right.shape());
  const std::int64_t last = left.rank() - 1;
  const std::int64_t depth = left.shape()[last];
  const Shape right_matrix = {depth, right.rank() > 1 ? right.shape()[right.rank() - 1] : 1};
  if (batch_of(right.shape()).count() == 1) {
    // One matrix serves the whole batch, which is then more rows of one product.
    return reshape(matmul(reshape(left, {left.shape().count(0, last), depth}), reshape(right, right_matrix)), output);
  }
  const Shape batch = broadcast_shapes(batch_of(left.shape()), batch_of(right.shape()));
  const Shape left_matrix = {last > 0 ? left.shape()[last - 1] : 1, depth};
  return reshape(
      matmul(broadcast_to(left, joined({batch, left_matrix})), broadcast_to(right, joined({batch, right_matrix}))),
      output);
}

void add_matrices(Catalog& catalog) {
  catalog.add({"batch_dot", "_npx_batch_dot"}, "The products of the matrices in the last two axes.",
              BatchedProduct(BatchedProduct::Kind::batch_dot));
  catalog.add({"_linalg_gemm2", "linalg_gemm2"}, "alpha * A * B, for each matrix of a batch.",
              BatchedProduct(BatchedProduct::Kind::gemm2));
  catalog.add({"_linalg_gemm", "linalg_gemm"}, "alpha * A * B + beta * C, for each matrix of a batch.",
              BatchedProduct(BatchedProduct::Kind::gemm));
  catalog.add({"_npi_matmul"}, "NumPy's matmul, whose batch axes broadcast.", BroadcastProduct());
  catalog.add({"_np_dot", "_npi_dot"}, "NumPy's dot: sums over the last axis of a and the last but one of b.",
              Contraction(Contraction::Kind::dot));
  catalog.add({"_npi_tensordot"}, "Sums products over listed pairs of axes.",
              Contraction(Contraction::Kind::listed_axes));
  catalog.add({"_npi_tensordot_int_axes"}, "Sums products over the last axes of a and the first of b.",
              Contraction(Contraction::Kind::counted_axes));
}

}  // namespace mxcore
