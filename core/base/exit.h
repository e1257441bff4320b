// The end of the process, at which other threads and the host's handlers of `exit` may still be calling the library.
#pragma once

namespace mxcore {

/// Whether `exit` has reached the library's handler. If this is false under a ForkDelay, that handler does not return
/// until the delay is over.
bool is_exiting();

/// `exit` runs handlers and static destructors from the newest to the oldest. This puts the library's handler before
/// all that exist now. Each call takes a little memory for good. Call it under a ForkDelay.
void renew_exit_handler();

}  // namespace mxcore
