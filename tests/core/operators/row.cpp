#include "tests/core/operators/row.h"

#include <utility>

#include "core/base/text.h"

namespace mxcore::table {

Operand Operand::as(DType fixed) const { return {shape, values, low, high, fixed}; }
Operand seeded(Shape shape, double low, double high) { return {std::move(shape), std::nullopt, low, high}; }
Operand tensor(Shape shape, Reals values) { return {std::move(shape), std::move(values)}; }
Operand list(Reals values) { return {{std::ssize(values)}, std::move(values)}; }

Expectation Expectation::with_gradient(Reals values) const {
  return {outputs, std::move(values), states, message, training};
}
Expectation Expectation::with_states(std::vector<Reals> values) const {
  return {outputs, gradient, std::move(values), message, training};
}
Expectation Expectation::in_inference() const { return {outputs, gradient, states, message, false}; }

Expectation equals(Operand output) { return {{std::move(output)}}; }
Expectation equal(Operands outputs) { return {std::move(outputs)}; }
Expectation has_shape(Shape shape) { return equals(seeded(std::move(shape))); }
Expectation fails_with(std::string part_of_message) { return {.message = std::move(part_of_message)}; }

Options parse_attributes(const std::string& attributes) {
  Options options;
  for (const std::string_view pair : split(attributes, ' ')) {
    if (!pair.empty()) options.emplace(pair.substr(0, pair.find('=')), pair.substr(pair.find('=') + 1));
  }
  return options;
}

const Rows& all_rows() {
  static const Rows rows = [] {
    Rows joined;
    for (const auto table : {detection_rows, elementwise_rows, image_rows, indexing_rows, layer_rows, loss_rows,
                             mathematics_rows, movement_rows, reduction_rows, sequence_model_rows}) {
      for (Row& row : table()) joined.push_back(std::move(row));
    }
    return joined;
  }();
  return rows;
}

}  // namespace mxcore::table
