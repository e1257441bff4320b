#include <cmath>

#include "core/backends/cuda/kernels/launch.h"
#include "core/backends/cuda/plugin/variances.h"

namespace mxcore::cuda {
namespace {

struct Invert {
  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const {
    inverses[index] = static_cast<float>(1 / std::sqrt(variances[index] + epsilon));
  }

  double epsilon;
  const float* variances;
  float* inverses;
};

struct Recover {
  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const {
    const double inverse = inverses[index];
    const double variance = (1 / (inverse * inverse)) - epsilon;
    variances[index] = static_cast<float>(variance < 0 ? 0 : variance);
  }

  double epsilon;
  const float* inverses;
  float* variances;
};

}  // namespace

void invert_deviations(const Queue& queue, std::int64_t count, double epsilon, const float* variances,
                       float* inverses) {
  launch_each(queue, count, Invert{epsilon, variances, inverses});
}

void recover_variances(const Queue& queue, std::int64_t count, double epsilon, const float* inverses,
                       float* variances) {
  launch_each(queue, count, Recover{epsilon, inverses, variances});
}

}  // namespace mxcore::cuda
