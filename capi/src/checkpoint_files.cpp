#include <functional>

#include "capi/src/kvstore_handle.h"
#include "capi/src/training_handles.h"
#include "core/formats/model_file.h"
#include "core/optimize/optimizer_file.h"
#include "mxcore/train.h"

using namespace mxcore;
using namespace mxcore::capi;

core_status core_checkpoint_save(const char* prefix, int64_t number, const core_symbol* symbol,
                                 const core_tensors* weights, const core_optimizer* optimizer, core_kvstore* store) {
  return guard([&] {
    const auto save = [&](const std::function<void(const ByteSink&)>& write_states) {
      save_checkpoint_files(read_text(prefix, "prefix"), number, symbol == nullptr ? nullptr : &symbol->value,
                            not_null(weights, "weights").value, write_states);
    };
    if (optimizer != nullptr && store != nullptr) fail(R"(the state comes from "optimizer" or "store", not from both)");
    if (optimizer != nullptr) {
      const auto turn = optimizer->use.take("optimizer");
      save([&](const ByteSink& sink) { write_optimizer_state(optimizer->value->state(), sink); });
    } else if (store != nullptr) {
      const auto turn = store->use.take("store");
      const auto optimizer_turn = store->optimizer_use.take("optimizer");
      save([&](const ByteSink& sink) { write_optimizer_state(store->value->optimizer_state(), sink); });
    } else {
      save({});
    }
  });
}
