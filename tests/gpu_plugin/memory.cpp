#include "tests/gpu_plugin/memory.h"

#include <sys/mman.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

#include "core/backends/cuda/kernels/kernel.h"
#include "tests/gpu_plugin/controls.h"

namespace mxcore::test_gpu {
namespace {

using cuda::Failure;

constexpr std::size_t page_bytes = 4096;

std::size_t round_up(std::size_t bytes, std::size_t unit) { return (bytes + unit - 1) / unit * unit; }

/// Addresses that fault until they are opened.
class Pages {
 public:
  explicit Pages(std::size_t bytes)
      : bytes_(bytes), first_(::mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
    if (first_ == MAP_FAILED) throw Failure(CORE_CUDA_OUT_OF_MEMORY, "the test device has no addresses left");
  }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() { ::munmap(first_, bytes_); }

  std::byte* first() const { return static_cast<std::byte*>(first_); }

 private:
  std::size_t bytes_;
  void* first_;
};

struct Allocation {
  Allocation(int owner, std::size_t size)
      : device(owner), bytes(size), shown(size + 1), hidden(round_up(size, page_bytes) + (2 * page_bytes)) {
    const std::size_t open_bytes = round_up(bytes, page_bytes);
    std::byte* const open = hidden.first() + page_bytes;
    if (::mprotect(open, open_bytes, PROT_READ | PROT_WRITE) != 0) {
      throw Failure(CORE_CUDA_OUT_OF_MEMORY, "the test device has no memory left");
    }
    std::memset(open, 0xFF, open_bytes);
    real = open + open_bytes - round_up(bytes, CORE_CUDA_BLOCK_ALIGNMENT);
  }

  std::byte* address() const { return device == pinned ? real : shown.first(); }

  int device;
  std::size_t bytes;
  Pages shown;
  Pages hidden;
  std::byte* real = nullptr;
};

/// Never destroyed, since the host may release memory while the process ends.
std::map<std::uintptr_t, std::shared_ptr<Allocation>>& allocations() {
  static auto* const all = new std::map<std::uintptr_t, std::shared_ptr<Allocation>>;
  return *all;
}

[[noreturn]] void stop(const char* reason) {
  std::fprintf(stderr, "the test device: %s\n", reason);
  std::abort();
}

}  // namespace

std::size_t bytes_in_use(int device) {
  std::size_t total = 0;
  for (const auto& [address, allocation] : allocations()) total += allocation->device == device ? allocation->bytes : 0;
  return total;
}

void* allocate(int device, std::size_t bytes) {
  if (bytes == 0) throw Failure(CORE_CUDA_FAILED, "an allocation of no bytes");
  const auto limit = static_cast<std::size_t>(controls().memory_limit);
  if (bytes > limit || (device != pinned && bytes_in_use(device) + bytes > limit)) {
    throw Failure(CORE_CUDA_OUT_OF_MEMORY, "out of memory");
  }
  const auto allocation = std::make_shared<Allocation>(device, bytes);
  allocations()[reinterpret_cast<std::uintptr_t>(allocation->address())] = allocation;
  ++controls().allocations;
  return allocation->address();
}

void release(int device, void* memory) {
  const auto found = allocations().find(reinterpret_cast<std::uintptr_t>(memory));
  if (found == allocations().end() || found->second->device != device) stop("released memory is not the device's");
  if (found->second.use_count() > 1) stop("memory was released while queued work still uses it");
  allocations().erase(found);
}

std::shared_ptr<std::byte> reach(int device, const void* address, std::size_t bytes) {
  const auto number = reinterpret_cast<std::uintptr_t>(address);
  if (const auto after = allocations().upper_bound(number); after != allocations().begin()) {
    const auto& [start, allocation] = *std::prev(after);
    const std::size_t offset = number - start;
    if (allocation->device == device && offset <= allocation->bytes && bytes <= allocation->bytes - offset) {
      return {allocation, allocation->real + offset};
    }
  }
  throw Failure(CORE_CUDA_FAILED,
                std::to_string(bytes) + " bytes are not in " +
                    (device == pinned ? "pinned memory" : "the memory of device " + std::to_string(device)));
}

}  // namespace mxcore::test_gpu
