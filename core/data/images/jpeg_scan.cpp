#include "core/data/images/jpeg_scan.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace mxcore {
namespace {

using Step = HuffmanCode::Step;

constexpr unsigned block_size = 64;
/// With 8-bit samples. Any two steps then fit in the 57 bits that one load gives.
constexpr unsigned longest_coefficient = 11;
constexpr std::size_t longest_block_bytes = block_size * 4;

/// The place in the block of each in the zigzag order. Steps that leave the block go to 0, which is written last.
constexpr auto places = [] {
  std::array<std::uint8_t, 2 * block_size> order{};
  std::size_t next = 0;
  for (int diagonal = 0; diagonal < 15; ++diagonal) {
    for (int along = std::max(diagonal - 7, 0); along <= std::min(diagonal, 7); ++along) {
      const int row = diagonal % 2 == 1 ? along : diagonal - along;
      order[next++] = static_cast<std::uint8_t>((8 * row) + diagonal - row);
    }
  }
  return order;
}();

Step step_of(unsigned symbol, unsigned length, bool for_dc) {
  const unsigned size = for_dc ? symbol : symbol % 16;
  const unsigned zeros = symbol / 16;
  if (size > longest_coefficient) return {};
  const bool ends_block = size == 0 && zeros != 15;
  return {static_cast<std::uint8_t>(length + size), static_cast<std::uint8_t>(ends_block ? block_size : zeros + 1),
          static_cast<std::uint16_t>((1U << size) - 1)};
}

[[gnu::always_inline]] inline std::uint64_t window_at(const char* data, std::size_t position) {
  static_assert(std::endian::native == std::endian::little);
  std::uint64_t word = 0;
  std::memcpy(&word, data + (position / 8), sizeof word);
  return __builtin_bswap64(word) << (position % 8);
}

/// Those that begin with a 0 bit are negative.
[[gnu::always_inline]] inline std::int16_t coefficient(std::uint64_t window, Step step) {
  const auto value = static_cast<unsigned>(std::rotl(window, step.bits)) & step.mask;
  const unsigned negative = 0U - static_cast<unsigned>(2 * value < step.mask);
  return static_cast<std::int16_t>(value - (negative & step.mask));
}

/// Returns the position after the block, or 0 if it is malformed, as it is with a coefficient beyond its end.
template <bool keeps>
[[gnu::always_inline]] inline std::size_t read_ac(const char* data, std::size_t position, const HuffmanCode& code,
                                                  std::int16_t* block) {
  std::uint64_t window = window_at(data, position);
  for (unsigned index = 0;;) {
    const Step step = code.step(window);
    if (step.bits == 0) return 0;
    index += step.advance;
    if constexpr (keeps) block[places[index]] = coefficient(window, step);
    if (index >= block_size - 1) return index < block_size || step.mask == 0 ? position + step.bits : 0;
    // Loading from the old position need not wait for the lookup, and leaves enough bits for the next step.
    window = window_at(data, position) << step.bits;
    position += step.bits;
  }
}

#ifdef __x86_64__
[[gnu::target_clones("default", "arch=x86-64-v3")]]  // Shifts by a variable are much cheaper there.
#endif
std::size_t read_coefficients(const char* data, std::size_t position, const HuffmanCode& dc, const HuffmanCode& ac,
                              std::int16_t& previous_dc, std::int16_t* block) {
  const std::uint64_t window = window_at(data, position);
  const Step step = dc.step(window);
  if (step.bits == 0) return 0;
  previous_dc = static_cast<std::int16_t>(previous_dc + coefficient(window, step));
  if (block == nullptr) return read_ac<false>(data, position + step.bits, ac, nullptr);
  position = read_ac<true>(data, position + step.bits, ac, block);
  block[0] = previous_dc;
  return position;
}

}  // namespace

HuffmanCode::HuffmanCode(std::span<const std::uint8_t, 16> counts, std::span<const std::uint8_t> symbols, bool for_dc) {
  // Code words count upwards, so when padded to 16 bits each owns the range that follows the last one's.
  constexpr unsigned unused_bits = 16 - short_length;
  std::uint32_t begin = 0;
  for (unsigned length = 1; length <= 16; ++length) {
    for (unsigned count = counts[length - 1]; count > 0 && !symbols.empty(); --count, symbols = symbols.subspan(1)) {
      const std::uint32_t end = begin + (1U << (16 - length));
      if (end > 1U << 16U) return;
      const Step step = step_of(symbols.front(), length, for_dc);
      if (length <= short_length) {
        std::fill(short_words_.begin() + (begin >> unused_bits), short_words_.begin() + (end >> unused_bits), step);
      }
      if (length > short_length || step.bits == 0) long_words_.push_back({end, step});
      begin = end;
    }
  }
}

Step HuffmanCode::long_step(std::uint64_t window) const {
  // The likelier words come first.
  for (const auto& [end, step] : long_words_) {
    if (window >> 48U < end) return step;
  }
  return {};
}

ScanReader::ScanReader(std::string_view bytes) {
  data_.reserve(bytes.size() + longest_block_bytes);
  for (;;) {
    const std::size_t mark = std::min(bytes.find('\xFF'), bytes.size());
    const bool stuffed = mark + 1 < bytes.size() && bytes[mark + 1] == 0;
    data_.append(bytes.substr(0, stuffed ? mark + 1 : mark));
    if (!stuffed) break;
    bytes.remove_prefix(mark + 2);
  }
  end_ = 8 * data_.size();
  data_.append(longest_block_bytes, 0);
}

void ScanReader::read_block(const HuffmanCode& dc, const HuffmanCode& ac, std::int16_t& previous_dc,
                            std::int16_t* block) {
  if (!good()) return;
  position_ = read_coefficients(data_.data(), position_, dc, ac, previous_dc, block);
  good_ = position_ != 0;
}

}  // namespace mxcore
