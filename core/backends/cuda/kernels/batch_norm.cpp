// BatchNorm in training, with the channels last. Each direction reads its data twice: for the channels' sums, and to
// apply them. A thread keeps to the same few channels, whose numbers so stay in registers.
#include <cmath>

#include "core/backends/cuda/kernels/makers.h"
#include "core/backends/cuda/kernels/teams.h"

namespace mxcore::cuda {
namespace {

/// [rows, packs of channels]. A line is one pack.
template <class Stored, int Lanes>
struct Columns {
  using T = Real<Stored>;
  using Elements = Pack<Stored, Lanes>;

  MXCORE_HOST_DEVICE std::int64_t index(const Share& share, std::int64_t row) const {
    return (row * packs) + share.line;
  }
  /// Zeros from an array that is null.
  MXCORE_HOST_DEVICE Elements fetch(const void* array, const Share& share, std::int64_t row) const {
    return array == nullptr ? Elements{} : load<Elements>(array, index(share, row));
  }
  MXCORE_HOST_DEVICE T inverse_deviation(T variance) const { return 1 / std::sqrt(variance + epsilon); }

  std::int64_t rows;
  std::int64_t packs;
  T epsilon;
};

template <class Stored, int Lanes>
struct Forward {
  using T = Real<Stored>;
  using Values = Pack<T, Lanes>;
  using Elements = Pack<Stored, Lanes>;

  /// Means, and sums of squared distances from them. Sums of plain squares would cancel where a mean is large.
  struct State {
    Values mean;
    Values squares;
    T count;
  };

  MXCORE_HOST_DEVICE static State nothing() { return {}; }

  MXCORE_HOST_DEVICE State gather(const Share& share) const {
    State state{};
    if (share.first >= share.end) return state;
    const Values origin = converted_pack<T>(load<Elements>(data, columns.index(share, share.first)));
    Values sums{};
    int count = 0;
    walk(
        share, [&](std::int64_t row) { return load<Elements>(data, columns.index(share, row)); },
        [&](const Elements& elements, std::int64_t) {
          ++count;
          MXCORE_UNROLL
          for (int lane = 0; lane < Lanes; ++lane) {
            const T distance = converted<T>(elements[lane]) - origin[lane];
            sums[lane] += distance;
            state.squares[lane] += distance * distance;
          }
        });
    state.count = static_cast<T>(count);
    MXCORE_UNROLL
    for (int lane = 0; lane < Lanes; ++lane) {
      const T offset = sums[lane] / state.count;
      const T squares = state.squares[lane] - (sums[lane] * offset);
      state.mean[lane] = origin[lane] + offset;
      state.squares[lane] = squares < 0 ? 0 : squares;
    }
    return state;
  }

  /// Chan, Golub and LeVeque, 1979.
  MXCORE_HOST_DEVICE static State join(State a, const State& b) {
    if (b.count == 0) return a;
    if (a.count == 0) return b;
    const T part = b.count / (a.count + b.count);
    MXCORE_UNROLL
    for (int lane = 0; lane < Lanes; ++lane) {
      const T gap = b.mean[lane] - a.mean[lane];
      a.mean[lane] += gap * part;
      a.squares[lane] += b.squares[lane] + (gap * gap * a.count * part);
    }
    a.count += b.count;
    return a;
  }

  MXCORE_HOST_DEVICE void finish(std::int64_t line, State state) const {
    MXCORE_UNROLL
    for (int lane = 0; lane < Lanes; ++lane) state.squares[lane] /= state.count;
    store(means, line, state.mean);
    store(variances, line, state.squares);
  }

  MXCORE_HOST_DEVICE void apply(const Share& share) const {
    const auto mean = load<Values>(means, share.line);
    const auto variance = load<Values>(variances, share.line);
    const auto shift = load<Values>(shifts, share.line);
    auto factor = load<Values>(scales, share.line);
    MXCORE_UNROLL
    for (int lane = 0; lane < Lanes; ++lane) factor[lane] *= columns.inverse_deviation(variance[lane]);
    struct Row {
      Elements data;
      Elements addend;
    };
    walk(
        share,
        [&](std::int64_t row) {
          return Row{load<Elements>(data, columns.index(share, row)), columns.fetch(addend, share, row)};
        },
        [&](const Row& given, std::int64_t row) {
          Elements result;
          MXCORE_UNROLL
          for (int lane = 0; lane < Lanes; ++lane) {
            const T value = ((converted<T>(given.data[lane]) - mean[lane]) * factor[lane]) + shift[lane] +
                            converted<T>(given.addend[lane]);
            result[lane] = converted<Stored>(has_relu && value < 0 ? 0 : value);
          }
          store(output, columns.index(share, row), result);
        });
  }

  static Forward bound(const Columns<Stored, Lanes>& columns, const core_cuda_epilogue& epilogue,
                       const core_cuda_operands& operands) {
    return {columns,
            epilogue.has_relu != 0,
            operands.reads[0],
            operands.reads[1],
            operands.reads[2],
            epilogue.has_addend != 0 ? operands.reads[3] : nullptr,
            operands.writes[0],
            operands.writes[1],
            operands.writes[2]};
  }

  Columns<Stored, Lanes> columns;
  bool has_relu;
  const void* data;
  const void* scales;
  const void* shifts;
  const void* addend;
  void* output;
  void* means;
  void* variances;
};

template <class Stored, int Lanes>
struct Backward {
  using T = Real<Stored>;
  using Values = Pack<T, Lanes>;
  using Elements = Pack<Stored, Lanes>;

  /// Sums of the output's gradient: as it is, and times the data's distance from its mean.
  struct State {
    Values plain;
    Values weighted;
  };

  /// Calls `use(gated gradient, distance from the mean, row)`.
  template <class Use>
  MXCORE_HOST_DEVICE void visit(const Share& share, const Use& use) const {
    const auto mean = load<Values>(means, share.line);
    struct Row {
      Elements gradient;
      Elements data;
      Elements gate;
    };
    walk(
        share,
        [&](std::int64_t row) {
          const std::int64_t index = columns.index(share, row);
          return Row{load<Elements>(output_gradient, index), load<Elements>(data, index),
                     columns.fetch(gate, share, row)};
        },
        [&](const Row& given, std::int64_t row) {
          Values gradient;
          Values distance;
          MXCORE_UNROLL
          for (int lane = 0; lane < Lanes; ++lane) {
            const bool passes = gate == nullptr || converted<T>(given.gate[lane]) > 0;
            gradient[lane] = passes ? converted<T>(given.gradient[lane]) : 0;
            distance[lane] = converted<T>(given.data[lane]) - mean[lane];
          }
          use(gradient, distance, row);
        });
  }

  MXCORE_HOST_DEVICE static State nothing() { return {}; }

  MXCORE_HOST_DEVICE State gather(const Share& share) const {
    State state{};
    visit(share, [&](const Values& gradient, const Values& distance, std::int64_t) {
      MXCORE_UNROLL
      for (int lane = 0; lane < Lanes; ++lane) {
        state.plain[lane] += gradient[lane];
        state.weighted[lane] += gradient[lane] * distance[lane];
      }
    });
    return state;
  }

  MXCORE_HOST_DEVICE static State join(State a, const State& b) {
    MXCORE_UNROLL
    for (int lane = 0; lane < Lanes; ++lane) {
      a.plain[lane] += b.plain[lane];
      a.weighted[lane] += b.weighted[lane];
    }
    return a;
  }

  MXCORE_HOST_DEVICE void finish(std::int64_t line, State state) const {
    const auto variance = load<Values>(variances, line);
    MXCORE_UNROLL
    for (int lane = 0; lane < Lanes; ++lane) state.weighted[lane] *= columns.inverse_deviation(variance[lane]);
    store(scale_gradient, line, state.weighted);
    store(shift_gradient, line, state.plain);
  }

  MXCORE_HOST_DEVICE void apply(const Share& share) const {
    const auto variance = load<Values>(variances, share.line);
    auto factor = load<Values>(scales, share.line);
    auto offset = load<Values>(shift_gradient, share.line);
    auto slope = load<Values>(scale_gradient, share.line);
    const T part = 1 / static_cast<T>(columns.rows);
    MXCORE_UNROLL
    for (int lane = 0; lane < Lanes; ++lane) {
      const T inverse = columns.inverse_deviation(variance[lane]);
      factor[lane] *= inverse;
      offset[lane] *= part;
      slope[lane] *= inverse * part;
    }
    visit(share, [&](const Values& gradient, const Values& distance, std::int64_t row) {
      Elements result;
      MXCORE_UNROLL
      for (int lane = 0; lane < Lanes; ++lane) {
        result[lane] =
            converted<Stored>(factor[lane] * (gradient[lane] - offset[lane] - (distance[lane] * slope[lane])));
      }
      store(data_gradient, columns.index(share, row), result);
    });
  }

  static Backward bound(const Columns<Stored, Lanes>& columns, const core_cuda_epilogue& epilogue,
                        const core_cuda_operands& operands) {
    return {columns,
            operands.reads[0],
            operands.reads[1],
            operands.reads[2],
            operands.reads[3],
            operands.reads[4],
            epilogue.has_relu != 0 ? operands.reads[5] : nullptr,
            operands.writes[0],
            operands.writes[1],
            operands.writes[2]};
  }

  Columns<Stored, Lanes> columns;
  const void* output_gradient;
  const void* data;
  const void* scales;
  const void* means;
  const void* variances;
  const void* gate;
  void* data_gradient;
  void* scale_gradient;
  void* shift_gradient;
};

template <class Direction>
struct ApplyBlock {
  MXCORE_HOST_DEVICE void operator()(const Block& block) const {
    teams.each(block, [&](int /*thread*/, const Share& share) { direction.apply(share); });
  }

  Direction direction;
  Teams teams;
};

template <class Direction>
std::unique_ptr<Kernel> make_in(const core_cuda_batch_norm& norm, int lanes) {
  const decltype(Direction::columns) columns{norm.outer, norm.channels / lanes,
                                             static_cast<typename Direction::T>(norm.epsilon)};
  const Fold<Direction> fold({columns.packs, columns.rows, false, sizeof(typename Direction::Elements)});
  return kernel_of("batch norm", fold.workspace_bytes(),
                   [columns, fold, epilogue = norm.epilogue](const Queue& queue, const core_cuda_operands& operands) {
                     const Direction direction = Direction::bound(columns, epilogue, operands);
                     fold.launch(queue, direction, operands.workspace);
                     launch_blocks(queue, fold.teams().grid(0), ApplyBlock<Direction>{direction, fold.teams()});
                   });
}

}  // namespace

std::unique_ptr<Kernel> make_batch_norm(const core_cuda_batch_norm& norm) {
  return with_floating_pack(static_cast<DType>(norm.dtype), norm.channels, [&]<class Stored, int Lanes>() {
    return norm.is_gradient != 0 ? make_in<Backward<Stored, Lanes>>(norm, Lanes)
                                 : make_in<Forward<Stored, Lanes>>(norm, Lanes);
  });
}

}  // namespace mxcore::cuda
