// Pooling with the channels last. A thread takes neighbouring channels of one pixel. For the gradient that is a pixel
// of the data, and it visits the windows that cover it, so that no two threads add to one place.
#include <cmath>
#include <limits>

#include "core/backends/cuda/kernels/divisor.h"
#include "core/backends/cuda/kernels/elements.h"
#include "core/backends/cuda/kernels/makers.h"

namespace mxcore::cuda {
namespace {

constexpr int axes = 3;

/// Coordinates from `first` to before `end`.
struct Box {
  MXCORE_HOST_DEVICE std::int64_t count() const {
    return greater(0, end[0] - first[0]) * greater(0, end[1] - first[1]) * greater(0, end[2] - first[2]);
  }

  std::int64_t first[axes];
  std::int64_t end[axes];
};

struct Pixel {
  std::int64_t sample;
  std::int64_t at[axes];
  std::int64_t pack;
};

/// [batch, three axes, packs of channels]
struct Image {
  MXCORE_HOST_DEVICE Pixel pixel(std::int64_t index) const {
    Division parts = packs.divide(index);
    Pixel found{0, {}, parts.remainder};
    MXCORE_UNROLL
    for (int axis = axes - 1; axis >= 0; --axis) {
      parts = extents[axis].divide(parts.quotient);
      found.at[axis] = parts.remainder;
    }
    found.sample = parts.quotient;
    return found;
  }

  MXCORE_HOST_DEVICE std::int64_t number(const std::int64_t (&at)[axes]) const {
    return (((at[0] * extents[1].value()) + at[1]) * extents[2].value()) + at[2];
  }

  /// Calls `visitor(index, number of the pixel in its sample, coordinates)` in row-major order.
  template <class Visitor>
  MXCORE_HOST_DEVICE void visit(const Box& box, const Pixel& like, const Visitor& visitor) const {
    std::int64_t at[axes];
    for (at[0] = box.first[0]; at[0] < box.end[0]; ++at[0]) {
      for (at[1] = box.first[1]; at[1] < box.end[1]; ++at[1]) {
        MXCORE_NO_UNROLL
        for (at[2] = box.first[2]; at[2] < box.end[2]; ++at[2]) {
          const std::int64_t within = number(at);
          visitor((((like.sample * pixels) + within) * packs.value()) + like.pack, within, at);
        }
      }
    }
  }

  Divisor extents[axes];
  Divisor packs;
  std::int64_t pixels = 1;
};

struct Windows {
  Windows(const core_cuda_pooling& pooling, int lanes) : kind(static_cast<PoolCode>(pooling.kind)) {
    const core_cuda_window& window = pooling.window;
    input.packs = output.packs = Divisor(pooling.channels / lanes);
    for (int axis = 0; axis < axes; ++axis) {
      input.extents[axis] = Divisor(window.input[axis]);
      output.extents[axis] = Divisor(window.output[axis]);
      input.pixels *= window.input[axis];
      output.pixels *= window.output[axis];
      strides[axis] = Divisor(window.stride[axis]);
      kernel[axis] = window.kernel[axis];
      padding[axis] = window.pad_before[axis];
    }
  }

  /// What the window at an output pixel covers of the data.
  MXCORE_HOST_DEVICE Box covered(const std::int64_t (&at)[axes]) const {
    Box box;
    MXCORE_UNROLL
    for (int axis = 0; axis < axes; ++axis) {
      const std::int64_t start = (at[axis] * strides[axis].value()) - padding[axis];
      box.first[axis] = greater(0, start);
      box.end[axis] = lesser(start + kernel[axis], input.extents[axis].value());
    }
    return box;
  }

  /// The windows that cover a pixel of the data.
  MXCORE_HOST_DEVICE Box covering(const std::int64_t (&at)[axes]) const {
    Box box;
    MXCORE_UNROLL
    for (int axis = 0; axis < axes; ++axis) {
      const std::int64_t padded = at[axis] + padding[axis];
      box.first[axis] = padded < kernel[axis] ? 0 : strides[axis].divide(padded - kernel[axis]).quotient + 1;
      box.end[axis] = lesser(strides[axis].divide(padded).quotient + 1, output.extents[axis].value());
    }
    return box;
  }

  template <class T>
  MXCORE_HOST_DEVICE T weight(const std::int64_t (&at)[axes]) const {
    if (kind == PoolCode::mean_of_covered) return 1 / static_cast<T>(greater(1, covered(at).count()));
    return 1 / (static_cast<T>(kernel[0]) * static_cast<T>(kernel[1]) * static_cast<T>(kernel[2]));
  }

  PoolCode kind;
  Image input;
  Image output;
  Divisor strides[axes];
  std::int64_t kernel[axes];
  std::int64_t padding[axes];
};

/// The number of the pixel that has a window's first maximum.
using Choice = std::uint32_t;
constexpr Choice no_choice = std::numeric_limits<Choice>::max();

/// Writes the output, or, if that is null, the choices.
template <class Stored, int Lanes>
struct PoolWindow {
  using T = Real<Stored>;

  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const {
    const Pixel pixel = windows.output.pixel(index);
    const bool takes_maximum = windows.kind == PoolCode::maximum;
    Pack<T, Lanes> result;
    Pack<Choice, Lanes> chosen;
    MXCORE_UNROLL
    for (int lane = 0; lane < Lanes; ++lane) {
      result[lane] = takes_maximum ? std::numeric_limits<float>::lowest() : 0;
      chosen[lane] = no_choice;
    }
    windows.input.visit(windows.covered(pixel.at), pixel, [&](std::int64_t source, std::int64_t number, const auto&) {
      const Pack<T, Lanes> values = converted_pack<T>(load<Pack<Stored, Lanes>>(data, source));
      MXCORE_UNROLL
      for (int lane = 0; lane < Lanes; ++lane) {
        if (!takes_maximum) {
          result[lane] += values[lane];
        } else if (chosen[lane] == no_choice || (!(values[lane] <= result[lane]) && !std::isnan(result[lane]))) {
          result[lane] = values[lane];
          chosen[lane] = static_cast<Choice>(number);
        }
      }
    });
    if (output == nullptr) {
      store(choices, index, chosen);
      return;
    }
    const T weight = takes_maximum ? 1 : windows.weight<T>(pixel.at);
    MXCORE_UNROLL
    for (int lane = 0; lane < Lanes; ++lane) result[lane] *= weight;
    store(output, index, converted_pack<Stored>(result));
  }

  Windows windows;
  const void* data;
  void* output;
  void* choices;
};

template <class Stored, int Lanes>
struct CollectGradient {
  using T = Real<Stored>;

  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const {
    const Pixel pixel = windows.input.pixel(index);
    const auto own = static_cast<Choice>(windows.input.number(pixel.at));
    Pack<T, Lanes> sum{};
    windows.output.visit(windows.covering(pixel.at), pixel, [&](std::int64_t window, std::int64_t, const auto& at) {
      const Pack<T, Lanes> given = converted_pack<T>(load<Pack<Stored, Lanes>>(output_gradient, window));
      if (windows.kind == PoolCode::maximum) {
        const auto chosen = load<Pack<Choice, Lanes>>(choices, window);
        MXCORE_UNROLL
        for (int lane = 0; lane < Lanes; ++lane) sum[lane] += chosen[lane] == own ? given[lane] : 0;
      } else {
        const T weight = windows.weight<T>(at);
        MXCORE_UNROLL
        for (int lane = 0; lane < Lanes; ++lane) sum[lane] += given[lane] * weight;
      }
    });
    store(data_gradient, index, converted_pack<Stored>(sum));
  }

  Windows windows;
  const void* output_gradient;
  const void* choices;
  void* data_gradient;
};

template <class Stored, int Lanes>
std::unique_ptr<Kernel> make_in(const core_cuda_pooling& pooling) {
  const Windows windows(pooling, Lanes);
  const std::int64_t inputs = pooling.batch * windows.input.pixels * windows.input.packs.value();
  const std::int64_t outputs = pooling.batch * windows.output.pixels * windows.output.packs.value();
  using Forward = PoolWindow<Stored, Lanes>;
  if (pooling.pass != CORE_CUDA_GRADIENT) {
    return kernel_of("pooling", 0, [=](const Queue& queue, const core_cuda_operands& operands) {
      launch_each(queue, outputs, Forward{windows, operands.reads[0], operands.writes[0], nullptr});
    });
  }
  const bool chooses = windows.kind == PoolCode::maximum;
  if (chooses && windows.input.pixels >= no_choice)
    throw Failure(CORE_CUDA_REFUSED, "a sample has 2^32 pixels or more");
  const std::size_t choice_bytes = chooses ? static_cast<std::size_t>(outputs) * Lanes * sizeof(Choice) : 0;
  return kernel_of("pooling", choice_bytes, [=](const Queue& queue, const core_cuda_operands& operands) {
    if (chooses) launch_each(queue, outputs, Forward{windows, operands.reads[1], nullptr, operands.workspace});
    launch_each(queue, inputs,
                CollectGradient<Stored, Lanes>{windows, operands.reads[0], operands.workspace, operands.writes[0]});
  });
}

bool is_global(const core_cuda_window& window) {
  for (int axis = 0; axis < axes; ++axis) {
    if (window.output[axis] != 1 || window.kernel[axis] != window.input[axis] || window.pad_before[axis] != 0)
      return false;
  }
  return true;
}

/// One thread for each window would be too few.
std::unique_ptr<Kernel> make_global(const core_cuda_pooling& pooling) {
  const std::int64_t pixels = pooling.window.input[0] * pooling.window.input[1] * pooling.window.input[2];
  const bool takes_maximum = static_cast<PoolCode>(pooling.kind) == PoolCode::maximum;
  const auto reduction = static_cast<std::int32_t>(takes_maximum ? ReductionCode::maximum : ReductionCode::sum);
  return make_reduce({pooling.dtype, pooling.dtype, reduction, 3, {pooling.batch, pixels, pooling.channels}, {0, 1, 0}},
                     takes_maximum ? 1 : pixels);
}

}  // namespace

std::unique_ptr<Kernel> make_pooling(const core_cuda_pooling& pooling) {
  if (pooling.pass != CORE_CUDA_GRADIENT && is_global(pooling.window)) return make_global(pooling);
  return with_floating_pack(static_cast<DType>(pooling.dtype), pooling.channels,
                            [&]<class Stored, int Lanes>() { return make_in<Stored, Lanes>(pooling); });
}

}  // namespace mxcore::cuda
