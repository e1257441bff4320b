#include "core/base/exhaustion.h"

#include <sys/mman.h>

#include <cstddef>
#include <exception>

#include "core/base/error.h"

namespace mxcore {

void prepare_to_throw() noexcept {
  [[maybe_unused]] thread_local volatile int in_flight = 0;
  in_flight = std::uncaught_exceptions();
}

void expect_headroom() {
  constexpr std::size_t bytes = std::size_t{64} << 20U;
  void* const room = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) fail(Fault::out_of_memory, "out of memory: fewer than {} bytes are left", bytes);
  ::munmap(room, bytes);
}

}  // namespace mxcore
