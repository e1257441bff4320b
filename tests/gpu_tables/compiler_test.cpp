// What libcore makes of programs for a GPU.
#include <algorithm>
#include <typeindex>

#include "core/base/text.h"
#include "core/primitives/boxes.h"
#include "core/primitives/convolution.h"
#include "core/primitives/ctc.h"
#include "core/primitives/differentiate.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/indexing.h"
#include "core/primitives/matmul.h"
#include "core/primitives/movement.h"
#include "core/primitives/normalization.h"
#include "core/primitives/ordering.h"
#include "core/primitives/partition.h"
#include "core/primitives/pooling.h"
#include "core/primitives/recurrent.h"
#include "core/primitives/reduction.h"
#include "core/primitives/regions.h"
#include "core/primitives/sources.h"
#include "core/primitives/sparse.h"
#include "tests/core/support/random_programs.h"
#include "tests/core/support/tensors.h"
#include "tests/gpu_tables/gpu_test.h"

namespace mxcore::test {
namespace {

struct Home {
  std::type_index primitive;
  bool is_cpu;
};
template <class Kind>
Home on_gpu() {
  return {typeid(Kind), false};
}
template <class Kind>
Home on_cpu() {
  return {typeid(Kind), true};
}

/// tests/gpu/test_plans.py checks these against the headers of core/primitives and against the manual.
std::vector<Home> homes() {
  return {on_gpu<ArgReduce>(),
          on_gpu<ArgSort>(),
          on_gpu<BatchNorm>(),
          on_gpu<BatchNormGradient>(),
          on_gpu<Broadcast>(),
          on_gpu<Cast>(),
          on_gpu<CheckIndices>(),
          on_gpu<Concat>(),
          on_gpu<Constant>(),
          on_gpu<Convolution>(),
          on_gpu<ConvolutionDataGradient>(),
          on_gpu<ConvolutionWeightGradient>(),
          on_gpu<Ctc>(),
          on_gpu<CtcGradient>(),
          on_gpu<CumulativeSum>(),
          on_gpu<CustomGradient>(),
          on_gpu<Elementwise>(),
          on_gpu<Expansion>(),
          on_gpu<Gather>(),
          on_gpu<Iota>(),
          on_gpu<MatMul>(),
          on_gpu<Partition>(),
          on_gpu<Pooling>(),
          on_gpu<PoolingGradient>(),
          on_gpu<Random>(),
          on_gpu<Recurrent>(),
          on_gpu<RecurrentGradient>(),
          on_gpu<Reduce>(),
          on_gpu<Reshape>(),
          on_gpu<Scalar>(),
          on_gpu<Scatter>(),
          on_gpu<Slice>(),
          on_gpu<SliceUpdate>(),
          on_gpu<Softmax>(),
          on_gpu<SparseProduct>(),
          on_gpu<Transpose>(),
          on_cpu<AnchorMatching>(),
          on_cpu<GreedyMatching>(),
          on_cpu<RegionPooling>(),
          on_cpu<RegionPoolingGradient>(),
          on_cpu<Suppression>()};
}

/// Those that the table of differentiable cases lacks.
Program other_primitives() {
  Program program;
  const auto input = [&](const Shape& shape, DType dtype = DType::float32) { return program.input({dtype, shape}); };
  arg_reduce(Reduction::maximum, stop_gradient(input({2, 3})), 1);
  checked(input({3}, DType::int64), 5);
  random(program.input(random_key_type), Distribution::normal, {3}, 0);
  expand({.shape = {5, 3}, .values = input({2, 3}), .indices = input({2}, DType::int64)});
  suppress({.overlap = 0.5, .candidates = 3, .most_kept = 2}, input({1, 3, 4}), input({1, 3}), {});
  apply_one(GreedyMatching(0.5, 2), {input({1, 2, 3})});
  apply_one(AnchorMatching(0.5, std::nullopt), {input({3, 4}), input({1, 2, 5}), input({1, 3})});
  return program;
}

/// A program of just one instruction of another. It has none if an operand is empty.
Program alone(const Program& source, const Instruction& instruction) {
  Program program;
  Values inputs;
  for (const ValueId input : instruction.inputs) {
    if (source.type(input).shape.count() == 0) return {};
    inputs.push_back(program.input(source.type(input)));
  }
  for (const Value output : program.apply(instruction.primitive, inputs)) program.output(output);
  return program;
}

TEST_F(GpuTest, RunsEveryPrimitiveButThoseLeftToTheCpu) {
  std::vector<Program> programs;
  programs.push_back(other_primitives());
  for (const ProgramCase& each : differentiable_cases())
    programs.push_back(build(with_gradients(each.builder), each.inputs));
  for (const Home& home : homes()) {
    int uses = 0;
    for (const Program& program : programs) {
      for (const Instruction& instruction : program.instructions()) {
        const Primitive& primitive = *instruction.primitive;
        if (home.primitive != typeid(primitive)) continue;
        const Program single = alone(program, instruction);
        if (single.results().empty()) continue;
        const std::string listing = Plan(single, gpu()).listing();
        EXPECT_EQ(listing.find("on the CPU") != std::string::npos, home.is_cpu) << listing;
        ++uses;
        break;
      }
    }
    EXPECT_GT(uses, 0) << home.primitive.name();
  }
}

void expect_like_reference_on(Device& device, const Builder& builder, const Tensors& inputs) {
  const Program program = build(builder, inputs);
  const Tensors expected = run_reference(program, inputs);
  const Tensors actual = run_plan(program, inputs, device);
  for (std::size_t index = 0; index < expected.size(); ++index) {
    EXPECT_TRUE(is_close(actual[index], expected[index], 2e-5)) << "output " << index << " of\n"
                                                                << Plan(program, device).listing();
  }
}

TEST_F(GpuTest, RunsARecurrenceAgainForASecondGradient) {
  const Builder twice = [](const Values& x) {
    const Value output = recur({.cell = Cell::gru}, x)[0];
    return Values{differentiate({output}, {output}, x)[1], differentiate({output}, {output * output}, x)[2]};
  };
  const Tensors inputs = {seeded({3, 2, 4}, 1), seeded({6, 4}, 2), seeded({6, 2}, 3),
                          seeded({6}, 4),       seeded({6}, 5),    seeded({2, 2}, 6)};
  EXPECT_NE(Plan(build(twice, inputs), gpu()).listing().find("forward again"), std::string::npos);
  expect_like_reference_on(gpu(), twice, inputs);
}

TEST_F(GpuTest, MakesWhatTheReferenceDoesOfEmptyOperands) {
  const Window padded{{2}, {1}, {1}, {1}, {1}};
  const Builder layers = [&](const Values& x) {
    const Normalized normalized = batch_norm(x[0], x[1], x[1], 1e-3);
    return Values{normalized.output, pool(x[0], Pool::mean_of_window, padded),
                  convolution(x[0], reshape(x[2], {3, 3, 2}), x[1], {padded}),
                  slice_update(x[2], {{0, 0}, {0, 6}}, reshape(x[0], {0, 6})), reduce(Reduction::product, x[0], {2})};
  };
  for (const Shape& shape : {Shape{0, 3, 4}, Shape{2, 3, 0}}) {
    SCOPED_TRACE(to_string(shape));
    expect_like_reference_on(gpu(), with_gradients(layers), {seeded(shape), seeded({3}, 1), seeded({3, 6}, 2)});
  }
  const Builder statistics = [](const Values& x) {
    const Normalized normalized = batch_norm(x[0], x[1], x[1], 1e-3);
    return Values{normalized.mean, normalized.variance};
  };
  expect_like_reference_on(gpu(), statistics, {seeded({0, 3}), seeded({3})});
  expect_like_reference_on(gpu(), [](const Values& x) { return Values{apply_one(Ctc(0), x)}; },
                           {seeded({4, 2, 3}), seeded({2, 0}), tensor({2}, {4, 3}), tensor({2}, {0, 0})});
}

TEST_F(GpuTest, ReplaysOnlyWhatWasRecordedForTheSameTensors) {
  const auto input_of = [](int turn) { return Tensors{seeded({3, 5}, turn)}; };
  const Program program =
      build([](const Values& x) { return Values{softmax(cumulative_sum(softmax(cumulative_sum(x[0], 0), 1), 1), 0)}; },
            input_of(0));
  Plan plan(program, gpu());
  Tensors tensors;
  while (tensors.size() < 8) tensors.push_back(Tensor::zeros(plan.output_types()[0], gpu()));
  Arena arena;
  // Each of 16 pairs, which is more than are kept, runs three times in a row, and then again later.
  for (int turn = 0; turn < 96; ++turn) {
    const Tensor& input = tensors[turn / 3 % 4];
    const Tensor& output = tensors[4 + (turn / 12 % 4)];
    input.copy_from(input_of(turn)[0]);
    // The arena moves just before a replay, and a tensor that must stay zero takes its old place.
    Tensor heir;
    if (turn == 5) {
      arena.reserve(std::size_t{1} << 20U, gpu());
      heir = Tensor::zeros({DType::uint8, {static_cast<std::int64_t>(plan.arena_bytes())}}, gpu());
    }
    plan.run({&input, 1}, {&output, 1}, arena);
    ASSERT_TRUE(is_close(output.on(cpu()), run_reference(program, input_of(turn))[0])) << "turn " << turn;
    ASSERT_TRUE(!heir || is_identical(heir.on(cpu()), Tensor::zeros(heir.type())));
  }
}

TEST_F(GpuTest, ComputesWhatAProductAddsBeforeItEvenIfOnlyAnUpdateNeedsIt) {
  const Tensors inputs = {seeded({3, 3}, 1), seeded({3, 3}, 2)};
  Program program;
  const Value state = program.input(inputs[0].type());
  const Value x = program.input(inputs[1].type());
  const Value decayed = state * 0.5;
  const Value next = matmul(x, x) + decayed;
  program.set_stage(1);
  program.update(state, next);
  const Tensors on_device = {inputs[0].on(gpu()), inputs[1].on(gpu())};
  Arena arena;
  Plan(program, gpu()).run(on_device, arena);
  EXPECT_TRUE(is_close(on_device[0].on(cpu()), run_reference(program, inputs)[0]));
}

/// Outputs in a first stage; gradients, a step on the weights and a moving average of the first stage in a second.
Program training_step(std::uint64_t seed, const Tensors& tensors) {
  Program program;
  Values inputs;
  for (const Tensor& each : tensors) inputs.push_back(program.input(each.type()));
  const Values outputs = random_program(seed)(inputs);
  const Value average = (inputs[1] * 0.5) + map(Function::tanh, outputs[1]);
  program.output(outputs[0]);
  program.set_stage(1);
  const Values gradients = differentiate({outputs[0], outputs[2]}, {inputs[1], inputs[0]}, inputs);
  program.output(gradients[0]);
  program.output(gradients[1] * 2);
  program.update(inputs[1], average);
  program.update(inputs[2], inputs[2] - (map(Function::tanh, gradients[2] * 0.01) * 0.01));
  return program;
}

class RandomPrograms : public GpuTest, public testing::WithParamInterface<std::uint64_t> {};

TEST_P(RandomPrograms, MatchTheReferenceWhenQueuedRecordedAndReplayed) {
  for (std::uint64_t seed = GetParam(); seed < GetParam() + 20 && !HasFailure(); ++seed) {
    Tensors inputs = random_program_inputs();
    const Program program = training_step(seed, inputs);
    ConstantPool pool;
    Plan plan(program, gpu(), {.constants = seed % 2 == 0 ? &pool : nullptr});
    SCOPED_TRACE(text("seed {}: {}", seed, plan.listing()));
    for (Tensor& input : inputs) input = input.on(gpu());
    Tensors results;
    for (const TensorType& type : plan.output_types()) results.push_back(Tensor::empty(type, gpu()));
    const std::size_t outputs = results.size();
    results.insert(results.end(), {inputs[1], inputs[2]});
    Arena arena;
    for (int run = 0; run < 3; ++run) {
      const Tensors expected = run_reference(program, {inputs[0].on(cpu()), inputs[1].on(cpu()), inputs[2].on(cpu())});
      // A copy of each result from the moment when it is said to be finished.
      Tensors finished(results.size());
      for (const int stage : {0, 1}) {
        plan.run_stage(stage, inputs, std::span(results).first(outputs), arena, [&](const Tensor& result) {
          const auto is_it = [&](const Tensor& other) { return other.overlaps(result); };
          finished.at(std::ranges::find_if(results, is_it) - results.begin()) = result.clone();
        });
      }
      for (std::size_t index = 0; index < expected.size(); ++index) {
        ASSERT_TRUE(finished[index]) << "result " << index;
        EXPECT_TRUE(is_close(finished[index].on(cpu()), expected[index], 2e-4))
            << "result " << index << " of run " << run;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Gpu, RandomPrograms, testing::Range<std::uint64_t>(0, 100, 20));

}  // namespace
}  // namespace mxcore::test
