// The C interface of libcore, as every language wraps it.
//
// A language includes this file last. Before it, it defines %handle(noun, Type) and gives typemaps for the patterns
// of parameters that the headers use, so a new function that keeps to them needs no line here.

%{
#include "mxcore/mxcore.h"
%}

%handle(batch, Batch)
%handle(executor, Executor)
%handle(initializer, Initializer)
%handle(iterator, Iterator)
%handle(kvstore, Kvstore)
%handle(metric, Metric)
%handle(model, Model)
%handle(optimizer, Optimizer)
%handle(predictor, Predictor)
%handle(profiler, Profiler)
%handle(record_index, RecordIndex)
%handle(record_reader, RecordReader)
%handle(record_writer, RecordWriter)
%handle(replicas, Replicas)
%handle(schedule, Schedule)
%handle(symbol, Symbol)
%handle(tensor, Tensor)
%handle(trainer, Trainer)

%rename("%(regex:/^(?:core|CORE)_(.*)/\\1/)s", regextarget=1) "^(core|CORE)_";

// A handle's owner frees it, a failing status becomes an exception, and lists cross as the language's own lists.
%rename("$ignore", regextarget=1) "^core_.*_free$";
%ignore core_last_error;
%ignore core_bytes_get;
%rename("$ignore", regextarget=1) "^core_(strings|tensors|types)_(create|append|count|name|get|find)$";

%include "mxcore/common.h"
%include "mxcore/tensor.h"
%include "mxcore/sparse.h"
%include "mxcore/symbol.h"
%include "mxcore/model.h"
%include "mxcore/executor.h"
%include "mxcore/records.h"
%include "mxcore/data.h"
%include "mxcore/optimize.h"
%include "mxcore/kvstore.h"
%include "mxcore/train.h"
%include "mxcore/image.h"
%include "mxcore/parallel.h"
%include "mxcore/gpu.h"
%include "mxcore/profiler.h"
