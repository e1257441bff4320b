// Our calls of the real cuDNN and cuBLASLt. The few functions that need a GPU have stand-ins, of which the product's
// learns its problem from cuBLASLt's own descriptors.
#include <cublasLt.h>
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <numeric>
#include <string>

#include "core/backends/cuda/kernels/makers.h"
#include "core/backends/cuda/plugin/cublas.h"
#include "core/backends/cuda/plugin/cudnn/layers.h"
#include "core/backends/cuda/plugin/cudnn_kernels.h"
#include "core/backends/cuda/plugin/entry.h"
#include "tests/cuda/described_gpu.h"

extern "C" const core_cuda* core_cuda_plugin();

/// The linker puts this in place of cudaMemcpyAsync.
// NOLINTNEXTLINE(misc-use-internal-linkage): other files reach it by the name in quotes.
cudaError_t copy_on_host(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                         cudaStream_t stream) asm("__wrap_cudaMemcpyAsync");

cudaError_t copy_on_host(void* to, const void* from, std::size_t bytes, cudaMemcpyKind /*kind*/,
                         cudaStream_t /*stream*/) {
  std::memcpy(to, from, bytes);
  return cudaSuccess;
}

namespace mxcore::test {
namespace {

using namespace cuda;

constexpr std::uint64_t plenty = 1 << 30;

struct Readers {
  Library library = Library::load("libcublasLt.so.13");
  MXCORE_FUNCTION(of_layout, cublasLtMatrixLayoutGetAttribute);
  MXCORE_FUNCTION(of_product, cublasLtMatmulDescGetAttribute);
};

template <class T, class Reader, class Handle, class Attribute>
T read(const Reader& reader, Handle handle, Attribute attribute) {
  T value{};
  std::size_t written = 0;
  EXPECT_EQ(reader.unchecked(handle, attribute, static_cast<void*>(&value), sizeof(T), &written),
            CUBLAS_STATUS_SUCCESS);
  return value;
}

/// What cuBLASLt takes a layout to mean.
struct Matrices {
  Matrices(const Readers& readers, cublasLtMatrixLayout_t layout, std::int32_t operation = CUBLAS_OP_N)
      : rows(read<std::int64_t>(readers.of_layout, layout, CUBLASLT_MATRIX_LAYOUT_ROWS)),
        columns(read<std::int64_t>(readers.of_layout, layout, CUBLASLT_MATRIX_LAYOUT_COLS)),
        across(read<std::int64_t>(readers.of_layout, layout, CUBLASLT_MATRIX_LAYOUT_LD)),
        between(read<std::int64_t>(readers.of_layout, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)),
        batch(read<std::int32_t>(readers.of_layout, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)) {
    EXPECT_GE(across, rows);
    if (operation == CUBLAS_OP_N) return;
    std::swap(rows, columns);
    std::swap(down, across);
  }

  std::int64_t at(std::int64_t member, std::int64_t row, std::int64_t column) const {
    return (member * between) + (row * down) + (column * across);
  }

  std::int64_t rows;
  std::int64_t columns;
  std::int64_t down = 1;
  std::int64_t across;
  std::int64_t between;
  std::int32_t batch;
};

std::int32_t last_compute_type = 0;
/// Whether the stand-in's algorithm takes an addend that is not its result.
std::int32_t adds_out_of_place = 1;

cublasStatus_t tell_capability(const cublasLtMatmulAlgo_t* /*algorithm*/, cublasLtMatmulAlgoCapAttributes_t name,
                               void* value, std::size_t bytes, std::size_t* written) {
  EXPECT_EQ(name, CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT);
  EXPECT_EQ(bytes, sizeof(adds_out_of_place));
  *static_cast<std::int32_t*>(value) = adds_out_of_place;
  *written = bytes;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t multiply(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t product, const void* alpha, const void* a,
                        cublasLtMatrixLayout_t a_layout, const void* b, cublasLtMatrixLayout_t b_layout,
                        const void* beta, const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                        cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* /*algorithm*/, void* /*workspace*/,
                        std::size_t /*workspace_bytes*/, cudaStream_t /*stream*/) {
  const Readers readers;
  const auto setting = [&](auto attribute) { return read<std::int32_t>(readers.of_product, product, attribute); };
  const Matrices left(readers, a_layout, setting(CUBLASLT_MATMUL_DESC_TRANSA));
  const Matrices right(readers, b_layout, setting(CUBLASLT_MATMUL_DESC_TRANSB));
  const Matrices addend(readers, c_layout);
  const Matrices result(readers, d_layout);
  if (left.rows != result.rows || left.columns != right.rows || right.columns != result.columns) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  if (c != d && adds_out_of_place == 0) return CUBLAS_STATUS_NOT_SUPPORTED;
  last_compute_type = setting(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE);
  const void* const bias = read<const void*>(readers.of_product, product, CUBLASLT_MATMUL_DESC_BIAS_POINTER);
  const bool has_bias = setting(CUBLASLT_MATMUL_DESC_EPILOGUE) == CUBLASLT_EPILOGUE_BIAS;
  const auto compute = [&]<class T>(T* sums) {
    const auto of = [](const void* elements, std::int64_t at) { return static_cast<const T*>(elements)[at]; };
    for (std::int64_t index = 0; index < result.batch * result.rows * result.columns; ++index) {
      const std::int64_t row = index % result.rows;
      const std::int64_t column = index / result.rows % result.columns;
      const std::int64_t member = index / result.rows / result.columns;
      T sum = 0;
      for (std::int64_t at = 0; at < left.columns; ++at) {
        sum += of(a, left.at(member, row, at)) * of(b, right.at(member, at, column));
      }
      sums[result.at(member, row, column)] =
          (of(alpha, 0) * sum) + (of(beta, 0) * of(c, addend.at(member, row, column))) + (has_bias ? of(bias, row) : 0);
    }
  };
  setting(CUBLASLT_MATMUL_DESC_SCALE_TYPE) == CUDA_R_64F ? compute(static_cast<double*>(d))
                                                         : compute(static_cast<float*>(d));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t suggest(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t /*product*/, cublasLtMatrixLayout_t /*a*/,
                       cublasLtMatrixLayout_t /*b*/, cublasLtMatrixLayout_t /*c*/, cublasLtMatrixLayout_t /*d*/,
                       cublasLtMatmulPreference_t /*preference*/, int /*room*/,
                       cublasLtMatmulHeuristicResult_t* results, int* count) {
  *results = {};
  *count = 1;
  return CUBLAS_STATUS_SUCCESS;
}

template <class Status, class... Parameters>
Status succeed(Parameters... /*arguments*/) {
  return Status{};
}

/// What cuDNN was last given as the factor of a convolution's old result, and as the addresses of a launch.
float last_beta = -1;
std::vector<void*> last_addresses;

const void* load_library(const char* name) {
  const char* const toolkit = std::getenv("CUDA_PATH");
  return dlopen((toolkit != nullptr ? std::string(toolkit) + "/lib/" + name : name).c_str(), RTLD_LAZY);
}

cudnnStatus_t note_attribute(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name,
                             cudnnBackendAttributeType_t type, std::int64_t count, const void* values) {
  static auto* const real = reinterpret_cast<decltype(&cudnnBackendSetAttribute)>(
      dlsym(const_cast<void*>(load_library("libcudnn.so.9")), "cudnnBackendSetAttribute"));
  if (name == CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS) {
    last_addresses.assign(static_cast<void* const*>(values), static_cast<void* const*>(values) + count);
  } else if (name == CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA ||
             name == CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA ||
             name == CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA) {
    last_beta = type == CUDNN_TYPE_FLOAT ? *static_cast<const float*>(values) : -1;
  }
  return real(descriptor, name, type, count, values);
}

#define STAND_IN(symbol, function) {#symbol, reinterpret_cast<void*>(static_cast<decltype(&(symbol))>(function))}

void* find_symbol(const void* library, const char* name) {
  static const std::map<std::string, void*> stand_ins = {
      STAND_IN(cublasLtCreate, succeed<cublasStatus_t>),  STAND_IN(cublasLtDestroy, succeed<cublasStatus_t>),
      STAND_IN(cublasLtMatmulAlgoGetHeuristic, suggest),  STAND_IN(cublasLtMatmul, multiply),
      STAND_IN(cudnnSetStream, succeed<cudnnStatus_t>),   STAND_IN(cudnnBackendExecute, succeed<cudnnStatus_t>),
      STAND_IN(cudnnBackendSetAttribute, note_attribute), STAND_IN(cublasLtMatmulAlgoCapGetAttribute, tell_capability)};
  void* const real = dlsym(const_cast<void*>(library), name);
  const auto found = stand_ins.find(name);
  return real != nullptr && found != stand_ins.end() ? found->second : real;
}

class Libraries : public testing::Test {
 protected:
  Libraries() {
    static constexpr core_cuda_host host{sizeof(core_cuda_host), load_library, find_symbol};
    Library::use_host(host);
  }
};

TEST_F(Libraries, HaveEveryFunctionThatWeCall) {
  EXPECT_EQ(cublas_version() / 10000, 13);
  EXPECT_EQ(cudnn_version() / 10000, 9);
  EXPECT_EQ(nccl_version() / 10000, 2);
  EXPECT_THROW(Library::load("libcudnn.so.9").find("cudnnAbsent"), Failure);
}

TEST_F(Libraries, TheTableHasNoGap) {
  const auto* const first = reinterpret_cast<void* const*>(&core_cuda_plugin()->last_error);
  const auto* const end = reinterpret_cast<void* const*>(core_cuda_plugin() + 1);
  EXPECT_EQ(std::count(first, end, nullptr), 0);
}

template <class T>
void expect_row_major_product(core_cuda_matmul matmul) {
  matmul.dtype = static_cast<std::int32_t>(dtype_of<T>());
  const auto counting = [](std::int64_t count, T first) {
    std::vector<T> values(count);
    std::iota(values.begin(), values.end(), first);
    return values;
  };
  const std::int64_t m = matmul.m;
  const std::int64_t n = matmul.n;
  const std::int64_t k = matmul.k;
  std::vector<T> left = counting(matmul.batch * m * k, -5);
  std::vector<T> right = counting(matmul.batch * k * n, -9);
  std::vector<T> bias = counting(n, 100);
  std::vector<T> addend = counting(matmul.batch * m * n, 1000);
  std::vector<T> expected;
  for (std::int64_t index = 0; index < matmul.batch * m * n; ++index) {
    const std::int64_t member = index / n / m;
    const std::int64_t row = index / n % m;
    const std::int64_t column = index % n;
    T sum = (matmul.epilogue.has_bias * bias[column]) + (matmul.epilogue.has_addend * addend[index]);
    for (std::int64_t at = 0; at < k; ++at) {
      sum += left[(member * m * k) + (matmul.left_transposed != 0 ? (at * m) + row : (row * k) + at)] *
             right[(member * k * n) + (matmul.right_transposed != 0 ? (column * k) + at : (at * n) + column)];
    }
    expected.push_back(sum);
  }
  std::vector<void*> reads{left.data(), right.data()};
  if (matmul.epilogue.has_bias != 0) reads.push_back(bias.data());
  if (matmul.epilogue.has_addend != 0) reads.push_back(addend.data());
  std::vector<T> product(expected.size(), 7);
  void* const writes = product.data();
  const auto library = make_cublas();
  make_product_kernel(CORE_CUDA_MATMUL, &matmul, {}, *library)->launch({}, {reads.data(), &writes, reads.size(), 1});
  EXPECT_EQ(product, expected);
}

TEST_F(Libraries, CublasIsToldOfTheProductThatWeMean) {
  for (int choice = 0; choice < 32; ++choice) {
    SCOPED_TRACE(choice);
    const core_cuda_matmul matmul{.left_transposed = choice % 2,
                                  .right_transposed = choice / 2 % 2,
                                  .batch = 1 + (choice / 4 % 2),
                                  .m = 3,
                                  .n = 5,
                                  .k = 4,
                                  .epilogue = {.has_bias = choice / 8 % 2, .has_addend = choice / 16}};
    expect_row_major_product<float>(matmul);
    EXPECT_EQ(last_compute_type, CUBLAS_COMPUTE_32F);
    expect_row_major_product<double>(matmul);
    EXPECT_EQ(last_compute_type, CUBLAS_COMPUTE_64F);
  }
}

TEST_F(Libraries, AnAlgorithmThatAddsOnlyInPlaceGetsACopyOfTheAddend) {
  adds_out_of_place = 0;
  const core_cuda_matmul matmul{.batch = 2, .m = 3, .n = 5, .k = 4, .epilogue = {.has_addend = 1}};
  expect_row_major_product<float>(matmul);
  expect_row_major_product<double>(matmul);
  adds_out_of_place = 1;
}

TEST_F(Libraries, CublasUsesTf32WhenAsked) {
  const auto library = make_cublas();
  float number = 1;
  library->plan({.m = 1, .n = 1, .k = 1, .a = {1}, .b = {1}, .d = {1}}, {.tf32 = 1})
      ->run({}, {.a = &number, .b = &number, .d = &number}, nullptr);
  EXPECT_EQ(last_compute_type, CUBLAS_COMPUTE_32F_FAST_TF32);
}

core_cuda_convolution layer(DType dtype, core_cuda_convolution_pass pass, core_cuda_epilogue epilogue = {}) {
  return {.dtype = static_cast<std::int32_t>(dtype),
          .pass = pass,
          .batch = 32,
          .channels = 64,
          .filters = 128,
          .groups = 1,
          .window = {.rank = 2,
                     .input = {56, 40, 1},
                     .output = {56, 40, 1},
                     .kernel = {3, 3, 1},
                     .stride = {1, 1, 1},
                     .dilation = {1, 1, 1},
                     .pad_before = {1, 1, 0},
                     .pad_after = {1, 1, 0}},
          .epilogue = epilogue};
}

/// The first layer of a ResNet.
core_cuda_convolution stem(core_cuda_convolution_pass pass) {
  core_cuda_convolution made = layer(DType::float32, pass);
  made.channels = 3;
  made.filters = 64;
  made.window = {2, {224, 224, 1}, {112, 112, 1}, {7, 7, 1}, {2, 2, 1}, {1, 1, 1}, {3, 3, 0}, {3, 3, 0}};
  return made;
}

std::vector<std::string> engines_for(const core_cuda_convolution& convolution, const core_cuda_options& options) {
  std::vector<std::string> names;
  for (const auto& kernel : cudnn::make_convolutions(described_gpu(), convolution, options)) {
    names.push_back(kernel->name);
    if (options.cudnn_tune == CORE_CUDA_TUNE_FASTEST) continue;
    EXPECT_LE(kernel->workspace_bytes, options.workspace_limit);
  }
  return names;
}

constexpr core_cuda_convolution_pass passes[] = {CORE_CUDA_OUTPUT, CORE_CUDA_DATA_GRADIENT, CORE_CUDA_WEIGHT_GRADIENT};

TEST_F(Libraries, CudnnHasADeterministicEngineForEachTypeAndPass) {
  for (const DType dtype : {DType::float32, DType::float64, DType::float16, DType::bfloat16}) {
    for (const auto pass : passes) {
      for (const int tf32 : {0, 1}) {
        const auto names =
            engines_for(layer(dtype, pass), {.deterministic = 1, .tf32 = tf32, .workspace_limit = plenty});
        ASSERT_EQ(names.size(), 1U);
        if (dtype == DType::float64) continue;
        EXPECT_EQ(names[0].ends_with("tensor cores"), dtype != DType::float32 || tf32 == 1) << names[0];
      }
    }
  }
}

TEST_F(Libraries, CudnnTakesEachRankAndUnevenWindows) {
  for (const core_cuda_window& window : std::initializer_list<core_cuda_window>{
           {1, {50, 1, 1}, {24, 1, 1}, {3, 1, 1}, {2, 1, 1}, {1, 1, 1}},
           {2, {20, 21, 1}, {10, 19, 1}, {3, 2, 1}, {2, 1, 1}, {1, 3, 1}, {0, 1, 0}, {1, 0, 0}},
           {3, {8, 9, 10}, {8, 4, 9}, {3, 3, 2}, {1, 2, 1}, {1, 1, 1}, {1, 0, 0}, {1, 0, 0}}}) {
    for (const auto pass : passes) {
      core_cuda_convolution convolution = layer(DType::float16, pass);
      convolution.window = window;
      EXPECT_EQ(engines_for(convolution, {.deterministic = 1, .workspace_limit = plenty}).size(), 1U);
    }
  }
}

TEST_F(Libraries, CudnnRefusesAShapeThatItDoesNotInfer) {
  for (const int error : {-1, 1}) {
    for (const auto pass : passes) {
      core_cuda_convolution convolution = layer(DType::float32, pass);
      convolution.window.output[1] += error;
      EXPECT_THROW(engines_for(convolution, {.workspace_limit = plenty}), Failure);
    }
    core_cuda_pooling pooling{.kind = static_cast<std::int32_t>(PoolCode::mean_of_window),
                              .batch = 2,
                              .channels = 8,
                              .window = layer(DType::float32, CORE_CUDA_OUTPUT).window};
    EXPECT_NO_THROW(cudnn::PoolingDescriptors{pooling});
    pooling.window.output[0] += error;
    EXPECT_THROW(cudnn::PoolingDescriptors{pooling}, Failure);
  }
}

TEST_F(Libraries, OptionsNarrowTheEngines) {
  const core_cuda_convolution convolution = stem(CORE_CUDA_DATA_GRADIENT);
  core_cuda_options options{.cudnn_tune = CORE_CUDA_TUNE_LIMITED_WORKSPACE, .workspace_limit = plenty};
  const auto all = engines_for(convolution, options);
  options.deterministic = 1;
  const auto deterministic = engines_for(convolution, options);
  options.workspace_limit = 0;
  const auto frugal = engines_for(convolution, options);
  EXPECT_GT(all.size(), deterministic.size());
  EXPECT_GT(deterministic.size(), frugal.size());
  options.cudnn_tune = CORE_CUDA_TUNE_FASTEST;
  EXPECT_EQ(engines_for(convolution, options), deterministic);
}

TEST_F(Libraries, CudnnFusesAnEpilogueThatHasABias) {
  for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16}) {
    for (int choice = 0; choice < 8; ++choice) {
      const core_cuda_epilogue epilogue{choice % 2, choice / 2 % 2, choice / 4};
      const auto names = engines_for(layer(dtype, CORE_CUDA_OUTPUT, epilogue), {.workspace_limit = plenty});
      EXPECT_EQ(names.at(0).find("fused") != std::string::npos, epilogue.has_bias == 1) << names[0];
    }
  }
}

TEST_F(Libraries, APlanThatAddsIsNotOneThatWrites) {
  int first = 0;
  int second = 0;
  int result = 0;
  void* const operands[] = {&first, &second, &result};
  for (const auto pass : passes) {
    for (const int adds : {0, 1}) {
      cudnn::make_convolution(described_gpu(), layer(DType::bfloat16, pass, {.has_addend = adds}),
                              {.workspace_limit = plenty})
          ->launch({}, {operands, &operands[2], 2U + adds, 1});
      EXPECT_EQ(last_addresses, std::vector<void*>(operands, operands + 3));
      EXPECT_EQ(last_beta, adds);
    }
  }
}

}  // namespace
}  // namespace mxcore::test
