#include "core/formats/model_bytes.h"

#include "capi/src/arguments.h"
#include "capi/src/bytes_handle.h"
#include "mxcore/model.h"

using namespace mxcore;
using namespace mxcore::capi;

core_status core_model_to_bytes(const core_model* model, core_bytes** out) {
  return guard([&] {
    auto& bytes = result(out, "out");
    bytes = new core_bytes(model_to_bytes(not_null(model, "model").value));
  });
}

core_status core_model_from_bytes(const void* bytes, int64_t size, core_model** out) {
  return guard([&] {
    auto& model = result(out, "out");
    model = new core_model(model_from_bytes(read_bytes(bytes, size)));
  });
}
