// Runs a chain of float32 functions on blocks of eight vectors, which stay in registers from one function to the next.
//
// That saves most loads and stores, and it walks all operands together, so that waiting for memory overlaps with the
// arithmetic. Each function rounds as it does alone.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/backends/cpu/vector_math.h"

namespace mxcore::cpu_kernels {

/// One function of a chain. Its operands and its result are numbers of tiles, and the last operand fills the list.
struct ChainOperation {
  Function function;
  VectorFunction loop;
  std::array<std::size_t, 3> operands;
  std::size_t result;
  /// Whether anything outside the chain reads the result.
  bool is_output = false;
};

/// What is done to the block that the registers hold.
struct BlockMove {
  /// The reversed functions take the block as their second operand.
  enum class Code : std::uint8_t {
    load,
    store,
    call,  ///< Runs an operation's loop from memory to memory, and loads the result.
    negate,
    abs,
    relu,
    sqrt,
    add,
    subtract,
    reversed_subtract,
    multiply,
    divide,
    reversed_divide,
    maximum,
    minimum,
    gate,
    reversed_gate,
    leaky,
  };
  Code code;
  /// A tile; for a call, an operation.
  std::size_t operand;
};

/// A whole number of blocks on every instruction set.
inline constexpr std::int64_t whole_blocks = 128;

/// None if they would save nothing.
std::vector<BlockMove> moves_for(std::span<const ChainOperation> operations);

/// Computes the outputs for the whole blocks among `count` elements, and returns how many elements those have.
std::int64_t run_blocks(std::span<const BlockMove> moves, std::span<const ChainOperation> operations,
                        void* const* tiles, std::int64_t count);

}  // namespace mxcore::cpu_kernels
