// The cells of recurrent networks. A GPU's kernels use this too.
#pragma once

#include <cmath>
#include <cstdint>

#include "core/base/host_device.h"

namespace mxcore {

/// With x and h for the products of the input and of the state with their weights, biases included:
enum class Cell : std::uint8_t {
  relu,  ///< state = relu(x + h)
  tanh,  ///< state = tanh(x + h)
  lstm,  ///< Gates i, f, g, o of x + h. cell = sigmoid(f) cell + sigmoid(i) tanh(g); state = sigmoid(o) tanh(cell)
  gru,   ///< Gates r, z, n. r and z are sigmoids of x + h, and n = tanh(x + r h); state = (1 - z) n + z state
};

constexpr std::int64_t gate_count(Cell cell) { return cell == Cell::lstm ? 4 : cell == Cell::gru ? 3 : 1; }

/// Bounds on an LSTM's cell. No gradient passes one that is reached.
struct CellBounds {
  template <class T>
  MXCORE_HOST_DEVICE T clip(T cell) const {
    if (cell >= static_cast<T>(highest)) return static_cast<T>(highest);
    return cell <= static_cast<T>(lowest) || (replaces_nan && std::isnan(cell)) ? static_cast<T>(lowest) : cell;
  }
  template <class T>
  MXCORE_HOST_DEVICE bool is_reached(T clipped) const {
    return clipped <= static_cast<T>(lowest) || clipped >= static_cast<T>(highest);
  }

  double lowest = 0;
  double highest = 0;
  /// Whether NaN becomes `lowest`.
  bool replaces_nan = false;
};

}  // namespace mxcore
