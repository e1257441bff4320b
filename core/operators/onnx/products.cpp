// Operators that multiply matrices.
#include <algorithm>
#include <map>

#include "core/base/error.h"
#include "core/operators/matrices.h"
#include "core/operators/onnx/signature.h"
#include "core/operators/rules.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/matmul.h"
#include "core/primitives/movement.h"
#include "core/primitives/reduction.h"
#include "core/primitives/rewrite.h"

namespace mxcore::onnx_operators {
namespace {

/// The primitive takes only floating types.
Value as_floating(Value x) { return is_floating(x.dtype()) ? x : cast(x, DType::float64); }

Values general_product(const Call& call) {
  expect_rank("A", call[0], 2, 2);
  expect_rank("B", call[1], 2, 2);
  const Transposed transposed{call.flag("transA"), call.flag("transB")};
  const double alpha = call.real("alpha");
  const double beta = call.real("beta");
  Value offset = call[2] && beta != 0 ? as_floating(call[2]) : Value();
  if (offset && beta != 1) offset = offset * beta;
  const bool is_bias = offset && alpha == 1 && offset.shape() == Shape{call[1].shape()[transposed.right ? 0 : 1]};

  Value result = matmul(as_floating(call[0]), as_floating(call[1]), transposed, is_bias ? offset : Value());
  if (alpha != 1) result = result * alpha;
  if (offset && !is_bias) result = result + broadcast_to(offset, result.shape());
  return {cast(result, call[0].dtype())};
}

/// Whether `x` is another value with its last two axes swapped, as keys and the weights of dense layers often are.
bool is_swapped(Value x) {
  const auto* const transposition = produced_by<Transpose>(x.program(), x.id());
  if (transposition == nullptr) return false;
  Ints swapped = axes_between(0, x.rank());
  std::swap(swapped[x.rank() - 2], swapped.back());
  return transposition->axes == swapped;
}

Values matrix_product(const Call& call) {
  expect_rank("A", call[0], 1);
  expect_rank("B", call[1], 1);
  const Value left = as_floating(call[0]);
  const Value right = as_floating(call[1]);
  const Shape& shape = left.shape();
  const std::int64_t last = shape.rank() - 1;
  if (is_swapped(right) && right.rank() == 2) {
    const Value rows = matmul(reshape(left, {shape.count(0, last), shape[last]}), operand(right, 0), {.right = true});
    return {cast(reshape(rows, with_extent(shape, last, right.shape()[1])), call[0].dtype())};
  }
  if (is_swapped(right) && right.rank() == shape.rank() &&
      right.shape().slice(0, last - 1) == shape.slice(0, last - 1)) {
    return {cast(matmul(left, operand(right, 0), {.right = true}), call[0].dtype())};
  }
  return {cast(broadcast_matmul(left, right), call[0].dtype())};
}

/// A tensor with a letter for each axis. The axes that "..." stands for are the characters 1, 2, ... from the last.
struct Term {
  bool has(char letter) const { return letters.find(letter) != std::string::npos; }
  std::int64_t axis(char letter) const { return static_cast<std::int64_t>(letters.find(letter)); }
  std::int64_t extent(char letter) const { return value.shape()[axis(letter)]; }

  Value in_order(const std::string& wanted) const {
    Ints order;
    for (const char letter : wanted) order.push_back(axis(letter));
    return transpose(value, order);
  }

  void sum_over(std::int64_t summed) {
    value = reshape(sum(value, {summed}), without_axis(value.shape(), summed));
    letters.erase(summed, 1);
  }

  /// Takes the diagonal wherever a letter occurs twice, and sums over the letters that are not `needed`.
  void simplify(const std::string& needed) {
    for (std::int64_t at = value.rank(); at-- > 0;) {
      const std::int64_t first = axis(letters[at]);
      if (first != at) {
        if (value.shape()[first] != value.shape()[at]) fail("a repeated letter stands for unequal extents");
        const Value positions = iota(value.program(), DType::int64, value.shape()[at]);
        const Value same =
            map(Function::equal, along_axis(positions, first, value.rank()), along_axis(positions, at, value.rank()));
        value = select(same, value, scalar_like(value, 0));
      }
      if (first != at || needed.find(letters[at]) == std::string::npos) sum_over(at);
    }
  }

  Value value;
  std::string letters;
};

std::string spell_out(std::string_view written, std::int64_t rank) {
  std::string letters(written);
  const std::size_t dots = letters.find("...");
  if (dots != std::string::npos) letters.erase(dots, 3);
  const auto is_letter = [](char each) { return (each >= 'a' && each <= 'z') || (each >= 'A' && each <= 'Z'); };
  const std::int64_t open = rank - std::ssize(letters);
  if (!std::ranges::all_of(letters, is_letter) || open < 0 || (open > 0 && dots == std::string::npos)) {
    fail("the term {} of the equation does not name {} axes", quote(written), rank);
  }
  for (std::int64_t count = 1; count <= open; ++count) letters.insert(dots, 1, static_cast<char>(count));
  return letters;
}

std::string result_letters(std::optional<std::string_view> written, const std::vector<Term>& terms) {
  std::map<char, int> counts;
  for (const Term& term : terms) {
    for (const char letter : term.letters) ++counts[letter];
  }
  std::int64_t open = 0;
  std::string implied = "...";
  for (const auto& [letter, count] : counts) {
    if (letter <= max_rank) ++open;
    if (letter > max_rank && count == 1) implied += letter;
  }
  const std::string_view chosen = written.value_or(implied);
  const bool has_dots = chosen.find("...") != std::string_view::npos;
  const std::string letters = spell_out(chosen, std::ssize(chosen) + (has_dots ? open - 3 : 0));
  for (const char letter : letters) {
    if (counts.erase(letter) == 0) fail("the result {} has a letter twice, or one that no input has", quote(chosen));
  }
  return letters;
}

/// One batched product, which sums over the common letters that are not `needed`.
Term contract(Term left, Term right, const std::string& needed) {
  left.simplify(needed + right.letters);
  right.simplify(needed + left.letters);
  std::string batch;
  std::string inner;
  std::string rows;
  std::string columns;
  std::map<char, std::int64_t> extents;
  for (const char letter : left.letters) {
    (!right.has(letter) ? rows : needed.find(letter) != std::string::npos ? batch : inner) += letter;
    extents[letter] = left.extent(letter);
  }
  for (const char letter : right.letters) {
    if (!left.has(letter)) columns += letter;
    if (!left.has(letter) || extents[letter] == 1) extents[letter] = right.extent(letter);
  }
  const auto shape_of = [&](const std::string& letters) {
    Shape shape;
    for (const char letter : letters) shape.push_back(extents[letter]);
    return shape;
  };
  const auto matrices = [&](const Term& term, const std::string& down, const std::string& across) {
    const std::string order = batch + down + across;
    return reshape(broadcast_to(term.in_order(order), shape_of(order)),
                   {shape_of(batch).count(), shape_of(down).count(), shape_of(across).count()});
  };
  const std::string letters = batch + rows + columns;
  return {reshape(matmul(matrices(left, rows, inner), matrices(right, inner, columns)), shape_of(letters)), letters};
}

Values einstein_sum(const Call& call) {
  std::string equation = call.word("equation");
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  const std::string_view whole = equation;
  const std::vector<std::string_view> written = split(whole.substr(0, arrow), ',');
  if (written.size() != call.inputs().size()) fail("the equation {} has not a term for each input", quote(equation));
  constexpr std::size_t most_terms = 1 << 10;  // Each product looks at all the terms after it.
  if (written.size() > most_terms) fail(Fault::unsupported, "the equation may have at most {} terms", most_terms);
  std::vector<Term> terms;
  for (const Value input : call.inputs()) {
    terms.push_back({as_floating(input), spell_out(written[terms.size()], input.rank())});
  }
  const std::string wanted =
      result_letters(arrow == std::string::npos ? std::nullopt : std::optional(whole.substr(arrow + 2)), terms);

  Term result = terms[0];
  for (std::size_t next = 1; next < terms.size(); ++next) {
    std::string needed = wanted;
    for (std::size_t later = next + 1; later < terms.size(); ++later) needed += terms[later].letters;
    result = contract(result, terms[next], needed);
  }
  result.simplify(wanted);
  return {cast(result.in_order(wanted), call[0].dtype())};
}

}  // namespace

Signatures products() {
  return {
      {"Einsum", "inputs+", {{"equation", ""}}, einstein_sum},
      {"Gemm",
       "A B* C?*",
       {{"alpha", 1.0}, {"beta", 1.0}, {"transA", 0}, {"transB", 0}},
       general_product,
       Sketch::matrix},
      {"MatMul", "A B", {}, matrix_product},
  };
}

}  // namespace mxcore::onnx_operators
