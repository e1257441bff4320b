// Convolution as matrix products, a chunk of the output's positions at a time. A position's column holds what its
// window covers, as [groups, taps, channels of a group], so each group is one member of a batch of products.
#include <string>

#include "core/backends/cuda/kernels/convolution_taps.h"
#include "core/backends/cuda/kernels/products.h"

namespace mxcore::cuda {
namespace {

/// Copies a Unit of a group's channels into the columns.
template <class Unit>
struct FillColumns {
  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const {
    const Division unit = units.divide(index);
    const Division tap = tap_count.divide(unit.quotient);
    const Division group = groups.divide(tap.quotient);
    const std::int64_t pixel = taps.pixel_at(first + group.quotient, tap.remainder);
    const std::int64_t source = (((pixel * groups.value()) + group.remainder) * units.value()) + unit.remainder;
    store(columns, index, pixel < 0 ? Unit{} : load<Unit>(data, source));
  }

  ConvolutionTaps taps;
  Divisor units;
  Divisor tap_count;
  Divisor groups;
  std::int64_t first;
  const void* data;
  void* columns;
};

/// Each element of the data's gradient collects its own terms, so there are no atomics.
template <class Stored>
struct SumColumns {
  MXCORE_HOST_DEVICE void operator()(std::int64_t turn) const {
    const std::int64_t index = first_element + turn;
    const Division place = channels.divide(index);
    const Division group = group_channels.divide(place.remainder);
    const Real<Stored>* const own = columns + (group.quotient * sizes.depth) + group.remainder;
    Real<Stored> sum = 0;
    taps.for_each_position(place.quotient, [&](std::int64_t tap, std::int64_t position) {
      if (position < first || position >= end) return;
      sum += own[((position - first) * sizes.groups * sizes.depth) + (tap * sizes.group_channels)];
    });
    gradient[index] = epilogue.applied<Stored>(sum, index, 0);
  }

  ConvolutionTaps taps;
  ConvolutionSizes sizes;
  Divisor channels;
  Divisor group_channels;
  std::int64_t first;
  std::int64_t end;
  std::int64_t first_element;
  Epilogue epilogue;
  const Real<Stored>* columns;
  Stored* gradient;
};

template <class Stored>
struct Narrow {
  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const {
    output[index] = epilogue.applied<Stored>(sums[index], index, 0);
  }

  Epilogue epilogue;
  const Real<Stored>* sums;
  Stored* output;
};

class ColumnConvolution : public ProductKernel {
 protected:
  struct Chunk {
    std::int64_t first;
    std::int64_t end;
    const Gemm* gemm;
  };

  ColumnConvolution(const core_cuda_convolution& convolution, const ProductSettings& settings)
      : has_(convolution.epilogue),
        dtype_(static_cast<DType>(convolution.dtype)),
        sizes_(convolution),
        taps_(convolution.window),
        is_pointwise_(sizes_.taps == 1),
        column_matrices_{sizes_.groups * sizes_.depth, sizes_.depth},
        weight_matrices_{sizes_.depth, sizes_.group_filters * sizes_.depth},
        output_matrices_{sizes_.filters, sizes_.group_filters} {
    const core_cuda_window& window = convolution.window;
    for (int axis = 0; axis < 3; ++axis) {
      is_pointwise_ &= window.stride[axis] == 1 && window.pad_before[axis] == 0 && window.pad_after[axis] == 0;
    }
    name = std::string(settings.library.name()) + (is_pointwise_ ? " pointwise convolution" : " column convolution");
    chunk_ = sizes_.positions;
    if (is_pointwise_) return;
    // Whole tiles, which also keep each chunk aligned. Larger chunks than the bound would be no faster.
    constexpr std::int64_t tile = 64;
    const auto budget = static_cast<std::int64_t>(std::min<std::uint64_t>(settings.options.workspace_limit, 128 << 20));
    const std::int64_t column_bytes =
        column_matrices_.leading *
        element_bytes(convolution.pass == CORE_CUDA_DATA_GRADIENT ? real_dtype(dtype_) : dtype_);
    chunk_ = lesser(chunk_, greater(budget / column_bytes / tile, 1) * tile);
    columns_ = add_workspace(chunk_ * column_bytes);
  }

  static GemmMatrices transposed(GemmMatrices matrices) { return {matrices.leading, matrices.batch_stride, true}; }

  /// `problem_for(positions, is_first)`. False only if that has a bias.
  template <class ProblemFor>
  bool plan_chunks(const ProductSettings& settings, const ProblemFor& problem_for) {
    const std::int64_t rest = sizes_.positions % chunk_;
    first_ = plan(settings, problem_for(chunk_, true));
    middle_ = sizes_.positions >= 2 * chunk_ ? plan(settings, problem_for(chunk_, false)) : first_;
    last_ = rest != 0 ? plan(settings, problem_for(rest, false)) : first_;
    return first_ != nullptr && middle_ != nullptr && last_ != nullptr;
  }

  template <class Visit>
  void for_each_chunk(const Visit& visit) const {
    for (std::int64_t first = 0; first < sizes_.positions; first += chunk_) {
      const std::int64_t end = lesser(first + chunk_, sizes_.positions);
      visit(Chunk{first, end, first == 0 ? first_ : end - first == chunk_ ? middle_ : last_});
    }
  }

  bool is_one_chunk() const { return chunk_ == sizes_.positions; }

  const void* columns_of(const Queue& queue, const core_cuda_operands& operands, const void* data,
                         const Chunk& chunk) const {
    if (is_pointwise_) return data;
    void* const columns = in_workspace<std::byte>(operands, columns_);
    const std::int64_t run_bytes = sizes_.group_channels * element_bytes(dtype_);
    const std::int64_t units = run_bytes / widest_unit(run_bytes);
    with_unit(widest_unit(run_bytes), [&](auto unit) {
      launch_each(queue, (chunk.end - chunk.first) * sizes_.groups * sizes_.taps * units,
                  FillColumns<decltype(unit)>{taps_, Divisor(units), Divisor(sizes_.taps), Divisor(sizes_.groups),
                                              chunk.first, data, columns});
    });
    return columns;
  }

  /// The chunk's part of something shaped like the output.
  void* part_of(void* output, const Chunk& chunk) const {
    return advanced(output, dtype_, chunk.first * sizes_.filters);
  }

  core_cuda_epilogue has_;
  DType dtype_;
  ConvolutionSizes sizes_;
  ConvolutionTaps taps_;
  /// The data is its own columns.
  bool is_pointwise_;
  /// [depth, positions], [depth, filters] and [filters, positions], of one group.
  GemmMatrices column_matrices_;
  GemmMatrices weight_matrices_;
  GemmMatrices output_matrices_;
  std::size_t columns_ = 0;

 private:
  std::int64_t chunk_;
  const Gemm* first_ = nullptr;
  const Gemm* middle_ = nullptr;
  const Gemm* last_ = nullptr;
};

class Output final : public ColumnConvolution {
 public:
  Output(const core_cuda_convolution& convolution, const ProductSettings& settings)
      : ColumnConvolution(convolution, settings), gemm_has_bias_(has_.has_bias != 0 && sizes_.groups == 1) {
    const auto problem_for = [&](std::int64_t positions, bool /*is_first*/) {
      return GemmProblem{.dtype = dtype_,
                         .m = sizes_.group_filters,
                         .n = positions,
                         .k = sizes_.depth,
                         .batch = sizes_.groups,
                         .a = transposed(weight_matrices_),
                         .b = column_matrices_,
                         .d = output_matrices_,
                         .adds = has_.has_addend != 0,
                         .has_bias = gemm_has_bias_};
    };
    if (!plan_chunks(settings, problem_for)) {
      gemm_has_bias_ = false;
      plan_chunks(settings, problem_for);
    }
    add_gemm_workspace();
  }

  void launch(const Queue& queue, const core_cuda_operands& operands) const override {
    Epilogue epilogue(has_, operands);
    void* const output = operands.writes[0];
    for_each_chunk([&](const Chunk& chunk) {
      multiply(chunk.gemm, queue, operands,
               {.a = operands.reads[1],
                .b = columns_of(queue, operands, operands.reads[0], chunk),
                .c = part_of(epilogue.addend, chunk),
                .bias = gemm_has_bias_ ? epilogue.bias : nullptr,
                .d = part_of(output, chunk)});
    });
    epilogue.addend = nullptr;
    if (gemm_has_bias_) epilogue.bias = nullptr;
    if (epilogue.is_empty()) return;
    apply_epilogue(queue, dtype_, sizes_.positions * sizes_.filters, sizes_.filters, epilogue, output, output);
  }

 private:
  bool gemm_has_bias_;
};

class DataGradient final : public ColumnConvolution {
 public:
  DataGradient(const core_cuda_convolution& convolution, const ProductSettings& settings)
      : ColumnConvolution(convolution, settings) {
    plan_chunks(settings, [&](std::int64_t positions, bool /*is_first*/) {
      return GemmProblem{.dtype = dtype_,
                         .result_dtype = is_pointwise_ ? dtype_ : real_dtype(dtype_),
                         .m = sizes_.depth,
                         .n = positions,
                         .k = sizes_.group_filters,
                         .batch = sizes_.groups,
                         .a = weight_matrices_,
                         .b = output_matrices_,
                         .d = column_matrices_,
                         .adds = is_pointwise_ && has_.has_addend != 0};
    });
    add_gemm_workspace();
  }

  void launch(const Queue& queue, const core_cuda_operands& operands) const override {
    Epilogue epilogue(has_, operands);
    void* const gradient = operands.writes[0];
    for_each_chunk([&](const Chunk& chunk) {
      multiply(chunk.gemm, queue, operands,
               {.a = operands.reads[1],
                .b = part_of(operands.reads[0], chunk),
                .c = is_pointwise_ ? epilogue.addend : nullptr,
                .d = is_pointwise_ ? gradient : in_workspace<std::byte>(operands, columns_)});
      if (is_pointwise_) return;
      // The first chunk writes all of the gradient, and the others add to their parts of it.
      const ConvolutionTaps::Range pixels =
          chunk.first == 0 ? ConvolutionTaps::Range{0, sizes_.pixels} : taps_.pixels_under(chunk.first, chunk.end - 1);
      with_floating_type(dtype_, [&](auto stored) {
        using Stored = decltype(stored);
        launch_each(queue, (pixels.end - pixels.first) * sizes_.channels,
                    SumColumns<Stored>{taps_, sizes_, Divisor(sizes_.channels), Divisor(sizes_.group_channels),
                                       chunk.first, chunk.end, pixels.first * sizes_.channels, epilogue,
                                       in_workspace<Real<Stored>>(operands, columns_), static_cast<Stored*>(gradient)});
      });
      epilogue.addend = gradient;
    });
  }
};

class WeightGradient final : public ColumnConvolution {
 public:
  WeightGradient(const core_cuda_convolution& convolution, const ProductSettings& settings)
      : ColumnConvolution(convolution, settings), sums_apart_(!is_one_chunk() && dtype_ != real_dtype(dtype_)) {
    plan_chunks(settings, [&](std::int64_t positions, bool is_first) {
      return GemmProblem{.dtype = dtype_,
                         .result_dtype = sums_apart_ ? DType::float32 : dtype_,
                         .m = sizes_.depth,
                         .n = sizes_.group_filters,
                         .k = positions,
                         .batch = sizes_.groups,
                         .a = column_matrices_,
                         .b = transposed(output_matrices_),
                         .d = weight_matrices_,
                         .adds = !is_first || (has_.has_addend != 0 && !sums_apart_)};
    });
    if (sums_apart_) sums_ = add_workspace(sizes_.filters * sizes_.depth * sizeof(float));
    add_gemm_workspace();
  }

  void launch(const Queue& queue, const core_cuda_operands& operands) const override {
    const Epilogue epilogue(has_, operands);
    void* const sums = sums_apart_ ? in_workspace<float>(operands, sums_) : operands.writes[0];
    const void* so_far = sums_apart_ ? nullptr : epilogue.addend;
    for_each_chunk([&](const Chunk& chunk) {
      multiply(chunk.gemm, queue, operands,
               {.a = columns_of(queue, operands, operands.reads[1], chunk),
                .b = part_of(operands.reads[0], chunk),
                .c = so_far,
                .d = sums});
      so_far = sums;
    });
    if (!sums_apart_) return;
    const auto narrow = [&](auto stored) {
      using Stored = decltype(stored);
      launch_each(queue, sizes_.filters * sizes_.depth,
                  Narrow<Stored>{epilogue, static_cast<float*>(sums), static_cast<Stored*>(operands.writes[0])});
    };
    dtype_ == DType::float16 ? narrow(Float16{}) : narrow(BFloat16{});
  }

 private:
  /// Sixteen bits are too few to add up the chunks in.
  bool sums_apart_;
  std::size_t sums_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> make_column_convolution(const core_cuda_convolution& convolution,
                                                const ProductSettings& settings) {
  if (convolution.pass == CORE_CUDA_OUTPUT) return std::make_unique<Output>(convolution, settings);
  if (convolution.epilogue.has_bias != 0 || convolution.epilogue.has_relu != 0) {
    throw Failure(CORE_CUDA_REFUSED, "a convolution's gradient takes an addend, but no bias or relu");
  }
  if (convolution.pass == CORE_CUDA_DATA_GRADIENT) return std::make_unique<DataGradient>(convolution, settings);
  return std::make_unique<WeightGradient>(convolution, settings);
}

}  // namespace mxcore::cuda
