#include "core/executor/invoke.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/lru_cache.h"
#include "core/base/per_thread.h"
#include "core/base/random.h"
#include "core/executor/lower.h"
#include "core/executor/plan.h"
#include "core/operators/registry.h"
#include "core/operators/sparse.h"
#include "core/primitives/sparse.h"
#include "core/tensor/sparse.h"

namespace mxcore {
namespace {

/// Everything that an operator's plan depends on.
struct Call {
  const OperatorDefinition* definition;
  Device* device;
  int threads;
  std::vector<StoredType> inputs;
  Options attributes;
  KernelOptions kernels;
  DType precision;

  bool operator==(const Call&) const = default;
};

struct Compiled {
  /// Its inputs are the operator's, and then a random key. Its outputs are the operator's, or their parts.
  Plan plan;
  /// How the plan leaves each of the operator's outputs.
  std::vector<std::pair<Storage, Shape>> outputs;
  std::optional<Storage> wanted;
};

/// These plans hold no tensors, so the cache costs little, and each thread can have its own.
struct RecentCalls {
  LruCache<Call, Compiled> plans{64};
};

Compiled compile(const Call& call) {
  Options attributes = call.attributes;
  const std::string& count_attribute = call.definition->count_attribute;
  if (!count_attribute.empty()) attributes.try_emplace(count_attribute, std::to_string(call.inputs.size()));
  const std::shared_ptr<const Operator> op = create_operator(*call.definition, attributes);
  const std::vector<InputSlot> slots = op->inputs();
  if (slots.size() != call.inputs.size()) {
    Strings names;
    for (const InputSlot& slot : slots) names.push_back(slot.name);
    fail("it takes {} inputs{}, but got {}", slots.size(), names.empty() ? "" : " (" + quote_all(names) + ")",
         call.inputs.size());
  }

  std::vector<PartialType> input_types;
  input_types.reserve(slots.size());
  for (const StoredType& input : call.inputs) input_types.emplace_back(input.type);
  Inference types(slots, Strings(slots.size()), input_types, std::vector<PartialType>(op->outputs().size()));
  op->infer(types);
  std::vector<PartialType> outputs;
  outputs.reserve(types.output_count());
  for (std::size_t index = 0; index < types.output_count(); ++index) {
    outputs.emplace_back(types.output(index).dtype.value_or(DType::float32), types.output(index).shape);
  }

  Program program;
  Values inputs;
  for (const StoredType& input : call.inputs) inputs.push_back(add_input(program, input));
  std::uint64_t next_lane = 0;
  Lowering lowering = start_lowering(program.input(random_key_type), next_lane, false);
  lowering.inputs = inputs;
  const auto* const storing = dynamic_cast<const SparseOperator*>(op.get());
  const std::optional<Storage> wanted = storing == nullptr ? std::nullopt : storing->output_storage();
  std::vector<std::pair<Storage, Shape>> forms;
  for (const Value output : lower_operator(*op, lowering, outputs)) {
    const std::optional<SparseValue> sparse = wanted == Storage::dense ? std::nullopt : find_sparse(output);
    forms.emplace_back(sparse ? sparse->storage : Storage::dense, output.shape());
    for (const Value part : sparse ? Values{sparse->values, sparse->indices, sparse->indptr} : Values{output}) {
      if (part) program.output(part);
    }
  }
  const PlanSettings settings{
      .threads = call.threads, .kernels = call.kernels, .precision = call.precision, .phase = "eager"};
  return {Plan(program, *call.device, settings), std::move(forms), wanted};
}

std::vector<Tensor> assemble_outputs(const Compiled& compiled, const std::vector<Tensor>& pieces) {
  std::vector<Tensor> outputs;
  auto next = pieces.begin();
  for (const auto& [storage, shape] : compiled.outputs) {
    Tensor output = *next++;
    if (storage != Storage::dense) {
      const Tensor indices = *next++;
      output = Tensor::from_parts(storage, shape, {output, indices, storage == Storage::csr ? *next++ : Tensor()});
      // Where it takes no wait, the padding goes, so that it does not pile up in a running sum.
      if (output.device().is_host()) replace_parts(output, stored_parts(output));
    }
    outputs.push_back(with_storage(output, compiled.wanted.value_or(storage)));
  }
  return outputs;
}

}  // namespace

std::vector<Tensor> invoke(std::string_view name, std::span<const Tensor> inputs, const Options& attributes,
                           const RunSettings& settings) {
  const OperatorDefinition& definition = find_operator(name);
  return within([&] { return text("operator {}", name); },
                [&] {
                  Device& device = inputs.empty() ? settings.find_device() : inputs.front().device();
                  Call call{&definition, &device,          settings.thread_count(),   {},
                            attributes,  settings.kernels, settings.precision_dtype()};
                  for (const Tensor& input : inputs) {
                    if (&input.device() != &device)
                      fail("its inputs are on {} and on {}, expected one device", device, input.device());
                    call.inputs.emplace_back(input);
                  }
                  Compiled& compiled = per_thread<RecentCalls>().plans.get(call, [&] { return compile(call); });

                  std::vector<Tensor> arguments;
                  for (const Tensor& input : inputs) append_input(arguments, input);
                  Tensor& key = arguments.emplace_back();
                  if (compiled.plan.uses_input(arguments.size() - 1)) {
                    key = Tensor::of(std::vector{random_key(settings.seed, Purpose::operators, 0)}, {}, DType::uint64,
                                     device);
                  }
                  Arena arena;
                  return assemble_outputs(compiled, compiled.plan.run(arguments, arena));
                });
}

}  // namespace mxcore
