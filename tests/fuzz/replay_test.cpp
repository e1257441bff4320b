// Keeps the targets working in every build, without libFuzzer.
#include <gtest/gtest.h>

#include "tests/fuzz/target.h"

namespace mxcore::fuzz {
namespace {

class Replay : public testing::TestWithParam<Target> {};

TEST_P(Replay, SeedsReachTheEndAndTheirHalvesAreNoFindings) {
  const Target& target = GetParam();
  const Strings seeds = target.seeds();
  std::size_t followed = 0;
  for (const std::string& seed : seeds) {
    followed += target.run(seed) ? 1 : 0;
    target.run(std::string_view(seed).substr(0, seed.size() / 2));
  }
  EXPECT_GT(3 * followed, seeds.size());  // Some are there only for the parser.
  target.run("");
}

INSTANTIATE_TEST_SUITE_P(Targets, Replay, testing::ValuesIn(all_targets()),
                         [](const auto& each) { return std::string(each.param.name); });

}  // namespace
}  // namespace mxcore::fuzz
