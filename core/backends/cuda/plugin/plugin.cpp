// The table, on the CUDA runtime. Nothing here waits for a whole device, which would spoil another thread's capture.
#include <cstdio>
#include <memory>
#include <new>

#include "core/backends/cuda/plugin/cublas.h"
#include "core/backends/cuda/plugin/cudnn_kernels.h"
#include "core/backends/cuda/plugin/entry.h"
#include "core/backends/cuda/plugin/gpu_state.h"
#include "core/backends/cuda/plugin/library.h"

struct core_cuda_event {
  int device;
  cudaEvent_t event;
};

struct core_cuda_graph {
  int device;
  cudaGraphExec_t executable;
};

struct core_cuda_kernel {
  int device;
  std::unique_ptr<mxcore::cuda::Kernel> kernel;
};

namespace mxcore::cuda {
namespace {

thread_local char last_error[2048];

core_cuda_device_facts describe(int device) {
  core_cuda_device_facts facts{
      .capability = capability_of(device), .cublas_version = cublas_version(), .nccl_version = nccl_version()};
  // A cuDNN that cannot be used is reported by the first kernel that wants it, and by none under cudnn_off.
  guarded([&] { facts.cudnn_version = cudnn_version(); });
  cudaDeviceProp properties{};
  MXCORE_RUNTIME(cudaGetDeviceProperties, &properties, device);
  std::snprintf(facts.name, sizeof(facts.name), "%s", properties.name);
  int driver = 0;
  MXCORE_RUNTIME(cudaDriverGetVersion, &driver);
  facts.driver_version = driver;
  MXCORE_RUNTIME(cudaMemGetInfo, &facts.free_bytes, &facts.total_bytes);
  return facts;
}

void add_devices(core_cuda& table) {
  table.last_error = []() -> const char* { return last_error; };
  table.initialize = [](const core_cuda_host* host, int* device_count) {
    return guarded([&] {
      Library::use_host(*host);
      const int count = start_runtime();
      // cuDNN loads cuBLASLt by name, and so gets the one that was found here.
      cublas_version();
      GpuState::make_all(count);
      *device_count = count;
    });
  };
  table.describe_device = [](int device, core_cuda_device_facts* facts) {
    return guarded_on(device, [&] { *facts = describe(device); });
  };
  table.take_fault = [](int device, core_cuda_fault* fault) {
    *fault = {};
    guarded([&] { *fault = GpuState::of(device).take_fault(); });
  };
}

void add_memory(core_cuda& table) {
  table.allocate = [](int device, std::size_t bytes, void** memory) {
    return guarded_on(device, [&] { MXCORE_RUNTIME(cudaMalloc, memory, bytes); });
  };
  table.release = [](int device, void* memory) { guarded_on(device, [&] { cudaFree(memory); }); };
  table.allocate_pinned = [](std::size_t bytes, void** memory) {
    return guarded([&] {
      const OnDevice current;
      MXCORE_RUNTIME(cudaHostAlloc, memory, bytes, cudaHostAllocPortable);
    });
  };
  table.release_pinned = [](void* memory) {
    guarded([&] {
      const OnDevice current;
      cudaFreeHost(memory);
    });
  };
  table.upload = [](core_cuda_stream* stream, void* to, const void* from, std::size_t bytes) {
    return guarded_on(stream->device, [&] {
      MXCORE_RUNTIME(cudaMemcpyAsync, to, from, bytes, cudaMemcpyHostToDevice, stream_of(stream->queue));
    });
  };
  table.download = [](core_cuda_stream* stream, void* to, const void* from, std::size_t bytes) {
    return guarded_on(stream->device, [&] {
      MXCORE_RUNTIME(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDeviceToHost, stream_of(stream->queue));
    });
  };
  table.copy = [](core_cuda_stream* stream, void* to, const void* from, int from_device, std::size_t bytes) {
    return guarded_on(stream->device, [&] {
      if (from_device == stream->device) {
        copy_bytes(stream->queue, to, from, bytes);
        return;
      }
      GpuState::of(stream->device).reach(from_device);
      MXCORE_RUNTIME(cudaMemcpyPeerAsync, to, stream->device, from, from_device, bytes, stream_of(stream->queue));
    });
  };
  table.zero = [](core_cuda_stream* stream, void* memory, std::size_t bytes) {
    return guarded_on(stream->device, [&] { zero_bytes(stream->queue, memory, bytes); });
  };
}

void add_streams(core_cuda& table) {
  table.create_stream = [](int device, int is_urgent, core_cuda_stream** stream) {
    return guarded_on(device, [&] {
      auto made = std::make_unique<core_cuda_stream>(device, Queue{.faults = GpuState::of(device).faults()});
      int least = 0;
      int greatest = 0;
      MXCORE_RUNTIME(cudaDeviceGetStreamPriorityRange, &least, &greatest);
      // Without the flag it would take turns with the legacy default stream, which other libraries use.
      cudaStream_t native = nullptr;
      MXCORE_RUNTIME(cudaStreamCreateWithPriority, &native, cudaStreamNonBlocking, is_urgent != 0 ? greatest : least);
      made->queue.stream = native;
      *stream = made.release();
    });
  };
  table.destroy_stream = [](core_cuda_stream* stream) {
    guarded_on(stream->device, [&] { cudaStreamDestroy(stream_of(stream->queue)); });
    delete stream;
  };
  table.synchronize_stream = [](core_cuda_stream* stream) {
    return guarded_on(stream->device, [&] { MXCORE_RUNTIME(cudaStreamSynchronize, stream_of(stream->queue)); });
  };
  table.native_stream = [](core_cuda_stream* stream) { return stream->queue.stream; };
}

void add_events(core_cuda& table) {
  table.record_event = [](core_cuda_stream* stream, core_cuda_event** event) {
    return guarded_on(stream->device, [&] {
      auto made = std::make_unique<core_cuda_event>(stream->device);
      MXCORE_RUNTIME(cudaEventCreateWithFlags, &made->event, cudaEventDisableTiming);
      const cudaError_t status = cudaEventRecord(made->event, stream_of(stream->queue));
      if (status != cudaSuccess) cudaEventDestroy(made->event);
      check_runtime("cudaEventRecord", status);
      *event = made.release();
    });
  };
  table.destroy_event = [](core_cuda_event* event) {
    guarded_on(event->device, [&] { cudaEventDestroy(event->event); });
    delete event;
  };
  table.follow_event = [](core_cuda_stream* stream, core_cuda_event* event) {
    return guarded_on(stream->device, [&] {
      MXCORE_RUNTIME(cudaStreamWaitEvent, stream_of(stream->queue), event->event, cudaEventWaitDefault);
    });
  };
  table.native_stream_follow = [](void* native_stream, core_cuda_event* event) {
    return guarded_on(event->device, [&] {
      MXCORE_RUNTIME(cudaStreamWaitEvent, static_cast<cudaStream_t>(native_stream), event->event, cudaEventWaitDefault);
    });
  };
  table.query_event = [](core_cuda_event* event, int* is_done) {
    return guarded_on(event->device, [&] {
      const cudaError_t status = cudaEventQuery(event->event);
      if (status != cudaErrorNotReady) check_runtime("cudaEventQuery", status);
      *is_done = status == cudaSuccess ? 1 : 0;
    });
  };
  table.synchronize_event = [](core_cuda_event* event) {
    return guarded_on(event->device, [&] { MXCORE_RUNTIME(cudaEventSynchronize, event->event); });
  };
}

void add_kernels(core_cuda& table) {
  table.create_kernel = [](int device, int kind, const void* description, const core_cuda_options* options,
                           core_cuda_kernel** made, core_cuda_kernel_facts* facts) {
    return guarded_on(device, [&] {
      std::unique_ptr<Kernel> kernel = GpuState::of(device).make_kernel(kind, description, *options);
      *facts = {.workspace_bytes = kernel->workspace_bytes, .reserve_bytes = kernel->reserve_bytes};
      kernel->name.copy(facts->name, sizeof(facts->name) - 1);
      *made = new core_cuda_kernel{device, std::move(kernel)};
    });
  };
  table.destroy_kernel = [](core_cuda_kernel* kernel) { guarded_on(kernel->device, [&] { delete kernel; }); };
  table.launch = [](core_cuda_kernel* kernel, core_cuda_stream* stream, const core_cuda_operands* operands) {
    return guarded_on(stream->device, [&] {
      try {
        kernel->kernel->launch(stream->queue, *operands);
      } catch (const Failure& failure) {
        throw Failure(CORE_CUDA_FAILED, kernel->kernel->name + ": " + failure.what());
      }
    });
  };
}

void add_graphs(core_cuda& table) {
  table.begin_capture = [](core_cuda_stream* stream) {
    // The stricter modes forbid allocations to the whole process, or to the libraries that this thread calls.
    return guarded_on(stream->device, [&] {
      MXCORE_RUNTIME(cudaStreamBeginCapture, stream_of(stream->queue), cudaStreamCaptureModeRelaxed);
    });
  };
  table.end_capture = [](core_cuda_stream* stream, core_cuda_graph** graph) {
    return guarded_on(stream->device, [&] {
      cudaGraph_t captured = nullptr;
      MXCORE_RUNTIME(cudaStreamEndCapture, stream_of(stream->queue), &captured);
      const Owned<cudaGraph_t> owner(captured, cudaGraphDestroy);
      auto made = std::make_unique<core_cuda_graph>(stream->device);
      MXCORE_RUNTIME(cudaGraphInstantiate, &made->executable, captured, 0);
      *graph = made.release();
    });
  };
  table.launch_graph = [](core_cuda_graph* graph, core_cuda_stream* stream) {
    return guarded_on(stream->device,
                      [&] { MXCORE_RUNTIME(cudaGraphLaunch, graph->executable, stream_of(stream->queue)); });
  };
  table.destroy_graph = [](core_cuda_graph* graph) {
    guarded_on(graph->device, [&] { cudaGraphExecDestroy(graph->executable); });
    delete graph;
  };
}

}  // namespace

int note_failure(const std::exception& error) noexcept {
  std::snprintf(last_error, sizeof(last_error), "%s", error.what());
  if (const auto* const failure = dynamic_cast<const Failure*>(&error)) return failure->status;
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? CORE_CUDA_OUT_OF_MEMORY : CORE_CUDA_FAILED;
}

}  // namespace mxcore::cuda

extern "C" [[gnu::visibility("default")]] const core_cuda* core_cuda_plugin() {
  using namespace mxcore::cuda;
  static const core_cuda table = [] {
    core_cuda filled{.struct_size = sizeof(core_cuda), .version = CORE_CUDA_VERSION};
    for (const auto add :
         {add_devices, add_memory, add_streams, add_events, add_kernels, add_graphs, add_collectives}) {
      add(filled);
    }
    return filled;
  }();
  return &table;
}
