#include "capi/src/arguments.h"
#include "capi/src/handles.h"
#include "core/formats/array_file.h"

using namespace mxcore;
using namespace mxcore::capi;

core_status core_tensors_load(const char* path, core_tensors** out) {
  return guard([&] {
    auto& loaded = result(out, "out");
    loaded = new core_tensors(load_arrays(read_text(path, "path")));
  });
}

core_status core_tensors_load_bytes(const void* bytes, int64_t size, core_tensors** out) {
  return guard([&] {
    auto& loaded = result(out, "out");
    loaded = new core_tensors(parse_arrays(read_bytes(bytes, size)));
  });
}

core_status core_tensors_save(const core_tensors* tensors, const char* path) {
  return guard([&] { save_arrays(not_null(tensors, "tensors").value, read_text(path, "path")); });
}
