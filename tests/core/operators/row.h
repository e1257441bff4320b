// An operator's test is a table of rows. This says what a row holds, and what is checked of it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/options.h"
#include "core/base/shape.h"

namespace mxcore::table {

/// A tensor of a row. Unless it has a dtype, the row is run in each floating-point one.
struct Operand {
  Operand as(DType fixed) const;

  Shape shape;
  /// If none, they are seeded, and lie between `low` and `high`.
  std::optional<Reals> values;
  double low = -2;
  double high = 2;
  std::optional<DType> dtype;
};
using Operands = std::vector<Operand>;

Operand seeded(Shape shape, double low = -2, double high = 2);
Operand tensor(Shape shape, Reals values);
Operand list(Reals values);

struct Expectation {
  /// The gradient of the first input, where each output's is all ones. It stands in for finite differences.
  Expectation with_gradient(Reals values) const;
  /// The auxiliary states after the backward pass.
  Expectation with_states(std::vector<Reals> values) const;
  Expectation in_inference() const;

  Operands outputs;
  std::optional<Reals> gradient;
  std::vector<Reals> states;
  std::string message;
  bool training = true;
};

Expectation equals(Operand output);
Expectation equal(Operands outputs);
Expectation has_shape(Shape shape);
Expectation fails_with(std::string part_of_message);

struct Row {
  std::string op;
  std::string purpose;
  /// "kernel=(3,3) num_filter=2"
  std::string attributes;
  /// The inputs that are left out at the end are inferred, and seeded with positive values.
  Operands inputs;
  Expectation expectation;
};
using Rows = std::vector<Row>;

Options parse_attributes(const std::string& attributes);

/// Besides the row's expectation, checks that:
/// - narrower floating-point types give the outputs and gradients of float64, as nearly as they can;
/// - `invoke` gives what a graph does;
/// - hiding any one extent of an input makes inference neither fail nor guess wrong;
/// - if every input is seeded, the gradients are those that finite differences give.
void check(const Row& row);

// The tables, each in the file of its name.
Rows detection_rows();
Rows elementwise_rows();
Rows image_rows();
Rows indexing_rows();
Rows layer_rows();
Rows loss_rows();
Rows mathematics_rows();
Rows movement_rows();
Rows reduction_rows();
Rows sequence_model_rows();
const Rows& all_rows();

}  // namespace mxcore::table
