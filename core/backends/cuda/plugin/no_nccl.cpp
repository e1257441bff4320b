#include "core/backends/cuda/plugin/entry.h"

namespace mxcore::cuda {
namespace {

template <class... Parameters>
int refuse(Parameters... /*arguments*/) {
  return guarded([] { throw Failure(CORE_CUDA_NO_LIBRARY, "this plug-in was built without NCCL"); });
}

}  // namespace

std::int64_t nccl_version() { return 0; }

void add_collectives(core_cuda& table) {
  table.create_group_id = refuse;
  table.create_communicators = refuse;
  table.destroy_communicator = [](core_cuda_communicator* /*communicator*/) {};
  table.check_communicator = refuse;
  table.begin_collectives = refuse;
  table.end_collectives = refuse;
  table.all_reduce = refuse;
  table.broadcast = refuse;
}

}  // namespace mxcore::cuda
