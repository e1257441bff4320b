// cuDNN can choose and build its plans for a GPU that is only described to it.
#pragma once

#include <string>

#include "core/backends/cuda/plugin/cudnn/engines.h"

namespace mxcore::test {

/// An H100, in the form in which cuDNN saves a device's properties.
inline cuda::cudnn::Target described_gpu() {
  const std::string properties = R"({
    "deviceName": "NVIDIA H100 80GB HBM3", "deviceVer": 900, "driverVer": 13000, "cudaDeviceId": 0, "pciDeviceId": 0,
    "isTccDriver": 0, "supportCoopLaunch": 1, "multiProcessorCount": 132, "warpSize": 32, "maxCtasPerSM": 32,
    "maxGridSize": [2147483647, 65535, 65535], "maxBlockSize": [1024, 1024, 64], "maxThreadsPerBlock": 1024,
    "maxThreadsPerSM": 2048, "regsPerBlock": 65536, "maxRegistersPerSM": 65536, "maxSharedMemoryPerBlock": 49152,
    "maxSharedMemoryPerBlockOptin": 232448, "reservedSharedMemoryPerBlock": 1024, "l2CacheSize": 52428800,
    "totalGlobalMem": 85899345920, "smClockRateKHz": 1980000, "memClockRateKHz": 2619000})";
  return {.properties = cuda::cudnn::Descriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
                            .set(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, std::ssize(properties) + 1,
                                 properties.c_str())
                            .finalize()};
}

}  // namespace mxcore::test
