#include "tests/gpu_tables/gpu_test.h"

#include <cstdlib>
#include <filesystem>

#include "core/backends/cuda/gpu.h"
#include "tests/core/support/tensors.h"

namespace mxcore::test {
namespace {

constexpr const char* plugin_variable = "MXCORE_CUDA_PLUGIN";

/// Tells whether the user had named none.
bool name_a_plugin() {
  if (std::getenv(plugin_variable) != nullptr) return false;
  const std::filesystem::path tests = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  ::setenv(plugin_variable, (tests / "gpu_plugin" / "libmxcore_cuda_test.so").c_str(), 1);
  return true;
}

}  // namespace

void GpuTest::SetUp() {
  static const bool is_default = name_a_plugin();
  if (cuda::gpu_count() > 0) return;
  const std::string reason = error_of([] { gpu(); });
  ASSERT_FALSE(is_default) << reason;
  GTEST_SKIP() << reason;
}

Device& GpuTest::gpu() { return cuda::find_gpu(0); }

}  // namespace mxcore::test
