// Element-wise chains: on one set of arrays, or on many at once.
#include "core/backends/cuda/kernels/chain.h"

#include <algorithm>
#include <vector>

#include "core/backends/cuda/kernels/makers.h"

namespace mxcore::cuda {
namespace {

/// The shape of a recipe's blocks.
struct Tiling {
  template <class Interpreter>
  static Tiling of(const Recipe& recipe) {
    const std::size_t thread_bytes = Interpreter::slot_bytes * static_cast<std::size_t>(recipe.slot_count);
    int threads = block_threads / 2;
    while (thread_bytes * static_cast<std::size_t>(threads) > most_shared_bytes) threads /= 2;
    return {threads, std::int64_t{threads} * Interpreter::elements_a_thread,
            thread_bytes * static_cast<std::size_t>(threads)};
  }

  Grid grid(std::int64_t blocks) const { return {blocks, threads, shared_bytes}; }

  int threads;
  std::int64_t elements;
  std::size_t shared_bytes;
};

template <class Interpreter>
MXCORE_HOST_DEVICE void run_tile(const Recipe& recipe, const ChainOperands& operands, const Block& block,
                                 std::int64_t tile) {
  const std::int64_t start = tile * block.threads * Interpreter::elements_a_thread;
  block.each([&](int thread) { Interpreter(operands, block, start, thread).run(recipe); });
}

template <class Interpreter>
struct OneChain {
  MXCORE_HOST_DEVICE void operator()(const Block& block) const {
    run_tile<Interpreter>(recipe, {addresses, nest.count, scalar_inputs, strided_inputs, &nest}, block, block.index);
  }

  Recipe recipe;
  InputNest nest{};
  std::uint32_t scalar_inputs = 0;
  std::uint32_t strided_inputs = 0;
  void* addresses[int{CORE_CUDA_MAX_INPUTS} + int{CORE_CUDA_MAX_OUTPUTS}] = {};
};

template <class Interpreter>
std::unique_ptr<Kernel> make_one(const core_cuda_chain& chain, const Recipe& recipe) {
  OneChain<Interpreter> body{recipe};
  body.scalar_inputs = ~0U;
  for (int given = chain.rank - 1; given >= 0; --given) {
    if (chain.extents[given] == 1) continue;
    const std::int64_t dense = body.nest.count;
    const int loop = body.nest.wrap(chain.extents[given]);
    for (int input = 0; input < recipe.input_count; ++input) {
      const std::int64_t stride = body.nest.strides[input][loop] = chain.strides[input][given];
      if (stride != 0) body.scalar_inputs &= ~(1U << input);
      if (stride != dense) body.strided_inputs |= 1U << input;
    }
  }
  body.strided_inputs &= ~body.scalar_inputs;
  const Tiling tiling = Tiling::of<Interpreter>(recipe);
  const Grid grid = tiling.grid(divide_up(body.nest.count, tiling.elements));
  return kernel_of(recipe.fits_floats ? "chain" : "chain in 64 bits", 0,
                   [body, grid](const Queue& queue, const core_cuda_operands& operands) {
                     OneChain<Interpreter> bound = body;
                     std::copy_n(operands.writes, operands.write_count,
                                 std::copy_n(operands.reads, operands.read_count, bound.addresses));
                     launch_blocks(queue, grid, bound);
                   });
}

/// As many parts as one launch's arguments hold. So no table has to be copied to the device, and a graph keeps them.
template <class Interpreter>
struct ManyChains {
  static constexpr int most_parts = 256;
  static constexpr int most_addresses = 1536;

  struct Part {
    std::int64_t first_block;
    std::int64_t count;
    std::uint32_t scalar_inputs;
  };

  MXCORE_HOST_DEVICE void operator()(const Block& block) const {
    int found = 0;
    for (int reach = most_parts / 2; reach > 0; reach /= 2) {
      if (found + reach < part_count && parts[found + reach].first_block <= block.index) found += reach;
    }
    const Part& part = parts[found];
    void* const* const own = addresses + (found * (recipe.input_count + recipe.output_count));
    run_tile<Interpreter>(recipe, {own, part.count, part.scalar_inputs, 0, nullptr}, block,
                          block.index - part.first_block);
  }

  Recipe recipe;
  int part_count = 0;
  Part parts[most_parts] = {};
  void* addresses[most_addresses] = {};
};

template <class Interpreter>
std::unique_ptr<Kernel> make_many(const core_cuda_multi_chain& chain, const Recipe& recipe) {
  const std::vector<core_cuda_chain_part> parts(chain.parts, chain.parts + chain.part_count);
  return kernel_of("multi-tensor chain", 0, [recipe, parts](const Queue& queue, const core_cuda_operands& operands) {
    using Body = ManyChains<Interpreter>;
    const Tiling tiling = Tiling::of<Interpreter>(recipe);
    const int inputs = recipe.input_count;
    const int outputs = recipe.output_count;
    const std::int64_t at_once = lesser(Body::most_parts, Body::most_addresses / (inputs + outputs));
    for (std::int64_t next = 0; next < std::ssize(parts);) {
      Body body{recipe};
      void** address = body.addresses;
      std::int64_t blocks = 0;
      for (; next < std::ssize(parts) && body.part_count < at_once; ++next) {
        body.parts[body.part_count++] = {blocks, parts[next].count, parts[next].scalar_inputs};
        blocks += divide_up(parts[next].count, tiling.elements);
        address = std::copy_n(operands.reads + (next * inputs), inputs, address);
        address = std::copy_n(operands.writes + (next * outputs), outputs, address);
      }
      launch_blocks(queue, tiling.grid(blocks), body);
    }
  });
}

}  // namespace

std::unique_ptr<Kernel> make_chain(const core_cuda_chain& chain) {
  const Recipe recipe(chain.formula);
  return recipe.fits_floats ? make_one<FloatInterpreter>(chain, recipe) : make_one<ExactInterpreter>(chain, recipe);
}

std::unique_ptr<Kernel> make_multi_chain(const core_cuda_multi_chain& chain) {
  const Recipe recipe(chain.formula);
  return recipe.fits_floats ? make_many<FloatInterpreter>(chain, recipe) : make_many<ExactInterpreter>(chain, recipe);
}

}  // namespace mxcore::cuda
