#include "mxcore/model.h"

#include "capi/src/arguments.h"
#include "capi/src/predictor_handle.h"
#include "core/formats/model_file.h"
#include "core/graph/detector.h"

using namespace mxcore;
using namespace mxcore::capi;

core_status core_model_create(const core_symbol* symbol, const core_tensors* weights, core_model** out) {
  return guard([&] {
    auto& model = result(out, "out");
    model = new core_model(snapshot_model(not_null(symbol, "symbol").value, not_null(weights, "weights").value));
  });
}

core_status core_model_load(const char* path, const char* const* options, core_model** out) {
  return guard([&] {
    auto& model = result(out, "out");
    model = new core_model(load_model(read_text(path, "path"), read_settings<ModelLoadOptions>(options)));
  });
}

core_status core_model_save(const core_model* model, const char* path, const char* const* options) {
  return guard([&] {
    save_model(not_null(model, "model").value, read_text(path, "path"), read_settings<ModelSaveOptions>(options));
  });
}

void core_model_free(core_model* model) { delete model; }

core_status core_model_symbol(const core_model* model, core_symbol** out) {
  return guard([&] {
    auto& symbol = result(out, "out");
    symbol = new core_symbol(not_null(model, "model").value.symbol());
  });
}

core_status core_model_weights(const core_model* model, core_tensors** out) {
  return guard([&] {
    auto& weights = result(out, "out");
    NamedTensors copies = not_null(model, "model").value.weights();
    for (NamedTensor& copy : copies) copy.tensor = copy.tensor.clone();
    weights = new core_tensors(std::move(copies));
  });
}

core_status core_model_inputs(const core_model* model, core_strings** names) {
  return guard([&] {
    auto& list = result(names, "names");
    list = new core_strings(not_null(model, "model").value.input_names());
  });
}

core_status core_model_as_detector(const core_model* model, const char* const* options, core_model** out) {
  return guard([&] {
    auto& detector = result(out, "out");
    detector = new core_model(as_detector(not_null(model, "model").value, read_options(options)));
  });
}

core_status core_predictor_create(const core_model* model, const char* const* options, core_predictor** out) {
  return guard([&] {
    auto& predictor = result(out, "out");
    const auto settings = read_settings<PredictorSettings>(options);
    predictor = new core_predictor(Predictor(not_null(model, "model").value, settings.run, settings.max_pixels));
  });
}

core_status core_predictor_run(core_predictor* predictor, const core_tensors* inputs, core_tensors** outputs) {
  return guard([&] {
    auto& list = result(outputs, "outputs");
    const auto turn = not_null(predictor, "predictor").exclusive.take("predictor");
    list = new core_tensors(predictor->value.run(not_null(inputs, "inputs").value));
  });
}

core_status core_predictor_explain(core_predictor* predictor, const core_types* inputs, core_strings** listing) {
  return guard([&] {
    auto& list = result(listing, "listing");
    const auto turn = not_null(predictor, "predictor").exclusive.take("predictor");
    list = new core_strings(Strings{predictor->value.explain(not_null(inputs, "inputs").value)});
  });
}

void core_predictor_free(core_predictor* predictor) { delete predictor; }
