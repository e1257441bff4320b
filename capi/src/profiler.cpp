#include "mxcore/profiler.h"

#include "capi/src/arguments.h"
#include "capi/src/handles.h"
#include "core/formats/profile_report.h"

using namespace mxcore;
using namespace mxcore::capi;

struct core_profiler : Handle<Profiler> {
  using Handle::Handle;
};

core_status core_profiler_create(core_profiler** out) {
  return guard([&] {
    auto& profiler = result(out, "out");
    profiler = new core_profiler(Profiler());
  });
}

void core_profiler_free(core_profiler* profiler) { delete profiler; }

core_status core_profiler_stop(core_profiler* profiler) {
  return guard([&] { not_null(profiler, "profiler").value.stop(); });
}

core_status core_profiler_start(core_profiler* profiler) {
  return guard([&] { not_null(profiler, "profiler").value.start(); });
}

core_status core_profiler_count(const core_profiler* profiler, int64_t* count) {
  return guard(
      [&] { not_null(count, "count") = static_cast<int64_t>(not_null(profiler, "profiler").value.step_count()); });
}

core_status core_profiler_step(const core_profiler* profiler, int64_t index, core_strings** names, int64_t* calls,
                               double* seconds, double* flops) {
  return guard([&] {
    auto& list = result(names, "names");
    const Profiler& recorded = not_null(profiler, "profiler").value;
    const ProfiledStep step = recorded.step(read_index(index, recorded.step_count()));
    not_null(calls, "calls") = step.calls;
    not_null(seconds, "seconds") = step.seconds;
    not_null(flops, "flops") = step.flops;
    list = new core_strings(Strings{step.phase, step.node, step.kernel, step.device});
  });
}

core_status core_profiler_table(const core_profiler* profiler, const char* const* options, core_strings** table) {
  return guard([&] {
    auto& list = result(table, "table");
    list = new core_strings(Strings{
        profile_table(not_null(profiler, "profiler").value.steps(), read_settings<ProfileTableOptions>(options))});
  });
}

core_status core_profiler_save_trace(const core_profiler* profiler, const char* path) {
  return guard([&] { save_chrome_trace(not_null(profiler, "profiler").value.profile(), read_text(path, "path")); });
}
