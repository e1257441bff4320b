#include "bindings/python/convert.h"

#include <string.h>

#include "mxcore/tensor.h"

static PyObject* mxnet_error;

int import_error_type(void) {
  PyObject* module = PyImport_ImportModule("mxcore.base");
  if (module == NULL) return -1;
  mxnet_error = PyObject_GetAttrString(module, "MXNetError");
  Py_DECREF(module);
  return mxnet_error == NULL ? -1 : 0;
}

PyObject* error_type(void) { return mxnet_error; }

void raise_core_error(void) {
  // A message may quote a path or a damaged file, so it need not be UTF-8.
  const char* text = core_last_error();
  PyObject* message = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
  if (message == NULL) return;
  PyErr_SetObject(mxnet_error, message);
  Py_DECREF(message);
}

int check(core_status status) {
  if (status == CORE_OK) return 0;
  raise_core_error();
  return -1;
}

int out_of_memory(void) {
  PyErr_NoMemory();
  return -1;
}

int add_result(PyObject** results, int index, PyObject* value) {
  PyObject* earlier = *results;
  if (value == NULL || index == 0) {
    *results = Py_XNewRef(value);
  } else if (index == 1) {
    *results = PyTuple_Pack(2, earlier, value);
  } else {
    PyObject* last = PyTuple_Pack(1, value);
    *results = last == NULL ? NULL : PySequence_Concat(earlier, last);
    Py_XDECREF(last);
  }
  Py_XDECREF(earlier);
  Py_XDECREF(value);
  return *results == NULL ? -1 : 0;
}

int read_int64(PyObject* object, int64_t* number) {
  *number = PyLong_AsLongLong(object);
  return *number == -1 && PyErr_Occurred() ? -1 : 0;
}

int read_int32(PyObject* object, int32_t* number) {
  int64_t wide = 0;
  if (read_int64(object, &wide) < 0) return -1;
  *number = (int32_t)wide;
  if (*number == wide) return 0;
  PyErr_Format(PyExc_OverflowError, "%R does not fit in 32 bits", object);
  return -1;
}

int read_uint64(PyObject* object, uint64_t* number) {
  PyObject* whole = PyNumber_Index(object); /* which the signed conversion does by itself */
  if (whole == NULL) return -1;
  *number = PyLong_AsUnsignedLongLong(whole);
  Py_DECREF(whole);
  return *number == UINT64_MAX && PyErr_Occurred() ? -1 : 0;
}

int read_double(PyObject* object, double* number) {
  *number = PyFloat_AsDouble(object);
  return PyErr_Occurred() ? -1 : 0;
}

int read_shape(PyObject* object, int64_t** extents, int64_t* rank) {
  *rank = CORE_UNKNOWN;
  if (object == Py_None) return 0;
  PyObject* items = PySequence_Tuple(object);
  if (items == NULL) return -1;
  *rank = PyTuple_Size(items);
  *extents = PyMem_Calloc((size_t)*rank, sizeof(int64_t));
  int status = *extents == NULL ? out_of_memory() : 0;
  for (int64_t axis = 0; status == 0 && axis < *rank; ++axis) {
    status = read_int64(PyTuple_GetItem(items, axis), *extents + axis);
  }
  Py_DECREF(items);
  return status;
}

PyObject* write_shape(const int64_t* extents, int64_t rank) {
  if (rank == CORE_UNKNOWN) return Py_NewRef(Py_None);
  PyObject* shape = PyTuple_New(rank);
  for (int64_t axis = 0; shape != NULL && axis < rank; ++axis) {
    PyObject* extent = PyLong_FromLongLong(extents[axis]);
    if (extent == NULL || PyTuple_SetItem(shape, axis, extent) < 0) Py_CLEAR(shape);
  }
  return shape;
}

int read_text(PyObject* object, const char* what, const char** text) {
  *text = NULL;
  if (object == Py_None) return 0;
  Py_ssize_t size = 0;
  if (PyUnicode_Check(object)) {
    *text = PyUnicode_AsUTF8AndSize(object, &size);
  } else if (PyBytes_Check(object)) {
    *text = PyBytes_AsString(object);
    size = PyBytes_Size(object);
  } else {
    PyErr_Format(PyExc_TypeError, "%s: expected a string, not %R", what, Py_TYPE(object));
  }
  if (*text == NULL) return -1;
  if (strlen(*text) == (size_t)size) return 0;
  PyErr_Format(mxnet_error, "%s: %.200R has a NUL character in it", what, object);
  return -1;
}

PyObject* write_text(const char* text) { return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace"); }

PyObject* encode_path(PyObject* path) {
  PyObject* plain = PyOS_FSPath(path);
  if (plain == NULL || PyBytes_Check(plain)) return plain;
  PyObject* encoded = PyUnicode_EncodeFSDefault(plain);
  Py_DECREF(plain);
  return encoded;
}

static PyObject* keys_and_values(PyObject* dictionary) {
  PyObject* items = PyTuple_New(2 * PyDict_Size(dictionary));
  PyObject* key = NULL;
  PyObject* value = NULL;
  Py_ssize_t position = 0;
  for (Py_ssize_t index = 0; items != NULL && PyDict_Next(dictionary, &position, &key, &value); index += 2) {
    PyTuple_SetItem(items, index, Py_NewRef(key));
    PyTuple_SetItem(items, index + 1, Py_NewRef(value));
  }
  return items;
}

int read_words(PyObject* object, const char* what, Words* words) {
  if (object == Py_None) return 0;
  // A tuple of our own, since another thread may change the caller's container during the call.
  words->owners = PyDict_Check(object) ? keys_and_values(object) : PySequence_Tuple(object);
  if (words->owners == NULL) return -1;
  const Py_ssize_t count = PyTuple_Size(words->owners);
  words->pointers = (const char**)PyMem_Calloc((size_t)count + 1, sizeof(const char*));
  if (words->pointers == NULL) return out_of_memory();
  for (Py_ssize_t index = 0; index < count; ++index) {
    if (read_text(PyTuple_GetItem(words->owners, index), what, &words->pointers[index]) < 0) return -1;
    if (words->pointers[index] == NULL) {
      PyErr_Format(PyExc_TypeError, "%s: expected a string, not None", what);
      return -1;
    }
  }
  return 0;
}

void release_words(Words* words) {
  PyMem_Free((void*)words->pointers);
  Py_XDECREF(words->owners);
}
