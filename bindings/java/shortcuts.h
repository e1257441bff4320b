/* What Java needs beside the C interface: reading what results point to, lending buffers, and the calls that a server
 * makes for every request, each in one crossing. SWIG wraps these too. */
#pragma once

#include <jni.h>

#include "mxcore/mxcore.h"

/* Copies of what a result points to. The caller keeps its owner alive. */
jbyteArray text_at(JNIEnv* env, jlong address);
jlongArray extents_at(JNIEnv* env, jlong address, jlong rank);

/* The contents of a core_bytes, or of a core_strings with a zero after each. These free the handle. */
jbyteArray take_bytes(JNIEnv* env, jlong address);
jbyteArray take_strings(JNIEnv* env, jlong address);

/* The dtype, and then the extents. */
jlongArray tensor_type(JNIEnv* env, const core_tensor* tensor);

/* `values` is a primitive array or a direct buffer with `count` elements of `dtype`. The collector is never held off
 * while these wait for a device. They return whether they succeeded. */
jboolean read_elements(JNIEnv* env, const core_tensor* tensor, jobject values, core_dtype dtype, int64_t count);
jboolean write_elements(JNIEnv* env, core_tensor* tensor, jobject values, core_dtype dtype, int64_t count);

/* A tensor over a whole direct buffer, which stays reachable until the core lets go of it. */
jlong wrap_buffer(JNIEnv* env, jobject buffer, core_dtype dtype, const int64_t* shape, int64_t rank);

/* For a model with one input and one output. `input` has as many floats as the shape has elements. */
jlong predict_tensor(JNIEnv* env, core_predictor* predictor, const core_tensor* input);
jfloatArray predict_floats(JNIEnv* env, core_predictor* predictor, jfloatArray input, const int64_t* shape,
                           int64_t rank);
