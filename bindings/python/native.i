// mxcore._native: the C interface as Python functions. It is private to the package.
%module _native

%include "typemaps.i"

// Every other call releases the GIL. These only read a field or make a reference, in less time than that takes.
%nothread core_abi_version;
%nothread core_batch_create;
%nothread core_batch_data;
%nothread core_batch_ids;
%nothread core_batch_is_shard;
%nothread core_batch_labels;
%nothread core_batch_padding;
%nothread core_image_record_unpack;
%nothread core_record_index_count;
%nothread core_record_index_find;
%nothread core_schedule_rate;
%nothread core_symbol_name;
%nothread core_tensor_device;
%nothread core_tensor_dtype;
%nothread core_tensor_reshape;
%nothread core_tensor_rows;
%nothread core_tensor_shape;
%nothread core_tensor_storage;
%nothread core_tensor_to_dlpack;
%nothread core_tensor_wrap;
%nothread core_version;
// No other thread may take the same capsule meanwhile.
%nothread core_tensor_from_dlpack;

// Python reaches the elements through the buffer protocol, which keeps the tensor alive.
%ignore core_tensor_data;
// It would be called `list`. The wrappers that need it are generated at build time.
%ignore core_list;

%init %{
  if (import_error_type() < 0) return -1;
  tensor_kind.get_buffer = tensor_get_buffer;
%}

%include "core.i"

%nothread dlpack_to_legacy;
PyObject* dlpack_to_legacy(PyObject* capsule);
