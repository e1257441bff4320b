#include "tests/core/support/deferred_device.h"

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <utility>

#include "core/backends/backend.h"
#include "core/base/error.h"
#include "core/base/memory.h"

namespace mxcore::test {
namespace {

std::atomic<std::int64_t> waits = 0;

/// Its addresses lie in pages that nobody may touch, and stand for blocks of host memory that only queued work sees.
class DeferredDevice final : public Device {
 public:
  explicit DeferredDevice(int index) : Device("deferred", index) {}

  bool is_host() const override { return false; }

  void* allocate(std::size_t bytes) override {
    void* const real = std::memset(allocate_host(bytes), 0xFF, bytes);
    void* const address = ::mmap(nullptr, bytes + 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ensure(address != MAP_FAILED, "the test device has address space");
    const std::scoped_lock lock(mutex_);
    blocks_[static_cast<const std::byte*>(address)] = {static_cast<std::byte*>(real), bytes};
    return address;
  }

  void release(void* memory, std::size_t bytes) noexcept override {
    const std::scoped_lock lock(mutex_);
    std::byte* const real = blocks_.extract(static_cast<const std::byte*>(memory)).mapped().first;
    ::munmap(memory, bytes + 1);
    queue_.emplace_back([real, bytes] { release_host(real, bytes); });
  }

  void upload(void* to, const void* from, std::size_t bytes) override {
    const auto* const first = static_cast<const std::byte*>(from);
    enqueue(
        [real = translate(to, bytes), staged = std::vector(first, first + bytes)] { std::ranges::copy(staged, real); });
  }

  void download(void* to, const void* from, std::size_t bytes) override {
    enqueue([to, real = translate(from, bytes), bytes] { cpu().copy(to, real, bytes); });
  }

  void copy(void* to, const void* from, std::size_t bytes) override { download(translate(to, bytes), from, bytes); }

  void zero(void* memory, std::size_t bytes) override {
    enqueue([real = translate(memory, bytes), bytes] { cpu().zero(real, bytes); });
  }

  void wait() override {
    const std::scoped_lock lock(mutex_);
    ++waits;
    for (const std::function<void()>& work : std::exchange(queue_, {})) work();
  }

  void enqueue(std::function<void()> work) {
    const std::scoped_lock lock(mutex_);
    queue_.push_back(std::move(work));
  }

  std::byte* translate(const void* memory, std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    const auto* const address = static_cast<const std::byte*>(memory);
    if (const auto after = blocks_.upper_bound(address); after != blocks_.begin()) {
      const auto& [start, block] = *std::prev(after);
      const std::size_t offset = reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(start);
      if (offset + bytes <= block.second) return block.first + offset;
    }
    fail(Fault::device, "the deferred device was given {} bytes that are not in its memory", bytes);
  }

 private:
  std::recursive_mutex mutex_;
  std::map<const std::byte*, std::pair<std::byte*, std::size_t>> blocks_;
  std::vector<std::function<void()>> queue_;
};

/// Queues the CPU's kernels. The constants that they packed stay in host memory, as this back end's own affair.
class DeferredBackend final : public Backend {
 public:
  explicit DeferredBackend(int index) : device_(index) {}

  Device& device() const override { return device_; }
  bool supports(const Program& /*program*/, const Instruction& /*instruction*/) const override { return true; }

  Schedule compile(const Program& program, const CompileSettings& settings) const override {
    Schedule schedule = backend_of(cpu()).compile(program, settings);
    const auto on_host = std::make_shared<const Schedule>(schedule);
    for (std::size_t index = 0; index < schedule.steps.size(); ++index) {
      schedule.steps[index].kernel = [this, on_host, index](Addresses reads, Addresses writes) {
        const Step& step = on_host->steps[index];
        device_.enqueue([on_host, &step, from = translate(*on_host, step.reads, reads),
                         to = translate(*on_host, step.writes, writes)] { step.kernel(from, to); });
      };
    }
    for (const BufferId result : schedule.results) {
      ConstantPool::Entry& constant = schedule.buffers[schedule.locate(result).whole].constant;
      if (constant) constant = std::make_shared<const Tensor>(constant->on(device_));  // The executor copies these.
    }
    return schedule;
  }

 private:
  std::vector<void*> translate(const Schedule& schedule, const std::vector<BufferId>& buffers,
                               Addresses addresses) const {
    std::vector<void*> real;
    for (std::size_t index = 0; index < buffers.size(); ++index) {
      const auto [whole, offset] = schedule.locate(buffers[index]);
      const ConstantPool::Entry& constant = schedule.buffers[whole].constant;
      real.push_back(constant ? static_cast<std::byte*>(constant->address()) + offset
                              : device_.translate(addresses[index], schedule.buffers[buffers[index]].bytes));
    }
    return real;
  }

  mutable DeferredDevice device_;
};

}  // namespace

Device& deferred_device(int index) {
  static const std::array devices = [] {
    std::array<Device*, 4> all{};
    for (int each = 0; Device*& device : all) {
      device = &register_backend(std::make_unique<DeferredBackend>(each++)).device();
    }
    return all;
  }();
  return *devices.at(static_cast<std::size_t>(index));
}

std::int64_t deferred_waits() { return waits; }

}  // namespace mxcore::test
