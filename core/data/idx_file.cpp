#include "core/data/idx_file.h"

#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <new>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/formats/claimed_type.h"
#include "core/formats/deflate.h"

namespace mxcore {
namespace {

using Bytes = std::vector<std::uint8_t>;

constexpr std::size_t chunk_bytes = std::size_t{1} << 18U;
constexpr std::uint8_t unsigned_byte_code = 0x08;
constexpr std::uint8_t last_type_code = 0x0E;

/// The bytes of a file in order, unpacked if it is gzipped.
class Unpacker {
 public:
  explicit Unpacker(const std::string& path) : file_(path), gzipped_(has_gzip_member_at(0)) {
    constexpr int gzip_wrapper = 16;
    if (gzipped_ && inflateInit2(&stream_, MAX_WBITS + gzip_wrapper) != Z_OK) throw std::bad_alloc();
  }
  Unpacker(const Unpacker&) = delete;
  Unpacker& operator=(const Unpacker&) = delete;
  ~Unpacker() {
    if (gzipped_) inflateEnd(&stream_);
  }

  std::uint64_t file_size() const { return file_.size(); }
  /// No more than this can be taken in all.
  std::uint64_t capacity() const { return file_.size() * (gzipped_ ? greatest_inflation : 1); }

  /// The next `count` bytes, or all that are left.
  Bytes take(std::uint64_t count) {
    Bytes bytes;
    while (bytes.size() < count) {
      const std::size_t done = bytes.size();
      const std::size_t wanted = std::min<std::uint64_t>(count - done, chunk_bytes);
      bytes.resize(done + wanted);
      const std::size_t got = gzipped_ ? unpack(&bytes[done], wanted) : read(&bytes[done], wanted);
      bytes.resize(done + got);
      if (got < wanted) break;
    }
    return bytes;
  }

 private:
  bool has_gzip_member_at(std::uint64_t offset) const {
    std::uint8_t magic[2] = {};
    if (file_.size() - offset >= sizeof magic) file_.read(offset, magic, sizeof magic);
    return magic[0] == 0x1F && magic[1] == 0x8B;
  }

  std::size_t read(std::uint8_t* to, std::size_t count) {
    count = std::min<std::uint64_t>(count, file_.size() - offset_);
    file_.read(offset_, to, count);
    offset_ += count;
    return count;
  }

  std::size_t unpack(std::uint8_t* to, std::size_t count) {
    stream_.next_out = to;
    stream_.avail_out = static_cast<uInt>(count);
    while (stream_.avail_out > 0 && !ended_) {
      if (stream_.avail_in == 0) {
        packed_.resize(chunk_bytes);
        stream_.next_in = packed_.data();
        stream_.avail_in = static_cast<uInt>(read(packed_.data(), packed_.size()));
      }
      const int status = inflate(&stream_, Z_NO_FLUSH);
      if (status == Z_STREAM_END) {
        // Parallel packers write several members, and gzip itself passes over whatever follows the last.
        ended_ = !has_gzip_member_at(offset_ - stream_.avail_in);
        inflateReset(&stream_);
      } else if (status == Z_MEM_ERROR) {
        throw std::bad_alloc();
      } else if (status == Z_BUF_ERROR) {
        fail(Fault::bad_file, "{} is cut: its gzip stream stops after {} bytes", quote(file_.path()), file_.size());
      } else if (status != Z_OK) {
        fail(Fault::bad_file, "{} is a damaged gzip file: {}", quote(file_.path()),
             stream_.msg == nullptr ? "it cannot be unpacked" : stream_.msg);
      }
    }
    return count - stream_.avail_out;
  }

  InputFile file_;
  bool gzipped_;
  std::uint64_t offset_ = 0;
  z_stream stream_{};
  Bytes packed_;
  bool ended_ = false;
};

Shape read_header(Unpacker& source, const std::string& path) {
  const Bytes magic = source.take(4);
  if (magic.empty()) fail(Fault::bad_file, "{} is empty", quote(path));
  if (magic.size() < 4) fail(Fault::bad_file, "{} is cut: it ends inside the IDX header", quote(path));
  const std::size_t rank = magic[3];
  if (magic[0] != 0 || magic[1] != 0 || magic[2] < unsigned_byte_code || magic[2] > last_type_code || rank == 0 ||
      rank > max_rank) {
    const Bytes more = source.take(20);
    const std::string start = std::string(magic.begin(), magic.end()) + std::string(more.begin(), more.end());
    fail(Fault::bad_file, "{} is not an IDX file: it begins with {}", quote(path), quote(start));
  }
  if (magic[2] != unsigned_byte_code) {
    fail(Fault::unsupported, "{} has elements of IDX type {}; only unsigned bytes, type 8, are read", quote(path),
         int{magic[2]});
  }
  const Bytes extents = source.take(4 * rank);
  if (extents.size() < 4 * rank) fail(Fault::bad_file, "{} is cut: it ends inside the IDX header", quote(path));
  Ints shape(rank, 0);
  for (std::size_t index = 0; index < extents.size(); ++index) {
    shape[index / 4] = (shape[index / 4] * 256) + extents[index];
  }
  return Shape(shape);
}

}  // namespace

Tensor read_idx_file(const std::string& path) {
  Unpacker source(path);
  const Shape shape = read_header(source, path);
  if (!claimed_bytes({DType::uint8, shape}))
    fail(Fault::bad_file, "{} is damaged: its header gives the shape {}", quote(path), shape);
  if (std::cmp_greater(shape.count(), source.capacity())) {
    fail(Fault::bad_file, "{} is cut: its shape {} takes {} bytes, which its {} cannot hold", quote(path), shape,
         shape.count(), source.file_size());
  }

  const Bytes elements = source.take(static_cast<std::uint64_t>(shape.count()));
  if (std::ssize(elements) < shape.count()) {
    fail(Fault::bad_file, "{} is cut: its shape {} takes {} bytes, but only {} follow the header", quote(path), shape,
         shape.count(), elements.size());
  }
  // Reading to the end also makes zlib compare its checksum.
  if (!source.take(1).empty()) {
    fail(Fault::bad_file, "{} is damaged: it has more bytes than its shape {} takes", quote(path), shape);
  }
  return Tensor::of(elements, shape);
}

}  // namespace mxcore
