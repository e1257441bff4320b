// The kernels of ChannelPasses. How they divide their work follows from the shape alone, so threads change no bit.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/backends/cpu/channels/channels.h"
#include "core/backends/cpu/channels/loops.h"
#include "core/backends/cpu/channels/passes.h"
#include "core/base/memory.h"
#include "core/base/thread_pool.h"

namespace mxcore::cpu_kernels {
namespace {

using enum ChannelPass::Operand;
using Operand = ChannelPass::Operand;

constexpr std::int64_t line = memory_alignment / sizeof(float);

/// A tensor as slabs of pieces of rows. A slab is a sample if passes follow the planes, and otherwise the whole batch.
/// A row is so many pixels that it is a whole number of vectors, where that does not take too many.
struct Division {
  Division(const Shape& shape, int threads) : channels(shape[1]), slabs(follows_planes(shape) ? shape[0] : 1) {
    slab_size = shape.count() / slabs;
    width = std::lcm(channels, line) <= 1024 ? std::lcm(channels, line) : channels;
    width *= divide_up(128, width);
    // Long sums would round too much, and short ones would leave too many to add up afterwards.
    const std::int64_t rows = divide_up(slab_size, width);
    const auto wanted = static_cast<std::uint64_t>(divide_up(rows, std::clamp<std::int64_t>(65536 / width, 32, 256)));
    piece_rows = divide_up(rows, static_cast<std::int64_t>(std::bit_ceil(wanted)));
    slab_pieces = divide_up(rows, piece_rows);
    shares = std::clamp<std::int64_t>(std::min(pieces(), shape.count() / parallel_grain), 1, threads);
  }

  std::int64_t pieces() const { return slabs * slab_pieces; }
  std::int64_t first_piece(std::int64_t share) const { return pieces() * share / shares; }
  std::int64_t start_in_slab(std::int64_t piece) const { return piece % slab_pieces * piece_rows * width; }
  std::int64_t start(std::int64_t piece) const { return (piece / slab_pieces * slab_size) + start_in_slab(piece); }
  std::int64_t count(std::int64_t piece) const {
    return std::min(piece_rows * width, slab_size - start_in_slab(piece));
  }
  /// The distance between rows in scratch space.
  std::int64_t pitch() const { return divide_up(width, line) * line; }

  std::int64_t channels;
  std::int64_t slabs;
  std::int64_t slab_size;
  std::int64_t width;
  std::int64_t piece_rows;
  std::int64_t slab_pieces;
  std::int64_t shares;
};

template <class T>
T* moved(T* address, std::int64_t distance) {
  return address == nullptr ? nullptr : address + distance;
}

/// A step reads the pass's inputs in their order. It writes its scratch space, and then the outputs that are used.
class PassKernel {
 public:
  PassKernel(const Scheduler& scheduler, const Instruction& instruction)
      : pass_(*instruction.as<ChannelPass>()),
        division_(scheduler.shape(instruction.inputs[0]), scheduler.threads()),
        piece_signs_(division_.piece_rows * loops_.sign_bytes(division_.width)) {
    for (const ValueId input : instruction.inputs) varies_by_plane_.push_back(scheduler.shape(input).rank() == 2);
    for (std::size_t next = 1; const ValueId output : instruction.outputs) {
      const bool is_used =
          scheduler.is_result(output) || !scheduler.users(output).empty() || (pass_.is_blend() && outputs_.empty());
      outputs_.push_back(is_used ? std::optional(next++) : std::nullopt);
    }
  }

  bool writes(std::size_t output) const { return outputs_[output].has_value(); }
  std::size_t sign_bytes() const {
    return static_cast<std::size_t>((division_.pieces() * piece_signs_) + sign_padding);
  }
  std::size_t scratch_bytes() const {
    const std::int64_t rows = pass_.is_blend() ? division_.shares * blend_vectors : 1 + (2 * division_.pieces());
    return static_cast<std::size_t>(rows * division_.pitch()) * sizeof(float);
  }

  void operator()(Addresses reads, Addresses writes) const {
    if (pass_.is_blend()) {
      in_shares([&](std::int64_t share) { blend(reads, writes, share); });
    } else if (pass_.kind == ChannelPass::Kind::moments) {
      moments(reads, writes);
    } else {
      gradient_sums(reads, writes);
    }
  }

 private:
  static constexpr std::int64_t blend_vectors = second_factor + 1 - center;

  template <class T = float>
  const T* input(Addresses reads, Operand operand) const {
    return pass_.positions[operand] ? static_cast<const T*>(reads[*pass_.positions[operand]]) : nullptr;
  }
  template <class T = float>
  T* output(Addresses writes, std::size_t index) const {
    return outputs_[index] ? static_cast<T*>(writes[*outputs_[index]]) : nullptr;
  }
  template <class Body>
  void in_shares(const Body& body) const {
    parallel_shares(static_cast<int>(division_.shares), division_.shares, body);
  }

  /// A vector with an element for each column. If that takes a copy, it is made in `room`, which may hold the vector.
  const float* as_row(const float* vector, float* room) const {
    if (division_.width == division_.channels) return vector;
    for (std::int64_t at = room == vector ? division_.channels : 0; at < division_.width; at += division_.channels) {
      std::copy_n(vector, division_.channels, room + at);
    }
    return room;
  }

  void blend(Addresses reads, Addresses writes, std::int64_t share) const {
    float* const rooms = static_cast<float*>(writes[0]) + (share * blend_vectors * division_.pitch());
    BlendRun run{.width = division_.width, .relu = pass_.kind == ChannelPass::Kind::blend_with_relu};
    const std::int64_t begin = division_.first_piece(share);
    for (std::int64_t piece = begin; piece < division_.first_piece(share + 1); ++piece) {
      const auto choose = [&](const float*& row, Operand operand) {
        if (!pass_.positions[operand]) return;
        const bool varies = varies_by_plane_[*pass_.positions[operand]];
        if (piece != begin && (!varies || piece % division_.slab_pieces != 0)) return;
        const std::int64_t plane = varies ? piece / division_.slab_pieces * division_.channels : 0;
        row = as_row(input(reads, operand) + plane, rooms + ((operand - center) * division_.pitch()));
      };
      choose(run.center, center);
      choose(run.factor, factor);
      choose(run.offset, offset);
      choose(run.second_center, second_center);
      choose(run.second_factor, second_factor);
      const std::int64_t start = division_.start(piece);
      run.count = division_.count(piece);
      run.first = input(reads, first) + start;
      run.second = moved(input(reads, second), start);
      run.addend = moved(input(reads, addend), start);
      run.gate = moved(input<std::uint8_t>(reads, gate), piece * piece_signs_);
      run.out = output(writes, 0) + start;
      run.signs = moved(output<std::uint8_t>(writes, 1), piece * piece_signs_);
      loops_.blend(run);
    }
  }

  /// The scratch space is a row for the center, and then for each piece a row of sums and one of products.
  float* sums_of(Addresses writes, std::int64_t piece) const {
    return static_cast<float*>(writes[0]) + ((1 + (2 * piece)) * division_.pitch());
  }

  /// Adds up the sums and the products of `count` pieces that are `step` apart, in those of the first.
  void fold_pieces(float* sums, std::int64_t count, std::int64_t step) const {
    for (float* const rows : {sums, sums + division_.pitch()}) {
      loops_.fold(rows, count, division_.channels, 2 * step * division_.pitch());
    }
  }

  /// Leaves the sums and products of each slab in the place of its first piece's.
  void sum_slabs(Addresses reads, Addresses writes, const float* centers, float* gated) const {
    const float* const center_row = as_row(centers, static_cast<float*>(writes[0]));
    in_shares([&](std::int64_t share) {
      // Backwards: the cache still holds the end of what the last step wrote, and the next will want the start.
      for (std::int64_t piece = division_.first_piece(share + 1); piece-- > division_.first_piece(share);) {
        const std::int64_t start = division_.start(piece);
        const SumsRun run{.count = division_.count(piece),
                          .width = division_.width,
                          .data = input(reads, first) + start,
                          .center = center_row,
                          .gradient = moved(input(reads, second), start),
                          .gate = moved(input<std::uint8_t>(reads, gate), piece * piece_signs_),
                          .addend = moved(input(reads, addend), start),
                          .out = moved(gated, start),
                          .sums = sums_of(writes, piece),
                          .products = sums_of(writes, piece) + division_.pitch()};
        loops_.sum(run);
        for (float* const row : {run.sums, run.products}) {
          loops_.fold(row, division_.width / division_.channels, division_.channels, division_.channels);
        }
      }
    });
    for (std::int64_t piece = 0; piece < division_.pieces(); piece += division_.slab_pieces) {
      fold_pieces(sums_of(writes, piece), division_.slab_pieces, 1);
    }
  }

  /// Copies the sums, or with `row` 1 the products, of the first slabs to `to`, unless that is null.
  void copy_slabs(Addresses writes, std::int64_t row, std::int64_t slabs, float* to) const {
    for (std::int64_t slab = 0; to != nullptr && slab < slabs; ++slab) {
      std::copy_n(sums_of(writes, slab * division_.slab_pieces) + (row * division_.pitch()), division_.channels,
                  to + (slab * division_.channels));
    }
  }

  void gradient_sums(Addresses reads, Addresses writes) const {
    sum_slabs(reads, writes, input(reads, center), output(writes, 0));
    const bool for_each_plane = pass_.kind == ChannelPass::Kind::plane_sums;
    if (!for_each_plane) fold_pieces(sums_of(writes, 0), division_.slabs, division_.slab_pieces);
    for (const std::int64_t row : {0, 1}) {
      copy_slabs(writes, row, for_each_plane ? division_.slabs : 1, output(writes, static_cast<std::size_t>(row) + 1));
    }
  }

  /// One pass gives the variance accurately if it sums the distances from a point that is near the mean. That of four
  /// pixels nearly always is, and otherwise the pass is repeated from the mean that it found.
  void moments(Addresses reads, Addresses writes) const {
    const std::int64_t pixels = division_.slabs * division_.slab_size / division_.channels;
    const auto sample = [&](std::int64_t twentieths) {
      return input(reads, first) + (pixels * twentieths / 20 * division_.channels);
    };
    const std::array samples = {sample(3), sample(7), sample(12), sample(17)};
    auto* const guess = static_cast<float*>(writes[0]);
    for (std::int64_t c = 0; c < division_.channels; ++c) {
      guess[c] = ((samples[0][c] + samples[1][c]) + (samples[2][c] + samples[3][c])) * 0.25F;
    }
    if (!moments_from_guess(reads, writes, pixels)) moments_from_guess(reads, writes, pixels);
  }

  /// Replaces the guess by the mean, and tells whether it was near enough.
  bool moments_from_guess(Addresses reads, Addresses writes, std::int64_t pixels) const {
    auto* const guess = static_cast<float*>(writes[0]);
    sum_slabs(reads, writes, guess, nullptr);
    float* const plane_sums = output(writes, 2);
    copy_slabs(writes, 0, division_.slabs, plane_sums);
    float* const shifts = sums_of(writes, 0);
    float* const variances = shifts + division_.pitch();
    fold_pieces(shifts, division_.slabs, division_.slab_pieces);
    const double share = 1 / static_cast<double>(pixels);
    bool is_near = true;
    for (std::int64_t c = 0; c < division_.channels; ++c) {
      const double shift = shifts[c] * share;
      const double variance = (variances[c] * share) - (shift * shift);
      if (shift * shift > 16 * variance) is_near = false;
      const auto mean = static_cast<float>(guess[c] + shift);
      shifts[c] = mean - guess[c];
      guess[c] = mean;
      variances[c] = variance < 0 ? 0 : static_cast<float>(variance);
    }
    if (float* const mean = output(writes, 0)) std::copy_n(guess, division_.channels, mean);
    copy_slabs(writes, 1, 1, output(writes, 1));
    const std::int64_t plane = pixels / division_.slabs;
    for (std::int64_t slab = 0; plane_sums != nullptr && slab < division_.slabs; ++slab) {
      float* const sums = plane_sums + (slab * division_.channels);
      for (std::int64_t c = 0; c < division_.channels; ++c) sums[c] -= shifts[c] * static_cast<float>(plane);
    }
    return is_near;
  }

  ChannelPass pass_;
  ChannelLoops loops_ = channel_loops();
  Division division_;
  std::int64_t piece_signs_;
  /// For each input that is a vector.
  std::vector<bool> varies_by_plane_;
  /// Where each output is among the step's writes.
  std::vector<std::optional<std::size_t>> outputs_;
};

}  // namespace

bool add_channel_pass(Scheduler& scheduler, const Group& group) {
  const Instruction& instruction = *group[0];
  const ChannelPass& pass = *instruction.as<ChannelPass>();
  const PassKernel kernel(scheduler, instruction);
  Step step{.name = pass.describe(), .writes = {scheduler.scratch(kernel.scratch_bytes())}, .kernel = kernel};
  for (const ValueId input : instruction.inputs) step.reads.push_back(scheduler.read(input, Layout::channels_last));
  for (std::size_t index = 0; index < instruction.outputs.size(); ++index) {
    const ValueId output = instruction.outputs[index];
    if (!kernel.writes(index)) continue;
    const bool is_signs = pass.is_blend() && index == 1;
    step.writes.push_back(scheduler.scratch(is_signs ? kernel.sign_bytes() : scheduler.type(output).bytes()));
    scheduler.alias(output, step.writes.back(), Layout::channels_last);
  }
  for (const Operand operand : {second, addend, first}) {
    if (pass.kind == ChannelPass::Kind::moments || !kernel.writes(0) || !pass.positions[operand]) continue;
    step.in_place.emplace_back(step.writes[1], step.reads[*pass.positions[operand]]);
  }
  scheduler.add_step(std::move(step));
  return true;
}

}  // namespace mxcore::cpu_kernels
