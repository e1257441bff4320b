#include "core/formats/image_record.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "core/base/error.h"

namespace mxcore {
namespace {

struct Header {
  /// How many labels follow. With none, `label` counts.
  std::uint32_t array_length;
  float label;
  std::uint64_t id;
  std::uint64_t second_id;
};
static_assert(sizeof(Header) == image_header_bytes);

/// In the file, of a record with two labels and no image: the framing, the header and the labels.
constexpr std::uint64_t range_record_bytes = 8 + sizeof(Header) + (2 * sizeof(float));

/// How many records are read at the start to see whether an index fits its file.
constexpr std::size_t index_probes = 16;

RecordIndex scan_or_advise(const RecordFile& file) {
  try {
    return RecordIndex::scan(file);
  } catch (const Error& error) {
    if (error.fault() != Fault::bad_file || file.find_record(0) == file.size()) throw;
    fail(Fault::bad_file, "{}. Reading past that takes an index, which `mxcore verify --rebuild-index` writes",
         std::string_view(error.what()));
  }
}

}  // namespace

std::optional<std::uint64_t> image_record_id(std::string_view start, std::uint64_t size) {
  Header header{};
  if (start.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, start.data(), sizeof header);
  return sizeof header + (header.array_length * sizeof(float)) <= size ? std::optional(header.id) : std::nullopt;
}

ImageRecord unpack_image_record(std::string_view payload) {
  Header header{};
  if (payload.size() < sizeof header) {
    fail(Fault::bad_file, "it is not an image record: it has {} bytes, and a header alone takes {}", payload.size(),
         sizeof header);
  }
  std::memcpy(&header, payload.data(), sizeof header);
  const std::size_t label_bytes = header.array_length * sizeof(float);
  if (label_bytes > payload.size() - sizeof header) {
    fail(Fault::bad_file, "it is not an image record: read as one, its {} bytes would hold {} labels", payload.size(),
         header.array_length);
  }
  ImageRecord record{
      header.id, header.second_id, {header.label}, label_bytes > 0, payload.substr(sizeof header + label_bytes)};
  if (record.label_array) {
    record.labels.resize(header.array_length);
    std::memcpy(record.labels.data(), payload.data() + sizeof header, label_bytes);
  }
  return record;
}

std::string pack_image_record(const ImageRecord& record) {
  if (record.labels.empty()) fail("an image record needs at least one label");
  const std::size_t array_length = record.label_array || record.labels.size() > 1 ? record.labels.size() : 0;
  if (array_length > std::numeric_limits<std::uint32_t>::max()) fail("{} labels are too many", array_length);
  const Header header{static_cast<std::uint32_t>(array_length), array_length > 0 ? 0 : record.labels[0], record.id,
                      record.second_id};
  std::string payload(sizeof header + (array_length * sizeof(float)), '\0');
  std::memcpy(payload.data(), &header, sizeof header);
  std::memcpy(payload.data() + sizeof header, record.labels.data(), array_length * sizeof(float));
  return payload.append(record.image);
}

float exact_label(double label) {
  if (std::isfinite(label) && std::abs(label) > std::numeric_limits<float>::max()) {
    fail("the label {} is beyond the range of float32, in which labels are stored", label);
  }
  const auto stored = static_cast<float>(label);
  if (label == std::trunc(label) && stored != label) {
    fail(
        "the label {:.0f} would become {:.0f}: labels are stored as float32, which has every whole number only up to "
        "16777216, whereas a record's ids are exact",
        label, stored);
  }
  return stored;
}

ImageRecordSet::ImageRecordSet(const std::string& path, const std::string& index_path)
    : file_(path),
      index_(index_path.empty() ? scan_or_advise(file_) : RecordIndex::load(current_companion(index_path, path))),
      entries_(index_.count()) {
  const auto offset_of = [&](std::uint32_t entry) { return index_.offset(entry); };
  std::iota(entries_.begin(), entries_.end(), 0U);
  if (!std::ranges::is_sorted(entries_, {}, offset_of)) std::ranges::stable_sort(entries_, {}, offset_of);
  entries_.erase(std::ranges::unique(entries_, {}, offset_of).begin(), entries_.end());
  if (!index_path.empty()) check_index();
  images_.resize(entries_.size());
  std::iota(images_.begin(), images_.end(), 0U);
  leave_out_face_set_tables();
}

std::uint64_t ImageRecordSet::end_of(std::size_t place) const {
  return place + 1 < entries_.size() ? index_.offset(entries_[place + 1]) : file_.size();
}

void ImageRecordSet::read_place(std::size_t place, std::string& payload) const {
  const std::uint32_t entry = entries_[place];
  const std::uint64_t end = index_.read(file_, entry, payload);
  if (end > end_of(place) || (end < end_of(place) && file_.has_record(end, end_of(place)))) {
    fail(Fault::bad_file,
         "{}: it ends at offset {}, but {} lists nothing there. The index is incomplete or another file's; rebuild "
         "it, or do without it",
         file_.describe(index_.offset(entry), index_.key(entry)), end, quote(index_.path()));
  }
}

void ImageRecordSet::check_index() const {
  if (file_.has_record(0, entries_.empty() ? file_.size() : index_.offset(entries_.front()))) {
    fail(Fault::bad_file, "{}: {} does not list it. The index is incomplete; rebuild it, or do without it",
         file_.describe(0), quote(index_.path()));
  }
  if (entries_.empty()) return;
  // The last record that begins inside the file shows a cut, and the one after it shows that the file is too short.
  const auto inside = static_cast<std::size_t>(
      std::ranges::count_if(entries_, [&](std::uint32_t entry) { return index_.offset(entry) < file_.size(); }));
  std::string payload;
  if (inside > 0) read_place(inside - 1, payload);
  if (inside < entries_.size()) read_place(inside, payload);

  // A bad record here and there is for the reader to report or skip. Most of them bad is the index's fault.
  const std::size_t probes = std::min(index_probes, inside);
  std::size_t failures = 0;
  for (std::size_t probe = 0; probe < probes; ++probe) {
    try {
      read_place(probe * inside / probes, payload);
    } catch (const Error&) {
      if (++failures > probes / 2) throw;
    }
  }
}

// A face set has images with the keys 1 to A - 1, a record [first key, last key + 1] for each identity with the keys
// A to B - 1, and a header [A, B] with the key 0. float32 rounds A and B in large sets, so they cannot tell which
// records to leave out; but those all have one size, which the offsets show without a read.
void ImageRecordSet::leave_out_face_set_tables() {
  const auto total = static_cast<double>(entries_.size());
  std::vector<std::uint32_t> tables;
  bool has_header = false;
  std::string payload;
  for (const std::uint32_t place : images_) {
    if (end_of(place) - index_.offset(entries_[place]) != range_record_bytes) continue;
    ImageRecord record;
    try {
      read_place(place, payload);
      record = unpack_image_record(payload);
    } catch (const Error& error) {
      if (error.fault() != Fault::bad_file) throw;
      continue;  // It stays in, and is reported when it is read.
    }
    if (!record.image.empty() || record.labels.size() != 2 || !(record.labels[0] <= record.labels[1])) continue;
    tables.push_back(place);
    const bool has_key_zero = record.id == 0 || (!index_.path().empty() && index_.key(entries_[place]) == "0");
    has_header = has_header || (has_key_zero && record.labels[0] >= std::max(1.0, std::floor(total / 4)));
  }
  if (has_header)
    std::erase_if(images_, [&](std::uint32_t place) { return std::ranges::binary_search(tables, place); });
}

ImageRecord ImageRecordSet::read(std::size_t image, std::string& payload) const {
  read_place(images_[image], payload);
  return within([&] { return describe(image); }, [&] { return unpack_image_record(payload); });
}

std::string ImageRecordSet::describe(std::size_t image) const {
  const std::uint32_t entry = entries_[images_[image]];
  return file_.describe(index_.offset(entry), index_.key(entry));
}

std::string class_names_path(std::string_view record_path) {
  constexpr std::string_view suffix = ".rec";
  if (lower_case(record_path).ends_with(suffix)) record_path.remove_suffix(suffix.size());
  return std::string(record_path) + ".classes";
}

}  // namespace mxcore
