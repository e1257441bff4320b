#pragma once

#include <functional>

namespace mxcore::cpu_kernels {

/// Runs `body`, and turns an exception of oneDNN's into an Error, of Fault::out_of_memory if that is its status.
void translate_onednn_errors(const std::function<void()>& body);

}  // namespace mxcore::cpu_kernels
