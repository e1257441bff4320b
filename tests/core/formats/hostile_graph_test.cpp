// Small graphs that ask for overflowing sizes, endless loops or all of memory. Each is refused, or costs little.
#include <gmock/gmock.h>

#include "core/base/error.h"
#include "core/executor/executor.h"
#include "core/executor/memory_plan.h"
#include "core/formats/onnx/export/export.h"
#include "core/formats/onnx/file.h"
#include "core/formats/onnx/import.h"
#include "core/formats/symbol_json.h"
#include "core/operators/onnx/onnx_operator.h"
#include "tests/core/support/tensors.h"

namespace mxcore {
namespace {

using namespace test;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::int64_t vast = std::int64_t{1} << 40U;

Entry node(std::string_view op, const Options& attributes, const std::vector<Entry>& inputs = {}) {
  static int made = 0;
  return Symbol::apply(find_operator(op), text("n{}", made++), attributes, inputs).outputs()[0];
}

Entry variable(const std::string& shape) { return Symbol::variable("x", {{"__shape__", shape}}).only_output(); }

Entry ones(const Ints& shape, const std::string& dtype = "float32") {
  return node("_npi_ones", {{"shape", Spelling<Ints>::print(shape)}, {"dtype", dtype}});
}

Entry constant(const Reals& values, DType dtype = DType::int64) {
  return node("onnx::Constant", tensor_attributes(tensor({std::ssize(values)}, values, dtype)));
}

Tensor result_of(const Entry& output) {
  Executor executor(Symbol({output}), {});
  executor.forward(false);
  return executor.outputs()[0].tensor;
}

std::string refusal(const Entry& output) {
  return error_of([&] { result_of(output); });
}

/// `copies` Identity nodes that each give the initializer another name, and one node that reads them all.
Model with_copies(const Tensor& stored, int copies) {
  onnx::ModelProto model{.ir_version = 8, .operator_sets = {{"", 18}}};
  model.graph = {.initializers = {{"w", stored}}, .outputs = {{"y"}}};
  onnx::NodeProto total{.op_type = "Max", .outputs = {"y"}};
  for (int copy = 0; copy < copies; ++copy) {
    total.inputs.push_back(text("w{}", copy));
    model.graph.nodes.push_back({.op_type = "Identity", .inputs = {"w"}, .outputs = {total.inputs.back()}});
  }
  model.graph.nodes.push_back(total);
  std::string bytes;
  onnx::encode_model(model).write([&](std::string_view piece) { bytes += piece; });
  return onnx::import_bytes(bytes);
}

TEST(HostileGraph, NoOperatorSeesAnExtentThatCouldOverflow) {
  const Options padding = {{"mode", "edge"}, {"pad_width", "(0, 0, 9, 9)"}};
  for (const char* const shape : {"(1, 9223372036854775807)", "(0, 9223372036854775807)"}) {
    EXPECT_THAT(refusal(node("Pad", padding, {variable(shape)})), HasSubstr("too many elements"));
  }
  const Options groups = {{"input_count", "2"}, {"group", "2147483647"}};
  EXPECT_THAT(refusal(node("onnx::ConvTranspose", groups, {ones({1, 1, 1}), ones({1, vast, 1})})),
              HasSubstr("too many elements"));
}

TEST(HostileGraph, ARankThatIsLearntBackwardsIsCheckedBeforeItIsUsed) {
  for (const char* const op : {"GroupNorm", "InstanceNorm"}) {
    EXPECT_THAT(refusal(node("elemwise_add", {}, {ones({2}), node(op, {})})), HasSubstr("expected at least 3 axes"));
  }
}

TEST(HostileGraph, AnEmptyTensorCostsNothingWhateverItsOtherExtents) {
  const Entry images = ones({0, 1, vast});
  EXPECT_EQ(result_of(node("softmax", {{"axis", "0"}}, {images})).count(), 0);
  EXPECT_EQ(result_of(node("Pooling", {{"kernel", "(1,)"}}, {images})).count(), 0);

  const Symbol layer({node("Convolution", {{"kernel", "(1,)"}, {"num_filter", "1"}, {"no_bias", "1"}}, {images})});
  Executor executor(layer, {.requests = {{layer.argument_names()[0], GradientRequest::write}}});
  executor.forward(true);
  executor.backward(std::vector{executor.outputs()[0].tensor});
  EXPECT_THAT(executor.gradients()[0].tensor.to_vector<double>(), ElementsAre(0));
}

TEST(HostileGraph, PaddingThatIsVastCostsNothing) {
  const Options window = {{"kernel", "(2147483647,)"}, {"pad", "(1073741823,)"}, {"pool_type", "sum"}};
  EXPECT_TRUE(is_close(result_of(node("Pooling", window, {ones({1, 1, 2}, "float64")})), tensor({1, 1, 2}, {2, 2})));
}

TEST(HostileGraph, APlanThatCouldNeverRunIsRefusedBeforeItsTablesAreMade) {
  const Entry pooled = node("Pooling", {{"kernel", "(1,)"}}, {ones({1 << 20, 1, INT32_MAX})});
  EXPECT_THAT(refusal(node("sum", {}, {pooled})), HasSubstr("out of memory"));
}

TEST(HostileGraph, TheSizeOfAnArenaDoesNotWrapRound) {
  Schedule schedule;
  Step& step = schedule.steps.emplace_back();
  while (step.writes.size() < 32) step.writes.push_back(schedule.add_buffer(std::size_t{1} << 59U));
  EXPECT_THAT(error_of([&] { plan_memory(schedule, {}, cpu(), true); }), HasSubstr("more than 2^63 bytes"));
}

TEST(HostileGraph, AShapeCannotTakeMuchWork) {
  const auto as_shape = [](const Entry& values) {
    const Entry first = node("onnx::ReduceMin", {{"keepdims", "0"}}, {values});
    return node("onnx::ConstantOfShape", {}, {node("onnx::Unsqueeze", {}, {first, constant({0})})});
  };
  const Entry matrix = ones({1024, 1024});
  const Entry line = ones({1, 1, 1 << 20});
  Entry chain = matrix;
  for (int link = 0; link < 100; ++link) chain = node("abs", {}, {chain});
  for (const Entry& costly :
       {chain, node("dot", {}, {matrix, matrix}), node("Pooling", {{"kernel", "(524288,)"}}, {line})}) {
    EXPECT_THAT(refusal(as_shape(costly)), HasSubstr("too much work"));
  }
  EXPECT_EQ(result_of(as_shape(node("dot", {}, {ones({2, 3}), ones({3, 2})}))).shape(), Shape{3});
}

TEST(HostileGraph, AnAttributeCannotAskForAnEndlessProgram) {
  EXPECT_THAT(refusal(node("sum", {}, {node("LRN", {{"nsize", "2147483647"}}, {ones({1, vast})})})),
              HasSubstr("at most 4096 channels"));
  const Options blending = {{"input_count", "4"}, {"mode", "linear"}, {"antialias", "1"}};
  EXPECT_THAT(refusal(node("onnx::Resize", blending, {ones({vast}), constant({}), constant({}), constant({1})})),
              HasSubstr("too many to blend"));
  EXPECT_THAT(error_of([] { node("onnx::Sum", {{"input_count", "1000000"}}); }), HasSubstr("the node has 0 inputs"));
}

TEST(HostileGraph, AConstantWithManyNamesIsKeptOnce) {
  const std::size_t spelt = symbol_to_json(with_copies(Tensor::of(Ints(256, vast), {256}), 100).symbol()).size();
  EXPECT_LT(spelt, 100 * 500);
  EXPECT_EQ(with_copies(Tensor::of(Ints(1000, 1), {1000}), 100).weight_types().size(), 1);
}

TEST(HostileGraph, AWeightMayBeCopiedOnlySoOften) {
  const Tensor weight = seeded({1 << 16});
  EXPECT_EQ(with_copies(weight, 256).weight_types().size(), 256);
  EXPECT_THAT(error_of([&] { with_copies(weight, 257); }), HasSubstr("more than the limit of 256 times"));
}

TEST(HostileGraph, LengthsAndImageNumbersAreChecked) {
  const Entry steps = node("onnx::Reshape", {}, {constant({1, 2, 3}), constant({3, 1})});
  const auto reversed = [&](double length) { return node("onnx::ReverseSequence", {}, {steps, constant({length})}); };
  EXPECT_THAT(result_of(reversed(3)).to_vector<double>(), ElementsAre(3, 2, 1));
  EXPECT_THAT(refusal(reversed(4)), HasSubstr("4 is out of range, expected 0 to 3"));
  EXPECT_THAT(refusal(reversed(-1)), HasSubstr("-1 is out of range, expected 0 to 3"));

  const auto aligned = [](double image) {
    return node("onnx::RoiAlign", {}, {ones({2, 1, 3, 3}), ones({1, 4}), constant({image})});
  };
  EXPECT_EQ(result_of(aligned(1)).count(), 1);
  EXPECT_THAT(refusal(aligned(2)), HasSubstr("2 is out of range, expected 0 to 1"));
  EXPECT_THAT(refusal(aligned(-1)), HasSubstr("-1 is out of range, expected 0 to 1"));
}

TEST(HostileGraph, AnImportedInputWithoutAxesIsExported) {
  const Entry number = Symbol::variable("x", {{"__shape__", "()"}, {"__is_np_shape__", "1"}}).only_output();
  EXPECT_EQ(onnx::export_model(Model(Symbol({node("onnx::Relu", {}, {number})}), {})).graph.inputs[0].shape->size(), 0);
}

TEST(HostileGraph, AProductHasItsFirstInputsDtypeAlsoWhereATransposeIsFolded) {
  const Entry swapped = node("onnx::Transpose", {}, {ones({3, 2}, "float64")});
  EXPECT_TRUE(is_identical(result_of(node("onnx::MatMul", {}, {ones({1, 2}, "int32"), swapped})),
                           tensor({1, 3}, {2, 2, 2}, DType::int32)));
}

}  // namespace
}  // namespace mxcore
