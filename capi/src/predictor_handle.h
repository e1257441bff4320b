// The handle of a predictor, which the wrappers of models and of images share.
#pragma once

#include "capi/src/handles.h"
#include "core/predict/predictor.h"

struct core_predictor : mxcore::capi::Handle<mxcore::Predictor> {
  using Handle::Handle;
  mxcore::capi::Exclusive exclusive;
};
