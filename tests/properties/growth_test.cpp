// The cost of a graph is linear in its size, and its depth takes no stack.
#include <ctime>
#include <map>

#include "core/executor/executor.h"
#include "core/formats/model_bytes.h"
#include "core/formats/onnx/export/export.h"
#include "core/formats/onnx/file.h"
#include "core/formats/onnx/import.h"
#include "core/predict/predictor.h"
#include "tests/core/graph/graphs.h"
#include "tests/core/support/large_graphs.h"
#include "tests/core/support/scratch_folder.h"
#include "tests/core/support/tensors.h"
#include "tests/properties/draws.h"

namespace mxcore::test {
namespace {

using graphs::var;

/// A graph whose one output is the sum of its inputs' rows `gain` times over, when every weight is 1.
struct Subject {
  Symbol symbol;
  double gain = 1;
};

/// Inputs are one number, as a row or as a picture.
Symbol input(const std::string& name = "data") { return var(name, {{"__shape__", "(1, 1)"}}); }
Symbol weight(const std::string& name) { return var(name + "_weight", {{"__shape__", "(1, 1)"}}); }

Symbol step(std::string_view op, int number, const std::vector<Symbol>& inputs, Options options = {}) {
  return graphs::node(op, text("{}{}", op, number), inputs, std::move(options));
}

Symbol total_of(const Symbol& x) { return step("sum", 0, {x}); }

Subject element_wise_chain(int nodes) {
  Symbol x = input();
  for (int index = 0; index < nodes; ++index) x = step(index % 2 == 0 ? "relu" : "abs", index, {x});
  return {x};
}

Subject chain_of_layers(int nodes) {
  Symbol x = step("Reshape", 0, {input()}, {{"shape", "(1, 1, 1, 1)"}});
  for (int index = 0; index < nodes / 6; ++index) {
    x = step("Convolution", index, {x}, {{"kernel", "(1, 1)"}, {"num_filter", "1"}, {"no_bias", "true"}});
    x = step("relu", index, {x});
  }
  for (int index = 0; index < nodes / 6; ++index) {
    x = step("relu", -1 - index, {step("FullyConnected", index, {x}, {{"num_hidden", "1"}, {"no_bias", "true"}})});
  }
  return {x};
}

/// Every link of a chain on a weight is read, the last one first.
Subject chain_on_a_weight(int nodes) {
  std::vector<Symbol> links = {weight("w")};
  for (int index = 0; index < nodes / 2; ++index) links.push_back(step("abs", index, {links.back()}));
  Symbol x = input();
  for (; !links.empty(); links.pop_back()) x = step("dot", static_cast<int>(links.size()), {x, links.back()});
  return {x};
}

/// Each product asks whether the sums before it are sparse.
Subject chain_of_sums(int nodes) {
  Symbol x = input();
  const Symbol nothing = step("zeros_like", 0, {weight("w")});
  for (int index = 0; index < nodes / 2; ++index)
    x = step("elemwise_add", index, {x, step("dot", index, {x, nothing})});
  return {x};
}

/// Each lies in the memory of the next, or of the one before.
Subject chain_of_parts(int nodes) {
  Symbol x = input();
  const Symbol other = weight("w");
  const int count = nodes / 3;
  for (int index = 0; index < count; ++index)
    x = step("Concat", index, {x, step("abs", index, {other})}, {{"dim", "0"}});
  for (int index = count; index > 0; --index) {
    x = step("slice_axis", index, {x}, {{"axis", "0"}, {"begin", "0"}, {"end", text("{}", index)}});
  }
  return {x};
}

Subject many_branches(int nodes) {
  const Symbol x = input();
  std::vector<Symbol> branches;
  branches.reserve(nodes / 2);
  for (int index = 0; index < nodes / 2; ++index)
    branches.push_back(step("dot", index, {x, weight(text("w{}", index))}));
  return {total_of(step("Concat", 0, branches, {{"dim", "1"}})), static_cast<double>(branches.size())};
}

Subject many_outputs_of_one_node(int nodes) {
  const std::string count = text("{}", nodes);
  const Symbol parts =
      step("SliceChannel", 0, {step("tile", 0, {input()}, {{"reps", "(1, " + count + ")"}})}, {{"num_outputs", count}});
  std::vector<Symbol> terms;
  for (const Entry& part : parts.outputs())
    terms.push_back(step("relu", static_cast<int>(terms.size()), {Symbol({part})}));
  return {step("add_n", 0, terms), static_cast<double>(nodes)};
}

Subject many_inputs(int nodes) {
  std::vector<Symbol> terms;
  terms.reserve(nodes);
  for (int index = 0; index < nodes; ++index) terms.push_back(input(text("data{}", index)));
  return {step("add_n", 0, terms), static_cast<double>(nodes)};
}

double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + (static_cast<double>(now.tv_nsec) * 1e-9);
}

using Costs = std::map<std::string, double>;

/// Takes a graph through its whole life, and gives the processor time of each part.
Costs live_through(Subject (*make)(int), int nodes) {
  Costs costs;
  double start = thread_seconds();
  const auto done = [&](const char* part) { costs[part] = thread_seconds() - std::exchange(start, thread_seconds()); };
  const RunSettings settings{.threads = 1};
  const ScratchFolder folder;
  {
    const auto [symbol, gain] = make(nodes);
    done("building");
    NamedTensors inputs;
    NamedTensors weights;
    NamedTypes shapes;
    Bindings bindings;
    for (const auto& [name, type] : infer_types(symbol, {}).variables) {
      const bool is_weight = name.ends_with("weight");
      (is_weight ? weights : inputs).push_back({name, tensor(*type.shape, {is_weight ? 1.0 : 2.0})});
      if (!is_weight) shapes.push_back({name, type});
      bindings.requests[name] = GradientRequest::write;
    }
    const auto expect_answer = [&](const Tensor& output) { EXPECT_EQ(output.to_vector<double>(), Reals{2 * gain}); };
    done("inferring");

    const Model model = model_from_bytes(model_to_bytes(Model(symbol, weights)));
    done("saving and loading");
    expect_answer(Predictor(model, settings).run(inputs)[0].tensor);
    done("predicting");
    onnx::write_model_file(onnx::export_model(model, shapes), folder / "model.onnx");
    done("exporting");
    expect_answer(Predictor(onnx::import_file(folder / "model.onnx"), settings).run(inputs)[0].tensor);
    done("importing and predicting");

    bindings.values = weights;
    Executor executor(symbol, bindings, settings);
    executor.feed(inputs);
    executor.forward(true);
    const Tensor& output = executor.outputs()[0].tensor;
    expect_answer(output);
    executor.backward(std::array{tensor(output.shape(), {1})});
    EXPECT_EQ(find_tensor(executor.gradients(), inputs[0].name)->to_vector<double>(),
              Reals{gain / static_cast<double>(inputs.size())});
    done("training");
  }
  done("freeing");
  return costs;
}

/// A quadratic part would cost each node 20 times as much in the larger graph. Caches account for a few times.
/// Under a sanitizer only the smaller one lives, and only its results are judged.
void expect_linear(Subject (*make)(int), int nodes) {
  on_a_small_stack([&] {
    constexpr int factor = 20;
    constexpr double noise = 0.05;
    const Costs small = live_through(make, nodes / factor);
    if (is_sanitized) return;
    for (const auto& [part, seconds] : live_through(make, nodes)) {
      EXPECT_LT(seconds, (6 * factor * small.at(part)) + noise) << part;
      testing::Test::RecordProperty(part.substr(0, part.find(' ')), text("{:.3f} {:.3f}", small.at(part), seconds));
    }
  });
}

/// A longer run reaches 100,000 nodes. The Java tests always take a chain that long.
int usual_size() { return static_cast<int>(5'000 * std::min<std::uint64_t>(effort(), 20)); }

TEST(Growth, OfAnElementWiseChain) { expect_linear(element_wise_chain, std::max(usual_size(), 20'000)); }
TEST(Growth, OfAChainOfLayers) { expect_linear(chain_of_layers, usual_size()); }
TEST(Growth, OfAChainOnAWeight) { expect_linear(chain_on_a_weight, usual_size()); }
TEST(Growth, OfAChainOfSums) { expect_linear(chain_of_sums, usual_size()); }
TEST(Growth, OfAChainOfConcatenationsAndSlices) { expect_linear(chain_of_parts, usual_size()); }
TEST(Growth, OfManyBranches) { expect_linear(many_branches, usual_size()); }
TEST(Growth, OfManyOutputsOfOneNode) { expect_linear(many_outputs_of_one_node, usual_size()); }
TEST(Growth, OfManyInputs) { expect_linear(many_inputs, usual_size()); }

}  // namespace
}  // namespace mxcore::test
