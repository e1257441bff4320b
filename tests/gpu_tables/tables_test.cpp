// The primitives on a GPU, against their reference kernels.
#include <algorithm>
#include <cctype>

#include "core/base/text.h"
#include "core/primitives/ctc.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/indexing.h"
#include "tests/core/support/tensors.h"
#include "tests/gpu_tables/gpu_test.h"
#include "tests/gpu_tables/kernel_cases.h"

namespace mxcore::test {
namespace {

const std::vector<KernelCase>& all_cases() {
  static const std::vector<KernelCase> cases = [] {
    std::vector<KernelCase> all = kernel_cases();
    for (const ProgramCase& each : differentiable_cases()) {
      const auto inputs = [given = each.inputs](DType dtype) {
        Tensors tensors = given;
        for (Tensor& input : tensors) input = converted(input, dtype);
        return tensors;
      };
      all.push_back({each.name, floating_dtypes, inputs, with_gradients(each.builder)});
    }
    return all;
  }();
  return cases;
}

double tolerance_of(DType dtype) {
  if (dtype == DType::float64) return 1e-11;
  return dtype == DType::bfloat16 ? 4e-2 : dtype == DType::float16 ? 5e-3 : 1e-5;
}

PlanSettings settings(bool reuses_memory) {
  PlanSettings chosen{.reuse_memory = reuses_memory};
  chosen.kernels.tf32 = false;
  return chosen;
}

class Primitives : public GpuTest, public testing::WithParamInterface<std::size_t> {};

TEST_P(Primitives, MatchTheReferenceAndRepeat) {
  const KernelCase& each = all_cases()[GetParam()];
  for (const DType dtype : each.dtypes) {
    SCOPED_TRACE(to_string(dtype));
    const Tensors inputs = each.inputs(dtype);
    const Program program = build(each.builder, inputs);
    const Tensors expected = run_reference(program, inputs);
    const Tensors actual = run_plan(program, inputs, gpu(), settings(true));
    const Tensors again = run_plan(program, inputs, gpu(), settings(false));
    for (std::size_t index = 0; index < expected.size(); ++index) {
      // Large integers that differ may be one double.
      EXPECT_TRUE(is_floating(expected[index].dtype())
                      ? is_close(actual[index], expected[index], each.is_exact ? 0 : tolerance_of(dtype))
                      : is_identical(actual[index], expected[index]))
          << "output " << index << " of\n"
          << Plan(program, gpu(), settings(true)).listing();
      EXPECT_TRUE(is_identical(again[index], actual[index])) << "output " << index << " of a second run";
    }
  }
}

std::string name_of(const testing::TestParamInfo<std::size_t>& instance) {
  std::string name = text("{}_", instance.param);
  for (const char letter : all_cases()[instance.param].name) {
    const char kept = std::isalnum(static_cast<unsigned char>(letter)) != 0 ? letter : '_';
    if (kept != '_' || name.back() != '_') name += kept;
  }
  return name;
}

INSTANTIATE_TEST_SUITE_P(Gpu, Primitives, testing::Range(std::size_t{0}, all_cases().size()), name_of);

TEST_F(GpuTest, UpdatesMoreTensorsThanOneLaunchHolds) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    Program program;
    Tensors inputs = {tensor({}, {0.5}, dtype).on(gpu())};
    const Value rate = program.input(inputs[0].type());
    Tensors expected;
    for (std::int64_t part = 0; part < 300; ++part) {
      const Tensor weights = seeded({part % 50 == 0 ? 2049 + part : part}, part, dtype);
      std::vector<double> halved = weights.to_vector<double>();
      for (double& weight : halved) weight /= 2;
      expected.push_back(tensor(weights.shape(), halved, dtype));
      inputs.push_back(weights.on(gpu()));
      const Value weight = program.input(weights.type());
      program.update(weight, weight - (rate * weight));
    }
    Plan plan(program, gpu());
    ASSERT_NE(plan.listing().find("300 tensors"), std::string::npos) << plan.listing();
    Arena arena;
    plan.run(inputs, arena);
    for (std::size_t part = 0; part < expected.size(); ++part) {
      EXPECT_TRUE(is_identical(inputs[part + 1], expected[part])) << "part " << part;
    }
  }
}

TEST_F(GpuTest, NamesTheFirstBadIndexAndGoesOn) {
  std::vector<double> values(9000, 1);
  const auto check = [&] {
    const Tensors inputs = {tensor({9000}, values, DType::int64)};
    run_plan(build([](const Values& x) { return Values{checked(x[0], 5)}; }, inputs), inputs, gpu());
  };
  values[4000] = -6;
  values[4001] = values[8999] = 5;
  EXPECT_EQ(error_of(check), "index -6 is out of range for an axis of extent 5");
  std::ranges::fill(values, -5);
  EXPECT_EQ(error_of(check), "no error");
}

TEST_F(GpuTest, RefusesBadSequencesOfCtc) {
  struct Row {
    double label, steps, count;
    const char* words;
  };
  for (const Row& row : {Row{3, 4, 2, "the label 3"},
                         {0, 4, 2, "the label 0"},
                         {1, 5, 2, "the length 5"},
                         {1, 4, -1, "has -1 labels"}}) {
    const Tensors inputs = {seeded({4, 1, 3}), tensor({1, 2}, {2, row.label}), tensor({1}, {row.steps}),
                            tensor({1}, {row.count})};
    const Program program = build([](const Values& x) { return Values{apply_one(CtcGradient(0), x)}; }, inputs);
    const std::string message = error_of([&] { run_plan(program, inputs, gpu()); });
    EXPECT_NE(message.find(row.words), std::string::npos) << message;
  }
}

}  // namespace
}  // namespace mxcore::test
