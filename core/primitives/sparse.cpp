#include "core/primitives/sparse.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/base/error.h"
#include "core/primitives/differentiate.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/indexing.h"
#include "core/primitives/matmul.h"
#include "core/primitives/ordering.h"
#include "core/primitives/reduction.h"
#include "core/primitives/rewrite.h"
#include "core/primitives/sources.h"
#include "core/primitives/support.h"
#include "core/tensor/sparse.h"

namespace mxcore {
namespace {

Value zeros(Value like, const Shape& shape) { return full(like.program(), {like.dtype(), shape}, 0); }
Value integer(Value like, std::int64_t number) {
  return scalar(like.program(), DType::int64, static_cast<double>(number));
}
Value index_list(Value ids) { return reshape(cast(ids, DType::int64), {ids.shape().count()}); }
Shape with_rows(const Shape& shape, std::int64_t rows) { return values_shape(Storage::row_sparse, shape, rows); }

/// The distinct keys of a list.
struct Slots {
  /// Ascending, and then the limit as padding.
  Value keys;
  /// For each member of the list, where its key is in `keys`; -1 if it is negative or not below the limit.
  Value places;
};

/// `limit` has the value of `most`, which as a double might not be exact.
Slots find_slots(Value list, Value limit, std::int64_t most) {
  const std::int64_t count = list.shape()[0];
  if (count == 0) return {list, list};
  list = select(map(Function::less, list, 0), limit, map(Function::minimum, list, limit));
  const Value order = arg_sort(list, 0, Order::ascending, count);
  const Value sorted = gather(list, order, 0);
  const Value before = map(Function::relu, iota(list.program(), DType::int64, count) - 1);
  const Value rises = map(Function::less, gather(sorted, before, 0), sorted);
  const Value slots = select(map(Function::less, sorted, limit), cumulative_sum(rises, 0), integer(list, -1));
  return {scatter(Update::overwrite, broadcast_to(limit, {std::min(count, most)}), slots, sorted, 0),
          scatter(Update::overwrite, zeros(list, {count}), order, slots, 0)};
}

Slots find_slots(Value ids, std::int64_t rows) { return find_slots(ids, integer(ids, rows), rows); }

Value sum_into(const Slots& slots, Value values) {
  return scatter(Update::add, zeros(values, with_rows(values.shape(), slots.keys.shape()[0])), slots.places, values, 0);
}

/// The row of each entry of a CSR matrix. That of padding is the number of rows.
Value rows_of_entries(const SparseValue& matrix) {
  const Value ends = slice_axis(matrix.indptr, 0, 1, matrix.indptr.shape()[0]);
  return cumulative_sum(scatter(Update::add, zeros(ends, matrix.indices.shape()), ends, integer(ends, 1), 0), 0);
}

/// Where each entry of a CSR matrix lies in the dense one.
Value offsets_of_entries(const SparseValue& matrix) {
  return (rows_of_entries(matrix) * integer(matrix.indices, matrix.shape[1])) + matrix.indices;
}

SparseValue sum_of_matrices(const Shape& shape, Value offsets, Value values) {
  const Value width = integer(offsets, shape[1]);
  const Value limit = integer(offsets, shape[0]) * width;
  const Slots slots = find_slots(offsets, limit, shape.count());
  const Value is_real = map(Function::less, slots.keys, limit);
  const Value columns = select(is_real, map(Function::modulo, slots.keys, width), width);
  const Value lengths = scatter(Update::add, zeros(offsets, {shape[0] + 1}), (slots.keys / width) + 1, is_real, 0);
  return {Storage::csr, shape, sum_into(slots, values), columns, cumulative_sum(lengths, 0)};
}

std::optional<Function> function_of(Value value) {
  const auto* const elementwise = produced_by<Elementwise>(value.program(), value.id());
  return elementwise == nullptr ? std::nullopt : std::optional(elementwise->function);
}

bool is_sum(Value value) {
  const std::optional<Function> function = function_of(value);
  return (function == Function::add || function == Function::subtract) &&
         operand(value, 0).shape() == operand(value, 1).shape();
}

/// What is left for a trace. A value that is further than this from its parts counts as dense.
struct Reach {
  /// Bounds the recursion.
  int steps;
  /// Of the whole trace, since sums that read one value twice would double its work at each step.
  int& sums;
};
std::optional<SparseValue> trace(Value value, Reach reach);

/// All the terms of a long sum are merged at once, from the left as the dense sum would be. They are traced from the
/// right, so that a dense one ends the walk at once.
std::optional<SparseValue> trace_sum(Value sum, Reach reach) {
  std::optional<Storage> storage;
  Values keys;
  Values values;
  const auto add = [&](Value term) {
    const std::optional<SparseValue> sparse = trace(term, reach);
    if (!sparse || sparse->storage != storage.value_or(sparse->storage)) return false;
    storage = sparse->storage;
    keys.push_back(storage == Storage::csr ? offsets_of_entries(*sparse) : sparse->indices);
    values.push_back(sparse->values);
    return true;
  };
  for (; is_sum(sum); sum = operand(sum, 0)) {
    if (!add(function_of(sum) == Function::add ? operand(sum, 1) : -operand(sum, 1))) return std::nullopt;
  }
  if (!add(sum)) return std::nullopt;
  std::ranges::reverse(keys);
  std::ranges::reverse(values);
  return (storage == Storage::csr ? sum_of_matrices : sum_by_row)(sum.shape(), concat(keys, 0), concat(values, 0));
}

/// For a function whose operands are all numbers or one sparse value.
std::optional<SparseValue> trace_map(Value value, Function function, Reach reach) {
  std::array<double, 3> at_zero{};
  Values operands;
  Value varying;
  for (std::size_t position = 0; position < arity(function); ++position) {
    const Value each = operands.emplace_back(operand(value, position));
    if (const auto* const number = produced_by<Scalar>(value.program(), each.id())) {
      at_zero.at(position) = number->value;
    } else if (varying && varying.id() != each.id()) {
      return std::nullopt;
    } else {
      varying = each;
    }
  }
  if (!varying) return std::nullopt;
  // In the value's own dtype, where a large number may be infinite and a small one 0.
  std::vector<Tensor> numbers;
  numbers.reserve(operands.size());
  for (std::size_t position = 0; position < operands.size(); ++position)
    numbers.push_back(Tensor::of(std::vector{at_zero.at(position)}, {}, value.dtype()));
  const std::array result{Tensor::empty({value.dtype(), {}})};
  Elementwise(function).reference(numbers, result);
  if (result[0].to_vector<double>()[0] != 0) return std::nullopt;

  std::optional<SparseValue> sparse = trace(varying, reach);
  if (!sparse) return std::nullopt;
  for (Value& each : operands) each = each.id() == varying.id() ? sparse->values : each;
  sparse->values = apply_one(Elementwise(function), operands);
  return sparse;
}

std::optional<SparseValue> trace(Value value, Reach reach) {
  if (reach.steps-- == 0) return std::nullopt;
  const Program& program = value.program();
  if (produced_by<Expansion>(program, value.id()) != nullptr) {
    const bool is_matrix = program.producer(value.id())->inputs.size() == 4;
    return SparseValue{is_matrix ? Storage::csr : Storage::row_sparse, value.shape(), operand(value, 1),
                       operand(value, 2), is_matrix ? operand(value, 3) : Value()};
  }
  if (produced_by<CustomGradient>(program, value.id()) != nullptr) return trace(operand(value, 0), reach);
  if (produced_by<Cast>(program, value.id()) != nullptr) {
    std::optional<SparseValue> sparse = trace(operand(value, 0), reach);
    if (sparse) sparse->values = cast(sparse->values, value.dtype());
    return sparse;
  }
  if (is_sum(value)) return reach.sums-- > 0 ? trace_sum(value, reach) : std::nullopt;
  const std::optional<Function> function = function_of(value);
  return function ? trace_map(value, *function, reach) : std::nullopt;
}

/// A dense table, and for each of `ids` its place there, that give the same rows as `table` and `ids` do.
std::pair<Value, Value> without_expanding(Value table, Value ids) {
  const std::optional<SparseValue> sparse = find_sparse(table);
  if (!sparse || sparse->storage != Storage::row_sparse) return {table, ids};
  const std::int64_t entries = sparse->indices.shape()[0];
  const Slots slots = find_slots(concat({sparse->indices, index_list(ids)}, 0), table.shape()[0]);
  const Value places = slice_axis(slots.places, 0, entries, slots.places.shape()[0]);
  return {sum_into({slots.keys, slice_axis(slots.places, 0, 0, entries)}, sparse->values),
          reshape(places, ids.shape())};
}

Value gather_rows(Value table, Value ids) {
  const auto [dense, places] = without_expanding(table, ids);
  return gather(dense, places, 0);
}

Value only_rows(Value table, Value distinct_ids) {
  return expand({Storage::row_sparse, table.shape(), gather_rows(table, distinct_ids), distinct_ids, {}});
}

Value multiply(const SparseValue& left, bool transposed, Value right) {
  const Value rows = rows_of_entries(left);
  const auto [matrix, sources] = without_expanding(right, transposed ? rows : left.indices);
  if (!transposed) return apply_one(SparseProduct(left.shape[0]), {matrix, left.values, sources, rows});
  const Slots slots = find_slots(left.indices, left.shape[1]);
  const Value values = apply_one(SparseProduct(slots.keys.shape()[0]), {matrix, left.values, sources, slots.places});
  return expand({Storage::row_sparse, {left.shape[1], right.shape()[1]}, values, slots.keys, {}});
}

}  // namespace

Value expand(const SparseValue& sparse) {
  const bool is_matrix = sparse.storage == Storage::csr;
  const Value nothing = zeros(sparse.values, is_matrix ? Shape{sparse.shape.count()} : sparse.shape);
  const Value dense =
      scatter(Update::overwrite, nothing, is_matrix ? offsets_of_entries(sparse) : sparse.indices, sparse.values, 0);
  Values inputs{reshape(dense, sparse.shape), sparse.values, sparse.indices};
  if (is_matrix) inputs.push_back(sparse.indptr);
  return apply_one(Expansion(), inputs);
}

std::optional<SparseValue> find_sparse(Value value) {
  int sums = 1024;
  return trace(value, {.steps = 64, .sums = sums});
}

SparseValue sum_by_row(const Shape& shape, Value ids, Value rows) {
  const Slots slots = find_slots(index_list(ids), shape[0]);
  const Value listed = reshape(rows, with_rows(shape, ids.shape().count()));
  return {Storage::row_sparse, shape, sum_into(slots, listed), slots.keys, {}};
}

Value look_up_rows(Value table, Value ids) {
  return with_gradient(gather_rows(table, ids), table,
                       [table, ids](Value incoming) { return expand(sum_by_row(table.shape(), ids, incoming)); });
}

Value keep_rows(Value table, Value ids) {
  const Value kept = find_slots(index_list(ids), table.shape()[0]).keys;
  return with_gradient(only_rows(table, kept), table, [kept](Value incoming) { return only_rows(incoming, kept); });
}

Value sparse_matmul(Value left, bool transposed, Value right) {
  const std::optional<SparseValue> matrix = find_sparse(left);
  ensure(matrix && matrix->storage == Storage::csr, "the left of a sparse product is CSR");
  const Value product = multiply(*matrix, transposed, right);
  // No element of this is computed. It hands a dense gradient to the left, and a sparse product to the right.
  const Value carrier = matmul(left, stop_gradient(right), {.left = transposed}) +
                        with_gradient(product, right, [csr = *matrix, transposed](Value incoming) {
                          return multiply(csr, !transposed, incoming);
                        });
  return with_gradient(product, carrier, [](Value incoming) { return incoming; });
}

StoredType::StoredType(const Tensor& tensor)
    : type(tensor.type()),
      storage(tensor.storage()),
      entries(tensor.is_sparse() ? current_parts(tensor).indices.count() : 0) {}

Value add_input(Program& program, const StoredType& stored) {
  if (stored.storage == Storage::dense) return program.input(stored.type);
  SparseValue sparse{stored.storage, stored.type.shape};
  sparse.values = program.input({stored.type.dtype, values_shape(stored.storage, sparse.shape, stored.entries)});
  sparse.indices = program.input({DType::int64, {stored.entries}});
  if (stored.storage == Storage::csr) sparse.indptr = program.input({DType::int64, {sparse.shape[0] + 1}});
  return expand(sparse);
}

void append_input(std::vector<Tensor>& inputs, const Tensor& tensor) {
  if (!tensor.is_sparse()) {
    inputs.push_back(tensor);
    return;
  }
  const auto [values, indices, indptr] = current_parts(tensor);
  inputs.push_back(values);
  inputs.push_back(indices);
  if (indptr) inputs.push_back(indptr);
}

std::string Expansion::describe() const { return "expansion"; }

TensorTypes Expansion::infer(const TensorTypes& inputs) const { return {inputs.at(0)}; }

Values Expansion::gradient(const Backward& backward) const { return {backward.gradients[0]}; }

void Expansion::reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  outputs[0].copy_from(inputs[0]);
}

std::string SparseProduct::describe() const { return text("sparse product of {} rows", rows); }

TensorTypes SparseProduct::infer(const TensorTypes& inputs) const {
  const DType dtype = common_floating_dtype({inputs.at(0), inputs.at(1)}, 2, 2);
  const TensorType places{DType::int64, inputs[1].shape};
  ensure(inputs[0].shape.rank() == 2 && places.shape.rank() == 1 && inputs.at(2) == places && inputs.at(3) == places,
         "a sparse product has a matrix, and a factor, a source and a target for each entry");
  return {{dtype, {rows, inputs[0].shape[1]}}};
}

Values SparseProduct::gradient(const Backward& backward) const {
  const Values& inputs = backward.inputs;
  const Value dy = backward.gradients[0];
  const Value products = gather(inputs[0], inputs[2], 0) * gather(dy, inputs[3], 0);
  return {apply_one(SparseProduct(inputs[0].shape()[0]), {dy, inputs[1], inputs[3], inputs[2]}),
          reshape(sum(products, {1}), inputs[1].shape())};
}

void SparseProduct::reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  const std::vector<double> matrix = inputs[0].to_vector<double>();
  const std::vector<double> factors = inputs[1].to_vector<double>();
  const Ints sources = inputs[2].to_vector<std::int64_t>();
  const Ints targets = inputs[3].to_vector<std::int64_t>();
  const std::int64_t width = inputs[0].shape()[1];
  std::vector<double> totals(static_cast<std::size_t>(outputs[0].count()));
  for (std::size_t entry = 0; entry < factors.size(); ++entry) {
    const std::int64_t source = sources[entry];
    const std::int64_t target = targets[entry];
    if (source < 0 || source >= inputs[0].shape()[0] || target < 0 || target >= rows) continue;
    for (std::int64_t column = 0; column < width; ++column)
      totals[(target * width) + column] += factors[entry] * matrix[(source * width) + column];
  }
  store(outputs[0], totals);
}

}  // namespace mxcore
