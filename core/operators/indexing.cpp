// Operators that read or write at positions which a tensor gives. Indices may have any dtype, and lose their fractions.
#include "core/primitives/indexing.h"

#include <algorithm>

#include "core/base/axes.h"
#include "core/base/error.h"
#include "core/operators/catalog.h"
#include "core/operators/rules.h"
#include "core/operators/sparse.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/movement.h"
#include "core/primitives/reduction.h"
#include "core/primitives/sparse.h"

namespace mxcore {
namespace {

Value in_mode(const std::string& mode, Value indices, std::int64_t length) {
  if (mode == "raise") return checked(indices, length);
  return mode == "wrap" ? wrapped(indices, length) : clamped(indices, length);
}

/// Gives an input and the output the same extents along their first `count` axes.
void share_leading_axes(Inference& types, std::size_t input, std::int64_t count) {
  const Shape& output = *types.output(0).shape;
  types.expect_input(input, with_shape(output.slice(0, count)), "to suit the output");
}

class Embedding final : public SparseOperator {
 public:
  explicit Embedding(bool always_sparse) : always_sparse_(always_sparse), sparse_gradient_(always_sparse) {}

  void declare(Fields& fields) override {
    fields.required("input_dim", rows_, "How many vectors there are.").at_least(1);
    fields.required("output_dim", width_, "The length of each vector.").at_least(1).at_most(max_attribute);
    fields.optional("dtype", dtype_, "Type of the weight, unless that has one already.");
    if (always_sparse_) {
      fields.hint("deterministic", "The gradient always is.");
    } else {
      fields.optional("sparse_grad", sparse_gradient_, "Asks for the weight's gradient in row-sparse storage.");
    }
  }

  std::vector<InputSlot> inputs() const override { return {{"data"}, {"weight", Role::parameter}}; }

  void infer(Inference& types) const override {
    share_dtype(types, 1, 2);
    const DType dtype = types.input(1).dtype.value_or(dtype_);
    types.expect_input(1, {dtype, Shape{rows_, width_}}, "that is [input_dim, output_dim]");
    types.set_output(0, with_dtype(dtype));
    if (const std::optional<Shape> data = types.input(0).shape) {
      types.set_output(0, with_shape(with_axis(*data, data->rank(), width_)));
      share_leading_axes(types, 0, data->rank());
    }
  }

  Values lower(Lowering& lowering) const override {
    const Value table = lowering.inputs[1];
    const Value ids = clamped(lowering.inputs[0], rows_);
    return {sparse_gradient_ || find_sparse(table) ? look_up_rows(table, ids) : gather(table, ids, 0)};
  }

  bool has_row_sparse_gradient(std::size_t input, std::span<const Storage> /*inputs*/) const override {
    return input == 1 && sparse_gradient_;
  }

 private:
  std::int64_t rows_ = 0;
  std::int64_t width_ = 0;
  DType dtype_ = DType::float32;
  bool always_sparse_;
  bool sparse_gradient_;
};

class OneHot final : public Operator {
 public:
  void declare(Fields& fields) override {
    fields.required("depth", depth_, "The extent of the new axis.").at_least(0).at_most(max_attribute);
    fields.optional("on_value", on_, "The value at the index.");
    fields.optional("off_value", off_, "The value elsewhere.");
    fields.optional("dtype", dtype_, "Type of the output.");
  }

  std::vector<InputSlot> inputs() const override { return {{"indices"}}; }

  void infer(Inference& types) const override {
    types.set_output(0, with_dtype(dtype_));
    if (const std::optional<Shape> indices = types.input(0).shape) {
      types.set_output(0, with_shape(with_axis(*indices, indices->rank(), depth_)));
    }
    const std::optional<Shape>& output = types.output(0).shape;
    if (output && output->rank() > 0) share_leading_axes(types, 0, output->rank() - 1);
  }

  Values lower(Lowering& lowering) const override {
    const TensorType& type = lowering.outputs[0];
    const std::int64_t last = type.shape.rank() - 1;
    const Value indices = reshape(lowering.inputs[0], with_extent(type.shape, last, 1));
    return {scatter_elements(Update::overwrite, full(lowering.program, type, off_), indices,
                             scalar(lowering.program, dtype_, on_), last)};
  }

 private:
  std::int64_t depth_ = 0;
  double on_ = 1;
  double off_ = 0;
  DType dtype_ = DType::float32;
};

class Take final : public Operator {
 public:
  void declare(Fields& fields) override {
    fields.optional("axis", axis_, "The axis that the indices name positions of.");
    fields.optional("mode", mode_, "What an index out of range means: the nearer end, an error, or its remainder.")
        .one_of({"clip", "raise", "wrap"});
  }

  std::vector<InputSlot> inputs() const override { return {{"a"}, {"indices"}}; }

  void infer(Inference& types) const override {
    share_dtype(types, 0, 1);
    const std::optional<Shape>& data = types.input(0).shape;
    const std::optional<Shape>& indices = types.input(1).shape;
    if (!data) return;
    const std::int64_t axis = axis_of(types, 0, axis_);
    if (!indices) return;
    types.set_output(0, with_shape(joined({data->slice(0, axis), *indices, data->slice(axis + 1, data->rank())})));
  }

  Values lower(Lowering& lowering) const override {
    const Value x = lowering.inputs[0];
    const std::int64_t axis = normalize_axis(axis_, x.rank());
    return {gather(x, in_mode(mode_, lowering.inputs[1], x.shape()[axis]), axis)};
  }

 private:
  std::int64_t axis_ = 0;
  std::string mode_ = "clip";
};

/// One element of each line along `axis`, which keeps extent 1.
Value picked(Value x, Value indices, std::int64_t axis, const std::string& mode) {
  return gather_elements(x, in_mode(mode, reshape(indices, with_extent(x.shape(), axis, 1)), x.shape()[axis]), axis);
}

class Pick final : public Operator {
 public:
  void declare(Fields& fields) override {
    fields.optional("axis", axis_, "The axis to pick along.");
    fields.optional("keepdims", keep_, "Keeps that axis, with extent 1.");
    fields.optional("mode", mode_, "What an index out of range means: the nearer end, or its remainder.")
        .one_of({"clip", "wrap"});
  }

  std::vector<InputSlot> inputs() const override { return {{"data"}, {"index"}}; }

  void infer(Inference& types) const override {
    share_dtype(types, 0, 1);
    const std::optional<Shape> data = types.input(0).shape;
    if (!data) return;
    const std::int64_t axis = axis_of(types, 0, axis_);
    const Shape kept = with_extent(*data, axis, 1);
    const Shape dropped = without_axis(*data, axis);
    types.set_output(0, with_shape(keep_ ? kept : at_least_one_axis(dropped)));
    // Like MXNet, it takes either form, and so can infer neither until the rank is known.
    if (const std::optional<Shape> index = types.input(1).shape) {
      types.expect_input(1, with_shape(index->rank() == data->rank() ? kept : dropped),
                         text("that is one for each line along axis {}, {}", axis, because(types, 0)));
    }
  }

  Values lower(Lowering& lowering) const override {
    const Value x = lowering.inputs[0];
    return {reshape(picked(x, lowering.inputs[1], normalize_axis(axis_, x.rank()), mode_), lowering.outputs[0].shape)};
  }

 private:
  std::int64_t axis_ = -1;
  bool keep_ = false;
  std::string mode_ = "clip";
};

class BatchTake final : public Operator {
 public:
  std::vector<InputSlot> inputs() const override { return {{"a"}, {"indices"}}; }

  void infer(Inference& types) const override {
    share_dtype(types, 0, 1);
    share_shape(types, 1, 2);
    require_rank_at_least(types, 0, 2);
    const std::optional<Shape>& data = types.input(0).shape;
    const std::optional<Shape>& indices = types.input(1).shape;
    if (!data || !indices || !data->is_known() || !indices->is_known()) return;
    if (indices->count() != data->count(0, data->rank() - 1)) {
      fail("input {}, expected one for each row, {}", types.describe_input(1), because(types, 0));
    }
  }

  Values lower(Lowering& lowering) const override {
    const Value x = lowering.inputs[0];
    return {reshape(picked(x, lowering.inputs[1], x.rank() - 1, "clip"), lowering.outputs[0].shape)};
  }
};

class SoftmaxCrossEntropy final : public Operator {
 public:
  std::vector<InputSlot> inputs() const override { return {{"data"}, {"label"}}; }

  void infer(Inference& types) const override {
    require_floating(types, 0);
    share_dtype(types, 0, 1);
    types.expect_input(0, with_shape(unknown_shape(2)), "that is [batch, classes]");
    types.expect_input(1, with_shape(types.input(0).shape->slice(0, 1)), "that is [batch], " + because(types, 0));
    types.set_output(0, with_shape(Shape{1}));
  }

  Values lower(Lowering& lowering) const override {
    return {in_working_dtype(lowering.inputs[0], [&](Value x) {
      return reshape(-sum_all(picked(log_softmax(x, 1), lowering.inputs[1], 1, "clip")), {1});
    })};
  }
};

/// What `indices` [k, places...] select from `data`: [places..., the axes after the first k]. None until k is known.
std::optional<Shape> selected_shape(const Inference& types, std::size_t input, const std::optional<Shape>& data) {
  require_rank_at_least(types, input, 1);
  const std::optional<Shape>& indices = types.input(input).shape;
  if (!data || !indices || (*indices)[0] == unknown) return std::nullopt;
  if ((*indices)[0] == 0 || (*indices)[0] > data->rank()) {
    fail("input {}, expected a first extent from 1 to {}: a row of coordinates for each leading axis of {}",
         types.describe_input(input), data->rank(), *data);
  }
  return at_least_one_axis(joined({without_axis(*indices, 0), data->slice((*indices)[0], data->rank())}));
}

/// MXNet's rows of coordinates as the primitives take them, along the last axis.
Value coordinates_in(const Shape& data, Value indices) {
  const Shape column = with_axis(without_axis(indices.shape(), 0), indices.rank() - 1, 1);
  Values columns;
  for (std::int64_t axis = 0; axis < indices.shape()[0]; ++axis) {
    columns.push_back(checked(reshape(slice_axis(indices, 0, axis, axis + 1), column), data[axis]));
  }
  return concat(columns, column.rank() - 1);
}

class GatherCoordinates final : public Operator {
 public:
  std::vector<InputSlot> inputs() const override { return {{"data"}, {"indices"}}; }

  void infer(Inference& types) const override {
    share_dtype(types, 0, 1);
    types.set_output(0, with_shape(selected_shape(types, 1, types.input(0).shape)));
  }

  Values lower(Lowering& lowering) const override {
    const Value x = lowering.inputs[0];
    return {reshape(gather_nd(x, coordinates_in(x.shape(), lowering.inputs[1])), lowering.outputs[0].shape)};
  }
};

class ScatterCoordinates final : public Operator {
 public:
  void declare(Fields& fields) override { fields.required("shape", shape_, "Shape of the output.").at_least(0); }

  std::vector<InputSlot> inputs() const override { return {{"data"}, {"indices"}}; }

  void infer(Inference& types) const override {
    const Shape shape(shape_);
    share_dtype(types, 0, 1);
    types.set_output(0, with_shape(shape));
    types.expect_input(0, with_shape(selected_shape(types, 1, shape)),
                       text("that is what the indices select from {}, {}", shape, because(types, 1)));
  }

  Values lower(Lowering& lowering) const override {
    const Value zeros = full(lowering.program, lowering.outputs[0], 0);
    const Value indices = lowering.inputs[1];
    const Value updates = indices.shape() == Shape{zeros.rank()} ? reshape(lowering.inputs[0], {}) : lowering.inputs[0];
    return {scatter_nd(Update::overwrite, zeros, coordinates_in(zeros.shape(), indices), updates)};
  }

 private:
  Ints shape_;
};

class IndexCopy final : public Operator {
 public:
  std::vector<InputSlot> inputs() const override { return {{"old_tensor"}, {"index_vector"}, {"new_tensor"}}; }

  void infer(Inference& types) const override {
    keep_type(types);
    share_dtype(types, 2, 3);
    require_rank_at_least(types, 0, 1);
    types.expect_input(1, with_shape(unknown_shape(1)), "that is a list of rows");
    if (const std::optional<Shape> data = types.input(0).shape) {
      types.expect_input(2, with_shape(with_extent(*data, 0, (*types.input(1).shape)[0])),
                         text("that is a row for each index, {} and {}", because(types, 0), types.describe_input(1)));
    }
  }

  Values lower(Lowering& lowering) const override {
    const Value x = lowering.inputs[0];
    return {scatter(Update::overwrite, x, checked(lowering.inputs[1], x.shape()[0]), lowering.inputs[2], 0)};
  }
};

class Diagonal final : public ShapeOperator {
 public:
  void declare(Fields& fields) override {
    fields.optional("k", offset_, "Which diagonal: 0 is the main one, and those above it are positive.")
        .at_least(-max_attribute)
        .at_most(max_attribute);
    fields.optional("axis1", row_axis_, "The axis of the rows.");
    fields.optional("axis2", column_axis_, "The axis of the columns.");
  }

  Values lower(Lowering& lowering) const override {
    const Value x = lowering.inputs[0];
    const TensorType& output = lowering.outputs[0];
    if (x.rank() == 1) {
      const Value zeros = full(lowering.program, {x.dtype(), {output.shape.count()}}, 0);
      return {reshape(slice_update(zeros, {positions(output.shape[1], x.shape()[0])}, x), output.shape)};
    }
    const Ints plane = normalize_axes({row_axis_, column_axis_}, x.rank());
    Ints order = other_axes(plane, x.rank());
    order.insert(order.end(), plane.begin(), plane.end());
    const std::int64_t last = output.shape.rank() - 1;
    const std::int64_t columns = x.shape()[plane[1]];
    const Value flat = reshape(transpose(x, order), with_extent(output.shape, last, x.shape()[plane[0]] * columns));
    Ranges ranges = whole_ranges(flat.shape());
    ranges.back() = positions(columns, output.shape[last]);
    return {slice(flat, ranges)};
  }

 private:
  /// Where the diagonal lies among the row-major elements of a matrix.
  Range positions(std::int64_t columns, std::int64_t count) const {
    if (count == 0) return {};
    return {offset_ < 0 ? -offset_ * columns : offset_, count, columns + 1};
  }

  Shape output_shape(const Shape& input) const override {
    if (input.rank() == 1) {
      const std::int64_t side = input[0] == unknown ? unknown : input.count() + std::abs(offset_);
      return {side, side};
    }
    const Ints plane = normalize_axes({row_axis_, column_axis_}, input.rank());
    Shape output = extents_at(input, other_axes(plane, input.rank()));
    const std::int64_t rows = input[plane[0]];
    const std::int64_t columns = input[plane[1]];
    const std::int64_t length = offset_ < 0 ? std::min(rows + offset_, columns) : std::min(rows, columns - offset_);
    output.push_back(rows == unknown || columns == unknown ? unknown : std::max<std::int64_t>(length, 0));
    return output;
  }

  std::int64_t offset_ = 0;
  std::int64_t row_axis_ = 0;
  std::int64_t column_axis_ = 1;
};

}  // namespace

void add_indexing(Catalog& catalog) {
  catalog.add({"Embedding", "_npx_embedding"},
              "A learned vector for each index. An index out of range means the nearer end.", Embedding(false));
  catalog.add({"_contrib_SparseEmbedding"}, "Embedding with `sparse_grad`.", Embedding(true));
  catalog.add({"one_hot", "_npx_one_hot"}, "Adds a last axis that marks each index. One out of range marks nothing.",
              OneHot());
  catalog.add({"take", "_npi_take"}, "The slices at some positions along an axis.", Take());
  catalog.add({"pick", "choose_element_0index", "_npx_pick"}, "One element from each line along an axis.", Pick());
  catalog.add({"batch_take"}, "One element from each row. An index out of range means the nearer end.", BatchTake());
  catalog.add({"softmax_cross_entropy"}, "The sum over the batch of -log(softmax(data)[label]).",
              SoftmaxCrossEntropy());
  catalog.add({"gather_nd", "_npi_gather_nd", "_npx_gather_nd"},
              "data[indices[0], indices[1], ...]. An index out of range is an error.", GatherCoordinates());
  catalog.add({"scatter_nd"}, "Zeros, with the data where gather_nd would read. Of equal indices, the last counts.",
              ScatterCoordinates());
  catalog.add({"_contrib_index_copy"}, "The old tensor, with some rows replaced by those of the new one.", IndexCopy());
  catalog.add({"diag", "_np_diag", "_npi_diag"},
              "A diagonal, as the last axis; or, of a vector, the matrix that has it as a diagonal.", Diagonal());
}

}  // namespace mxcore
