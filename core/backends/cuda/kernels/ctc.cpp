// CTC's loss and gradient. A block sweeps one sequence's lattice in one direction, a step in each phase. Log
// probabilities of long sequences are large and nearly cancel in the gradient, so they are kept in float64.
#include <cmath>

#include "core/backends/cuda/kernels/faults.h"
#include "core/backends/cuda/kernels/makers.h"
#include "core/backends/cuda/kernels/nest.h"

namespace mxcore::cuda {
namespace {

constexpr double impossible = -HUGE_VAL;

/// log(exp(a) + exp(b) + exp(c))
MXCORE_HOST_DEVICE double log_sum(double a, double b, double c) {
  const double most = std::fmax(a, std::fmax(b, c));
  if (most == impossible) return a + b + c;
  return most + std::log(std::exp(a - most) + std::exp(b - most) + std::exp(c - most));
}

struct Sequence {
  /// Its labels, with a blank before, between and after.
  MXCORE_HOST_DEVICE std::int64_t places() const { return (2 * labels) + 1; }

  /// 0 if it has no path, or a fault.
  std::int64_t steps;
  std::int64_t labels;
  /// The log probability of all its paths.
  double total;
};

struct Lattices {
  MXCORE_HOST_DEVICE double number(const void* array, std::int64_t index) const {
    return static_cast<DType>(ctc.dtype) == DType::float64 ? load<double>(array, index) : load<float>(array, index);
  }
  MXCORE_HOST_DEVICE void put(std::int64_t index, double value) const {
    write_as(output, static_cast<DType>(ctc.dtype), index, value);
  }

  MXCORE_HOST_DEVICE std::int64_t class_at(std::int64_t sequence, std::int64_t place) const {
    return place % 2 == 0 ? ctc.blank
                          : static_cast<std::int64_t>(number(labels, (sequence * ctc.places) + (place / 2)));
  }
  MXCORE_HOST_DEVICE std::int64_t element(std::int64_t step, std::int64_t sequence, std::int64_t of_class) const {
    return (((step * ctc.batch) + sequence) * ctc.classes) + of_class;
  }

  /// The log probabilities of the paths from one end up to each place at a step. Sweeps from `ctc.batch` on go
  /// backwards.
  MXCORE_HOST_DEVICE double* paths_at(std::int64_t sweep, std::int64_t step) const {
    return paths + (((sweep * ctc.steps) + step) * ((2 * ctc.places) + 1));
  }

  MXCORE_HOST_DEVICE Sequence examine(std::int64_t sequence, core_cuda_fault& fault) const {
    const auto refuse = [&](core_cuda_fault_kind kind, double value, std::int64_t limit) {
      fault = {kind, 0, value, limit};
      return Sequence{};
    };
    const double steps = number(step_counts, sequence);
    const double count = number(label_counts, sequence);
    if (!(steps >= 0 && steps <= static_cast<double>(ctc.steps)))
      return refuse(CORE_CUDA_BAD_STEP_COUNT, steps, ctc.steps);
    if (!(count >= 0 && count <= static_cast<double>(ctc.places)))
      return refuse(CORE_CUDA_BAD_LABEL_COUNT, count, ctc.places);
    Sequence found{static_cast<std::int64_t>(steps), static_cast<std::int64_t>(count), 0};
    std::int64_t fewest_steps = 0;
    std::int64_t previous = -1;
    for (std::int64_t index = 0; index < found.labels; ++index) {
      const double label = number(labels, (sequence * ctc.places) + index);
      if (!(label >= 0 && label < static_cast<double>(ctc.classes)) || static_cast<std::int64_t>(label) == ctc.blank) {
        return refuse(CORE_CUDA_BAD_LABEL, label, ctc.classes);
      }
      fewest_steps += static_cast<std::int64_t>(label) == previous ? 2 : 1;
      previous = static_cast<std::int64_t>(label);
    }
    if (found.steps < fewest_steps) found.steps = 0;
    return found;
  }

  core_cuda_ctc ctc;
  const void* emissions;
  const void* labels;
  const void* step_counts;
  const void* label_counts;
  void* output;
  Sequence* sequences;
  double* paths;
  FaultSlot* faults;
};

struct Sweep {
  MXCORE_HOST_DEVICE void operator()(const Block& block) const {
    const bool backwards = block.index >= all.ctc.batch;
    const std::int64_t index = block.index - (backwards ? all.ctc.batch : 0);
    core_cuda_fault fault{};
    const Sequence sequence = all.examine(index, fault);
    const std::int64_t places = sequence.places();
    const std::int64_t onward = backwards ? -1 : 1;
    for (std::int64_t turn = 0; turn < sequence.steps; ++turn) {
      const std::int64_t step = backwards ? sequence.steps - 1 - turn : turn;
      block.each([&](int thread) {
        for (std::int64_t gone = thread; gone < places; gone += block.threads) {
          const std::int64_t place = backwards ? places - 1 - gone : gone;
          const std::int64_t own = all.class_at(index, place);
          double path = all.number(all.emissions, all.element(step, index, own));
          if (turn > 0) {
            const double* const before = all.paths_at(block.index, step - onward) + place;
            // A path may skip a blank, unless that is all that keeps two equal labels apart.
            const bool skips = gone >= 2 && own != all.class_at(index, place - (2 * onward));
            path +=
                log_sum(before[0], gone >= 1 ? before[-onward] : impossible, skips ? before[-2 * onward] : impossible);
          } else if (gone >= 2) {
            path = impossible;
          }
          all.paths_at(block.index, step)[place] = path;
        }
      });
    }
    block.each([&](int thread) {
      if (thread == 0 && !backwards) conclude(index, sequence, fault);
    });
  }

  MXCORE_HOST_DEVICE void conclude(std::int64_t index, Sequence sequence, const core_cuda_fault& fault) const {
    if (fault.kind != CORE_CUDA_NO_FAULT) report_fault(all.faults, fault);
    if (sequence.steps > 0) {
      const double* const last = all.paths_at(index, sequence.steps - 1) + sequence.places() - 1;
      sequence.total = log_sum(last[0], sequence.labels > 0 ? last[-1] : impossible, impossible);
    }
    all.sequences[index] = sequence;
    if (all.ctc.is_gradient == 0) all.put(index, 0 - sequence.total);
  }

  Lattices all;
};

struct ClearGradient {
  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const { store(words, index, std::uint32_t{0}); }

  void* words;
};

/// A thread for each step and sequence, and each label and the blank. That of a class's first place sums all of them.
struct SumClass {
  MXCORE_HOST_DEVICE void operator()(std::int64_t at) const {
    const Spot spot = sections.spot(at);
    const std::int64_t step = spot.outer;
    const std::int64_t index = spot.position;
    const Sequence sequence = all.sequences[index];
    if (step >= sequence.steps || spot.inner > sequence.labels) return;
    const std::int64_t first = greater(0, (2 * spot.inner) - 1);
    const std::int64_t own = all.class_at(index, first);
    const std::int64_t element = all.element(step, index, own);
    const double emission = all.number(all.emissions, element);
    double sum = 0;
    for (std::int64_t place = first % 2; place < sequence.places(); place += 2) {
      if (all.class_at(index, place) != own) continue;
      if (place < first) return;
      const double through = all.paths_at(index, step)[place] + all.paths_at(all.ctc.batch + index, step)[place];
      if (through != impossible) sum -= std::exp(through - emission - sequence.total);
    }
    all.put(element, sum);
  }

  Lattices all;
  Sections sections;
};

}  // namespace

std::unique_ptr<Kernel> make_ctc(const core_cuda_ctc& ctc) {
  const std::int64_t sweeps = ctc.batch * (ctc.is_gradient != 0 ? 2 : 1);
  const std::int64_t places = (2 * ctc.places) + 1;
  const std::size_t sequence_bytes = static_cast<std::size_t>(ctc.batch) * sizeof(Sequence);
  const std::size_t path_bytes = static_cast<std::size_t>(sweeps * ctc.steps * places) * sizeof(double);
  const Grid grid{sweeps, static_cast<int>(lesser(block_threads, divide_up(places, 32) * 32))};
  return kernel_of("ctc", sequence_bytes + path_bytes, [=](const Queue& queue, const core_cuda_operands& operands) {
    const Lattices all{ctc,
                       operands.reads[0],
                       operands.reads[1],
                       operands.reads[2],
                       operands.reads[3],
                       operands.writes[0],
                       in_workspace<Sequence>(operands, 0),
                       in_workspace<double>(operands, sequence_bytes),
                       queue.faults};
    launch_blocks(queue, grid, Sweep{all});
    if (ctc.is_gradient == 0) return;
    const std::int64_t words = ctc.steps * ctc.batch * ctc.classes * element_bytes(static_cast<DType>(ctc.dtype)) / 4;
    launch_each(queue, words, ClearGradient{all.output});
    launch_each(queue, ctc.steps * ctc.batch * (ctc.places + 1), SumClass{all, Sections(ctc.batch, ctc.places + 1)});
  });
}

}  // namespace mxcore::cuda
