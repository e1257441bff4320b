// Runs a chain of element-wise functions tile by tile, so that values within the chain never leave the L1 cache.
#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <numeric>

#include "core/backends/cpu/kernels.h"
#include "core/backends/cpu/register_chain.h"
#include "core/base/memory.h"
#include "core/base/text.h"
#include "core/base/thread_pool.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/rewrite.h"

namespace mxcore::cpu_kernels {
namespace {

/// Where the current tile of one value is.
struct Slot {
  enum class Kind : std::uint8_t {
    streamed,   ///< In an input that is walked straight through.
    gathered,   ///< In scratch space, copied for each tile from an input that is broadcast.
    periodic,   ///< The same, but every tile is alike, so it is copied once.
    immediate,  ///< In scratch space, filled once with a number.
    temporary,  ///< In scratch space.
    output,
  };
  Kind kind = Kind::temporary;
  /// The position among the step's reads or writes.
  std::size_t buffer = 0;
  /// In each loop, for an input that is broadcast.
  Ints strides;
  std::uint64_t immediate = 0;
};

/// Each operation brings at most three operands and its result.
constexpr std::size_t most_slots = 4 * longest_chain;

/// Copies the elements [first, first + count) of a strided walk to `tile`.
template <class Element>
void gather(const Ints& extents, const Ints& strides, const Element* from, std::int64_t first, std::int64_t count,
            Element* tile) {
  const std::size_t last = extents.size() - 1;
  std::array<std::int64_t, max_rank> index;  // NOLINT(*-member-init): only as many as there are loops are used.
  std::int64_t offset = 0;
  for (std::size_t loop = extents.size(); loop-- > 0; first /= extents[loop]) {
    index[loop] = first % extents[loop];
    offset += index[loop] * strides[loop];
  }
  for (const std::int64_t stride = strides[last]; count > 0;) {
    const std::int64_t run = std::min(count, extents[last] - index[last]);
    if (stride == 1) {
      std::memcpy(tile, from + offset, static_cast<std::size_t>(run) * sizeof(Element));
    } else if (stride == 0) {
      fill(tile, from + offset, sizeof(Element), run);
    } else {
      for (std::int64_t at = 0; at < run; ++at) std::memcpy(tile + at, from + offset + (at * stride), sizeof(Element));
    }
    tile += run;
    count -= run;
    index[last] += run;
    offset += run * stride;
    for (std::size_t loop = last; loop > 0 && index[loop] == extents[loop]; --loop) {
      offset += strides[loop - 1] - (extents[loop] * strides[loop]);
      index[loop] = 0;
      ++index[loop - 1];
    }
  }
}

struct ChainKernel {
  /// The last buffer that is written is the scratch space.
  void operator()(Addresses reads, Addresses writes) const {
    parallel_shares(static_cast<int>(shares), shares, [&](std::int64_t share) {
      if (element_size == sizeof(std::uint32_t)) {
        run_share<std::uint32_t>(share, reads, writes);
      } else {
        run_share<std::uint64_t>(share, reads, writes);
      }
    });
  }

  template <class Element>
  void run_share(std::int64_t share, Addresses reads, Addresses writes) const {
    std::array<void*, most_slots> tiles;  // NOLINT(*-member-init): only as many as there are slots are used.
    auto* const scratch = static_cast<std::byte*>(writes.back()) + (static_cast<std::size_t>(share) * share_bytes());
    const auto input = [&](const Slot& slot) { return static_cast<Element*>(reads[slot.buffer]); };
    const auto elements = [&](std::size_t index) { return static_cast<Element*>(tiles[index]); };
    for (std::size_t index = 0; index < slots.size(); ++index) {
      const Slot& slot = slots[index];
      tiles[index] = scratch + (index * tile_bytes());
      if (slot.kind == Slot::Kind::immediate) fill(tiles[index], &slot.immediate, sizeof(Element), tile);
      if (slot.kind == Slot::Kind::periodic) gather(extents, slot.strides, input(slot), 0, tile, elements(index));
    }
    const std::int64_t tile_count = divide_up(count, tile);
    const std::int64_t end = std::min(count, tile_count * (share + 1) / shares * tile);
    for (std::int64_t first = tile_count * share / shares * tile; first < end; first += tile) {
      const std::int64_t length = std::min(tile, end - first);
      for (const std::size_t index : moving_slots) {
        const Slot& slot = slots[index];
        if (slot.kind == Slot::Kind::streamed) tiles[index] = input(slot) + first;
        if (slot.kind == Slot::Kind::output) tiles[index] = static_cast<Element*>(writes[slot.buffer]) + first;
        if (slot.kind == Slot::Kind::gathered)
          gather(extents, slot.strides, input(slot), first, length, elements(index));
      }
      const std::int64_t done = moves.empty() ? 0 : run_blocks(moves, operations, tiles.data(), length);
      if (done == length) continue;
      for (const ChainOperation& operation : operations) {
        const auto [a, b, c] = operation.operands;
        operation.loop(elements(a) + done, elements(b) + done, elements(c) + done, elements(operation.result) + done,
                       length - done);
      }
    }
  }

  std::size_t tile_bytes() const { return aligned_size(static_cast<std::size_t>(tile) * element_size); }
  std::size_t share_bytes() const { return slots.size() * tile_bytes(); }

  std::vector<Slot> slots;
  /// Those that are not the same for every tile.
  std::vector<std::size_t> moving_slots;
  std::vector<ChainOperation> operations;
  std::vector<BlockMove> moves;
  Ints extents;
  std::int64_t count = 0;
  std::int64_t tile = 0;
  std::int64_t shares = 1;
  std::size_t element_size = 0;
};

/// After how many elements a strided walk repeats itself.
std::int64_t period_of(const Ints& extents, const Ints& strides) {
  std::int64_t period = 1;
  bool moving = false;
  for (std::size_t loop = 0; loop < extents.size(); ++loop) {
    moving = moving || strides[loop] != 0;
    if (moving) period *= extents[loop];
  }
  return period;
}

class ChainCompiler {
 public:
  ChainCompiler(Scheduler& scheduler, const Group& group)
      : scheduler_(scheduler), group_(group), type_(scheduler.type(group[0]->outputs[0])), layout_(choose_layout()) {}

  void compile() {
    std::vector<std::string> names;
    for (const Instruction* const member : group_) {
      add_operation(*member);
      names.push_back(member->primitive->describe());
    }
    choose_loops();
    allow_in_place();
    if (type_.dtype == DType::float32) kernel_.moves = moves_for(kernel_.operations);
    step_.name = "element-wise " + join(names, ", ");
    step_.writes.push_back(scheduler_.scratch(static_cast<std::size_t>(kernel_.shares) * kernel_.share_bytes()));
    step_.kernel = std::move(kernel_);
    scheduler_.add_step(std::move(step_));
  }

 private:
  Layout choose_layout() const {
    for (const Instruction* const member : group_) {
      for (const ValueId input : member->inputs) {
        const bool is_whole = scheduler_.shape(input) == type_.shape;
        if (is_whole && scheduler_.layout(input) == Layout::channels_last) return Layout::channels_last;
      }
    }
    return Layout::row_major;
  }

  std::size_t slot_of_input(ValueId value) {
    const auto [entry, is_new] = slot_of_.try_emplace(value, kernel_.slots.size());
    if (!is_new) return entry->second;
    Slot slot{Slot::Kind::streamed, step_.reads.size()};
    if (const auto* const scalar = produced_by<Scalar>(scheduler_.program(), value)) {
      slot.kind = Slot::Kind::immediate;
      convert_number(scalar->value, type_.dtype, &slot.immediate);
    } else if (scheduler_.shape(value) == type_.shape) {
      step_.reads.push_back(scheduler_.read(value, layout_));
    } else {
      slot.kind = Slot::Kind::gathered;
      slot.strides = Broadcast(type_.shape).view(scheduler_.shape(value), scheduler_.view(value).strides).strides;
      step_.reads.push_back(scheduler_.read(value));
    }
    kernel_.slots.push_back(std::move(slot));
    return entry->second;
  }

  static void convert_number(double number, DType dtype, void* bits) {
    alignas(std::uint64_t) std::array<std::byte, sizeof(std::uint64_t)> converted{};
    convert(&number, DType::float64, converted.data(), dtype, 1);
    std::memcpy(bits, converted.data(), converted.size());
  }

  void add_operation(const Instruction& member) {
    const Function function = member.as<Elementwise>()->function;
    ChainOperation operation{function, vector_function(function, type_.dtype), {}, 0};
    for (std::size_t index = 0; index < operation.operands.size(); ++index) {
      operation.operands.at(index) = slot_of_input(member.inputs[std::min(index, member.inputs.size() - 1)]);
    }
    const ValueId output = member.outputs[0];
    const auto is_outside = [&](const Instruction* user) { return !std::ranges::binary_search(group_, user); };
    Slot slot;
    if (scheduler_.is_result(output) || std::ranges::any_of(scheduler_.users(output), is_outside)) {
      slot = {Slot::Kind::output, step_.writes.size()};
      operation.is_output = true;
      step_.writes.push_back(scheduler_.define(output, layout_));
    }
    operation.result = slot_of_[output] = kernel_.slots.size();
    kernel_.slots.push_back(std::move(slot));
    kernel_.operations.push_back(operation);
  }

  void choose_loops() {
    std::vector<Slot*> gathered;
    std::vector<Ints> strides;
    for (Slot& slot : kernel_.slots) {
      if (slot.kind != Slot::Kind::gathered) continue;
      gathered.push_back(&slot);
      strides.push_back(slot.strides);
    }
    const Loops loops = coalesce(type_.shape, axis_order(type_.shape.rank(), layout_), strides);
    kernel_.extents = loops.extents;
    kernel_.count = type_.shape.count();
    kernel_.element_size = size_of(type_.dtype);

    // A tile of whole periods makes an operand such as a vector of channels the same in every tile.
    const std::int64_t longest = kernel_.slots.size() <= 8 ? 512 : 256;
    std::int64_t period = 1;
    for (const Ints& each : loops.strides) {
      if (period_of(loops.extents, each) <= 2 * longest) period = std::max(period, period_of(loops.extents, each));
    }
    if (std::lcm(period, whole_blocks) <= 2 * longest) period = std::lcm(period, whole_blocks);
    kernel_.tile = std::min(kernel_.count, std::max(period, longest / period * period));
    for (std::size_t index = 0; index < gathered.size(); ++index) {
      gathered[index]->strides = loops.strides[index];
      if (kernel_.tile % period_of(loops.extents, loops.strides[index]) == 0)
        gathered[index]->kind = Slot::Kind::periodic;
    }
    for (std::size_t index = 0; index < kernel_.slots.size(); ++index) {
      const Slot::Kind kind = kernel_.slots[index].kind;
      if (kind == Slot::Kind::streamed || kind == Slot::Kind::gathered || kind == Slot::Kind::output)
        kernel_.moving_slots.push_back(index);
    }
    kernel_.shares = std::clamp<std::int64_t>(kernel_.count / parallel_grain, 1, scheduler_.threads());
  }

  /// An output may overwrite an input that is only streamed, and that no later operation reads.
  void allow_in_place() {
    std::map<BufferId, std::size_t> last_reader;
    for (std::size_t index = 0; index < kernel_.operations.size(); ++index) {
      for (const std::size_t operand : kernel_.operations[index].operands) {
        const Slot& slot = kernel_.slots[operand];
        if (slot.kind != Slot::Kind::streamed && slot.kind != Slot::Kind::gathered && slot.kind != Slot::Kind::periodic)
          continue;
        std::size_t& last = last_reader[step_.reads[slot.buffer]];
        last = std::max(last, slot.kind == Slot::Kind::streamed ? index : SIZE_MAX);
      }
    }
    for (std::size_t index = 0; index < kernel_.operations.size(); ++index) {
      const Slot& result = kernel_.slots[kernel_.operations[index].result];
      for (const auto& [buffer, last] : last_reader) {
        if (result.kind == Slot::Kind::output && last <= index)
          step_.in_place.emplace_back(step_.writes[result.buffer], buffer);
      }
    }
  }

  Scheduler& scheduler_;
  const Group& group_;
  const TensorType& type_;
  Layout layout_;
  std::unordered_map<ValueId, std::size_t> slot_of_;
  ChainKernel kernel_;
  Step step_;
};

}  // namespace

bool add_chain(Scheduler& scheduler, const Group& group) {
  ChainCompiler(scheduler, group).compile();
  return true;
}

}  // namespace mxcore::cpu_kernels
