#pragma once

#include <cstdint>
#include <string>

#include "core/base/options.h"

namespace mxcore {

/// The user's say in which kernels run. A back end ignores the options that are not about it.
struct KernelOptions {
  void declare(Fields& fields);
  bool operator==(const KernelOptions&) const = default;

  bool winograd = true;
  bool deterministic = true;
  bool tf32 = false;
  bool cudnn_off = false;
  std::string cudnn_tune = "off";
  /// In MiB.
  std::int64_t workspace = 1024;
};

}  // namespace mxcore
