/* What libcore can ask the CUDA plug-in to compute. Each kind of kernel has a description, and lists of operands,
 * written here as (reads) -> (writes), from which those in brackets are left out unless the description has them.
 *
 * Operands are dense and row-major, unless strides are given. None is empty. A dtype is a value of DType, and the
 * meaning of each kernel, down to NaN and ties, is that of its primitive's reference kernel. Sixteen-bit floats are
 * computed on as float32, and narrow integers as 64-bit ones. Own kernels give the same bits in every run. */
#ifndef MXCORE_CUDA_KERNELS_H
#define MXCORE_CUDA_KERNELS_H

#include <stdint.h>

enum core_cuda_kind {
  CORE_CUDA_CHAIN,
  CORE_CUDA_MULTI_CHAIN,
  CORE_CUDA_COPY,
  CORE_CUDA_IOTA,
  CORE_CUDA_RANDOM,
  CORE_CUDA_REDUCE,
  CORE_CUDA_ARG_REDUCE,
  CORE_CUDA_SOFTMAX,
  CORE_CUDA_CUMULATIVE_SUM,
  CORE_CUDA_ARG_SORT,
  CORE_CUDA_GATHER,
  CORE_CUDA_SCATTER,
  CORE_CUDA_CHECK_INDICES,
  CORE_CUDA_SPARSE_PRODUCT,
  CORE_CUDA_CTC,
  CORE_CUDA_POOLING,
  CORE_CUDA_BATCH_NORM,
  CORE_CUDA_CONVOLUTION,
  CORE_CUDA_MATMUL,
  CORE_CUDA_RECURRENT
};

enum {
  CORE_CUDA_MAX_LOOPS = 8,
  CORE_CUDA_MAX_INPUTS = 16,
  CORE_CUDA_MAX_OUTPUTS = 8,
  CORE_CUDA_MAX_OPERATIONS = 48,
  /** In place of a Function: the first argument, converted. */
  CORE_CUDA_CAST = 254,
  /** In place of a Function: `number`, converted. */
  CORE_CUDA_CONSTANT = 255
};

/** One value of a formula. A Function's arguments have its `dtype`, and those that it lacks are 0. */
typedef struct core_cuda_operation {
  uint8_t function;
  uint8_t dtype;
  uint8_t arguments[3];
  double number;
} core_cuda_operation;

/** What a chain does for each element. Values are numbered: first the inputs, then the operations, which may be none.
 *  An output has the dtype of its value. All inputs are read before any output is written, so an output may be a dense
 *  input of the same width. Unused entries and padding are zero, so that formulas can be compared as bytes. */
typedef struct core_cuda_formula {
  int32_t input_count, operation_count, output_count;
  uint8_t input_dtypes[CORE_CUDA_MAX_INPUTS];
  uint8_t outputs[CORE_CUDA_MAX_OUTPUTS];
  core_cuda_operation operations[CORE_CUDA_MAX_OPERATIONS];
} core_cuda_formula;

/** (inputs...) -> (outputs...). Also serves as cast and as fill. Loops go from the outermost, are at least one, and are
 *  merged where they can be. Outputs are dense in their order. Strides count elements, and are 0 where an input is
 *  broadcast. */
typedef struct core_cuda_chain {
  core_cuda_formula formula;
  int32_t rank;
  int64_t extents[CORE_CUDA_MAX_LOOPS];
  int64_t strides[CORE_CUDA_MAX_INPUTS][CORE_CUDA_MAX_LOOPS];
} core_cuda_chain;

typedef struct core_cuda_chain_part {
  int64_t count;
  /** Bit i says that input i is one number. All other operands have `count` elements. */
  uint32_t scalar_inputs;
} core_cuda_chain_part;

/** One formula on any number of independent parts, in few launches: an optimizer's step.
 *  (the inputs of part 0, of part 1, ...) -> (the outputs of part 0, of part 1, ...). */
typedef struct core_cuda_multi_chain {
  core_cuda_formula formula;
  int64_t part_count;
  const core_cuda_chain_part* parts;
} core_cuda_multi_chain;

/** (from) -> (to), bit for bit. Each address is that of element (0, 0, ...). Strides count elements and may be
 * negative, and those of `from` may be 0. Loops are in the order of `to`'s memory. */
typedef struct core_cuda_copy {
  /** 1, 2, 4 or 8. */
  int32_t element_bytes;
  int32_t rank;
  int64_t extents[CORE_CUDA_MAX_LOOPS];
  int64_t from_strides[CORE_CUDA_MAX_LOOPS];
  int64_t to_strides[CORE_CUDA_MAX_LOOPS];
} core_cuda_copy;

/** () -> (0, 1, ...). */
typedef struct core_cuda_iota {
  int32_t dtype;
  int64_t count;
} core_cuda_iota;

/** (uint64 key) -> (float32 [count]). */
typedef struct core_cuda_random {
  /** A Distribution. */
  int32_t distribution;
  int64_t count;
  uint64_t lane;
} core_cuda_random;

/** (data) -> (the same without the axes that are reduced). Neighbouring axes differ in whether they are, and at least
 * one is. `output_dtype` is `dtype`, or float32 for a 16-bit float. */
typedef struct core_cuda_reduce {
  int32_t dtype, output_dtype;
  /** A Reduction. */
  int32_t reduction;
  int32_t rank;
  int64_t extents[CORE_CUDA_MAX_LOOPS];
  uint8_t is_reduced[CORE_CUDA_MAX_LOOPS];
} core_cuda_reduce;

/** Describes the kernels that work along the middle axis of data [outer, length, inner]:
 *  ARG_REDUCE -> (int64 [outer, inner]). `mode` is a Reduction.
 *  SOFTMAX -> (like the data). `mode` is 1 for the logarithm. Floats only.
 *  CUMULATIVE_SUM -> (like the data). `mode` is 1 if reversed.
 *  ARG_SORT -> (int64 [outer, kept, inner]). `mode` is an Order. */
typedef struct core_cuda_along_axis {
  int32_t dtype, mode;
  int64_t outer, length, inner, kept;
} core_cuda_along_axis;

/** GATHER: (data [outer, length, inner], int64 indices [index_outer, count, index_inner]) -> ([outer, count, inner]).
 *  SCATTER: (indices, updates [outer, count, inner]) -> (data), which holds the old contents beforehand.
 *  `index_outer` is `outer` or 1, and `index_inner` is `inner` or 1. */
typedef struct core_cuda_indexing {
  int32_t dtype;
  /** For SCATTER, an Update. */
  int32_t update;
  int64_t outer, length, inner, count, index_outer, index_inner;
} core_cuda_indexing;

/** (int64 [count]) -> (a copy). An element outside [-length, length) is a fault. */
typedef struct core_cuda_check_indices {
  int64_t count, length;
} core_cuda_check_indices;

/** (matrix [source_rows, columns], factors [entries], int64 sources, int64 targets) -> ([rows, columns]), in float32 or
 *  float64. */
typedef struct core_cuda_sparse_product {
  int32_t dtype;
  int64_t source_rows, columns, entries, rows;
} core_cuda_sparse_product;

/** (the four inputs of Ctc) -> (the output of Ctc or of CtcGradient), in float32 or float64. */
typedef struct core_cuda_ctc {
  int32_t dtype, is_gradient;
  int64_t steps, batch, classes, places, blank;
} core_cuda_ctc;

/** A Window over data [batch, input..., channels]: the channels are last. Only the first `rank` axes count, which is
 *  1 to 3; the others have extent, kernel, stride and dilation 1, and no padding. */
typedef struct core_cuda_window {
  int32_t rank;
  int64_t input[3], output[3], kernel[3], stride[3], dilation[3], pad_before[3], pad_after[3];
} core_cuda_window;

/** A forward kernel of FOR_TRAINING may fill a reserve, which is then given to the GRADIENT kernel whose description
 *  is otherwise the same. That one may spoil it. */
enum core_cuda_pass { CORE_CUDA_FOR_INFERENCE, CORE_CUDA_FOR_TRAINING, CORE_CUDA_GRADIENT };

/** Forward: (data) -> (output). Gradient: (output gradient, data, output) -> (data gradient). Floats only. */
typedef struct core_cuda_pooling {
  int32_t dtype, pass;
  /** A Pool. */
  int32_t kind;
  int64_t batch, channels;
  core_cuda_window window;
} core_cuda_pooling;

/** What a kernel does to each result before it is stored, in this order. An addend has the type and layout of the
 * output, and may be the output's own memory. */
typedef struct core_cuda_epilogue {
  int32_t has_bias, has_addend, has_relu;
} core_cuda_epilogue;

/** On data [outer, channels, inner], where `inner` is always 1: the channels are last. Vectors [channels] are float64
 *  if the data is, and otherwise float32. There is no reserve, and no bias in the epilogue.
 *  Forward: (data, scale, shift, [addend]) -> (output, mean, biased variance).
 *  Gradient: (output gradient, data, scale, mean, variance, [gate]) -> (gradients of data, scale and shift). With
 *  `has_relu`, the output gradient counts only where the gate, which is like the data, is positive. */
typedef struct core_cuda_batch_norm {
  int32_t dtype, is_gradient;
  int64_t outer, channels, inner;
  double epsilon;
  core_cuda_epilogue epilogue;
} core_cuda_batch_norm;

enum core_cuda_convolution_pass {
  /** (data, weights, [bias], [addend]) -> (output) */
  CORE_CUDA_OUTPUT,
  /** (output gradient, weights, [addend]) -> (data gradient) */
  CORE_CUDA_DATA_GRADIENT,
  /** (output gradient, data, [addend]) -> (weight gradient) */
  CORE_CUDA_WEIGHT_GRADIENT
};

/** Weights are [filters, kernel..., channels / groups]. All operands have the one floating dtype. */
typedef struct core_cuda_convolution {
  int32_t dtype, pass;
  int64_t batch, channels, filters, groups;
  core_cuda_window window;
  core_cuda_epilogue epilogue;
} core_cuda_convolution;

/** (left [batch, m, k], right [batch, k, n], [bias [n]], [addend]) -> ([batch, m, n]), all of one floating dtype. A
 *  transposed operand has its last two axes swapped. */
typedef struct core_cuda_matmul {
  int32_t dtype, left_transposed, right_transposed;
  int64_t batch, m, n, k;
  core_cuda_epilogue epilogue;
} core_cuda_matmul;

/** The operands and results of Recurrent, or of RecurrentGradient, in their order. The sizes are RecurrentSizes. It
 *  may be refused for a 16-bit dtype, and is then asked for in float32. */
typedef struct core_cuda_recurrent {
  int32_t dtype, pass;
  /** A Cell. */
  int32_t cell;
  int32_t reverse, projects, has_lengths, has_bounds, replaces_nan;
  /** That of the lengths, which may be any. */
  int32_t lengths_dtype;
  double lowest, highest;
  int64_t steps, batch, features, units, state;
} core_cuda_recurrent;

/** Bad data that a kernel met. The kernel goes on harmlessly, and libcore words the error. */
enum core_cuda_fault_kind {
  CORE_CUDA_NO_FAULT,
  /** `limit` is the length. */
  CORE_CUDA_BAD_INDEX,
  /** Of a recurrence. `limit` is the steps. */
  CORE_CUDA_BAD_SEQUENCE_LENGTH,
  /** Of CTC. `limit` is the steps, the places and the classes in turn. */
  CORE_CUDA_BAD_STEP_COUNT,
  CORE_CUDA_BAD_LABEL_COUNT,
  CORE_CUDA_BAD_LABEL
};

typedef struct core_cuda_fault {
  int32_t kind;
  /** The bad value: the first for an index, and otherwise the second. */
  int64_t index;
  double number;
  int64_t limit;
} core_cuda_fault;

#endif
