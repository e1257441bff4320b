#include "core/backends/cuda/loader.h"

#include <atomic>
#include <mutex>

#include "core/backends/cuda/search.h"
#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/process.h"
#include "core/base/shared_library.h"
#include "core/base/threads.h"

namespace mxcore::cuda {
namespace {

constexpr const char* plugin_variable = "MXCORE_CUDA_PLUGIN";

struct Loaded {
  const core_cuda* table;
  int device_count;
  int process;
};

/// Set once, and never destroyed. A failure is not kept, so a host can mend its cause and try again.
std::atomic<const Loaded*> loaded = nullptr;

std::optional<SharedLibrary> try_to_load(const std::string& path) {
  try {
    return SharedLibrary::load(path);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<SharedLibrary> find_library(const std::string& name) {
  // Two copies of one library in a process, such as ours and PyTorch's, would mix their parts.
  if (const auto library = SharedLibrary::loaded(name)) return library;
  for (const std::string& folder : library_folders()) {
    const std::string path = folder + "/" + name;
    if (const auto library = is_file(path) ? try_to_load(path) : std::nullopt) return library;
  }
  return try_to_load(name);
}

const void* load_library(const char* name) noexcept {
  try {
    const std::optional<SharedLibrary> library = find_library(name);
    return library ? new SharedLibrary(*library) : nullptr;
  } catch (const std::exception&) {
    return nullptr;
  }
}

void* find_symbol(const void* library, const char* name) noexcept {
  return static_cast<const SharedLibrary*>(library)->find(name);
}

constexpr core_cuda_host host = {sizeof(core_cuda_host), load_library, find_symbol};

std::string plugin_path() {
  if (const auto named = environment_variable(plugin_variable)) {
    if (!is_file(*named)) fail(Fault::device, "{} is {}, which is no file", plugin_variable, quote(*named));
    return named->find('/') == std::string::npos ? "./" + *named : *named;
  }
  for (const std::string& folder : plugin_folders()) {
    std::string path = folder + "/" + plugin_file_name;
    if (is_file(path)) return path;
  }
  fail(
      Fault::device,
      "the CUDA plug-in is not installed; install the mxcore_cuda wheel, add the mxcore-cuda jar to the class path, or "
      "put {} beside libcore",
      plugin_file_name);
}

const core_cuda& open_plugin() {
  const std::string path = plugin_path();
  const SharedLibrary library =
      within([] { return "the CUDA plug-in cannot be loaded"; }, [&] { return SharedLibrary::load(path); });
  auto* const entry = reinterpret_cast<core_cuda_entry*>(library.find("core_cuda_plugin"));
  const core_cuda* const table = entry == nullptr ? nullptr : entry();
  if (table == nullptr) fail(Fault::device, "{} is not a CUDA plug-in of mxcore", quote(path));
  if (table->version != CORE_CUDA_VERSION || table->struct_size < sizeof(core_cuda)) {
    fail(Fault::device, "the CUDA plug-in {} is of another release than libcore; install both from one", quote(path));
  }
  return *table;
}

[[noreturn]] void fail_with(const core_cuda& table, int status) {
  const std::string cause = table.last_error();
  switch (status) {
    case CORE_CUDA_NO_DRIVER:
      fail(Fault::device, "NVIDIA's driver is missing or too old ({})", cause);
    case CORE_CUDA_NO_DEVICE:
      fail(Fault::device, "the driver finds no GPU ({})", cause);
    case CORE_CUDA_NO_LIBRARY:
      fail(Fault::device,
           "one of NVIDIA's libraries is missing ({}); install it in the system or from Python's nvidia packages, or "
           "add its folder to LD_LIBRARY_PATH",
           cause);
    case CORE_CUDA_OUT_OF_MEMORY:
      fail(Fault::out_of_memory, "out of memory on the GPU ({})", cause);
    case CORE_CUDA_REFUSED:
      fail(Fault::unsupported, "the GPU has no kernel for this ({})", cause);
    default:
      fail(Fault::device, "the GPU has failed ({})", cause);
  }
}

const Loaded& load() {
  static std::mutex mutex;
  const ForkDelay delay;
  const std::scoped_lock lock(mutex);
  if (const Loaded* const done = loaded) return *done;
  const core_cuda& table = open_plugin();
  int count = 0;
  if (const int status = table.initialize(&host, &count); status != CORE_CUDA_OK) fail_with(table, status);
  loaded = new Loaded{&table, count, process_id()};
  return *loaded;
}

const Loaded& current() {
  const Loaded* const done = loaded;
  if (done == nullptr) return load();
  if (done->process != process_id()) {
    fail(Fault::device,
         "a GPU cannot be used in a process that was forked after its parent had used one; fork sooner, or start "
         "processes afresh, as Python's \"spawn\" method does");
  }
  return *done;
}

}  // namespace

const core_cuda& plugin() { return *current().table; }

const core_cuda* usable_plugin() noexcept {
  const Loaded* const done = loaded;
  return done != nullptr && done->process == process_id() ? done->table : nullptr;
}

void check(int status) {
  if (status != CORE_CUDA_OK) fail_with(plugin(), status);
}

int gpu_count() {
  try {
    return current().device_count;
  } catch (const Error&) {
    return 0;
  }
}

void expect_gpu(int index) {
  const int count = current().device_count;
  if (index >= count) fail(Fault::device, "the driver finds {} GPU{}, numbered from 0", count, count == 1 ? "" : "s");
}

}  // namespace mxcore::cuda
