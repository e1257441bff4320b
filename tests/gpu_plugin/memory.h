// The test plug-in's memory. A device's addresses lie in pages that nobody may touch, and stand for host memory that
// only queued work sees. That is full of NaN when new, and has a forbidden page on either side.
#pragma once

#include <cstddef>
#include <memory>

namespace mxcore::test_gpu {

/// In place of a device's number.
inline constexpr int pinned = -1;

void* allocate(int device, std::size_t bytes);
/// Ends the process if the memory is not the device's, or if queued work still uses it.
void release(int device, void* memory);
std::size_t bytes_in_use(int device);

/// The real bytes behind an address, which count as in use while the pointer or a copy lives. Fails unless they are all
/// within one allocation of the device.
std::shared_ptr<std::byte> reach(int device, const void* address, std::size_t bytes);

}  // namespace mxcore::test_gpu
