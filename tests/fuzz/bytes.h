// Little-endian numbers in strings, for seeds and for mending the checksums of an input.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace mxcore::fuzz {

inline std::string number_bytes(std::uint64_t value, std::size_t width) {
  std::string bytes;
  for (; bytes.size() < width; value >>= 8U) bytes += static_cast<char>(value);
  return bytes;
}

/// Bytes past the end count as zeros.
inline std::uint64_t number_at(std::string_view bytes, std::size_t offset, std::size_t width) {
  std::uint64_t value = 0;
  for (std::size_t place = offset + width; place-- > offset;) {
    value = (value << 8U) | (place < bytes.size() ? static_cast<std::uint8_t>(bytes[place]) : 0U);
  }
  return value;
}

/// `window_bits` is zlib's, which also chooses the wrapper: -15 for none, 31 for gzip's.
std::string deflated(std::string_view bytes, int window_bits);
/// As much as can be unpacked from a stream without a wrapper, up to `most` bytes.
std::string inflated(std::string_view bytes, std::size_t most);
std::uint32_t crc_of(std::string_view bytes);

}  // namespace mxcore::fuzz
