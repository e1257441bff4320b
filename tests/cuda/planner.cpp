// A plug-in that computes nothing and has no memory. It puts each layer that libcore asks for before the real cuDNN, as
// far as that goes without a GPU, and notes what came of it.
#include <cstring>
#include <string>
#include <utility>

#include "core/backends/cuda/plugin/cudnn/layers.h"
#include "tests/cuda/described_gpu.h"

namespace mxcore::test {
namespace {

using namespace cuda;

std::string last_error;
std::string notes;
/// Stands for every stream, event, graph and kernel.
std::max_align_t anything;

void expect_bytes(const Owned<cudnnTensorDescriptor_t>& tensor, std::int64_t expected) {
  std::size_t bytes = 0;
  cudnn::api().tensor_bytes(tensor.get(), &bytes);
  if (std::cmp_not_equal(bytes, expected)) throw Failure(CORE_CUDA_FAILED, "cuDNN infers another shape");
}

/// cuDNN refuses a convolution or a pooling whose output has another shape than it infers.
std::string put_before_cudnn(int kind, const void* description, const core_cuda_options& options) {
  if (kind == CORE_CUDA_CONVOLUTION) {
    static const cudnn::Target& gpu = *new cudnn::Target(described_gpu());
    const auto& layer = *static_cast<const core_cuda_convolution*>(description);
    const auto kernels = cudnn::make_convolutions(gpu, layer, options);
    return "convolution " + std::to_string(layer.pass) + " " + std::to_string(layer.groups) + " " +
           std::to_string(layer.window.kernel[0]) + " " + std::to_string(layer.epilogue.has_bias) + " " +
           std::to_string(layer.epilogue.has_addend) + " " + (kernels.empty() ? "own" : kernels[0]->name);
  }
  if (kind == CORE_CUDA_POOLING) {
    return cudnn::make_pooling(nullptr, *static_cast<const core_cuda_pooling*>(description)) ? "pooling" : "other";
  }
  if (kind == CORE_CUDA_BATCH_NORM) {
    const auto& layer = *static_cast<const core_cuda_batch_norm*>(description);
    const bool is_double = static_cast<DType>(layer.dtype) == DType::float64;
    expect_bytes(cudnn::BatchNormDescriptors(layer).vector, layer.channels * (is_double ? 8 : 4));
    return "batch_norm";
  }
  if (kind == CORE_CUDA_RECURRENT) {
    const cudnn::RecurrentDescriptors accepted(*static_cast<const core_cuda_recurrent*>(description), options.tf32 != 0,
                                               nullptr);
    return "recurrent";
  }
  return "other";
}

template <class... Parameters>
int succeed(Parameters... /*arguments*/) {
  return CORE_CUDA_OK;
}

template <class... Parameters>
void ignore(Parameters... /*arguments*/) {}

template <class Handle>
int give(Handle** handle) {
  *handle = reinterpret_cast<Handle*>(&anything);
  return CORE_CUDA_OK;
}

core_cuda make_table() {
  return {
      .struct_size = sizeof(core_cuda),
      .version = CORE_CUDA_VERSION,
      .last_error = [] { return last_error.c_str(); },
      .initialize = [](const core_cuda_host* host, int* count) -> int {
        Library::use_host(*host);
        *count = 1;
        last_error = "libcudnn.so.9";
        return cudnn::is_installed() ? CORE_CUDA_OK : CORE_CUDA_NO_LIBRARY;
      },
      .describe_device = [](int /*device*/, core_cuda_device_facts* facts) -> int {
        *facts = {.name = "planner", .total_bytes = 1ULL << 40U, .free_bytes = 1ULL << 40U};
        return CORE_CUDA_OK;
      },
      .allocate = [](int /*device*/, std::size_t bytes, void** memory) -> int {
        static std::uintptr_t next = std::uintptr_t{1} << 32U;
        std::memcpy(static_cast<void*>(memory), &next, sizeof(next));
        next += (bytes + 255) / 256 * 256;
        return CORE_CUDA_OK;
      },
      .release = ignore,
      .allocate_pinned = [](std::size_t bytes, void** memory) -> int {
        *memory = ::operator new(bytes, std::align_val_t{CORE_CUDA_BLOCK_ALIGNMENT});
        return CORE_CUDA_OK;
      },
      .release_pinned = [](void* memory) { ::operator delete(memory, std::align_val_t{CORE_CUDA_BLOCK_ALIGNMENT}); },
      .create_stream = [](int /*device*/, int /*is_urgent*/, core_cuda_stream** stream) { return give(stream); },
      .destroy_stream = ignore,
      .synchronize_stream = succeed,
      .take_fault = [](int /*device*/, core_cuda_fault* fault) { *fault = {}; },
      .record_event = [](core_cuda_stream* /*stream*/, core_cuda_event** event) { return give(event); },
      .destroy_event = ignore,
      .follow_event = succeed,
      .query_event = [](core_cuda_event* /*event*/, int* is_done) -> int {
        *is_done = 1;
        return CORE_CUDA_OK;
      },
      .synchronize_event = succeed,
      .upload = succeed,
      .download = [](core_cuda_stream* /*stream*/, void* to, const void* /*from*/, std::size_t bytes) -> int {
        std::memset(to, 0, bytes);
        return CORE_CUDA_OK;
      },
      .copy = succeed,
      .zero = succeed,
      .create_kernel = [](int /*device*/, int kind, const void* description, const core_cuda_options* options,
                          core_cuda_kernel** kernel, core_cuda_kernel_facts* facts) -> int {
        try {
          notes += put_before_cudnn(kind, description, *options) + "\n";
        } catch (const Failure& failure) {
          last_error = failure.what();
          return CORE_CUDA_FAILED;
        }
        *facts = {.name = "planned"};
        return give(kernel);
      },
      .destroy_kernel = ignore,
      .launch = succeed,
      .begin_capture = succeed,
      .end_capture = [](core_cuda_stream* /*stream*/, core_cuda_graph** graph) { return give(graph); },
      .launch_graph = succeed,
      .destroy_graph = ignore};
}

}  // namespace
}  // namespace mxcore::test

extern "C" [[gnu::visibility("default")]] const core_cuda* core_cuda_plugin() {
  static const core_cuda table = mxcore::test::make_table();
  return &table;
}

/// A line for each kernel that has been made. That of a convolution has its pass, groups, first kernel extent, whether
/// it has a bias and an addend, and the kernel's name.
extern "C" [[gnu::visibility("default")]] const char* core_planner_notes() { return mxcore::test::notes.c_str(); }
