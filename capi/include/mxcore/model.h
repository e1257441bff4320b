/** Trained models, and serving them. Everything here is since ABI 1.0. */
#ifndef MXCORE_MODEL_H
#define MXCORE_MODEL_H

#include "mxcore/common.h"
#include "mxcore/records.h"
#include "mxcore/symbol.h"
#include "mxcore/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

/** A graph with an immutable snapshot of its weights. Threads may share it. */
typedef struct core_model core_model;

/** @param weights  Parameters and auxiliary states by variable name, with or without "arg:" and "aux:". They are
 *                  copied, and those that the graph does not read are passed over. A missing one is an error. */
CORE_API core_status core_model_create(const core_symbol* symbol, const core_tensors* weights, core_model** out);

/** Opens an ONNX file or a checkpoint.
 *  @param path     Of a checkpoint: its prefix, either of its files, or a folder with one graph. Where the path
 *                  leaves the number open, the highest is taken.
 *  @param options  "epoch" chooses another number. */
CORE_API core_status core_model_load(const char* path, const char* const* options, core_model** out);

/** Writes "<path>-symbol.json" and "<path>-NNNN.params", which MXNet 1.9.1 also opens.
 *  A path that ends in ".onnx" gets an ONNX file instead. Each file appears whole or not at all.
 *  @param options  "epoch" is the number NNNN, 0 by default. For ONNX, "input_shapes" fixes extents that would stay
 *                  free, but for those given as -1: "data=(-1, 3, 224, 224); mask=(-1, 10)". */
CORE_API core_status core_model_save(const core_model* model, const char* path, const char* const* options);

/** The whole model, with any preprocessing and class names, for core_model_from_bytes() of this or a later release. */
CORE_API core_status core_model_to_bytes(const core_model* model, core_bytes** out);
/** The bytes may also be those of an ONNX file without external data. They are not needed after the call. */
CORE_API core_status core_model_from_bytes(const void* bytes, int64_t size, core_model** out);
CORE_API void core_model_free(core_model* model);

CORE_API core_status core_model_symbol(const core_model* model, core_symbol** out);
/** Copies of the weights, by variable name. */
CORE_API core_status core_model_weights(const core_model* model, core_tensors** out);
/** The names of the inputs that prediction needs. Labels are not among them. */
CORE_API core_status core_model_inputs(const core_model* model, core_strings** names);

/** The detector of an SSD that was saved with its training graph, as SageMaker saves one. It shares the weights, needs
 *  no label, and has one output [images, anchors, 6], whose rows are (class, score, left, top, right, bottom) with the
 *  corners as shares of the image. A row of class -1 is no detection.
 *  @param options  Those of the operator MultiBoxDetection, such as "threshold", "nms_threshold", "nms_topk" and
 *                  "force_suppress". The others stay as the graph has them. */
CORE_API core_status core_model_as_detector(const core_model* model, const char* const* options, core_model** out);

/** Runs a model for inference, on inputs of any shapes that fit it. It is cheap, since all the predictors of a model
 *  share its packed weights. One thread at a time may use it; a second gets an error. */
typedef struct core_predictor core_predictor;

/** @param options  "device", "threads", "seed", "max_pixels", and the rest of the object "predictor". */
CORE_API core_status core_predictor_create(const core_model* model, const char* const* options, core_predictor** out);

/** @param inputs   By name, on any device; a model with one input also takes one tensor without a name. Elements are
 *                  converted to the dtype that the model reads.
 *  @param outputs  New tensors on the predictor's device, named as the graph's outputs are. */
CORE_API core_status core_predictor_run(core_predictor* predictor, const core_tensors* inputs, core_tensors** outputs);

/** One string for people to read: the steps that would run on inputs of these types, with their kernels. */
CORE_API core_status core_predictor_explain(core_predictor* predictor, const core_types* inputs,
                                            core_strings** listing);
CORE_API void core_predictor_free(core_predictor* predictor);

#ifdef __cplusplus
}
#endif
#endif
