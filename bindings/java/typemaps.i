// How each pattern of parameters in the C headers looks from Java.
//
// A function that returns a status throws, or returns all that it stores through pointers, in order, as a long[]:
// numbers, addresses, and the bits of doubles. Every method runs inside a Call, which keeps its handles alive.
//
// SWIG looks past `const`, so an input that is a pointer needs an empty `argout`, or it would be taken for a result.

%{
#include "bindings/java/convert.h"
#include "bindings/java/shortcuts.h"
%}

%define %java_type(pattern, Jni, Raw, Visible)
%typemap(jni) pattern Jni
%typemap(jtype) pattern Raw
%typemap(jstype) pattern Visible
%enddef

%define %in_call(pattern)
%typemap(javaout) pattern {
    try (Call call = new Call()) {
      return $jnicall;
    }
  }
%enddef

// A status, and the results that come with it. `ret` runs last, when every array has been released.

%java_type(core_status, "jlongArray", "long[]", "long[]")
%in_call(core_status)
%typemap(out) core_status "Results results = {0};"
%typemap(ret) core_status "jresult = finish(jenv, result, &results);"

%typemap(in, numinputs=0) SWIGTYPE** (void* address = NULL) "$1 = ($1_ltype)&address;"
%typemap(argout) SWIGTYPE** "add_result(&results, (jlong)address$argnum);"
%typemap(freearg) SWIGTYPE** ""

%define %number(Type, Jni, Java)
%java_type(Type, Jni, Java, Java)
%typemap(javain) Type "$javainput"
%in_call(Type)
%typemap(in) Type "$1 = ($1_ltype)$input;"
%typemap(out) Type "$result = $1;"
%typemap(in, numinputs=0) Type* (Type number = 0) "$1 = &number;"
%typemap(argout) Type* "add_result(&results, (jlong)*$1);"
%enddef

%number(int32_t, "jint", "int")
%number(int64_t, "jlong", "long")
%number(uint64_t, "jlong", "long")
%number(double, "jdouble", "double")
%typemap(argout) double* "add_result(&results, bits_of(*$1));"

%define SHAPE (const int64_t* shape, int64_t rank) %enddef
%java_type(SHAPE, "jlongArray", "long[]", "Shape")
%typemap(javain) SHAPE "$javainput.extents()"
%typemap(in) SHAPE %{
  OWNED void* extents$argnum = NULL;
  if (!read_longs(jenv, $input, &extents$argnum, &$2)) return $null;
  $1 = extents$argnum;
%}
%typemap(argout) SHAPE ""

// Text, as real UTF-8.

%java_type(const char*, "jbyteArray", "byte[]", "String")
%typemap(javain) const char* "Text.encode($javainput)"
%typemap(in) const char* %{
  OWNED void* text$argnum = NULL;
  if (!read_text(jenv, $input, &text$argnum)) return $null;
  $1 = text$argnum;
%}
%typemap(freearg) const char* ""

%java_type(const char* core_version, "jlong", "long", "long")
%in_call(const char* core_version)
%typemap(out) const char* core_version "$result = (jlong)$1;"

%java_type(const char* const*, "jbyteArray", "byte[]", "java.util.List<String>")
%typemap(javain) const char* const* "Text.encode($javainput)"
%typemap(in, numinputs=1) const char* const* %{
  OWNED void* words$argnum = NULL;
  if (!read_words(jenv, $input, &words$argnum)) return $null;
  $1 = words$argnum;
%}
%typemap(argout) const char* const* ""

// Memory.

%define BYTES (const void* bytes, int64_t size) %enddef
%java_type(BYTES, "jobject", "Object", "java.nio.ByteBuffer")
%typemap(javain) BYTES "Buffers.whole($javainput)"
%typemap(in) BYTES %{
  OWNED void* copy$argnum = NULL;
  if (!read_bytes(jenv, $input, &$1, &$2, &copy$argnum)) return $null;
%}

// JNI's own types, in shortcuts.h.

%typemap(in, numinputs=0) JNIEnv* "$1 = jenv;"
%in_call(jboolean)
%in_call(jlong)
%in_call(jbyteArray)
%in_call(jfloatArray)
%in_call(jlongArray)

// Handles.

%define %handle_array(pattern)
%java_type(pattern, "jlongArray", "long[]", "Handle[]")
%typemap(javain) pattern "call.borrow($javainput)"
%typemap(in, numinputs=1) pattern %{
  OWNED void* handles$argnum = NULL;
  if (!read_longs(jenv, $input, &handles$argnum, &$2)) return $null;
  $1 = handles$argnum;
%}
%typemap(argout) pattern ""
%enddef

%define %handle(noun, Type)
%java_type(core_##noun*, "jlong", "long", "Handle")
%typemap(javain) core_##noun* "call.borrow($javainput)"
%typemap(in) core_##noun* "$1 = ($1_ltype)$input;"

%handle_array((core_##noun* const* noun##s, int64_t count))
%handle_array((const core_##noun* const* noun##s, int64_t count))
%handle_array((const core_##noun* const* inputs, int64_t count))
%handle_array((const core_##noun* const* replacements, int64_t count))

%inline %{
static void free_##noun(jlong address) { core_##noun##_free((core_##noun*)address); }
%}
%enddef
