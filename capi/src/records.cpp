#include "mxcore/records.h"

#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "capi/src/arguments.h"
#include "capi/src/bytes_handle.h"
#include "core/formats/image_list.h"
#include "core/formats/image_record.h"
#include "core/formats/text_file.h"

using namespace mxcore;
using namespace mxcore::capi;

struct core_record_reader : Handle<std::shared_ptr<const RecordFile>> {
  using Handle::Handle;
};

struct core_record_index : Handle<RecordIndex> {
  core_record_index(RecordIndex index, std::shared_ptr<const RecordFile> records)
      : Handle(std::move(index)), file(std::move(records)) {}
  std::shared_ptr<const RecordFile> file;
};

struct core_record_writer : Counted {
  core_record_writer(const std::string& path, const std::string& index_path) : value(path, index_path) {}
  RecordWriter value;
  mutable std::mutex turn;
};

namespace {

std::uint64_t read_offset(int64_t offset) {
  if (offset < 0) fail("the offset {} is negative", offset);
  return static_cast<std::uint64_t>(offset);
}

}  // namespace

core_status core_bytes_get(const core_bytes* bytes, const void** data, int64_t* size) {
  return guard([&] {
    not_null(data, "data");
    not_null(size, "size") = std::ssize(not_null(bytes, "bytes").value);
    *data = bytes->value.data();
  });
}

void core_bytes_free(core_bytes* bytes) { delete bytes; }

core_status core_file_save(const char* path, const void* bytes, int64_t size, const char* const* companions) {
  return guard([&] {
    FileSet files;
    files.add(read_text(path, "path"))(read_bytes(bytes, size));
    for (const auto& [name, content] : read_options(companions, "companions")) files.add(name)(content);
    files.commit();
  });
}

core_status core_record_reader_open(const char* path, core_record_reader** out) {
  return guard([&] {
    auto& reader = result(out, "out");
    reader = new core_record_reader(std::make_shared<const RecordFile>(read_text(path, "path")));
  });
}

void core_record_reader_free(core_record_reader* reader) { delete reader; }

core_status core_record_reader_read(const core_record_reader* reader, int64_t offset, core_bytes** out, int64_t* next) {
  return guard([&] {
    auto& record = result(out, "out");
    const RecordFile& file = *not_null(reader, "reader").value;
    not_null(next, "next");
    if (read_offset(offset) == file.size()) {
      *next = offset;
      return;
    }
    std::string payload;
    const std::uint64_t end = file.read(read_offset(offset), payload);
    record = new core_bytes(std::move(payload));
    *next = static_cast<int64_t>(end);
  });
}

core_status core_record_reader_find(const core_record_reader* reader, int64_t offset, int64_t* found) {
  return guard([&] {
    not_null(found, "found") = static_cast<int64_t>(not_null(reader, "reader").value->find_record(read_offset(offset)));
  });
}

core_status core_record_index_open(const core_record_reader* reader, const char* index_path, core_record_index** out) {
  return guard([&] {
    auto& index = result(out, "out");
    const auto& file = not_null(reader, "reader").value;
    index =
        new core_record_index(index_path == nullptr ? RecordIndex::scan(*file)
                                                    : RecordIndex::load(current_companion(index_path, file->path())),
                              file);
  });
}

void core_record_index_free(core_record_index* index) { delete index; }

core_status core_record_index_count(const core_record_index* index, int64_t* count) {
  return guard([&] { not_null(count, "count") = static_cast<int64_t>(not_null(index, "index").value.count()); });
}

core_status core_record_index_entries(const core_record_index* index, int64_t begin, int64_t end, core_strings** keys,
                                      core_tensor** offsets) {
  return guard([&] {
    if (offsets != nullptr) *offsets = nullptr;
    auto& key_list = result(keys, "keys");
    auto& offset_list = result(offsets, "offsets");
    const RecordIndex& entries = not_null(index, "index").value;
    if (begin < 0 || begin > end || std::cmp_greater(end, entries.count())) {
      fail("the entries from {} up to {} are not among the {} of the index", begin, end, entries.count());
    }
    auto names = std::make_unique<core_strings>(Strings());
    Ints places;
    for (auto entry = static_cast<std::size_t>(begin); std::cmp_less(entry, end); ++entry) {
      names->value.push_back(entries.key(entry));
      places.push_back(static_cast<int64_t>(entries.offset(entry)));
    }
    offset_list = new core_tensor(Tensor::of(places, {end - begin}));
    key_list = names.release();
  });
}

core_status core_record_index_find(const core_record_index* index, const char* key, int64_t* offset) {
  return guard([&] {
    const std::optional<std::size_t> entry = not_null(index, "index").value.find(read_text(key, "key"));
    not_null(offset, "offset") = entry ? static_cast<int64_t>(index->value.offset(*entry)) : -1;
  });
}

core_status core_record_index_read(const core_record_index* index, const char* key, core_bytes** out, int64_t* next) {
  return guard([&] {
    auto& record = result(out, "out");
    not_null(next, "next");
    const std::optional<std::size_t> entry = not_null(index, "index").value.find(read_text(key, "key"));
    if (!entry) {
      *next = -1;
      return;
    }
    std::string payload;
    const std::uint64_t end = index->value.read(*index->file, *entry, payload);
    record = new core_bytes(std::move(payload));
    *next = static_cast<int64_t>(end);
  });
}

core_status core_record_writer_create(const char* path, const char* index_path, core_record_writer** out) {
  return guard([&] {
    auto& writer = result(out, "out");
    writer = new core_record_writer(read_text(path, "path"), index_path == nullptr ? "" : index_path);
  });
}

void core_record_writer_free(core_record_writer* writer) { delete writer; }

core_status core_record_writer_write(core_record_writer* writer, const char* key, const void* bytes, int64_t size,
                                     int64_t* offset) {
  return guard([&] {
    not_null(offset, "offset");
    const std::scoped_lock lock(not_null(writer, "writer").turn);
    const std::uint64_t start = writer->value.size();
    writer->value.write(read_bytes(bytes, size), key == nullptr ? std::nullopt : std::optional<std::string_view>(key));
    *offset = static_cast<int64_t>(start);
  });
}

core_status core_record_writer_attach(core_record_writer* writer, const char* path, const void* bytes, int64_t size) {
  return guard([&] {
    const std::scoped_lock lock(not_null(writer, "writer").turn);
    writer->value.attach(read_text(path, "path"), read_bytes(bytes, size));
  });
}

core_status core_record_writer_size(const core_record_writer* writer, int64_t* size) {
  return guard([&] {
    const std::scoped_lock lock(not_null(writer, "writer").turn);
    not_null(size, "size") = static_cast<int64_t>(writer->value.size());
  });
}

core_status core_record_writer_commit(core_record_writer* writer) {
  return guard([&] {
    const std::scoped_lock lock(not_null(writer, "writer").turn);
    writer->value.commit();
  });
}

core_status core_image_record_pack(const core_tensor* label, uint64_t id, uint64_t second_id, const void* bytes,
                                   int64_t size, core_bytes** out) {
  return guard([&] {
    auto& packed = result(out, "out");
    const Tensor& labels = not_null(label, "label").value;
    ImageRecord record{id, second_id, {}, labels.shape().rank() > 0, read_bytes(bytes, size)};
    for (const double each : labels.to_vector<double>()) record.labels.push_back(exact_label(each));
    packed = new core_bytes(pack_image_record(record));
  });
}

core_status core_image_record_unpack(const void* bytes, int64_t size, core_tensor** label, uint64_t* id,
                                     uint64_t* second_id, int64_t* image_offset) {
  return guard([&] {
    auto& labels = result(label, "label");
    not_null(id, "id");
    not_null(second_id, "second_id");
    not_null(image_offset, "image_offset");
    const ImageRecord record = unpack_image_record(read_bytes(bytes, size));
    labels = new core_tensor(
        Tensor::of(record.labels, Shape(record.label_array ? Ints{std::ssize(record.labels)} : Ints{})));
    *id = record.id;
    *second_id = record.second_id;
    *image_offset = size - std::ssize(record.image);
  });
}

core_status core_image_list_load(const char* path, core_strings** ids, core_strings** paths, core_tensor** labels,
                                 core_tensor** lengths) {
  return guard([&] {
    if (paths != nullptr) *paths = nullptr;
    if (labels != nullptr) *labels = nullptr;
    if (lengths != nullptr) *lengths = nullptr;
    result(ids, "ids");
    result(paths, "paths");
    result(labels, "labels");
    result(lengths, "lengths");
    auto id_list = std::make_unique<core_strings>(Strings());
    auto path_list = std::make_unique<core_strings>(Strings());
    std::vector<float> values;
    Ints counts;
    for (ImageListEntry& entry : load_image_list(read_text(path, "path"))) {
      id_list->value.push_back(std::to_string(entry.id));
      path_list->value.push_back(std::move(entry.path));
      values.insert(values.end(), entry.labels.begin(), entry.labels.end());
      counts.push_back(std::ssize(entry.labels));
    }
    auto label_list = std::make_unique<core_tensor>(Tensor::of(values, {std::ssize(values)}));
    *lengths = new core_tensor(Tensor::of(counts, {std::ssize(counts)}));
    *labels = label_list.release();
    *paths = path_list.release();
    *ids = id_list.release();
  });
}

core_status core_class_names_load(const char* path, core_strings** names) {
  return guard([&] {
    auto& list = result(names, "names");
    list = new core_strings(load_class_names(read_text(path, "path")));
  });
}
