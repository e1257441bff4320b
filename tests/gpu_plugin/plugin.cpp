// The CUDA plug-in's table without a GPU. It runs the real plug-in's own kernels on the host, and refuses whatever the
// table does not allow, even where a GPU might let it pass.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/backends/cuda/kernels/elements.h"
#include "core/backends/cuda/kernels/faults.h"
#include "tests/gpu_plugin/collectives.h"
#include "tests/gpu_plugin/controls.h"
#include "tests/gpu_plugin/host_gemm.h"
#include "tests/gpu_plugin/memory.h"
#include "tests/gpu_plugin/streams.h"

namespace mxcore::test_gpu {
/// Checks its addresses, and makes work of them. A graph does so at each launch.
using Command = std::function<Stream::Work()>;
}  // namespace mxcore::test_gpu

struct core_cuda_graph {
  int device;
  std::vector<mxcore::test_gpu::Command> commands;
};

struct core_cuda_stream {
  std::shared_ptr<mxcore::test_gpu::Stream> queue;
  std::optional<core_cuda_graph> capture;
};

struct core_cuda_event {
  mxcore::test_gpu::Mark mark;
  int queries = 0;
};

struct core_cuda_kernel {
  int device;
  int kind;
  std::shared_ptr<const mxcore::cuda::Kernel> kernel;
};

struct core_cuda_communicator {
  std::shared_ptr<mxcore::test_gpu::Member> member;
};

namespace mxcore::test_gpu {
namespace {

using cuda::Failure;

constexpr int most_devices = 16;
int device_count = 0;
cuda::FaultSlot fault_slots[most_devices];
/// For each device, the stream of its last all-reduce, until another follows that.
const Stream* summing_streams[most_devices];
bool has_launched_since_wait[most_devices];

thread_local char last_error[1024];
thread_local bool is_capturing = false;
thread_local bool capture_is_spoiled = false;
thread_local int group_depth = 0;

void require(bool holds, const char* complaint) {
  if (!holds) throw Failure(CORE_CUDA_FAILED, complaint);
}

template <class Body>
int guarded(const Body& body) {
  try {
    const std::scoped_lock lock(plugin_mutex());
    body();
    return CORE_CUDA_OK;
  } catch (const std::exception& error) {
    std::snprintf(last_error, sizeof(last_error), "the test device: %s", error.what());
    const auto* const failure = dynamic_cast<const Failure*>(&error);
    return failure != nullptr ? failure->status : CORE_CUDA_FAILED;
  }
}

bool lacks(std::string_view part) {
  const char* const lacking = std::getenv("MXCORE_TEST_GPU_LACKS");
  return lacking != nullptr && lacking == part;
}

int checked(int device) {
  require(device >= 0 && device < device_count, "there is no such device");
  return device;
}

void refuse_in_capture() {
  capture_is_spoiled |= is_capturing;
  require(!is_capturing, "a thread that captures may not wait, allocate or make kernels");
}

/// For what no graph can hold.
Stream& uncaptured(core_cuda_stream* stream) {
  capture_is_spoiled |= stream->capture.has_value();
  require(!stream->capture, "the stream is being captured");
  return *stream->queue;
}

void submit(core_cuda_stream* stream, Command command) {
  Stream::Work work = command();
  if (stream->capture) {
    require(is_capturing, "another thread is capturing the stream");
    stream->capture->commands.push_back(std::move(command));
  } else {
    stream->queue->push(std::move(work));
  }
}

Command copying(int to_device, void* to, int from_device, const void* from, std::size_t bytes) {
  return [=]() -> Stream::Work {
    const auto target = reach(to_device, to, bytes);
    const auto source = reach(from_device, from, bytes);
    require(target.get() + bytes <= source.get() || source.get() + bytes <= target.get(), "a copy overlaps itself");
    return [=] { return std::memcpy(target.get(), source.get(), bytes) != nullptr; };
  };
}

void count_launch(const Stream& stream, std::int64_t& count) {
  ++count;
  has_launched_since_wait[stream.device()] = true;
  const Stream* const summing = summing_streams[stream.device()];
  if (summing != nullptr && summing != &stream) ++controls().launches_beside_sums;
}

void wait_for(const Mark& mark) {
  refuse_in_capture();
  require(group_depth == 0, "a thread waits while its collectives are not yet queued");
  ++controls().waits;
  has_launched_since_wait[mark.stream->device()] = false;
  Mark(mark).reach();  // A copy, since others may destroy the event meanwhile.
}

/// Spoils the workspace, as a kernel may. The kernel itself gets one with a fence after it, since a write past the
/// given one would land in the arena, and seldom show.
void run(const cuda::Kernel& kernel, int device, core_cuda_operands operands) {
  constexpr std::size_t fence_bytes = 1024;
  constexpr std::align_val_t alignment{CORE_CUDA_BLOCK_ALIGNMENT};
  const std::size_t bytes = kernel.workspace_bytes;
  const auto release_fenced = [](unsigned char* memory) { ::operator delete(memory, alignment); };
  const std::unique_ptr<unsigned char, decltype(release_fenced)> fenced(
      static_cast<unsigned char*>(::operator new(bytes + fence_bytes, alignment)));
  unsigned char* const fence = std::fill_n(fenced.get(), bytes, 0xFF);
  std::fill_n(fence, fence_bytes, 0xF7);
  if (bytes > 0) std::memset(std::exchange(operands.workspace, fenced.get()), 0xFF, bytes);
  kernel.launch({.faults = &fault_slots[device]}, operands);
  require(std::count(fence, fence + fence_bytes, 0xF7) == fence_bytes, "a kernel wrote past its workspace");
}

Command launching(const core_cuda_kernel& made, const core_cuda_operands& operands) {
  std::vector<void*> addresses(operands.reads, operands.reads + operands.read_count);
  addresses.insert(addresses.end(), operands.writes, operands.writes + operands.write_count);
  const bool takes_any_address =
      made.kind == CORE_CUDA_CHAIN || made.kind == CORE_CUDA_MULTI_CHAIN || made.kind == CORE_CUDA_COPY;
  for (const void* const address : addresses) {
    require(takes_any_address || cuda::is_aligned(address, CORE_CUDA_OPERAND_ALIGNMENT), "an operand is not aligned");
  }
  return [device = made.device, known = std::weak_ptr(made.kernel), addresses, operands]() -> Stream::Work {
    const std::shared_ptr<const cuda::Kernel> kernel = known.lock();
    require(kernel != nullptr, "a graph has outlived one of its kernels");
    std::vector<std::shared_ptr<std::byte>> held;
    std::vector<void*> real;
    real.reserve(addresses.size());
    for (const void* const address : addresses) real.push_back(held.emplace_back(reach(device, address, 1)).get());
    const auto block = [&](const void* address, std::size_t bytes) -> void* {
      if (bytes == 0) return nullptr;
      require(cuda::is_aligned(address, CORE_CUDA_BLOCK_ALIGNMENT), "a workspace or a reserve is not aligned");
      return held.emplace_back(reach(device, address, bytes)).get();
    };
    core_cuda_operands given = operands;
    given.workspace = block(operands.workspace, kernel->workspace_bytes);
    given.reserve = block(operands.reserve, kernel->reserve_bytes);
    return [device, kernel, given, real = std::move(real), held = std::move(held)]() mutable {
      given.reads = real.data();
      given.writes = real.data() + given.read_count;
      run(*kernel, device, given);
      return true;
    };
  };
}

std::shared_ptr<const cuda::Kernel> make_kernel(int kind, const void* description, const core_cuda_options& options) {
  std::shared_ptr<const cuda::Kernel> kernel = cuda::make_own_kernel(kind, description);
  if (!kernel) kernel = cuda::make_product_kernel(kind, description, options, host_gemm());
  if (!kernel) throw Failure(CORE_CUDA_REFUSED, "there is no such kind of kernel");
  return kernel;
}

void add_devices(core_cuda& table) {
  table.last_error = []() -> const char* { return last_error; };
  table.initialize = [](const core_cuda_host* host, int* count) {
    return guarded([&] {
      if (lacks("driver")) throw Failure(CORE_CUDA_NO_DRIVER, "it was told to have no driver");
      const char* const wanted = std::getenv("MXCORE_TEST_GPUS");
      device_count = wanted == nullptr ? 4 : std::clamp<int>(std::strtol(wanted, nullptr, 10), 0, most_devices);
      *count = device_count;
      if (device_count == 0) throw Failure(CORE_CUDA_NO_DEVICE, "it was told to have no GPU");
      if (const char* const needed = std::getenv("MXCORE_TEST_GPU_NEEDS")) {
        const void* const library = host->load_library(needed);
        if (library == nullptr) throw Failure(CORE_CUDA_NO_LIBRARY, needed);
        require(host->find_symbol(library, "core_cuda_plugin") != nullptr, "the library lacks a symbol");
      }
    });
  };
  table.describe_device = [](int device, core_cuda_device_facts* facts) {
    return guarded([&] {
      const std::uint64_t total = controls().memory_limit;
      *facts = {.name = "test device",
                .nccl_version = lacks("nccl") ? 0 : 1,
                .total_bytes = total,
                .free_bytes = total - std::min<std::uint64_t>(total, bytes_in_use(checked(device)))};
    });
  };
  table.take_fault = [](int device, core_cuda_fault* fault) {
    guarded([&] { *fault = cuda::take_fault(fault_slots[checked(device)]); });
  };
}

void add_memory(core_cuda& table) {
  table.allocate = [](int device, std::size_t bytes, void** memory) {
    return guarded([&] {
      refuse_in_capture();
      *memory = allocate(checked(device), bytes);
    });
  };
  table.release = [](int device, void* memory) {
    capture_is_spoiled |= is_capturing;
    guarded([&] { release(device, memory); });
  };
  table.allocate_pinned = [](std::size_t bytes, void** memory) {
    return guarded([&] {
      refuse_in_capture();
      *memory = allocate(pinned, bytes);
    });
  };
  table.release_pinned = [](void* memory) {
    capture_is_spoiled |= is_capturing;
    guarded([&] { release(pinned, memory); });
  };
  table.upload = [](core_cuda_stream* stream, void* to, const void* from, std::size_t bytes) {
    return guarded([&] {
      submit(stream, copying(uncaptured(stream).device(), to, pinned, from, bytes));
      controls().uploaded_bytes += static_cast<std::int64_t>(bytes);
    });
  };
  table.download = [](core_cuda_stream* stream, void* to, const void* from, std::size_t bytes) {
    return guarded([&] {
      submit(stream, copying(pinned, to, uncaptured(stream).device(), from, bytes));
      controls().downloaded_bytes += static_cast<std::int64_t>(bytes);
    });
  };
  table.copy = [](core_cuda_stream* stream, void* to, const void* from, int from_device, std::size_t bytes) {
    return guarded([&] {
      if (from_device != stream->queue->device()) uncaptured(stream);
      submit(stream, copying(stream->queue->device(), to, checked(from_device), from, bytes));
    });
  };
  table.zero = [](core_cuda_stream* stream, void* memory, std::size_t bytes) {
    return guarded([&] {
      submit(stream, [device = stream->queue->device(), memory, bytes]() -> Stream::Work {
        return [real = reach(device, memory, bytes), bytes] { return std::memset(real.get(), 0, bytes) != nullptr; };
      });
    });
  };
}

void add_streams(core_cuda& table) {
  table.create_stream = [](int device, int /*is_urgent*/, core_cuda_stream** stream) {
    return guarded([&] { *stream = new core_cuda_stream{Stream::create(checked(device))}; });
  };
  table.destroy_stream = [](core_cuda_stream* stream) {
    guarded([&] { std::unique_ptr<core_cuda_stream>(stream)->queue->end().approach(); });
  };
  table.synchronize_stream = [](core_cuda_stream* stream) {
    return guarded([&] { wait_for(uncaptured(stream).end()); });
  };
  // No other library has a stream here, so the host stands for it.
  table.native_stream = [](core_cuda_stream* stream) -> void* { return stream; };
  table.native_stream_follow = [](void* /*native_stream*/, core_cuda_event* event) {
    return guarded([&] { Mark(event->mark).reach(); });
  };
  table.record_event = [](core_cuda_stream* stream, core_cuda_event** event) {
    return guarded([&] { *event = new core_cuda_event{uncaptured(stream).end()}; });
  };
  table.destroy_event = [](core_cuda_event* event) { guarded([&] { delete event; }); };
  table.follow_event = [](core_cuda_stream* stream, core_cuda_event* event) {
    return guarded([&] {
      uncaptured(stream).follow(event->mark);
      const int peer = event->mark.stream->device();
      if (peer != stream->queue->device() && has_launched_since_wait[peer]) ++controls().waits_for_busy_peers;
      const Stream*& summing = summing_streams[stream->queue->device()];
      if (summing == event->mark.stream.get()) summing = nullptr;
    });
  };
  table.query_event = [](core_cuda_event* event, int* is_done) {
    // Whoever keeps asking must see it done in the end.
    return guarded([&] { *is_done = ++event->queries > 8 ? event->mark.approach() : event->mark.is_reached(); });
  };
  table.synchronize_event = [](core_cuda_event* event) { return guarded([&] { wait_for(event->mark); }); };
}

void add_kernels(core_cuda& table) {
  table.create_kernel = [](int device, int kind, const void* description, const core_cuda_options* options,
                           core_cuda_kernel** made, core_cuda_kernel_facts* facts) {
    return guarded([&] {
      refuse_in_capture();
      const std::shared_ptr<const cuda::Kernel> kernel = make_kernel(kind, description, *options);
      *facts = {.workspace_bytes = kernel->workspace_bytes, .reserve_bytes = kernel->reserve_bytes};
      kernel->name.copy(facts->name, sizeof(facts->name) - 1);
      *made = new core_cuda_kernel{checked(device), kind, kernel};
    });
  };
  table.destroy_kernel = [](core_cuda_kernel* kernel) { guarded([&] { delete kernel; }); };
  table.launch = [](core_cuda_kernel* kernel, core_cuda_stream* stream, const core_cuda_operands* operands) {
    return guarded([&] {
      require(kernel->device == stream->queue->device(), "a kernel is launched on another device's stream");
      submit(stream, launching(*kernel, *operands));
      if (!stream->capture) count_launch(*stream->queue, controls().launches);
    });
  };
}

void add_graphs(core_cuda& table) {
  table.begin_capture = [](core_cuda_stream* stream) {
    return guarded([&] {
      refuse_in_capture();
      stream->capture = core_cuda_graph{uncaptured(stream).device()};
      is_capturing = true;
      capture_is_spoiled = false;
    });
  };
  table.end_capture = [](core_cuda_stream* stream, core_cuda_graph** graph) {
    return guarded([&] {
      require(is_capturing && stream->capture, "this thread is not capturing the stream");
      is_capturing = false;
      core_cuda_graph captured = *std::exchange(stream->capture, std::nullopt);
      require(!capture_is_spoiled, "a call that is not allowed in a capture has spoiled it");
      *graph = new core_cuda_graph(std::move(captured));
    });
  };
  table.launch_graph = [](core_cuda_graph* graph, core_cuda_stream* stream) {
    return guarded([&] {
      require(graph->device == uncaptured(stream).device(), "a graph is launched on another device's stream");
      for (const Command& command : graph->commands) stream->queue->push(command());
      count_launch(*stream->queue, controls().graph_launches);
    });
  };
  table.destroy_graph = [](core_cuda_graph* graph) { guarded([&] { delete graph; }); };
}

template <class Body>
int with_nccl(const Body& body) {
  return guarded([&] {
    if (lacks("nccl")) throw Failure(CORE_CUDA_NO_LIBRARY, "it was told to have no libnccl.so.2");
    body();
  });
}

void add_collectives(core_cuda& table) {
  table.create_group_id = [](void* id) { return with_nccl([&] { create_group_id(id); }); };
  table.create_communicators = [](const void* id, int size, int first_rank, int count, const int* devices,
                                  core_cuda_communicator** communicators) {
    return with_nccl([&] {
      for (int index = 0; index < count; ++index) checked(devices[index]);
      for (const std::shared_ptr<Member>& member : Member::join(id, size, first_rank, count, devices)) {
        *communicators++ = new core_cuda_communicator{member};
      }
    });
  };
  table.destroy_communicator = [](core_cuda_communicator* communicator) {
    guarded([&] { std::unique_ptr<core_cuda_communicator>(communicator)->member->leave(); });
  };
  table.check_communicator = [](core_cuda_communicator* communicator) {
    return guarded([&] { communicator->member->check(); });
  };
  table.begin_collectives = [] { return with_nccl([] { ++group_depth; }); };
  table.end_collectives = [] {
    return with_nccl([] {
      require(group_depth > 0, "collectives end that have not begun");
      --group_depth;
    });
  };
  table.all_reduce = [](core_cuda_communicator* communicator, core_cuda_stream* stream, void* memory, std::size_t count,
                        int dtype) {
    return guarded([&] {
      communicator->member->all_reduce(uncaptured(stream), memory, count, static_cast<DType>(dtype));
      summing_streams[stream->queue->device()] = stream->queue.get();
    });
  };
  table.broadcast = [](core_cuda_communicator* communicator, core_cuda_stream* stream, void* memory, std::size_t bytes,
                       int root) {
    return guarded([&] { communicator->member->broadcast(uncaptured(stream), memory, bytes, root); });
  };
}

}  // namespace

Controls& controls() {
  static Controls all;
  return all;
}

}  // namespace mxcore::test_gpu

extern "C" [[gnu::visibility("default")]] const core_cuda* core_cuda_plugin() {
  using namespace mxcore::test_gpu;
  static const core_cuda table = [] {
    core_cuda filled{.struct_size = sizeof(core_cuda), .version = CORE_CUDA_VERSION};
    for (const auto add : {add_devices, add_memory, add_streams, add_kernels, add_graphs, add_collectives}) add(filled);
    return filled;
  }();
  return &table;
}

extern "C" [[gnu::visibility("default")]] mxcore::test_gpu::Controls* core_test_gpu_controls() {
  return &mxcore::test_gpu::controls();
}
