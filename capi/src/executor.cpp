#include "mxcore/executor.h"

#include "capi/src/arguments.h"
#include "capi/src/executor_handle.h"

using namespace mxcore;
using namespace mxcore::capi;

namespace {

/// Calls `body` with the executor, which no other thread may use meanwhile.
template <class ExecutorHandle, class Body>
void with_executor(ExecutorHandle* executor, const Body& body) {
  const auto turn = not_null(executor, "executor").exclusive.take("executor");
  body(executor->value);
}

core_status list_tensors(const core_executor* executor, const NamedTensors& (Executor::*list)() const,
                         core_tensors** out) {
  return guard([&] {
    auto& made = result(out, "out");
    with_executor(executor, [&](const Executor& own) { made = new core_tensors((own.*list)()); });
  });
}

}  // namespace

core_status core_executor_create(const core_symbol* symbol, const core_tensors* values, const core_types* types,
                                 const char* const* requests, const core_tensors* gradients, const char* const* options,
                                 core_executor** out) {
  return guard([&] {
    auto& made = result(out, "out");
    Bindings bindings{
        .values = value_or_empty(values), .types = value_or_empty(types), .gradients = value_or_empty(gradients)};
    for (const auto& [name, request] : read_options(requests, "requests"))
      bindings.requests[name] = parse_gradient_request(request);
    const auto settings = read_settings<RunSettings>(options);
    made = new core_executor(Executor(not_null(symbol, "symbol").value, bindings, settings));
  });
}

void core_executor_free(core_executor* executor) { delete executor; }

core_status core_executor_values(const core_executor* executor, core_tensors** out) {
  return list_tensors(executor, &Executor::values, out);
}

core_status core_executor_gradients(const core_executor* executor, core_tensors** out) {
  return list_tensors(executor, &Executor::gradients, out);
}

core_status core_executor_outputs(const core_executor* executor, core_tensors** out) {
  return list_tensors(executor, &Executor::outputs, out);
}

core_status core_executor_reshape(core_executor* executor, const core_types* inputs) {
  return guard([&] { with_executor(executor, [&](Executor& own) { own.reshape(not_null(inputs, "inputs").value); }); });
}

core_status core_executor_feed(core_executor* executor, const core_tensors* values) {
  return guard([&] { with_executor(executor, [&](Executor& own) { own.feed(not_null(values, "values").value); }); });
}

core_status core_executor_forward(core_executor* executor, int32_t training) {
  return guard([&] { with_executor(executor, [&](Executor& own) { own.forward(training != 0); }); });
}

core_status core_executor_backward(core_executor* executor, const core_tensors* output_gradients) {
  return guard([&] {
    with_executor(executor, [&](Executor& own) { own.backward(without_names(value_or_empty(output_gradients))); });
  });
}

core_status core_executor_explain(core_executor* executor, int32_t training, core_strings** listing) {
  return guard([&] {
    auto& made = result(listing, "listing");
    with_executor(executor, [&](Executor& own) { made = new core_strings(Strings{own.listing(training != 0)}); });
  });
}
