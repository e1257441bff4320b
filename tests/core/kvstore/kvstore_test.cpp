// What Python cannot reach: the code of two bits, and a device that defers its work. tests/distributed has the rest.
#include "core/kvstore/kvstore.h"

#include <gmock/gmock.h>

#include <cmath>

#include "core/kvstore/compression.h"
#include "core/tensor/sparse.h"
#include "tests/core/support/deferred_device.h"
#include "tests/core/support/tensors.h"

namespace mxcore::test {
namespace {

using testing::ElementsAre;

TEST(Compression, TwoBitsAreMxnets) {
  std::vector<float> values{0.5F, -0.75F, 0.25F, 2, -0.5F};
  std::vector<float> residual{0, 0, 0.125F, 0, 0.25F};
  quantize(values, residual, 0.5F);
  EXPECT_THAT(values, ElementsAre(0.5, -0.5, 0, 0.5, 0));
  EXPECT_THAT(residual, ElementsAre(0, -0.25, 0.375, 1.5, -0.25));

  std::vector<std::uint8_t> codes(two_bit_bytes(values.size()));
  encode_two_bits(values, codes);
  EXPECT_THAT(codes, ElementsAre(0b11'10'00'11, 0));
  std::vector<float> sums(5, 1);
  add_two_bits(codes, 0.5F, sums);
  EXPECT_THAT(sums, ElementsAre(1.5, 0.5, 1, 1.5, 1));
}

TEST(Compression, WhatIsNotFiniteArrivesAsNanAndSparesTheResidual) {
  using testing::IsNan;
  std::vector<float> values{NAN, INFINITY, -INFINITY, -1};
  std::vector<float> residual(4, 0.25F);
  quantize(values, residual, 0.5F);
  EXPECT_THAT(residual, ElementsAre(0.25, 0.25, 0.25, -0.25));

  std::vector<std::uint8_t> codes(1);
  encode_two_bits(values, codes);
  std::vector<float> sums(4);
  add_two_bits(codes, 0.5F, sums);
  EXPECT_THAT(sums, ElementsAre(IsNan(), IsNan(), IsNan(), -0.5));
}

TEST(KVStore, SumsUpdatesAndPullsOnDevices) {
  for (const char* type : {"local", "device"}) {
    Device& first = deferred_device(0);
    Device& second = deferred_device(1);
    KVStore store(type);
    store.init({{"w", tensor({2, 2}, {1, 2, 3, 4}).on(first)}});
    store.set_optimizer(std::make_shared<Optimizer>("sgd", Options{{"learning_rate", "0.5"}}));
    const Tensor out = Tensor::empty({DType::float32, {2, 2}}, second);
    store.pushpull({{"w", tensor({2, 2}, {2, 0, 2, 0}).on(first)}, {"w", tensor({2, 2}, {2, 2, 0, 0}).on(second)}},
                   {{"w", out}});
    EXPECT_THAT(out.to_vector<float>(), ElementsAre(-1, 1, 2, 4)) << type;

    const Tensor rows = zeros_with(Storage::row_sparse, out.type(), second);
    store.pull_rows({{"w", rows}}, {tensor({2}, {1, 1}, DType::int64).on(first)});
    EXPECT_THAT(rows.to_vector<float>(), ElementsAre(0, 0, 2, 4)) << type;
  }
}

TEST(KVStore, AResidualCanBeSavedAndRestored) {
  const NamedTensors gradient{{"w", tensor({2}, {0.375, -0.125}).on(deferred_device())}};
  const auto make = [&] {
    auto store = std::make_unique<KVStore>("device");
    store->set_compression({Compression::Kind::two_bit, 0.5});
    store->init(gradient);
    return store;
  };
  const Tensor out = Tensor::empty({DType::float32, {2}});
  const auto before = make();
  before->pushpull(gradient, {{"w", out}});
  EXPECT_THAT(out.to_vector<float>(), ElementsAre(0, 0));

  const auto after = make();
  after->residual("w").copy_from(before->residual("w"));
  after->pushpull(gradient, {{"w", out}});
  EXPECT_THAT(out.to_vector<float>(), ElementsAre(0.5, 0));
  EXPECT_THAT(after->residual("w").to_vector<float>(), ElementsAre(0.25, -0.25));
}

}  // namespace
}  // namespace mxcore::test
