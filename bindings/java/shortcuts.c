#include "bindings/java/shortcuts.h"

#include <stdlib.h>
#include <string.h>

#include "bindings/java/convert.h"

/* Java has no other form for an address. */
static void* pointer_to(jlong address) { return (void*)address; }  // NOLINT(performance-no-int-to-ptr)

jbyteArray text_at(JNIEnv* env, jlong address) {
  const char* text = pointer_to(address);
  return write_bytes(env, text, (int64_t)strlen(text));
}

jlongArray extents_at(JNIEnv* env, jlong address, jlong rank) { return write_longs(env, pointer_to(address), rank); }

jbyteArray take_bytes(JNIEnv* env, jlong address) {
  core_bytes* bytes = pointer_to(address);
  const void* data = NULL;
  int64_t size = 0;
  jbyteArray array = succeeded(env, core_bytes_get(bytes, &data, &size)) ? write_bytes(env, data, size) : NULL;
  core_bytes_free(bytes);
  return array;
}

static jbyteArray join(JNIEnv* env, const core_strings* strings) {
  int64_t count = 0;
  if (!succeeded(env, core_strings_count(strings, &count))) return NULL;
  const char* text = NULL;
  size_t size = 0;
  for (int64_t index = 0; index < count; ++index) {
    if (!succeeded(env, core_strings_get(strings, index, &text))) return NULL;
    size += strlen(text) + 1;
  }
  char* joined = allocate(env, size);
  if (joined == NULL) return NULL;
  char* next = joined;
  for (int64_t index = 0; index < count && core_strings_get(strings, index, &text) == CORE_OK; ++index) {
    const size_t length = strlen(text) + 1;
    memcpy(next, text, length);
    next += length;
  }
  jbyteArray array = write_bytes(env, joined, next - joined);
  free(joined);
  return array;
}

jbyteArray take_strings(JNIEnv* env, jlong address) {
  core_strings* strings = pointer_to(address);
  jbyteArray array = join(env, strings);
  core_strings_free(strings);
  return array;
}

jlongArray tensor_type(JNIEnv* env, const core_tensor* tensor) {
  core_dtype dtype = CORE_UNKNOWN;
  const int64_t* shape = NULL;
  int64_t rank = 0;
  if (!succeeded(env, core_tensor_dtype(tensor, &dtype))) return NULL;
  if (!succeeded(env, core_tensor_shape(tensor, &shape, &rank))) return NULL;
  jlongArray array = (*env)->NewLongArray(env, (jsize)rank + 1);
  if (array == NULL) return NULL;
  const jlong code = dtype;
  (*env)->SetLongArrayRegion(env, array, 0, 1, &code);
  (*env)->SetLongArrayRegion(env, array, 1, (jsize)rank, shape);
  return array;
}

/* An array that is pinned stops every collection in the process, and a GPU may be busy for long. So an array's elements
 * pass to and from a device through a tensor in host memory. This stores one for the caller to free, if one is needed.
 */
static bool create_stage(JNIEnv* env, const core_tensor* tensor, jobject values, core_tensor** stage) {
  const char* device = NULL;
  core_dtype dtype = CORE_UNKNOWN;
  const int64_t* shape = NULL;
  int64_t rank = 0;
  if (!succeeded(env, core_tensor_device(tensor, &device))) return false;
  if (strncmp(device, "cpu", strlen("cpu")) == 0 || (*env)->GetDirectBufferAddress(env, values) != NULL) return true;
  return succeeded(env, core_tensor_dtype(tensor, &dtype)) &&
         succeeded(env, core_tensor_shape(tensor, &shape, &rank)) &&
         succeeded(env, core_tensor_create(dtype, shape, rank, NULL, stage));
}

jboolean read_elements(JNIEnv* env, const core_tensor* tensor, jobject values, core_dtype dtype, int64_t count) {
  core_tensor* stage = NULL;
  Pinned pinned;
  bool done = create_stage(env, tensor, values, &stage) &&
              (stage == NULL || succeeded(env, core_tensor_copy(stage, tensor))) && pin(env, values, &pinned);
  if (done) {
    const core_status status = core_tensor_read(stage == NULL ? tensor : stage, pinned.data, dtype, count);
    unpin(env, &pinned, 0);
    done = succeeded(env, status);
  }
  core_tensor_free(stage);
  return done;
}

jboolean write_elements(JNIEnv* env, core_tensor* tensor, jobject values, core_dtype dtype, int64_t count) {
  core_tensor* stage = NULL;
  Pinned pinned;
  bool done = create_stage(env, tensor, values, &stage) && pin(env, values, &pinned);
  if (done) {
    const core_status status = core_tensor_write(stage == NULL ? tensor : stage, pinned.data, dtype, count);
    unpin(env, &pinned, JNI_ABORT);
    done = succeeded(env, status) && (stage == NULL || succeeded(env, core_tensor_copy(tensor, stage)));
  }
  core_tensor_free(stage);
  return done;
}

typedef struct Loan {
  JavaVM* machine;
  jobject buffer;
} Loan;

/* The core calls it on whichever thread drops the last reference, which may be one of its own. */
static void end_loan(void* context) {
  Loan* loan = context;
  JavaVM* machine = loan->machine;
  JNIEnv* env = NULL;
  const jint state = (*machine)->GetEnv(machine, (void**)&env, JNI_VERSION_1_8);
  if (state == JNI_OK) {
    (*env)->DeleteGlobalRef(env, loan->buffer);
  } else if (state == JNI_EDETACHED && (*machine)->AttachCurrentThreadAsDaemon(machine, (void**)&env, NULL) == JNI_OK) {
    (*env)->DeleteGlobalRef(env, loan->buffer);
    (*machine)->DetachCurrentThread(machine);
  }
  free(loan);
}

jlong wrap_buffer(JNIEnv* env, jobject buffer, core_dtype dtype, const int64_t* shape, int64_t rank) {
  Loan* loan = allocate(env, sizeof(Loan));
  if (loan == NULL) return 0;
  loan->buffer = (*env)->GetJavaVM(env, &loan->machine) == JNI_OK ? (*env)->NewGlobalRef(env, buffer) : NULL;
  if (loan->buffer == NULL) {
    free(loan);
    throw_fault(env, CORE_OUT_OF_MEMORY, "out of memory");
    return 0;
  }
  core_tensor* tensor = NULL;
  void* data = (*env)->GetDirectBufferAddress(env, buffer);
  if (!succeeded(env, core_tensor_wrap(data, dtype, shape, rank, end_loan, loan, &tensor))) end_loan(loan);
  return (jlong)tensor;
}

static core_tensor* predict(JNIEnv* env, core_predictor* predictor, const core_tensor* input) {
  core_tensors* inputs = NULL;
  core_tensors* outputs = NULL;
  core_tensor* output = NULL;
  int64_t count = 0;
  if (succeeded(env, core_tensors_create(&inputs)) && succeeded(env, core_tensors_append(inputs, NULL, input)) &&
      succeeded(env, core_predictor_run(predictor, inputs, &outputs)) &&
      succeeded(env, core_tensors_count(outputs, &count))) {
    if (count == 1) {
      succeeded(env, core_tensors_get(outputs, 0, &output));
    } else {
      throw_fault(env, CORE_INVALID_ARGUMENT, "the model has several outputs; run(Map) gives them all");
    }
  }
  core_tensors_free(outputs);
  core_tensors_free(inputs);
  return output;
}

jlong predict_tensor(JNIEnv* env, core_predictor* predictor, const core_tensor* input) {
  return (jlong)predict(env, predictor, input);
}

static jfloatArray floats_of(JNIEnv* env, const core_tensor* tensor) {
  const int64_t* shape = NULL;
  int64_t rank = 0;
  if (!succeeded(env, core_tensor_shape(tensor, &shape, &rank))) return NULL;
  int64_t count = 1;
  for (int64_t axis = 0; axis < rank; ++axis) count *= shape[axis];
  jfloatArray array = fits_array(env, count) ? (*env)->NewFloatArray(env, (jsize)count) : NULL;
  return array != NULL && read_elements(env, tensor, array, CORE_FLOAT32, count) ? array : NULL;
}

jfloatArray predict_floats(JNIEnv* env, core_predictor* predictor, jfloatArray input, const int64_t* shape,
                           int64_t rank) {
  core_tensor* staged = NULL;
  core_tensor* output = NULL;
  void* data = NULL;
  if (succeeded(env, core_tensor_create(CORE_FLOAT32, shape, rank, NULL, &staged)) &&
      succeeded(env, core_tensor_data(staged, &data))) {
    (*env)->GetFloatArrayRegion(env, input, 0, (*env)->GetArrayLength(env, input), data);
    output = predict(env, predictor, staged);
  }
  jfloatArray array = output == NULL ? NULL : floats_of(env, output);
  core_tensor_free(output);
  core_tensor_free(staged);
  return array;
}
