#include "tests/core/support/random_programs.h"

#include "core/base/random.h"
#include "core/base/text.h"
#include "core/primitives/convolution.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/matmul.h"
#include "core/primitives/movement.h"
#include "core/primitives/normalization.h"
#include "core/primitives/pooling.h"
#include "core/primitives/reduction.h"
#include "core/primitives/sources.h"
#include "tests/core/support/tensors.h"

namespace mxcore::test {
namespace {

const Shape shape{2, 4, 4, 4};
const Window window{{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};

/// Grows a set of values of one shape, each made from earlier ones.
class Grower {
 public:
  Grower(std::uint64_t seed, const Values& inputs)
      : stream_(seed), weights_(inputs[2]), values_{inputs[0], inputs[1]} {}

  Values grow(int count) {
    for (int step = 0; step < count; ++step) values_.push_back(next());
    return {values_.back(), any(), values_[below(values_.size())]};
  }

 private:
  std::uint64_t below(std::uint64_t bound) { return stream_.below(bound, draws_++); }
  /// Mostly the latest, so that values have one user and can be fused.
  Value any() { return below(3) > 0 ? values_.back() : values_[below(values_.size())]; }
  Value fixed(const Shape& of) {
    ++draws_;
    return constant(weights_.program(), text("{}", draws_), seeded(of, draws_, DType::float32, -0.4, 0.4));
  }

  Value next() {
    const Value x = any();
    const Value other = values_[below(values_.size())];
    const Value scale = fixed({4});
    switch (below(16)) {
      case 0:
        return convolution(x, weights_, {}, {window});
      case 1:
        return convolution(x, fixed({4, 4, 3, 3}), scale, {window});
      case 2:
        return map(Function::relu, x);
      case 3:
        return x + other;
      case 4:
        return x * map(Function::tanh, other);
      case 5:
        return scale_and_shift(x, scale + 1, scale, 1);
      case 6:
        return map(Function::relu, batch_norm(x, scale + 1, scale, 0.1).output);
      case 7:
        return pool(x, Pool::mean_of_window, window);
      case 8:
        return transpose(x, below(2) == 0 ? Ints{0, 2, 3, 1} : Ints{0, 3, 1, 2});
      case 9:
        return x - mean(other, {static_cast<std::int64_t>(below(4))});
      case 10:
        // Samples are runs of memory in every layout, so they are cut and joined without a copy.
        if (below(2) == 0) return concat({slice_axis(x, 0, 1, 2), -slice_axis(other, 0, 0, 1)}, 0);
        return concat({slice_axis(x, 1, 1, 4), slice_axis(other, 1, 0, 1)}, 1);
      case 11:
        return reshape(map(Function::sigmoid, reshape(x, below(2) == 0 ? Shape{2, 4, 16} : Shape{8, 16})), shape);
      case 12:
        return matmul(x * 0.25, fixed(shape), {.right = true});
      case 13:
        return softmax(x, static_cast<std::int64_t>(below(4)));
      case 14:
        return slice_update(x, {{0, 2}, {0, 4}, {1, 2}, {0, 4}}, slice_axis(other, 2, 0, 2));
      default:
        return broadcast_to(mean(x, {2, 3}), shape);
    }
  }

  RandomStream stream_;
  std::uint64_t draws_ = 0;
  Value weights_;
  Values values_;
};

}  // namespace

Tensors random_program_inputs() {
  return {seeded(shape, 1), seeded(shape, 2), seeded({4, 4, 3, 3}, 3, DType::float32, -0.3, 0.3)};
}

Builder random_program(std::uint64_t seed) {
  return [seed](const Values& x) { return Grower(seed, x).grow(14); };
}

}  // namespace mxcore::test
