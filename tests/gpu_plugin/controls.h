// What tests may read and set of the test plug-in, which exports `core_test_gpu_controls` beside the table.
//
// It also reads three variables: MXCORE_TEST_GPUS, its devices, 4 by default; MXCORE_TEST_GPU_LACKS, which may be
// "driver" or "nccl"; and MXCORE_TEST_GPU_NEEDS, the file name of a copy of itself that it loads as a library.
#pragma once

#include <cstdint>

namespace mxcore::test_gpu {

/// Counts are of all devices together. The members are all of one type, so that ctypes can see them as an array.
struct Controls {
  /// Calls that wait for a stream or an event.
  std::int64_t waits = 0;
  /// Those within graphs do not count.
  std::int64_t launches = 0;
  std::int64_t graph_launches = 0;
  std::int64_t uploaded_bytes = 0;
  std::int64_t downloaded_bytes = 0;
  std::int64_t allocations = 0;
  std::int64_t collectives = 0;
  /// What each device can hold. Tests may change it.
  std::int64_t memory_limit = std::int64_t{8} << 30U;
  /// Launches, of kernels or graphs, that may run beside an all-reduce on another stream of their device.
  std::int64_t launches_beside_sums = 0;
  /// How often a stream has followed another device, which had launched something since the host last waited for it.
  std::int64_t waits_for_busy_peers = 0;
};

Controls& controls();

}  // namespace mxcore::test_gpu
