// Counters and random numbers.
#include "core/backends/cuda/kernels/elements.h"
#include "core/backends/cuda/kernels/makers.h"
#include "core/base/normal_values.h"

namespace mxcore::cuda {
namespace {

struct Count {
  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const { write_as(output, dtype, index, index); }

  DType dtype;
  void* output;
};

/// A thread makes the four numbers of one block of the stream.
template <bool IsNormal>
struct Draw {
  static constexpr int lanes = 4;

  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const {
    const RandomBlock bits = philox(load<std::uint64_t>(key), static_cast<std::uint64_t>(index), random.lane);
    Pack<float, lanes> values;
    if constexpr (IsNormal) {
      const std::array<float, lanes> normals = normals_from_bits(bits);
      values = {{normals[0], normals[1], normals[2], normals[3]}};
    } else {
      MXCORE_UNROLL
      for (int lane = 0; lane < lanes; ++lane) values[lane] = uniform_from_bits(bits[lane]);
    }
    const std::int64_t left = random.count - (index * lanes);
    if (left >= lanes) {
      store(output, index, values);
      return;
    }
    MXCORE_UNROLL
    for (int lane = 0; lane < lanes; ++lane) {
      if (lane < left) store(output, (index * lanes) + lane, values[lane]);
    }
  }

  core_cuda_random random;
  const void* key;
  void* output;
};

template <class Body>
std::unique_ptr<Kernel> make_draws(const core_cuda_random& random) {
  return kernel_of("philox", 0, [random](const Queue& queue, const core_cuda_operands& operands) {
    launch_each(queue, divide_up(random.count, Body::lanes), Body{random, operands.reads[0], operands.writes[0]});
  });
}

}  // namespace

std::unique_ptr<Kernel> make_iota(const core_cuda_iota& iota) {
  return kernel_of("iota", 0, [iota](const Queue& queue, const core_cuda_operands& operands) {
    launch_each(queue, iota.count, Count{static_cast<DType>(iota.dtype), operands.writes[0]});
  });
}

std::unique_ptr<Kernel> make_random(const core_cuda_random& random) {
  return random.distribution == normal_code ? make_draws<Draw<true>>(random) : make_draws<Draw<false>>(random);
}

}  // namespace mxcore::cuda
