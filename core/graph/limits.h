// How large a graph may be. docs/limits.md states these numbers.
#pragma once

#include <cstddef>

#include "core/base/error.h"

namespace mxcore {

/// Variables count too.
inline constexpr std::size_t most_nodes = 1'000'000;
/// The inputs and outputs of all nodes together. A few bytes of a file can ask for very many outputs.
inline constexpr std::size_t most_operands = 4'000'000;
/// In bytes. A node's name is copied for each reader and each step.
inline constexpr std::size_t longest_name = 16'384;

/// Adds up the parts of a graph, and fails with Fault::unsupported as soon as they are too many.
class GraphSize {
 public:
  void add_nodes(std::size_t count) { add(nodes_, count, most_nodes, "nodes"); }
  void add_operands(std::size_t count) { add(operands_, count, most_operands, "inputs and outputs of nodes"); }

 private:
  static void add(std::size_t& total, std::size_t count, std::size_t limit, std::string_view what) {
    if (count > limit - total) fail(Fault::unsupported, "the graph has more than the limit of {} {}", limit, what);
    total += count;
  }

  std::size_t nodes_ = 0;
  std::size_t operands_ = 0;
};

}  // namespace mxcore
