#include "tests/gpu_tables/kernel_cases.h"

#include <cmath>

#include "core/base/text.h"
#include "core/primitives/ctc.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/indexing.h"
#include "core/primitives/movement.h"
#include "core/primitives/normalization.h"
#include "core/primitives/ordering.h"
#include "core/primitives/pooling.h"
#include "core/primitives/reduction.h"
#include "core/primitives/sources.h"
#include "core/primitives/sparse.h"
#include "tests/core/support/tensors.h"

namespace mxcore::test {
namespace {

using enum DType;
using DTypes = std::initializer_list<DType>;
using Inputs = std::function<Tensors(DType)>;
using Cases = std::vector<KernelCase>;

constexpr bool exact = true;
constexpr DTypes all_dtypes = {float32, float64, float16, bfloat16, boolean, int8,  uint8,
                               int16,   uint16,  int32,   uint32,   int64,   uint64};
constexpr DTypes each_width = {uint8, bfloat16, float32, int64};
constexpr DTypes each_vector = {float32, bfloat16};

Inputs noise(const std::vector<Shape>& shapes, double lowest = -2, double highest = 2) {
  return [=](DType dtype) {
    Tensors inputs;
    for (const Shape& shape : shapes) inputs.push_back(seeded(shape, inputs.size() + 1, dtype, lowest, highest));
    return inputs;
  };
}

/// Small whole numbers, so that there are ties, and sums are exact in any order.
Inputs whole(const std::vector<Shape>& shapes, double lowest = -4, double highest = 4) {
  return [=](DType dtype) {
    Tensors inputs = noise(shapes, lowest, highest)(int32);
    for (Tensor& input : inputs) input = converted(input, dtype);
    return inputs;
  };
}

/// In [3, 4].
Tensors awkward(DType dtype) {
  return {tensor({3, 4}, {0, -0.0, NAN, 1, -HUGE_VAL, 2, 2, NAN, -HUGE_VAL, -3, HUGE_VAL, 0.5}, dtype)};
}

/// From -1 to `length`, so that some name nothing.
Value indices_like(Value like, const Shape& shape, std::int64_t length) {
  return constant(like.program(), text("indices {} {}", shape, length),
                  seeded(shape, 7, int64, -2, static_cast<double>(length + 1)));
}

void add_chains(Cases& cases) {
  const auto formula = [](const Values& x) {
    const Value product = x[0] * x[1];
    return Values{map(Function::relu, product + x[0]), select(map(Function::less, product, 0), x[1], product)};
  };
  const std::vector<std::vector<Shape>> pairs = {{{3}, {3}},
                                                 {{516}, {516}},
                                                 {{1024}, {}},
                                                 {{2051}, {2051}},
                                                 {{67, 20}, {20}},
                                                 {{67, 20}, {67, 1}},
                                                 {{67, 21}, {21}},
                                                 {{3, 5, 7, 7}, {5, 1, 1}},
                                                 {{3, 1, 5, 8}, {9, 1, 8}}};
  for (const std::vector<Shape>& shapes : pairs) {
    cases.push_back({text("chain on {} and {}", shapes[0], shapes[1]),
                     {float32, float16, bfloat16, float64, int32},
                     noise(shapes, -9, 9),
                     formula,
                     exact});
  }
  cases.push_back({"casts", all_dtypes, noise({{530}}, -300, 300),
                   [](const Values& x) {
                     Values results;
                     for (const DType dtype : all_dtypes) results.push_back(cast(x[0], dtype));
                     return results;
                   },
                   exact});
  cases.push_back({"bytes to normalised floats",
                   {uint8},
                   noise({{2, 9, 20, 3}}, 0, 256),
                   [](const Values& x) { return Values{cast((cast(x[0], float32) - 120) / 58, bfloat16)}; },
                   exact});
  for (std::size_t code = 0; code < function_count; ++code) {
    const auto function = static_cast<Function>(code);
    const auto on_pairs = [function](const Values& x) {
      Values operands = {reshape(x[0], {12, 1}), reshape(x[0], {12}), reshape(x[0], {12, 1}) + 1};
      operands.resize(arity(function));
      return Values{apply_one(Elementwise(function), operands)};
    };
    cases.push_back({to_string(function) + " of awkward numbers", {float32, float64}, awkward, on_pairs});
    if (is_exact_on_integers(function)) {
      cases.push_back({to_string(function) + " of integers",
                       {boolean, int8, uint8, int32, int64, uint64},
                       whole({{12}}),
                       on_pairs,
                       exact});
    }
  }
  cases.push_back({"chain that keeps many values at once", {float32, float64}, noise({{1100}}), [](const Values& x) {
                     Values kept = {x[0]};
                     for (int turn = 0; turn < 22; ++turn) kept.push_back(map(Function::sin, kept.back()));
                     Value total = kept.back();
                     for (const Value value : kept) total = total + value;
                     return Values{total};
                   }});
}

void add_copies(Cases& cases) {
  const auto add = [&](const std::string& name, const Shape& shape, const std::function<Value(Value)>& body) {
    cases.push_back(
        {name, each_width, noise({shape}, 0, 200), [body](const Values& x) { return Values{body(x[0])}; }, exact});
  };
  add("transpose in tiles", {3, 37, 2, 70}, [](Value x) { return transpose(x, {0, 3, 2, 1}); });
  add("transpose of a reversal", {33, 40},
      [](Value x) { return transpose(slice(x, {{32, 33, -1}, {0, 40}}), {1, 0}); });
  add("transpose of three channels", {2, 3, 50}, [](Value x) { return transpose(x, {0, 2, 1}); });
  add("whole rows reversed", {9, 32}, [](Value x) { return slice(x, {{8, 9, -1}, {0, 32}}); });
  for (const std::int64_t first : {1, 2, 16}) {
    add(text("columns from {}", first), {9, 48}, [=](Value x) { return slice_axis(x, 1, first, first + 32); });
  }
  add("broadcast rows", {1, 16}, [](Value x) { return broadcast_to(x, {70, 16}); });
}

void add_sources(Cases& cases) {
  cases.push_back({"iota", all_dtypes, noise({{}}),
                   [](const Values& x) { return Values{iota(x[0].program(), x[0].dtype(), 300)}; }, exact});
  cases.push_back({"random",
                   {uint64},
                   noise({{}}, 0, 1e18),
                   [](const Values& x) {
                     return Values{random(x[0], Distribution::uniform, {1027}, 3),
                                   random(x[0], Distribution::normal, {1030}, 5),
                                   random(x[0], Distribution::normal, {1}, 0)};
                   },
                   exact});
}

void add_reductions(Cases& cases) {
  const std::vector<std::pair<Shape, Ints>> ways = {
      {{70000}, {0}},    {{9001}, {0}},      {{300, 40}, {1}},       {{37, 301}, {1}},         {{2100, 16}, {0}},
      {{1100, 37}, {0}}, {{5, 49, 72}, {1}}, {{90, 3, 104}, {0, 2}}, {{3, 4, 5, 6, 7}, {1, 3}}};
  for (const auto& [shape, axes] : ways) {
    cases.push_back({text("reductions of {} along {}", shape, tuple_text(axes)),
                     {float32, bfloat16, int32},
                     whole({shape}, -60, 60),
                     [reduced = axes](const Values& x) {
                       return Values{sum(x[0], reduced), reduce(Reduction::maximum, x[0], reduced),
                                     reduce(Reduction::minimum, x[0], reduced), sum(cast(x[0], float32), reduced)};
                     },
                     exact});
  }
  const auto each_kind = [](const Values& x) {
    Values results;
    for (const std::int64_t axis : {0, 1}) {
      for (const Reduction kind : {Reduction::sum, Reduction::product, Reduction::maximum, Reduction::minimum}) {
        results.push_back(reduce(kind, x[0], {axis}));
      }
      for (const Reduction kind : {Reduction::maximum, Reduction::minimum})
        results.push_back(arg_reduce(kind, x[0], axis));
      for (const Order order : {Order::ascending, Order::descending}) results.push_back(arg_sort(x[0], axis, order, 3));
      results.push_back(cumulative_sum(x[0], axis));
    }
    return results;
  };
  cases.push_back({"reductions and sorts of each dtype", all_dtypes, whole({{5, 8}}), each_kind, exact});
  cases.push_back({"reductions and sorts of awkward numbers", floating_dtypes, awkward, each_kind, exact});
  cases.push_back({"softmax of awkward numbers", floating_dtypes, awkward,
                   [](const Values& x) { return Values{softmax(x[0], 0), softmax(x[0], 1), log_softmax(x[0], 0)}; }});
}

void add_lines(Cases& cases) {
  for (const Shape& shape :
       {Shape{1, 9001, 1}, Shape{37, 301, 1}, Shape{300, 10, 1}, Shape{2, 700, 5}, Shape{3, 21, 70}}) {
    cases.push_back({text("softmax in {}", shape), each_vector, noise({shape}, 90, 110),
                     [](const Values& x) { return Values{softmax(x[0], 1), log_softmax(x[0], 1)}; }});
    cases.push_back({text("positions and sums in {}", shape),
                     {float32, int32},
                     whole({shape}, -99, 99),
                     [length = shape[1]](const Values& x) {
                       return Values{arg_reduce(Reduction::maximum, x[0], 1),
                                     arg_reduce(Reduction::minimum, x[0], 1),
                                     arg_sort(x[0], 1, Order::ascending, length),
                                     arg_sort(x[0], 1, Order::descending, 5),
                                     cumulative_sum(x[0], 1),
                                     cumulative_sum(x[0], 1, true)};
                     },
                     exact});
  }
}

/// So many lines, or elements, that the work is shared out differently.
void add_large_cases(Cases& cases) {
  cases.push_back({"sum of very many columns",
                   {float32},
                   whole({{13, 131073}}),
                   [](const Values& x) { return Values{sum(x[0], {0})}; },
                   exact});
  cases.push_back({"cumulative sums of very many lines",
                   {float32},
                   whole({{3, 33000}}),
                   [](const Values& x) { return Values{cumulative_sum(x[0], 0)}; },
                   exact});
  cases.push_back({"sort of a very long line",
                   {float32},
                   whole({{66000}}, -9999, 9999),
                   [](const Values& x) { return Values{arg_sort(x[0], 0, Order::descending, 66000)}; },
                   exact});
}

void add_indexing(Cases& cases) {
  const std::vector<std::pair<Shape, Shape>> ways = {{{1, 40, 16}, {1, 300, 1}},
                                                     {{3, 7, 6}, {3, 50, 1}},
                                                     {{3, 7, 5}, {1, 50, 5}},
                                                     {{2, 9, 3}, {2, 40, 3}},
                                                     {{70, 10, 1}, {70, 1, 1}}};
  for (const auto& [data, indices] : ways) {
    cases.push_back({text("indexing of {} by {}", data, indices),
                     {uint8, bfloat16, float32, float64, int64},
                     whole({data, {data[0], indices[1], data[2]}}),
                     [shape = indices](const Values& x) {
                       const Value places = indices_like(x[0], shape, x[0].shape()[1]);
                       return Values{apply_one(Gather(), {x[0], places}),
                                     apply_one(Scatter(Update::add), {x[0], places, x[1]}),
                                     apply_one(Scatter(Update::overwrite), {x[0], places, x[1]})};
                     },
                     exact});
  }
  cases.push_back({"checked indices",
                   {int64},
                   whole({{9001}}, -5, 5),
                   [](const Values& x) { return Values{checked(x[0], 5)}; },
                   exact});
  for (const std::int64_t width : {7, 24}) {
    cases.push_back({text("many entries of a sparse product of width {}", width),
                     {float32, float64},
                     whole({{30, width}, {500}}),
                     [](const Values& x) {
                       return Values{
                           apply_one(SparseProduct(90), {x[0], x[1], indices_like(x[0], {500}, 30),
                                                         slice(indices_like(x[0], {500}, 80), {{499, 500, -1}})})};
                     },
                     exact});
  }
}

void add_pooling(Cases& cases) {
  const std::vector<Window> windows = {{{3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 2}},
                                       {{2, 1}, {3, 2}, {1, 1}, {0, 0}, {3, 0}},
                                       {{9, 8}, {1, 1}, {1, 1}, {0, 0}, {0, 0}}};
  for (const Pool kind : {Pool::maximum, Pool::mean_of_window, Pool::mean_of_covered}) {
    for (const Window& window : windows) {
      cases.push_back({Pooling(kind, window).describe() + " with ties",
                       {float32, float16},
                       whole({{2, 16, 9, 8}}),
                       with_gradients([=](const Values& x) { return Values{pool(x[0], kind, window)}; })});
    }
  }
  cases.push_back({"maximum pooling of awkward numbers", floating_dtypes, awkward, with_gradients([](const Values& x) {
                     return Values{
                         pool(reshape(x[0], {1, 1, 3, 4}), Pool::maximum, {{2, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}})};
                   })});
}

void add_batch_norms(Cases& cases) {
  for (const Shape& shape : {Shape{2, 72, 5, 3}, Shape{2, 8, 70, 61}, Shape{3, 37, 15, 9}}) {
    const Inputs inputs = [shape](DType dtype) {
      return Tensors{seeded(shape, 1, dtype), seeded({shape[1]}, 2), seeded({shape[1]}, 3), seeded(shape, 4, dtype)};
    };
    cases.push_back(
        {text("batch norm in blocks of {}", shape), each_vector, inputs,
         with_gradients([](const Values& x) { return Values{batch_norm(x[0], x[1], x[2], 1e-3).output}; })});
    cases.push_back(
        {text("batch norm with a sum and relu of {}", shape), each_vector, inputs, [](const Values& x) {
           const Normalized result = batch_norm(x[0], x[1], x[2], 1e-3);
           Values outputs =
               x[0].program().apply(std::make_shared<BatchNormGradient>(1e-3),
                                    {map(Function::gate, x[3] + 0.5, x[3]), x[0], x[1], result.mean, result.variance});
           outputs.insert(outputs.end(), {map(Function::relu, result.output + x[3]), result.mean, result.variance});
           return outputs;
         }});
  }
  // Sums of plain squares in float32 would be out by about the variance itself. The factor allows for the means'
  // own rounding.
  cases.push_back({"variance far from zero", {float32}, noise({{5000, 4}, {4}, {4}}, 3000, 3003), [](const Values& x) {
                     return Values{batch_norm(x[0], x[1], x[2], 1e-3).variance * 0.1};
                   }});
}

void add_ctc(Cases& cases) {
  // More places than a block has threads; and sequences with no labels, no steps and too few.
  const Inputs inputs = [](DType dtype) {
    return Tensors{seeded({290, 5, 6}, 1, dtype, -4, 0), whole({{5, 140}}, 1, 6)(dtype)[0],
                   tensor({5}, {290, 40, 7, 0, 9}, dtype), tensor({5}, {140, 11, 0, 0, 12}, dtype)};
  };
  cases.push_back({"ctc of long sequences", {float32, float64}, inputs, [](const Values& x) {
                     return Values{apply_one(Ctc(0), x), apply_one(CtcGradient(0), x)};
                   }});
}

}  // namespace

std::vector<KernelCase> kernel_cases() {
  Cases cases;
  for (const auto add : {add_chains, add_copies, add_sources, add_reductions, add_lines, add_large_cases, add_indexing,
                         add_pooling, add_batch_norms, add_ctc}) {
    add(cases);
  }
  return cases;
}

}  // namespace mxcore::test
