// Precautions for the places that cannot report a lack of memory, and would end the process instead.
#pragma once

namespace mxcore {

/// Has the loader allocate this thread's variables of this library and of the C++ runtime now. It would otherwise do so
/// on their first use, which may be the throwing of std::bad_alloc, and it aborts if it cannot.
void prepare_to_throw() noexcept;

/// Fails with Fault::out_of_memory unless the system would now grant 64 MiB more. It goes before a call to a library
/// that takes less than that, and crashes if it is refused. Another thread may still take the room first.
void expect_headroom();

}  // namespace mxcore
