// Work along many lines of one length, where each line has a team of threads. Who sums what depends only on the sizes,
// so every run on every GPU gives the same bits.
#pragma once

#include <algorithm>
#include <bit>

#include "core/backends/cuda/kernels/divisor.h"
#include "core/backends/cuda/kernels/elements.h"

namespace mxcore::cuda {

/// The positions of a line that one thread takes: `first`, `first + step`, ... before `end`.
struct Share {
  std::int64_t first;
  std::int64_t end;
  std::int64_t step;
  std::int64_t line;
  std::int64_t piece;
};

inline constexpr int loads_in_flight = 4;

/// Calls `use(fetch(position), position)` in order, but fetches several ahead, since a thread stalls at each first use.
template <class Fetch, class Use>
MXCORE_HOST_DEVICE void walk(const Share& share, const Fetch& fetch, const Use& use) {
  std::int64_t at = share.first;
  MXCORE_NO_UNROLL
  for (; at + ((loads_in_flight - 1) * share.step) < share.end; at += loads_in_flight * share.step) {
    decltype(fetch(at)) fetched[loads_in_flight];
    MXCORE_UNROLL
    for (int turn = 0; turn < loads_in_flight; ++turn) fetched[turn] = fetch(at + (turn * share.step));
    MXCORE_UNROLL
    for (int turn = 0; turn < loads_in_flight; ++turn) use(fetched[turn], at + (turn * share.step));
  }
  MXCORE_NO_UNROLL
  for (; at < share.end; at += share.step) use(fetch(at), at);
}

struct Lines {
  std::int64_t count;
  std::int64_t length;
  /// Whether a line's positions are neighbours in memory. Otherwise the lines are.
  bool are_contiguous;
  /// Of what lies at one position.
  std::int64_t unit_bytes;
};

/// A block has several teams. If that makes too few blocks, lines may be cut into pieces with a team each.
class Teams {
 public:
  enum class Cut : std::uint8_t { never, if_few };

  Teams(const Lines& lines, Cut cut) : lines_(lines.count), length_(lines.length) {
    // Enough for several on each multiprocessor of the largest GPUs.
    constexpr std::int64_t busy_blocks = 1024;
    constexpr std::int64_t cache_line = 128;
    const auto covering = [](std::int64_t count) {
      return static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(lesser(count, block_threads))));
    };
    const int fewest_teams =
        lines.are_contiguous ? 1
                             : covering(lesser(lines_, std::clamp<std::int64_t>(cache_line / lines.unit_bytes, 4, 32)));
    members_ = std::min(covering(divide_up(length_, loads_in_flight)), block_threads / fewest_teams);
    const int fewest_members = lines.are_contiguous ? 32 : 1;
    while (members_ > fewest_members && lines_ * members_ >= 2 * busy_blocks * block_threads) members_ /= 2;
    teams_ = std::min(covering(lines_), block_threads / members_);
    member_shift_ = lines.are_contiguous ? 0 : std::countr_zero(static_cast<unsigned>(teams_));
    team_shift_ = lines.are_contiguous ? std::countr_zero(static_cast<unsigned>(members_)) : 0;
    blocks_across_ = Divisor(divide_up(lines_, teams_));

    const std::int64_t round = std::int64_t{members_} * loads_in_flight;
    const std::int64_t most_pieces = cut == Cut::never ? 1 : length_ / (4 * round);
    const std::int64_t wanted = greater(1, lesser(most_pieces, busy_blocks / blocks_across_.value()));
    piece_length_ = divide_up(length_, wanted * round) * round;
    pieces_ = divide_up(length_, piece_length_);
  }

  MXCORE_HOST_DEVICE std::int64_t lines() const { return lines_; }
  MXCORE_HOST_DEVICE std::int64_t pieces() const { return pieces_; }

  Grid grid(std::size_t shared_bytes_a_thread) const {
    const int threads = teams_ * members_;
    return {blocks_across_.value() * pieces_, threads, shared_bytes_a_thread * static_cast<std::size_t>(threads)};
  }

  /// Calls `body(thread, share)` as one phase, on each thread whose team has a line. A share may be empty.
  template <class Body>
  MXCORE_HOST_DEVICE void each(const Block& block, const Body& body) const {
    const Division place = blocks_across_.divide(block.index);
    const std::int64_t start = place.quotient * piece_length_;
    const std::int64_t end = lesser(start + piece_length_, length_);
    block.each([&](int thread) {
      const std::int64_t line = (place.remainder * teams_) + ((thread >> team_shift_) & (teams_ - 1));
      if (line < lines_) body(thread, Share{start + member(thread), end, members_, line, place.quotient});
    });
  }

  /// The first thread of a thread's team.
  MXCORE_HOST_DEVICE int leader(int thread) const { return thread - (member(thread) << member_shift_); }

  /// Joins the states of each team, one for each thread, into its leader's.
  template <class State, class Join>
  MXCORE_HOST_DEVICE void join(const Block& block, State* states, const Join& join_two) const {
    MXCORE_NO_UNROLL
    for (int half = members_ / 2; half > 0; half /= 2) {
      each(block, [&](int thread, const Share& /*share*/) {
        if (member(thread) < half) states[thread] = join_two(states[thread], states[thread + (half << member_shift_)]);
      });
    }
  }

 private:
  MXCORE_HOST_DEVICE int member(int thread) const { return (thread >> member_shift_) & (members_ - 1); }

  std::int64_t lines_;
  std::int64_t length_;
  std::int64_t pieces_;
  std::int64_t piece_length_;
  Divisor blocks_across_;
  /// Powers of two.
  int members_;
  int teams_;
  int member_shift_;
  int team_shift_;
};

namespace detail {

template <class Folder>
struct FoldBlock {
  using State = typename Folder::State;

  MXCORE_HOST_DEVICE void operator()(const Block& block) const {
    State* const states = block.shared<State>();
    teams.each(block, [&](int thread, const Share& share) {
      states[thread] = joins_pieces ? joined_pieces(share) : folder.gather(share);
    });
    teams.join(block, states, [&](const State& a, const State& b) { return folder.join(a, b); });
    teams.each(block, [&](int thread, const Share& share) {
      if (thread != teams.leader(thread)) return;
      if (teams.pieces() == 1) {
        folder.finish(share.line, states[thread]);
      } else {
        pieces[(share.piece * teams.lines()) + share.line] = states[thread];
      }
    });
  }

  MXCORE_HOST_DEVICE State joined_pieces(const Share& share) const {
    State state = folder.nothing();
    for (std::int64_t at = share.first; at < share.end; at += share.step) {
      state = folder.join(state, pieces[(at * teams.lines()) + share.line]);
    }
    return state;
  }

  Folder folder;
  Teams teams;
  State* pieces;
  bool joins_pieces;
};

}  // namespace detail

/// Makes one result of each line, in one launch, or two if lines are cut. A Folder has a type `State`, and
///   State nothing(), State gather(share), State join(State, State) and void finish(line, State).
/// `join` is to be commutative and associative, but for rounding.
template <class Folder>
class Fold {
 public:
  using State = typename Folder::State;

  explicit Fold(const Lines& lines)
      : first_(lines, Teams::Cut::if_few),
        second_({lines.count, first_.pieces(), lines.count == 1, vector_bytes * 2}, Teams::Cut::never) {}

  const Teams& teams() const { return first_; }

  std::size_t workspace_bytes() const {
    return first_.pieces() == 1 ? 0 : static_cast<std::size_t>(first_.pieces() * first_.lines()) * sizeof(State);
  }

  void launch(const Queue& queue, const Folder& folder, void* workspace) const {
    using Body = detail::FoldBlock<Folder>;
    auto* const pieces = static_cast<State*>(workspace);
    launch_blocks(queue, first_.grid(sizeof(State)), Body{folder, first_, pieces, false});
    if (first_.pieces() > 1) launch_blocks(queue, second_.grid(sizeof(State)), Body{folder, second_, pieces, true});
  }

 private:
  Teams first_;
  Teams second_;
};

}  // namespace mxcore::cuda
