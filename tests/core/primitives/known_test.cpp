#include "core/primitives/known.h"

#include <gtest/gtest.h>

namespace mxcore::test {
namespace {

/// Adds 1 to each element, and counts its runs.
class CountedIncrement : public Primitive {
 public:
  explicit CountedIncrement(int& runs) : runs_(&runs) {}

  std::string describe() const override { return "increment"; }
  TensorTypes infer(const TensorTypes& inputs) const override { return inputs; }
  void reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override {
    ++*runs_;
    auto from = inputs[0].elements<std::int64_t>().begin();
    for (std::int64_t& element : outputs[0].elements<std::int64_t>()) element = *from++ + 1;
  }

 private:
  int* runs_;
};

TEST(KnownContents, ComputeEachLinkOfAChainOnceInEitherOrder) {
  constexpr int length = 100;
  for (const bool backwards : {false, true}) {
    Program program;
    int runs = 0;
    Values links = {literal(program, Tensor::of(Ints{0, 10}, {2}))};
    for (int link = 0; link < length; ++link) links.push_back(apply_one(CountedIncrement(runs), {links.back()}));
    for (int turn = 0; turn <= length; ++turn) {
      const int link = backwards ? length - turn : turn;
      EXPECT_EQ(known_contents(links[link]).to_vector<std::int64_t>(), (Ints{link, link + 10}));
    }
    EXPECT_EQ(runs, length);
  }
}

TEST(KnownContents, AreNoneForWhatFollowsFromAnInput) {
  Program program;
  int runs = 0;
  EXPECT_FALSE(known_contents(apply_one(CountedIncrement(runs), {program.input({DType::int64, {2}})})));
  EXPECT_EQ(runs, 0);
}

}  // namespace
}  // namespace mxcore::test
