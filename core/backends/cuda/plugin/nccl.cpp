// The table's collectives. Communicators are of the blocking kind: a call returns when its work is queued.
#include <nccl.h>

#include <cstring>
#include <string>
#include <vector>

#include "core/backends/cuda/plugin/entry.h"
#include "core/backends/cuda/plugin/library.h"
#include "core/base/dtype.h"

struct core_cuda_communicator {
  int device;
  mxcore::cuda::Owned<ncclComm_t> member;
};

namespace mxcore::cuda {

template <>
[[noreturn]] void fail_call(const char* function, ncclResult_t status);

namespace {

static_assert(sizeof(ncclUniqueId) == CORE_CUDA_GROUP_ID_SIZE);

struct Nccl {
  Library library;
  MXCORE_FUNCTION(version, ncclGetVersion);
  MXCORE_FUNCTION(status_text, ncclGetErrorString);
  MXCORE_FUNCTION(last_error, ncclGetLastError);
  MXCORE_FUNCTION(create_id, ncclGetUniqueId);
  MXCORE_FUNCTION(join, ncclCommInitRank);
  MXCORE_FUNCTION(abort, ncclCommAbort);
  MXCORE_FUNCTION(queued_status, ncclCommGetAsyncError);
  MXCORE_FUNCTION(begin_group, ncclGroupStart);
  MXCORE_FUNCTION(end_group, ncclGroupEnd);
  MXCORE_FUNCTION(all_reduce, ncclAllReduce);
  MXCORE_FUNCTION(broadcast, ncclBroadcast);
};

const Nccl& nccl() {
  static const Nccl functions{Library::load("libnccl.so.2")};
  return functions;
}

ncclDataType_t type_of(DType dtype) {
  switch (dtype) {
    case DType::float32:
      return ncclFloat32;
    case DType::float64:
      return ncclFloat64;
    case DType::float16:
      return ncclFloat16;
    case DType::bfloat16:
      return ncclBfloat16;
    case DType::int8:
      return ncclInt8;
    case DType::uint8:
      return ncclUint8;
    case DType::int32:
      return ncclInt32;
    case DType::uint32:
      return ncclUint32;
    case DType::int64:
      return ncclInt64;
    case DType::uint64:
      return ncclUint64;
    default:
      throw Failure(CORE_CUDA_REFUSED, "NCCL sums neither booleans nor 16-bit integers");
  }
}

/// Each member waits for all the others, so one thread must start its own together.
std::vector<ncclComm_t> join(const ncclUniqueId& id, int size, int first_rank, int count, const int* devices) {
  const Nccl& api = nccl();
  const OnDevice first(devices[0]);
  std::vector<ncclComm_t> members(count);
  api.begin_group();
  try {
    for (int index = 0; index < count; ++index) {
      const OnDevice current(devices[index]);
      api.join(&members[index], size, id, first_rank + index);
    }
  } catch (const Failure&) {
    api.end_group.unchecked();
    throw;
  }
  api.end_group();
  return members;
}

}  // namespace

template <>
void fail_call(const char* function, ncclResult_t status) {
  const char* const details = nccl().last_error.unchecked(nullptr);
  std::string message = std::string(function) + ": " + nccl().status_text.unchecked(status);
  if (details != nullptr && *details != '\0') message += std::string(": ") + details;
  throw Failure(CORE_CUDA_FAILED, message);
}

std::int64_t nccl_version() {
  int version = 0;
  guarded([&] { nccl().version(&version); });
  return version;
}

void add_collectives(core_cuda& table) {
  table.create_group_id = [](void* id) {
    return guarded([&] {
      ncclUniqueId made;
      nccl().create_id(&made);
      std::memcpy(id, &made, sizeof(made));
    });
  };
  table.create_communicators = [](const void* id, int size, int first_rank, int count, const int* devices,
                                  core_cuda_communicator** communicators) {
    return guarded([&] {
      ncclUniqueId group;
      std::memcpy(&group, id, sizeof(group));
      const std::vector<ncclComm_t> members = join(group, size, first_rank, count, devices);
      // Aborting, unlike destroying, waits for no peer, and frees a stream that is stuck on one.
      for (int index = 0; index < count; ++index) {
        communicators[index] = new core_cuda_communicator{devices[index], owned(members[index], nccl().abort)};
      }
    });
  };
  table.destroy_communicator = [](core_cuda_communicator* communicator) {
    guarded_on(communicator->device, [&] { delete communicator; });
  };
  table.check_communicator = [](core_cuda_communicator* communicator) {
    return guarded([&] {
      ncclResult_t status = ncclSuccess;
      nccl().queued_status(communicator->member.get(), &status);
      if (status != ncclSuccess && status != ncclInProgress) fail_call("a queued collective", status);
    });
  };
  table.begin_collectives = [] { return guarded([] { nccl().begin_group(); }); };
  table.end_collectives = [] {
    return guarded([] {
      // NCCL visits each member's device, and then goes back to what it took for the current one.
      const OnDevice current;
      nccl().end_group();
    });
  };
  table.all_reduce = [](core_cuda_communicator* communicator, core_cuda_stream* stream, void* memory, std::size_t count,
                        int dtype) {
    return guarded_on(communicator->device, [&] {
      nccl().all_reduce(memory, memory, count, type_of(static_cast<DType>(dtype)), ncclSum, communicator->member.get(),
                        stream_of(stream->queue));
    });
  };
  table.broadcast = [](core_cuda_communicator* communicator, core_cuda_stream* stream, void* memory, std::size_t bytes,
                       int root) {
    return guarded_on(communicator->device, [&] {
      nccl().broadcast(memory, memory, bytes, ncclUint8, root, communicator->member.get(), stream_of(stream->queue));
    });
  };
}

}  // namespace mxcore::cuda
