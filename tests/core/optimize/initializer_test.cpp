#include "core/optimize/initializer.h"

#include <algorithm>
#include <cmath>

#include "core/optimize/initialize.h"
#include "tests/core/graph/graphs.h"

namespace mxcore {
namespace {

using namespace graphs;
using testing::Each;

Reals filled(const char* name, const Options& options, const Shape& shape, std::uint64_t seed = 0,
             std::uint64_t stream = 0) {
  const Tensor tensor = Tensor::empty({DType::float32, shape});
  initializers().create(name, options)->fill(tensor, seed, stream);
  return tensor.to_vector<double>();
}

double moment(const Reals& values, int power) {
  double sum = 0;
  for (const double value : values) sum += std::pow(value, power);
  return sum / static_cast<double>(values.size());
}

TEST(Initializer, DrawsFromTheStatedDistribution) {
  struct Case {
    const char* name;
    Options options;
    bool normal;
    double scale;
  };
  // The shape has a fan of 100 * 6 in and 150 * 6 out.
  const Case cases[] = {
      {"Uniform", {}, false, 0.07},
      {"Normal", {{"sigma", "2"}}, true, 2},
      {"Xavier", {}, false, std::sqrt(3.0 / 750)},
      {"Xavier", {{"factor_type", "out"}}, false, std::sqrt(3.0 / 900)},
      {"Xavier", {{"rnd_type", "gaussian"}, {"factor_type", "in"}, {"magnitude", "2"}}, true, std::sqrt(2.0 / 600)},
      {"MSRAPrelu", {}, true, std::sqrt(2 / 1.0625 / 750)},
  };
  for (const Case& each : cases) {
    SCOPED_TRACE(each.name);
    const Reals values = filled(each.name, each.options, {150, 100, 3, 2});
    const double deviation = std::sqrt(moment(values, 2));
    EXPECT_NEAR(moment(values, 1) / each.scale, 0, 0.015);
    EXPECT_NEAR(deviation / each.scale, each.normal ? 1 : 1 / std::sqrt(3), 0.01);
    EXPECT_NEAR(moment(values, 4) / std::pow(deviation, 4), each.normal ? 3 : 1.8, 0.08);
    if (!each.normal) {
      EXPECT_NEAR(std::ranges::max(values) / each.scale, 1, 1e-3);
    }
  }
}

TEST(Initializer, FollowsTheSeedAndTheStream) {
  const Reals values = filled("Normal", {}, {9}, 1, 2);
  EXPECT_EQ(filled("Normal", {}, {3, 3}, 1, 2), values);
  EXPECT_NE(filled("Normal", {}, {9}, 2, 2), values);
  EXPECT_NE(filled("Normal", {}, {9}, 1, 3), values);
}

TEST(Initializer, GivesFixedPatterns) {
  EXPECT_THAT(filled("zeros", {}, {2}), ElementsAre(0, 0));
  EXPECT_THAT(filled("One", {}, {}), ElementsAre(1));
  EXPECT_THAT(filled("Constant", {{"value", "-1.5"}}, {2}), ElementsAre(-1.5, -1.5));
  EXPECT_THAT(filled("Constant", {{"value", "[1, 2]"}}, {2}), ElementsAre(1, 2));
  EXPECT_THAT(filled("LSTMBias", {{"forget_bias", "2"}}, {8}), ElementsAre(0, 0, 2, 2, 0, 0, 0, 0));
  EXPECT_THAT(filled("Xavier", {}, {0, 3}), testing::IsEmpty());
  // From MXNet 1.9.1.
  EXPECT_THAT(filled("Bilinear", {}, {1, 1, 3, 3}),
              ElementsAre(0.0625, 0.1875, 0.1875, 0.1875, 0.5625, 0.5625, 0.1875, 0.5625, 0.5625));
  EXPECT_THAT(filled("Bilinear", {}, {2, 1, 1, 4}),
              ElementsAre(0.0625, 0.1875, 0.1875, 0.0625, 0.0625, 0.1875, 0.1875, 0.0625));
}

TEST(Initializer, OrthogonalMakesTheShorterSideOrthogonal) {
  for (const Shape& shape : {Shape{5, 3, 7}, Shape{21, 5}, Shape{9, 9}}) {
    const Reals values = filled("Orthogonal", {{"scale", "2"}}, shape);
    const std::int64_t rows = shape[0];
    const std::int64_t columns = shape.count() / rows;
    const auto at = [&](std::int64_t vector, std::int64_t place) {
      return values[static_cast<std::size_t>(rows <= columns ? (vector * columns) + place
                                                             : (place * columns) + vector)];
    };
    for (std::int64_t first = 0; first < std::min(rows, columns); ++first) {
      for (std::int64_t second = 0; second <= first; ++second) {
        double product = 0;
        for (std::int64_t place = 0; place < std::max(rows, columns); ++place)
          product += at(first, place) * at(second, place);
        EXPECT_NEAR(product, first == second ? 4 : 0, 1e-5) << to_string(shape);
      }
    }
  }
}

TEST(Initializer, RefusesTensorsThatItCannotFill) {
  EXPECT_THAT(error_of([] { filled("Xavier", {}, {4}); }), HasSubstr("at least 2 axes"));
  EXPECT_THAT(error_of([] { filled("Bilinear", {}, {4, 4}); }), HasSubstr("4 axes"));
  EXPECT_THAT(error_of([] { filled("LSTMBias", {}, {6}); }), HasSubstr("four gates"));
  EXPECT_THAT(error_of([] { filled("Constant", {{"value", "(1, 2)"}}, {3}); }), HasSubstr("from 2 values"));
  EXPECT_THAT(error_of([] { initializers().create("Uniform", {})->fill(Tensor::empty({DType::int32, {2}}), 0, 0); }),
              HasSubstr("floating-point"));
}

/// The first values of a variable, where weights would get 7.
Reals initialized(const Symbol* symbol, const std::string& name) {
  const Tensor tensor = Tensor::of<float>({-1, -1, -1, -1}, {2, 2});
  initialize(*initializers().create("Constant", {{"value", "7"}}), symbol, {{name, tensor}}, 0);
  return tensor.to_vector<double>();
}

Reals annotated(const std::string& annotation, const std::string& name = "a_weight") {
  const Symbol symbol = var(name, {{"__init__", annotation}});
  return initialized(&symbol, name);
}

TEST(Initialize, GoesByTheEndingOfTheName) {
  EXPECT_THAT(initialized(nullptr, "a_weight"), Each(7));
  for (const char* name : {"a_bias", "a_beta", "a_moving_mean", "a_running_mean", "a_min"}) {
    EXPECT_THAT(initialized(nullptr, name), Each(0)) << name;
  }
  for (const char* name : {"a_gamma", "a_moving_var", "a_running_var", "a_max"}) {
    EXPECT_THAT(initialized(nullptr, name), Each(1)) << name;
  }
  EXPECT_THAT(error_of([] { initialized(nullptr, "table"); }), HasSubstr("cannot initialize \"table\""));
}

TEST(Initialize, ReadsEverySpellingOfTheAnnotation) {
  EXPECT_THAT(annotated("ones"), Each(1));
  EXPECT_THAT(annotated(R"(["zero", {}])"), Each(0));
  EXPECT_THAT(annotated(R"(["Constant", {"value": 0.25}])"), Each(0.25));
  EXPECT_THAT(annotated(R"(["constant", {"value": [[1, 2], [3, 4]]}])"), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(annotated(R"(["xavier", {"rnd_type": "gaussian", "factor_type": "avg", "magnitude": 2}])"),
            filled("Normal", {{"sigma", "1"}}, {4}));
  EXPECT_THAT(annotated("<mxnet.initializer.Xavier object at 0x7f823a6c93c8>"), Each(7));
  EXPECT_THAT(error_of([] { annotated("Constant_net0_anchor_0_140197381553736", "net0_anchor_0"); }),
              HasSubstr("no usable __init__"));
  EXPECT_THAT(error_of([] { annotated("zerso"); }), AllOf(HasSubstr("\"a_weight\""), HasSubstr("unknown initializer")));
  EXPECT_THAT(error_of([] { annotated(R"(["zero", )"); }), HasSubstr("expected a name, or JSON"));
  EXPECT_THAT(error_of([] { annotated(std::string(100000, '[')); }), HasSubstr("nests more than 64 deep"));
}

TEST(Initialize, FallsBackOnTheSlot) {
  const Symbol layer = node("FullyConnected", "fc", {var("x"), var("W"), var("b")}, {{"num_hidden", "2"}});
  const Symbol net = node("LeakyReLU", "act", {layer}, {{"act_type", "prelu"}});
  EXPECT_THAT(initialized(&net, "W"), Each(7));
  EXPECT_THAT(initialized(&net, "b"), Each(0));
  EXPECT_THAT(initialized(&net, "act_gamma"), Each(0.25));
  EXPECT_THAT(error_of([&] { initialized(&net, "x"); }), HasSubstr("list it with the data"));
  EXPECT_THAT(error_of([&] { initialized(&net, "other_weight"); }), HasSubstr("no such variable"));
}

TEST(Initialize, DrawsByPositionInTheGraph) {
  const auto draw = [](const std::string& lower, const std::string& upper, const std::string& wanted) {
    const Symbol net = dense(upper, dense(lower, var("x"), 2), 2);
    const Tensor tensor = Tensor::empty({DType::float32, {2, 2}});
    initialize(*initializers().create("Uniform", {}), &net, {{wanted + "_weight", tensor}}, 3);
    return tensor.to_vector<float>();
  };
  EXPECT_EQ(draw("fc0", "fc1", "fc1"), draw("fc9", "fc10", "fc10"));
  EXPECT_NE(draw("fc0", "fc1", "fc1"), draw("fc0", "fc1", "fc0"));
}

TEST(Initialize, ChangesNothingWhenRefused) {
  const Tensor first = Tensor::of<float>({5}, {1});
  const NamedTensors tensors{{"a_bias", first}, {"b_weight", Tensor::zeros({DType::float32, {3}})}};
  EXPECT_THAT(error_of([&] { initialize(*initializers().create("Xavier", {}), nullptr, tensors, 0); }),
              HasSubstr("\"b_weight\""));
  EXPECT_THAT(first.to_vector<float>(), ElementsAre(5));
}

}  // namespace
}  // namespace mxcore
