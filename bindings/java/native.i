// org.mxcore.Native: the C interface as static methods. It is private to the package.
%module Native

%pragma(java) moduleclassmodifiers = "final class"
%pragma(java) jniclassclassmodifiers = "final class"

%include "typemaps.i"

// These lists are handles here, so Java needs the functions that core.i leaves out for other languages.
%handle(tensors, Tensors)
%handle(types, Types)
%rename(tensors_create) core_tensors_create;
%rename(tensors_append) core_tensors_append;
%rename(tensors_count) core_tensors_count;
%rename(tensors_name) core_tensors_name;
%rename(tensors_get) core_tensors_get;
%rename(types_create) core_types_create;
%rename(types_append) core_types_append;
%rename(types_count) core_types_count;
%rename(types_get) core_types_get;

// Memory is shared with Java through wrap_buffer alone.
%ignore core_tensor_wrap;
%ignore core_tensor_data;
%ignore core_tensor_from_dlpack;
%ignore core_tensor_to_dlpack;

// read_elements and write_elements stand for these.
%ignore core_tensor_read;
%ignore core_tensor_write;

// The loader calls it, and so it cannot wait for the loader as other calls do.
%typemap(javaout) int32_t core_abi_version { return $jnicall; }

%include "core.i"

%include "bindings/java/shortcuts.h"

%typemap(javaout) int64_t interface_stamp { return $jnicall; }
%inline %{
static int64_t interface_stamp(void) { return MXCORE_INTERFACE_STAMP; }
%}
