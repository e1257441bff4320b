// Fusion, folding and the memory plan change no result. Every plan starts with NaN in its arena and its outputs.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/backends/cpu/channels/channels.h"
#include "core/executor/bindings.h"
#include "core/executor/lower.h"
#include "core/executor/simplify.h"
#include "core/graph/model.h"
#include "core/primitives/differentiate.h"
#include "core/primitives/elementwise.h"
#include "tests/core/backends/judge.h"
#include "tests/properties/draws.h"
#include "tests/properties/networks.h"

namespace mxcore::test {
namespace {

using testing::AssertionResult;

constexpr double tolerance = 3e-4;

/// A program with what it reads.
struct Job {
  Value feed(const Tensor& tensor) { return program.input(inputs.emplace_back(tensor).type()); }

  Program program;
  Tensors inputs;
};

Tensors copies_of(Tensors tensors) {
  for (Tensor& tensor : tensors) tensor = tensor.clone();
  return tensors;
}

/// The outputs, and then the inputs as the program leaves them.
Tensors run_whole(const Program& program, const Tensors& given, const PlanSettings& settings) {
  const Tensors inputs = copies_of(given);
  Tensors results = run_plan(program, inputs, cpu(), settings);
  results.insert(results.end(), inputs.begin(), inputs.end());
  return results;
}

/// The same with a plan for each instruction, which leaves nothing to fuse, fold or share memory with.
Tensors run_unfused(const Job& job) {
  const Program& program = job.program;
  Tensors values(program.value_count());
  for (std::size_t index = 0; index < job.inputs.size(); ++index) values[program.inputs()[index]] = job.inputs[index];
  for (const Instruction& instruction : program.instructions()) {
    Job alone;
    Values operands;
    for (const ValueId input : instruction.inputs) operands.push_back(alone.feed(values[input]));
    for (const Value output : alone.program.apply(instruction.primitive, operands)) alone.program.output(output);
    const Tensors outputs =
        run_plan(alone.program, alone.inputs, cpu(), {.threads = 1, .kernels = {.winograd = false}});
    for (std::size_t index = 0; index < outputs.size(); ++index) values[instruction.outputs[index]] = outputs[index];
  }
  Tensors results;
  Tensors inputs = job.inputs;
  for (const Result& result : program.results()) {
    const bool is_output = result.updated_input == Result::no_input;
    (is_output ? results.emplace_back() : inputs[result.updated_input]) = values[result.value];
  }
  results.insert(results.end(), inputs.begin(), inputs.end());
  return results;
}

/// What `is_close` multiplies a tolerance by.
double scale_of(const Tensor& tensor) {
  double largest = 1;
  for (const double each : tensor.to_vector<double>()) largest = std::max(largest, std::abs(each));
  return largest;
}

/// With a tolerance of 0, bit for bit.
AssertionResult agree(const Tensors& actual, const Tensors& expected, double within) {
  // The gradient of a bias before BatchNorm is 0, but for the rounding of terms as large as the other gradients.
  double noise = 0;
  for (const Tensor& each : expected) noise = std::max(noise, 1e-5 * scale_of(each));
  for (std::size_t index = 0; index < expected.size(); ++index) {
    // NaN on both sides would pass for agreement.
    if (!std::ranges::all_of(expected[index].to_vector<float>(), [](float each) { return std::isfinite(each); })) {
      return testing::AssertionFailure() << "result " << index << " is not finite";
    }
    AssertionResult same =
        within == 0 ? is_identical(actual[index], expected[index])
                    : is_close(actual[index], expected[index], std::max(within, noise / scale_of(expected[index])));
    if (!same) return same << ", in result " << index;
  }
  return testing::AssertionSuccess();
}

void add_prediction(Job& job, const Model& model, const Tensor& data) {
  const Value key = job.feed(Tensor::zeros(random_key_type));
  const Value input = job.feed(data);
  const auto variable = [&](const std::string& name) {
    return name == "data" ? input : model.weight(job.program, name);
  };
  const LoweredGraph graph = lower(model.prediction_graph(), model.infer({{"data", data.type()}}), {}, key, variable);
  for (const Value output : graph.outputs) job.program.output(output);
}

/// Forwards and backwards, with some gradients added to what is there and some not asked for.
void add_training(Job& job, const Network& network, const NamedTensors& values, Draws draw) {
  const Value key = job.feed(Tensor::zeros(random_key_type));
  std::map<std::string, Value> variables;
  Values sources;
  for (const auto& [name, tensor] : values) {
    variables[name] = job.feed(tensor);
    if (name.find("moving") == std::string::npos && !draw.one_in(6)) sources.push_back(variables[name]);
  }
  const LoweredGraph graph = lower(network.symbol, infer_types(network.symbol, types_of(values)), {true, true}, key,
                                   [&](const std::string& name) { return variables.at(name); });
  Values heads;
  for (const Value output : graph.outputs) {
    job.program.output(output);
    heads.push_back(job.feed(seeded(output.shape(), draw.bits())));
  }
  job.program.set_stage(1);
  for (const Value gradient : differentiate(graph.outputs, heads, sources)) {
    if (draw.one_in(4)) {
      const Value total = job.feed(seeded(gradient.shape(), draw.bits()));
      job.program.update(total, total + gradient);
    } else {
      job.program.output(gradient);
    }
  }
  for (const auto& [state, next] : graph.updates) job.program.update(state, next);
}

/// Seeds take turns at the numbers of threads. Odd ones run on the baseline instruction set, which comes last, and even
/// ones on each of the others.
void for_networks(std::uint64_t count, const std::function<void(std::uint64_t seed, int threads)>& body) {
  std::uint64_t sets = 0;
  on_each_instruction_set([&] { ++sets; });
  for_seeds(count, [&](std::uint64_t seed) {
    std::uint64_t turn = 0;
    on_each_instruction_set([&] {
      const bool is_baseline = ++turn == sets;
      if (sets == 1 || is_baseline == (seed % 2 == 1)) body(seed, 1 + static_cast<int>(seed / 2 % 3));
    });
  });
}

TEST(RandomNetworks, PredictAlikeFusedAndUnfused) {
  std::string listings;
  for_networks(60, [&](std::uint64_t seed, int threads) {
    const Network network = random_network(seed);
    const NamedTensors values = random_values(network, seed);
    const Model model(network.symbol, values);
    Job job;
    add_prediction(job, model, values[0].tensor);
    const Tensors unfused = run_unfused(job);

    PlanSettings settings{.threads = threads, .constants = &model.constants()};
    const std::string listing = Plan(job.program, cpu(), settings).listing();
    listings += listing;
    const Tensors fused = run_whole(job.program, job.inputs, settings);
    EXPECT_TRUE(agree(fused, unfused, tolerance)) << listing;
    settings.reuse_memory = false;
    EXPECT_TRUE(agree(run_whole(job.program, job.inputs, settings), fused, 0)) << listing;
    // An executor's plan, which folds nothing.
    EXPECT_TRUE(agree(run_whole(job.program, job.inputs, {.threads = threads}), unfused, tolerance));
    // The model now has some only in a folded and packed form.
    for (const auto& [name, weight] : model.weights()) EXPECT_TRUE(is_identical(weight, *find_tensor(values, name)));
  });
  for (const char* const step :
       {"(expand, depthwise, project)", "Winograd", "(dense)", "(few channels)", "+ add + relu"}) {
    EXPECT_NE(listings.find(step), std::string::npos) << "no seed reaches " << step;
  }
}

TEST(RandomNetworks, TrainAlikeFusedAndUnfused) {
  std::string listings;
  for_networks(40, [&](std::uint64_t seed, int threads) {
    const Network network = random_network(seed);
    // Rounding can move a value across a relu's corner, or change which is a window's maximum, and so change a gradient
    // by any amount. That takes particular values, where a fault would show with all.
    AssertionResult fused_like_unfused = testing::AssertionFailure();
    for (std::uint64_t attempt = 0; attempt < 4 && !fused_like_unfused; ++attempt) {
      Job job;
      add_training(job, network, random_values(network, (seed * 4) + attempt), Draws(seed));
      const std::string listing = Plan(job.program, cpu(), {.threads = threads}).listing();
      listings += listing;
      const Tensors fused = run_whole(job.program, job.inputs, {.threads = threads});
      ASSERT_TRUE(agree(run_whole(job.program, job.inputs, {.threads = threads, .reuse_memory = false}), fused, 0))
          << listing;
      // As in a network too large to keep its activations.
      const Program sparing =
          cpu_kernels::recompute_activations(cpu_kernels::fuse_batch_norms(simplify(job.program)), 0);
      const Tensors unfused = run_unfused(job);
      fused_like_unfused = agree(fused, unfused, tolerance) << "\n" << listing;
      if (!fused_like_unfused) continue;
      fused_like_unfused = agree(run_whole(sparing, job.inputs, {.threads = threads}), unfused, tolerance);
    }
    EXPECT_TRUE(fused_like_unfused);
  });
  for (const char* const step :
       {"batch norm + batch norm + relu", "batch norm + add + relu", "add + gate + batch norm gradient sums",
        "gate + batch norm gradient\n", "data gradient", "weight gradient"}) {
    EXPECT_NE(listings.find(step), std::string::npos) << "no seed reaches " << step;
  }
}

}  // namespace
}  // namespace mxcore::test
