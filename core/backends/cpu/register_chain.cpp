#include "core/backends/cpu/register_chain.h"

#include <algorithm>
#include <optional>

#include "core/backends/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/backends/cpu/register_chain.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "core/backends/cpu/arithmetic-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace mxcore::cpu_kernels::HWY_NAMESPACE {
namespace {

class Block {
 public:
  static constexpr int vectors = 8;
  static constexpr std::int64_t length = vectors * lanes;
  static_assert(whole_blocks % length == 0);

  HWY_INLINE void read(const float* from) {
    UNROLLED for (int each = 0; each < vectors; ++each) held_[each] = load(from + (each * lanes));
  }
  HWY_INLINE void write(float* to) const {
    UNROLLED for (int each = 0; each < vectors; ++each) store(held_[each], to + (each * lanes));
  }
  template <Function function, bool reversed = false>
  HWY_INLINE void apply(const float* other) {
    UNROLLED for (int each = 0; each < vectors; ++each) {
      const Vector operand = arity(function) == 1 ? held_[each] : load(other + (each * lanes));
      held_[each] = reversed ? arithmetic<function>(operand, held_[each]) : arithmetic<function>(held_[each], operand);
    }
  }

 private:
  Vector held_[vectors]{};
};

std::int64_t interpret(std::span<const BlockMove> moves, std::span<const ChainOperation> operations, void* const* tiles,
                       std::int64_t count) {
  using Code = BlockMove::Code;
  Block block;
  std::int64_t first = 0;
  const auto at = [&](std::size_t tile) { return static_cast<float*>(tiles[tile]) + first; };
  for (; first + Block::length <= count; first += Block::length) {
    for (const auto [code, operand] : moves) {
      // clang-format off
      switch (code) {
        case Code::load: block.read(at(operand)); break;
        case Code::store: block.write(at(operand)); break;
        case Code::negate: block.apply<Function::negate>(nullptr); break;
        case Code::abs: block.apply<Function::abs>(nullptr); break;
        case Code::relu: block.apply<Function::relu>(nullptr); break;
        case Code::sqrt: block.apply<Function::sqrt>(nullptr); break;
        case Code::add: block.apply<Function::add>(at(operand)); break;
        case Code::subtract: block.apply<Function::subtract>(at(operand)); break;
        case Code::reversed_subtract: block.apply<Function::subtract, true>(at(operand)); break;
        case Code::multiply: block.apply<Function::multiply>(at(operand)); break;
        case Code::divide: block.apply<Function::divide>(at(operand)); break;
        case Code::reversed_divide: block.apply<Function::divide, true>(at(operand)); break;
        case Code::maximum: block.apply<Function::maximum>(at(operand)); break;
        case Code::minimum: block.apply<Function::minimum>(at(operand)); break;
        case Code::gate: block.apply<Function::gate>(at(operand)); break;
        case Code::reversed_gate: block.apply<Function::gate, true>(at(operand)); break;
        case Code::leaky: block.apply<Function::leaky>(at(operand)); break;
        // clang-format on
        case Code::call: {
          const ChainOperation& called = operations[operand];
          called.loop(at(called.operands[0]), at(called.operands[1]), at(called.operands[2]), at(called.result),
                      Block::length);
          block.read(at(called.result));
        }
      }
    }
  }
  return first;
}

}  // namespace
}  // namespace mxcore::cpu_kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mxcore::cpu_kernels {
namespace {

HWY_EXPORT(interpret);

using Code = BlockMove::Code;

/// The codes for a function whose first operand is held, and whose second is.
struct Forms {
  Function function;
  Code first;
  std::optional<Code> second;
};
constexpr std::array all_forms = {
    Forms{Function::negate, Code::negate},
    Forms{Function::abs, Code::abs},
    Forms{Function::relu, Code::relu},
    Forms{Function::sqrt, Code::sqrt},
    Forms{Function::add, Code::add, Code::add},
    Forms{Function::subtract, Code::subtract, Code::reversed_subtract},
    Forms{Function::multiply, Code::multiply, Code::multiply},
    Forms{Function::divide, Code::divide, Code::reversed_divide},
    Forms{Function::maximum, Code::maximum},
    Forms{Function::minimum, Code::minimum},
    Forms{Function::gate, Code::gate, Code::reversed_gate},
    Forms{Function::leaky, Code::leaky},
};

}  // namespace

std::vector<BlockMove> moves_for(std::span<const ChainOperation> operations) {
  std::vector<BlockMove> moves;
  std::vector<std::size_t> read;
  const auto add = [&](Code code, std::size_t tile) {
    moves.push_back({code, tile});
    read.push_back(tile);
  };
  std::size_t inlined = 0;
  for (std::size_t index = 0; index < operations.size(); ++index) {
    const ChainOperation& operation = operations[index];
    const auto* const forms = std::ranges::find(all_forms, operation.function, &Forms::function);
    if (forms == all_forms.end()) {
      moves.push_back({Code::call, index});
      read.insert(read.end(), operation.operands.begin(), operation.operands.end());
      continue;
    }
    const auto is_held = [&](std::size_t side) {
      return index > 0 && operations[index - 1].result == operation.operands.at(side);
    };
    if (forms->second && is_held(1)) {
      add(*forms->second, operation.operands[0]);
    } else {
      if (!is_held(0)) add(Code::load, operation.operands[0]);
      arity(operation.function) == 1 ? moves.push_back({forms->first, 0}) : add(forms->first, operation.operands[1]);
    }
    moves.push_back({Code::store, operation.result});
    if (operation.is_output) read.push_back(operation.result);
    ++inlined;
  }
  if (inlined < 2) return {};
  std::erase_if(moves, [&](BlockMove move) {
    return move.code == Code::store && std::ranges::find(read, move.operand) == read.end();
  });
  return moves;
}

std::int64_t run_blocks(std::span<const BlockMove> moves, std::span<const ChainOperation> operations,
                        void* const* tiles, std::int64_t count) {
  return HWY_DYNAMIC_DISPATCH(interpret)(moves, operations, tiles, count);
}

}  // namespace mxcore::cpu_kernels
#endif
