#include <cstdint>

#include "core/base/error.h"
#include "core/formats/onnx/file.h"

/// Writes a model again, as if an ONNX file held only `limit` bytes. Returns 0, or the fault.
extern "C" [[gnu::visibility("default")]] int split_onnx(const char* from, const char* to, std::uint64_t limit) {
  try {
    mxcore::onnx::write_model_file(mxcore::onnx::read_model_file(from), to, limit);
    return 0;
  } catch (const mxcore::Error& error) {
    return static_cast<int>(error.fault());
  }
}
