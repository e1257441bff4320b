#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <optional>
#include <vector>

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "core/base/error.h"
#include "core/data/images/codecs.h"
#include "core/data/images/jpeg_scan.h"

namespace mxcore {
namespace {

/// Real files have about ten. Each costs a pass over the image, however few bytes it has.
constexpr int most_scans = 500;

/// libjpeg's error handler, which prints nothing and knows which warnings mean that pixels are lost.
struct Errors : jpeg_error_mgr {
  Errors() : jpeg_error_mgr() {
    jpeg_std_error(this);
    error_exit = stop;
    emit_message = [](j_common_ptr state, int level) {
      if (level >= 0 || static_cast<Errors*>(state->err)->expects_no_data) return;
      const int code = state->err->msg_code;
      if (code == JWRN_JPEG_EOF) static_cast<Errors*>(state->err)->ran_out = true;
      for (const int damage : {JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE, JWRN_MUST_RESYNC, JWRN_ARITH_BAD_CODE}) {
        if (code == damage) stop(state);
      }
    };
  }

  [[noreturn]] static void stop(j_common_ptr state) {
    auto& self = *static_cast<Errors*>(state->err);
    self.format_message(state, self.message.data());
    std::longjmp(self.escape, 1);  // NOLINT(modernize-avoid-setjmp-longjmp): see `completes`.
  }

  std::jmp_buf escape{};
  std::array<char, JMSG_LENGTH_MAX> message{};
  bool ran_out = false;
  bool expects_no_data = false;
};

/// Adobe's programs, which write nearly all such files, store the inks inverted.
Picture rgb_from_inks(const Picture& inks, bool inverted) {
  Picture rgb(inks.size(), 3);
  const auto light = [&](int ink) { return inverted ? ink : 255 - ink; };
  for (std::int64_t y = 0; y < inks.size().height; ++y) {
    const std::uint8_t* from = inks.row(y);
    std::uint8_t* to = rgb.row(y);
    for (std::int64_t x = 0; x < inks.size().width; ++x, from += 4) {
      for (int ink = 0; ink < 3; ++ink) {
        *to++ = static_cast<std::uint8_t>(((light(from[ink]) * light(from[3])) + 127) / 255);
      }
    }
  }
  return rgb;
}

/// Colour is interpolated between neighbours, so a part needs this margin to have the pixels of the whole.
constexpr std::int64_t margin = 4;
constexpr std::string_view end_marker = "\xFF\xD9";

/// The header with another size and then the end marker, which makes a blank image. Empty if it has stray bytes.
std::string blank_file(std::string_view header, Size size) {
  for (std::size_t offset = 2; offset + 9 <= header.size() && header[offset] == '\xFF';) {
    if (header[offset + 1] != '\xC0' && header[offset + 1] != '\xC1') {
      offset += header[offset + 1] == '\xFF' ? 1 : 2 + read_number(header, offset + 2, 2, true);
      continue;
    }
    const auto byte = [](std::int64_t value) { return static_cast<char>(value % 256); };
    const std::string extents = {byte(size.height / 256), byte(size.height), byte(size.width / 256), byte(size.width)};
    return std::string(header).replace(offset + 5, extents.size(), extents).append(end_marker);
  }
  return {};
}

class JpegDecoder final : public Decoder {
 public:
  explicit JpegDecoder(std::string_view bytes) : bytes_(bytes) {}
  ~JpegDecoder() override { jpeg_destroy_decompress(&state_); }

  void read_header() {
    state_.err = &errors_;
    progress_.progress_monitor = [](j_common_ptr state) {
      if (reinterpret_cast<j_decompress_ptr>(state)->input_scan_number > most_scans) Errors::stop(state);
    };
    call([&] {
      jpeg_create_decompress(&state_);
      state_.progress = &progress_;
      jpeg_mem_src(&state_, reinterpret_cast<const unsigned char*>(bytes_.data()), bytes_.size());
      jpeg_save_markers(&state_, JPEG_APP0 + 1, 0xFFFF);
      jpeg_read_header(&state_, TRUE);
    });
    if (state_.out_color_space == JCS_UNKNOWN) {
      fail(Fault::unsupported, "the JPEG image has {} components, expected 1, 3 or 4", state_.num_components);
    }
    header_ = {{state_.image_height, state_.image_width}, state_.num_components == 1 ? 1 : 3};
    header_.prefers_four_channels = state_.jpeg_color_space == JCS_YCbCr;
    constexpr std::string_view exif_mark("Exif\0\0", 6);
    for (jpeg_saved_marker_ptr marker = state_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view contents(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (header_.exif.empty() && contents.starts_with(exif_mark)) header_.exif = contents.substr(exif_mark.size());
    }
  }

  Picture decode(Region region, int channels) override {
    // In a lossless file, the range of coefficients is a predictor and 0.
    const bool lossless = state_.progressive_mode == FALSE && state_.Se == 0 && state_.Ss != 0;
    expect_room("JPEG", header_.size, fewest_bits() / 8, bytes_);
    const bool has_inks = state_.out_color_space == JCS_CMYK;
    if (!has_inks && !lossless) {
      state_.out_color_space = channels == 1 ? JCS_GRAYSCALE : channels == 3 ? JCS_RGB : JCS_EXT_RGBA;
    }
    const auto in_colour = [&](const Picture& picture) {
      return has_inks ? rgb_from_inks(picture, state_.saw_Adobe_marker != FALSE) : picture;
    };
    if (!lossless && is_ordinary()) {
      if (const std::optional<Picture> picture = read_through_coefficients(region)) return in_colour(*picture);
    }

    call([&] { jpeg_start_decompress(&state_); });
    // Where there are several scans, they have all been read by now. Without the end marker, more may be missing.
    if (errors_.ran_out) fail_cut();

    Picture picture;
    if (state_.data_precision != 8) {
      picture = read_other_precision().part(region);
    } else if (lossless || !bytes_.ends_with(end_marker)) {
      // A cut must be found even if it lies below the region.
      picture = read_rows(header_.size.height).part(region);
    } else {
      picture = read_region(region);
    }
    // Arithmetic coding has no way to tell the end of the data from a cut.
    if (errors_.ran_out && state_.arith_code != FALSE) fail_cut();
    return in_colour(picture);
  }

 private:
  template <class Calls>
  void call(const Calls& calls) {
    if (completes(errors_.escape, calls)) return;
    if (errors_.ran_out) fail_cut();
    if (errors_.msg_code == JERR_OUT_OF_MEMORY) fail(Fault::out_of_memory, "out of memory for a JPEG image");
    if (state_.input_scan_number > most_scans) fail(Fault::bad_file, "the JPEG image has over {} scans", most_scans);
    fail(Fault::bad_file, "the JPEG image is damaged: {}", errors_.message.data());
  }

  [[noreturn]] void fail_cut() const {
    fail(Fault::bad_file, "the JPEG image is cut off after {} bytes", bytes_.size());
  }

  /// A Huffman code spends at least a bit on each block, or if it is lossless on each sample, which libjpeg then counts
  /// as a block. Arithmetic coding has no such bound.
  std::int64_t fewest_bits() const {
    std::int64_t blocks = 0;
    for (const jpeg_component_info& each : std::span(state_.comp_info, state_.num_components)) {
      blocks += std::int64_t{each.width_in_blocks} * each.height_in_blocks;
    }
    return state_.arith_code != FALSE ? 0 : blocks;
  }

  Picture read_rows(std::int64_t count) {
    Picture picture({count, state_.output_width}, state_.output_components);
    std::vector<JSAMPROW> rows;
    rows.reserve(static_cast<std::size_t>(count));
    for (std::int64_t y = 0; y < count; ++y) rows.push_back(picture.row(y));
    call([&] {
      for (JDIMENSION done = 0; done < rows.size();) {
        done += jpeg_read_scanlines(&state_, &rows[done], static_cast<JDIMENSION>(rows.size()) - done);
      }
    });
    return picture;
  }

  /// Above and beside the region only the entropy code is read, and below it nothing.
  Picture read_region(Region region) {
    auto left = static_cast<JDIMENSION>(std::max<std::int64_t>(region.left - margin, 0));
    auto width = static_cast<JDIMENSION>(std::min(region.left + region.size.width + margin, header_.size.width)) - left;
    call([&] {
      jpeg_crop_scanline(&state_, &left, &width);
      jpeg_skip_scanlines(&state_, static_cast<JDIMENSION>(region.top));
    });
    return read_rows(region.size.height).part({0, region.left - left, region.size});
  }

  /// Whole, and one scan of Huffman codes without restart markers.
  bool is_ordinary() const {
    const auto has_tables = [&](const jpeg_component_info* each) {
      return each->dc_tbl_no < NUM_HUFF_TBLS && state_.dc_huff_tbl_ptrs[each->dc_tbl_no] != nullptr &&
             each->ac_tbl_no < NUM_HUFF_TBLS && state_.ac_huff_tbl_ptrs[each->ac_tbl_no] != nullptr;
    };
    return bytes_.ends_with(end_marker) && !errors_.ran_out && state_.data_precision == 8 &&
           state_.progressive_mode == FALSE && state_.arith_code == FALSE && state_.restart_interval == 0 &&
           state_.comps_in_scan == state_.num_components &&
           (state_.num_components > 1 || state_.max_h_samp_factor * state_.max_v_samp_factor == 1) &&
           std::all_of(state_.cur_comp_info, state_.cur_comp_info + state_.comps_in_scan, has_tables);
  }

  /// Puts the coefficients around the region in a blank image of just that size, and has libjpeg decode that.
  /// Nothing if there is any doubt, so that libjpeg is the one to judge the file.
  std::optional<Picture> read_through_coefficients(Region region) {
    constexpr std::int64_t most_pixels_in_cache = 1 << 20;
    const Size unit = {state_.max_v_samp_factor * DCTSIZE, state_.max_h_samp_factor * DCTSIZE};
    const std::int64_t first_row = std::max<std::int64_t>(region.top - margin, 0) / unit.height;
    const std::int64_t first_column = std::max<std::int64_t>(region.left - margin, 0) / unit.width;
    const std::int64_t top = first_row * unit.height;
    const std::int64_t left = first_column * unit.width;
    const Size size = {std::min(region.top + region.size.height + margin, header_.size.height) - top,
                       std::min(region.left + region.size.width + margin, header_.size.width) - left};
    if (size.height * size.width > most_pixels_in_cache) return std::nullopt;
    const std::size_t header_size = bytes_.size() - state_.src->bytes_in_buffer;
    const std::string blank = blank_file(bytes_.substr(0, header_size), size);
    if (blank.empty()) return std::nullopt;

    JpegDecoder part(blank);
    part.read_header();
    part.errors_.expects_no_data = true;
    part.state_.out_color_space = state_.out_color_space;
    part.state_.buffered_image = TRUE;
    jvirt_barray_ptr* arrays = nullptr;
    part.call([&] {
      jpeg_start_decompress(&part.state_);
      while (jpeg_input_complete(&part.state_) == FALSE) jpeg_consume_input(&part.state_);
      arrays = jpeg_read_coefficients(&part.state_);
    });
    const std::int64_t columns = (header_.size.width + unit.width - 1) / unit.width;
    if (!part.fill(arrays, ScanReader(bytes_.substr(header_size)), first_row, first_column, columns))
      return std::nullopt;
    part.call([&] { jpeg_start_output(&part.state_, 1); });
    const Region inside = {region.top - top, region.left - left, region.size};
    return part.read_rows(inside.top + inside.size.height).part(inside);
  }

  /// This image is the units from `first_row` and `first_column` on, of a scan that has `columns` in each row.
  bool fill(jvirt_barray_ptr* arrays, ScanReader scan, std::int64_t first_row, std::int64_t first_column,
            std::int64_t columns) {
    struct Component {
      const jpeg_component_info& info;
      HuffmanCode dc;
      HuffmanCode ac;
      std::int16_t previous_dc = 0;
      JBLOCKARRAY blocks = nullptr;
    };
    const auto code = [](const JHUFF_TBL* table, bool for_dc) {
      return HuffmanCode(std::span(table->bits).subspan<1>(), table->huffval, for_dc);
    };
    std::vector<Component> components;
    components.reserve(MAX_COMPS_IN_SCAN);
    for (const jpeg_component_info* info : std::span(state_.cur_comp_info, state_.comps_in_scan)) {
      components.push_back({*info, code(state_.dc_huff_tbl_ptrs[info->dc_tbl_no], true),
                            code(state_.ac_huff_tbl_ptrs[info->ac_tbl_no], false)});
    }
    for (std::int64_t row = -first_row; row < state_.MCU_rows_in_scan && scan.good(); ++row) {
      for (Component& each : components) {
        const auto height = static_cast<JDIMENSION>(each.info.v_samp_factor);
        if (row < 0) break;
        call([&] {
          each.blocks =
              state_.mem->access_virt_barray(reinterpret_cast<j_common_ptr>(&state_), arrays[each.info.component_index],
                                             static_cast<JDIMENSION>(row) * height, height, TRUE);
        });
        // libjpeg makes up a first unit before it finds that there is no data.
        for (JDIMENSION y = 0; y < height && row == 0; ++y) {
          std::memset(each.blocks[y], 0, each.info.h_samp_factor * sizeof(JBLOCK));
        }
      }
      for (std::int64_t column = -first_column; column < columns - first_column; ++column) {
        const bool wanted = row >= 0 && column >= 0 && column < state_.MCUs_per_row;
        for (auto& [info, dc, ac, previous_dc, blocks] : components) {
          for (int y = 0; y < info.v_samp_factor; ++y) {
            for (int x = 0; x < info.h_samp_factor; ++x) {
              scan.read_block(dc, ac, previous_dc, wanted ? blocks[y][(column * info.h_samp_factor) + x] : nullptr);
            }
          }
        }
      }
    }
    return scan.good();
  }

  Picture read_other_precision() {
    Picture picture(header_.size, state_.output_components);
    const int precision = state_.data_precision;
    const int largest = (1 << precision) - 1;
    std::vector<J16SAMPLE> samples(static_cast<std::size_t>(picture.stride()));
    for (std::int64_t y = 0; y < header_.size.height; ++y) {
      JSAMPROW bytes = picture.row(y);
      J16SAMPROW words = samples.data();
      auto* shorts = reinterpret_cast<J12SAMPROW>(words);
      call([&] {
        if (precision > 12) {
          jpeg16_read_scanlines(&state_, &words, 1);
        } else if (precision > 8) {
          jpeg12_read_scanlines(&state_, &shorts, 1);
        } else {
          jpeg_read_scanlines(&state_, &bytes, 1);
          std::copy_n(bytes, samples.size(), words);
        }
      });
      for (const int sample : samples) *bytes++ = static_cast<std::uint8_t>(((sample * 255) + (largest / 2)) / largest);
    }
    return picture;
  }

  std::string_view bytes_;
  Errors errors_;
  jpeg_progress_mgr progress_{};
  jpeg_decompress_struct state_{};
};

/// Appends what libjpeg writes to a string.
struct Destination : jpeg_destination_mgr {
  Destination() : jpeg_destination_mgr() {
    init_destination = [](j_compress_ptr state) { drain(state, 0); };
    empty_output_buffer = [](j_compress_ptr state) -> boolean { return drain(state, buffer_size); };
    term_destination = [](j_compress_ptr state) { drain(state, buffer_size - state->dest->free_in_buffer); };
  }

  static boolean drain(j_compress_ptr state, std::size_t filled) noexcept {
    auto& self = *static_cast<Destination*>(state->dest);
    try {
      self.bytes.append(self.buffer.data(), filled);
    } catch (const std::bad_alloc&) {
      self.complete = false;
    }
    self.next_output_byte = reinterpret_cast<JOCTET*>(self.buffer.data());
    self.free_in_buffer = buffer_size;
    return TRUE;
  }

  static constexpr std::size_t buffer_size = 4096;
  std::array<char, buffer_size> buffer{};
  std::string bytes;
  bool complete = true;
};

}  // namespace

std::unique_ptr<Decoder> open_jpeg(std::string_view bytes) {
  auto decoder = std::make_unique<JpegDecoder>(bytes);
  decoder->read_header();
  return decoder;
}

std::string encode_jpeg(const Picture& picture, int quality) {
  Errors errors;
  Destination destination;
  jpeg_compress_struct state{};
  state.err = &errors;
  const bool encoded = completes(errors.escape, [&] {
    jpeg_create_compress(&state);
    state.dest = &destination;
    state.image_height = static_cast<JDIMENSION>(picture.size().height);
    state.image_width = static_cast<JDIMENSION>(picture.size().width);
    state.input_components = picture.channels();
    state.in_color_space = picture.channels() == 1 ? JCS_GRAYSCALE : picture.channels() == 3 ? JCS_RGB : JCS_EXT_RGBX;
    jpeg_set_defaults(&state);
    jpeg_set_quality(&state, quality, TRUE);
    jpeg_start_compress(&state, TRUE);
    while (state.next_scanline < state.image_height) {
      JSAMPROW row = picture.row(state.next_scanline);
      jpeg_write_scanlines(&state, &row, 1);
    }
    jpeg_finish_compress(&state);
  });
  jpeg_destroy_compress(&state);
  if (!encoded) fail("the image cannot be stored as JPEG: {}", errors.message.data());
  if (!destination.complete) fail(Fault::out_of_memory, "out of memory for a JPEG image");
  return std::move(destination.bytes);
}

}  // namespace mxcore
