#pragma once

#include <cstdint>
#include <string>

#include "core/backends/kernel_options.h"
#include "core/base/options.h"
#include "core/tensor/device.h"

namespace mxcore {

/// Where and how an object computes. Predictors, executors and trainers all have these options.
struct RunSettings {
  void declare(Fields& fields);
  /// Fails if there is no such device.
  Device& find_device() const;
  /// `threads`, or the default if that is 0.
  int thread_count() const;
  /// `precision` as a dtype.
  DType precision_dtype() const;

  std::string device = "cpu";
  std::int64_t threads = 0;
  std::uint64_t seed = 0;
  KernelOptions kernels;
  std::string precision = "float32";
};

}  // namespace mxcore
