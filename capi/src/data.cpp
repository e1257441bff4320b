#include "mxcore/data.h"

#include <memory>
#include <optional>
#include <utility>

#include "capi/src/arguments.h"
#include "capi/src/training_handles.h"
#include "core/data/tensor_iterator.h"

using namespace mxcore;
using namespace mxcore::capi;

namespace {

Exclusive::Turn take(const core_iterator* iterator) { return not_null(iterator, "iterator").use.take("iterator"); }

}  // namespace

core_status core_batch_create(const core_tensors* data, const core_tensors* labels, int64_t padding, core_batch** out) {
  return guard([&] {
    auto& batch = result(out, "out");
    batch = new core_batch(make_batch(not_null(data, "data").value, value_or_empty(labels), padding));
  });
}

core_status core_batch_data(const core_batch* batch, core_tensors** out) {
  return guard([&] {
    auto& data = result(out, "out");
    data = new core_tensors(not_null(batch, "batch").value.data);
  });
}

core_status core_batch_labels(const core_batch* batch, core_tensors** out) {
  return guard([&] {
    auto& labels = result(out, "out");
    labels = new core_tensors(not_null(batch, "batch").value.labels);
  });
}

core_status core_batch_padding(const core_batch* batch, int64_t* padding) {
  return guard([&] { not_null(padding, "padding") = not_null(batch, "batch").value.padding; });
}

core_status core_batch_ids(const core_batch* batch, core_tensor** out) {
  return guard([&] {
    auto& ids = result(out, "out");
    if (not_null(batch, "batch").value.ids) ids = new core_tensor(batch->value.ids);
  });
}

core_status core_batch_is_shard(const core_batch* batch, int32_t* is_shard) {
  return guard([&] { not_null(is_shard, "is_shard") = not_null(batch, "batch").value.is_shard ? 1 : 0; });
}

core_status core_batch_shard(const core_batch* batch, int64_t part, int64_t parts, core_batch** out) {
  return guard([&] {
    auto& shard = result(out, "out");
    shard = new core_batch(shard_of(not_null(batch, "batch").value, part, parts));
  });
}

void core_batch_free(core_batch* batch) { delete batch; }

core_status core_iterator_create(const char* name, const char* const* options, core_iterator** out) {
  return guard([&] {
    auto& iterator = result(out, "out");
    iterator = new core_iterator(create_iterator(read_text(name, "name"), read_options(options)));
  });
}

core_status core_iterator_from_tensors(const core_tensors* data, const core_tensors* labels, const char* const* options,
                                       core_iterator** out) {
  return guard([&] {
    auto& iterator = result(out, "out");
    iterator = new core_iterator(
        TensorIterator::create(not_null(data, "data").value, value_or_empty(labels), read_options(options)));
  });
}

void core_iterator_free(core_iterator* iterator) { delete iterator; }

core_status core_iterator_types(const core_iterator* iterator, core_types** data, core_types** labels) {
  return guard([&] {
    if (labels != nullptr) *labels = nullptr;
    auto& data_types = result(data, "data");
    auto& label_types = result(labels, "labels");
    const auto turn = take(iterator);
    BatchTypes types = iterator->value->types();
    auto first = std::make_unique<core_types>(std::move(types.data));
    label_types = new core_types(std::move(types.labels));
    data_types = first.release();
  });
}

core_status core_iterator_length(const core_iterator* iterator, int64_t* batches) {
  return guard([&] {
    const auto turn = take(iterator);
    not_null(batches, "batches") = iterator->value->length();
  });
}

core_status core_iterator_next(core_iterator* iterator, core_batch** out) {
  return guard([&] {
    auto& batch = result(out, "out");
    const auto turn = take(iterator);
    auto handle = std::make_unique<core_batch>(Batch());  // First, so that no batch is lost for lack of a handle.
    if (std::optional<Batch> next = iterator->value->next()) {
      handle->value = std::move(*next);
      batch = handle.release();
    }
  });
}

core_status core_iterator_reset(core_iterator* iterator) {
  return guard([&] {
    const auto turn = take(iterator);
    iterator->value->reset();
  });
}

core_status core_iterator_shard(core_iterator* iterator, int64_t part, int64_t parts) {
  return guard([&] {
    const auto turn = take(iterator);
    check_part(part, parts);
    iterator->value->shard(part, parts);
  });
}

core_status core_iterator_deliver_to(core_iterator* iterator, const char* device) {
  return guard([&] {
    const auto turn = take(iterator);
    iterator->value->deliver_to(read_device(device));
  });
}

core_status core_iterator_position(const core_iterator* iterator, int64_t* epoch, int64_t* sample) {
  return guard([&] {
    const auto turn = take(iterator);
    not_null(epoch, "epoch");
    not_null(sample, "sample") = iterator->value->position().sample;
    *epoch = iterator->value->position().epoch;
  });
}

core_status core_iterator_seek(core_iterator* iterator, int64_t epoch, int64_t sample) {
  return guard([&] {
    const auto turn = take(iterator);
    iterator->value->seek({epoch, sample});
  });
}
