#include "tests/capi/owned.h"

namespace owned {
namespace {

using Profiler = Owned<core_profiler, core_profiler_free>;
using ProfilerApi = NoLeaks;

TEST_F(ProfilerApi, RefusesNullsAndStepsThatItHasNotSeen) {
  Profiler profiler;
  Strings names;
  int64_t count = -1;
  double seconds = 0;
  double flops = 0;
  ASSERT_TRUE(ok(core_profiler_create(profiler.out())));
  ASSERT_TRUE(ok(core_profiler_count(profiler, &count)));
  EXPECT_EQ(count, 0);
  for (const int64_t index : {-1, 0})
    EXPECT_TRUE(refused(core_profiler_step(profiler, index, names.out(), &count, &seconds, &flops), "index"));
  EXPECT_EQ(listed(core_profiler_table, profiler, nullptr).size(), 1U);

  EXPECT_TRUE(refused(core_profiler_create(nullptr), "out"));
  EXPECT_TRUE(refused(core_profiler_start(nullptr), "profiler"));
  EXPECT_TRUE(refused(core_profiler_stop(nullptr), "profiler"));
  EXPECT_TRUE(refused(core_profiler_count(profiler, nullptr), "count"));
  EXPECT_TRUE(refused(core_profiler_table(profiler, nullptr, nullptr), "table"));
  EXPECT_TRUE(refused(core_profiler_save_trace(profiler, nullptr), "path"));
}

}  // namespace
}  // namespace owned
