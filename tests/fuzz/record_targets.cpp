// .rec, .idx and .lst files, each with good files of the other kinds, up to the batches of an ImageRecordIter.
#include <algorithm>
#include <optional>
#include <utility>

#include "core/base/file.h"
#include "core/data/images/image.h"
#include "core/formats/image_list.h"
#include "core/formats/image_record.h"
#include "core/formats/text_file.h"
#include "tests/fuzz/batches.h"
#include "tests/fuzz/bytes.h"
#include "tests/fuzz/sample_images.h"
#include "tests/fuzz/target.h"

namespace mxcore::fuzz {
namespace {

using namespace std::string_literals;

/// Writes NAME.rec and NAME.idx, with the ids as keys, and returns the path without a suffix.
std::string write_records(std::string_view name, const std::vector<ImageRecord>& records) {
  std::string path = scratch_path(name);
  RecordWriter writer(path + ".rec", path + ".idx");
  for (const ImageRecord& record : records) writer.write(pack_image_record(record), std::to_string(record.id));
  writer.commit();
  return path;
}

/// Three images with the ids 0, 1 and 2.
const std::string& good_records() {
  static const std::string path = [] {
    const std::string image = sample_images("4-bit.bmp").back();
    return write_records("good", {{.id = 0, .image = image}, {.id = 1, .image = image}, {.id = 2, .image = image}});
  }();
  return path;
}

bool take_images(Options options) {
  options.insert({{"data_shape", "(3, 2, 2)"},
                  {"batch_size", "2"},
                  {"max_pixels", "4096"},
                  {"preprocess_threads", "1"},
                  {"prefetch_buffer", "0"}});
  return take_batches("ImageRecordIter", options);
}

Strings rec_seeds() {
  const std::string bmp = sample_images("4-bit.bmp").back();
  const Tensor pixels = Tensor::zeros({DType::uint8, {3, 2, 3}});
  const std::string png = encode_image(pixels, {.format = "png"});
  const std::string jpeg = encode_image(pixels);
  constexpr std::uint64_t magic = 0xced7230a;  // In a payload, it cuts the record into parts.
  const std::vector<std::vector<ImageRecord>> sets = {
      {{.id = 5, .image = bmp}, {.id = 3, .second_id = magic, .labels = {2}, .label_array = true, .image = png}},
      {{.image = jpeg}},
      // A face set.
      {{.id = 1, .labels = {0, 1}, .image = bmp}, {.id = 0, .labels = {2, 3}}, {.id = 2, .labels = {1, 2}}}};
  Strings seeds = {read_file("tests/data/records/plain.rec"), read_file("tests/data/records/labelled.rec")};
  for (const auto& records : sets) seeds.push_back(read_file(write_records("seed", records) + ".rec"));
  return seeds;
}

/// The index of the whole records, found as `mxcore verify` finds them.
std::string salvage(const RecordFile& file) {
  std::string index;
  std::string payload;
  for (std::uint64_t offset = 0, end = 0; offset < file.size(); offset = end) {
    if (attempt_reading([&] { end = file.read(offset, payload); })) {
      index += text("{0}\t{0}\n", offset);
      attempt_reading([&] { unpack_image_record(payload); });
    } else {
      end = file.find_record(offset + 1);
    }
    expect(end > offset && end <= file.size(), "a reader moves forwards, and stays inside the file");
  }
  return index;
}

bool run_rec(std::string_view input) {
  const std::string path = scratch_file("input.rec", input);
  std::string index;
  if (!attempt_reading([&] { index = salvage(RecordFile(path)); }) || index.empty()) return false;
  if (take_images({{"path_imgrec", path}})) return true;
  take_images({{"path_imgrec", path}, {"path_imgidx", scratch_file("found.idx", index)}, {"skip_bad_records", "True"}});
  return false;
}

std::string as_wide_text(std::string_view ascii, std::size_t unit_bytes) {
  std::string wide = number_bytes(0xFEFF, unit_bytes);
  for (const char letter : ascii) wide += number_bytes(static_cast<std::uint8_t>(letter), unit_bytes);
  return wide;
}

Strings idx_seeds() {
  const std::string plain = read_file(good_records() + ".idx");
  const RecordIndex index = RecordIndex::load(good_records() + ".idx");
  return {plain, as_wide_text(plain, 2), as_wide_text(plain, 4),
          text("\xef\xbb\xbfkey;offset\r\n# a note\r\n\"a;b\";0\r\n007; {}.0\r\n\r\n7;{};\r\n", index.offset(1),
               index.offset(2))};
}

bool run_idx(std::string_view input) {
  const std::string path = scratch_file("input.idx", input);
  std::optional<RecordIndex> index;
  if (!attempt_reading([&] { index = RecordIndex::load(path); })) return false;
  const RecordFile file(good_records() + ".rec");
  std::string payload;
  for (std::size_t entry = 0; entry < index->count(); ++entry) {
    const std::optional<std::size_t> found = index->find(index->key(entry));
    expect(found && *found >= entry && index->key(*found) == index->key(entry), "a key finds its last entry");
    if (entry < 8) attempt_reading([&] { index->read(file, entry, payload); });
  }
  return take_images({{"path_imgrec", file.path()}, {"path_imgidx", path}});
}

Strings lst_seeds() {
  const std::string plain = "0\t1.000000\tcats/a 1.jpg\n1\t0.5\tb,c.jpg\n2\t-2e1\td.png\n";
  return {plain, as_wide_text(plain, 2), "Pets\nid;x;y;path\n2;0,5;1;\"a;b.jpg\"\r1.0;2;3;c.jpg\r0;4;5;d.jpg\r\x1a",
          "0 1 my cat.jpg\r\n\r\n1  2 b.jpg\r\n# a note\r\n2,3,c.jpg"};
}

bool run_lst(std::string_view input) {
  const std::string path = scratch_file("input.lst", input);
  attempt_reading([&] { load_class_names(path); });
  std::vector<ImageListEntry> entries;
  if (!attempt_reading([&] { entries = load_image_list(path); })) return false;
  for (const ImageListEntry& entry : entries) expect(!entry.labels.empty(), "an entry has a label");
  const std::size_t width = entries.empty() ? 1 : entries.front().labels.size();
  return take_images(
      {{"path_imgrec", good_records() + ".rec"}, {"path_imglist", path}, {"label_width", std::to_string(width)}});
}

}  // namespace

Targets record_targets() {
  return {{"rec", rec_seeds, run_rec}, {"idx", idx_seeds, run_idx}, {"lst", lst_seeds, run_lst}};
}

}  // namespace mxcore::fuzz
