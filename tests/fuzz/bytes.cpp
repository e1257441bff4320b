#include "tests/fuzz/bytes.h"

#define ZLIB_CONST
#include <zlib.h>

namespace mxcore::fuzz {
namespace {

std::string pass_through(z_stream& stream, int (*step)(z_streamp, int), std::string_view bytes, std::size_t most) {
  std::string result(most, '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(result.data());
  stream.avail_out = static_cast<uInt>(most);
  step(&stream, Z_FINISH);
  result.resize(stream.total_out);
  return result;
}

}  // namespace

std::string deflated(std::string_view bytes, int window_bits) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, window_bits, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY);
  std::string result = pass_through(stream, deflate, bytes, deflateBound(&stream, bytes.size()));
  deflateEnd(&stream);
  return result;
}

std::string inflated(std::string_view bytes, std::size_t most) {
  z_stream stream{};
  inflateInit2(&stream, -MAX_WBITS);
  std::string result = pass_through(stream, inflate, bytes, most);
  inflateEnd(&stream);
  return result;
}

std::uint32_t crc_of(std::string_view bytes) {
  return static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

}  // namespace mxcore::fuzz
