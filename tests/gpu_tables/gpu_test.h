#pragma once

#include <gtest/gtest.h>

#include "core/tensor/device.h"

namespace mxcore::test {

/// Runs on the plug-in that MXCORE_CUDA_PLUGIN names, and skips if that finds no GPU. Without the variable it runs on
/// the test plug-in, and fails if that is missing.
class GpuTest : public testing::Test {
 protected:
  void SetUp() override;

  static Device& gpu();
};

}  // namespace mxcore::test
