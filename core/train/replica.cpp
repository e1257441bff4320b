#include "core/train/replica.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/base/name_index.h"
#include "core/executor/invoke.h"
#include "core/tensor/sparse.h"
#include "core/train/real_rows.h"

namespace mxcore {
namespace {

const Tensor* find_input(const Batch& batch, std::string_view name) {
  const Tensor* const given = find_tensor(batch.data, name);
  return given != nullptr ? given : find_tensor(batch.labels, name);
}

/// Replaces tensors that are about to be overwritten by copies.
void detach(NamedTensors& tensors) {
  for (NamedTensor& each : tensors) each.tensor = each.tensor.clone();
}

}  // namespace

Replica::Replica(const Symbol& symbol, const Bindings& bindings, const RunSettings& settings,
                 std::vector<Variable> inputs, Strings shares)
    : inputs_(std::move(inputs)),
      shares_(std::move(shares)),
      executor_(symbol, bindings, settings),
      class_inputs_(class_inputs(symbol, types_of(executor_.values()))) {
  NameIndex values(executor_.values());
  for (const std::string& name : symbol.auxiliary_names()) statistics_.push_back(values.at(name));
}

Executor Replica::reseeded(std::uint64_t seed) const {
  RunSettings settings = executor_.settings();
  settings.seed = seed;
  Executor executor(executor_.symbol(), bindings_of(executor_), settings);
  executor.set_loss_scale(executor_.loss_scale());
  return executor;
}

NamedTensors Replica::graph_inputs(const Batch& batch, bool training) const {
  NamedTensors inputs;
  for (const Variable& variable : inputs_) {
    if (const Tensor* const given = find_input(batch, variable.name)) {
      inputs.push_back({variable.name, *given});
    } else if (training || variable.role != Role::label) {
      fail("the batch lacks the input {}", quote(variable.name));
    }
  }
  return inputs;
}

void Replica::fit(const Batch& piece, bool training) {
  const NamedTensors inputs = graph_inputs(piece, training);
  const auto fits = [&](const NamedTensor& input) {
    return find_tensor(executor_.values(), input.name)->shape() == input.tensor.shape();
  };
  if (std::ranges::all_of(inputs, fits)) return;
  NamedTypes shapes;
  for (const auto& [name, tensor] : inputs) shapes.push_back({name, {std::nullopt, tensor.shape()}});
  within([] { return "the batch does not fit the graph"; }, [&] { executor_.reshape(shapes); });
  class_inputs_ = class_inputs(executor_.symbol(), types_of(executor_.values()));
}

void Replica::check_labels(const Batch& batch) const {
  for (const ClassInput& input : class_inputs_) {
    const Tensor* const labels = find_input(batch, input.variable);
    if (labels == nullptr) continue;
    const Tensor counted = slice_rows(*labels, 0, batch.rows() - batch.padding);
    within([&] { return input.reader; }, [&] { check_class_labels(input.variable, counted, input.range); });
  }
}

void Replica::feed(const Piece& piece, bool training) {
  fit(piece.batch, training);
  executor_.feed(graph_inputs(piece.batch, training));
  for (std::size_t index = 0; index < piece.shares.size(); ++index) {
    find_tensor(executor_.values(), shares_[index])->write(&piece.shares[index], DType::float64, 1);
  }
  executor_.set_random_counter(piece.random_counter);
}

Outcome Replica::train_on(const Piece& piece, const Finished& finished) {
  feed(piece, true);
  const std::int64_t real = piece.real_rows();
  Outcome outcome{piece.batch.labels, executor_.outputs(), piece.batch.padding, piece.weight};
  const bool was_cut_to_one_row = real == 1 && piece.weight < 1;
  if (real == 0) {
    for (NamedTensor& output : outcome.outputs) output.tensor = Tensor::zeros(output.tensor.type(), executor_.device());
  } else if (outcome.padding == 0 && !was_cut_to_one_row) {
    executor_.forward(true);
    executor_.backward({}, finished);
  } else {
    Strings inputs;
    for (const Variable& input : inputs_) inputs.push_back(input.name);
    NamedTensors outputs = train_on_real_rows(executor_, inputs, real, finished);
    if (!pad_outputs(outputs, outcome.outputs)) {
      outcome.outputs = std::move(outputs);
      for (NamedTensor& label : outcome.labels) label.tensor = slice_rows(label.tensor, 0, real);
      outcome.padding = 0;
    }
  }
  return outcome;
}

const NamedTensors& Replica::accumulated() {
  if (!accumulated_.empty()) return accumulated_;
  for (const auto& [name, gradient] : executor_.gradients()) {
    accumulated_.push_back({name, zeros_with(gradient.storage(), gradient.type(), gradient.device())});
  }
  return accumulated_;
}

std::vector<Outcome> Replica::train(std::span<const Piece> pieces, const Finished& finished) {
  std::vector<Outcome> outcomes;
  for (std::size_t index = 0; index < pieces.size(); ++index) {
    const bool is_last = index + 1 == pieces.size() || pieces[index + 1].real_rows() == 0;
    outcomes.push_back(train_on(pieces[index], is_last ? finished : Finished()));
    if (is_last) continue;
    detach(outcomes.back().outputs);
    if (index == 0) {
      copy_all(accumulated(), executor_.gradients());
    } else {
      adder_.add(accumulated(), {&executor_.gradients(), 1}, executor_.settings().thread_count());
    }
  }
  return outcomes;
}

std::vector<Outcome> Replica::evaluate(std::span<const Piece> pieces, const NamedTensors& statistics) {
  const NamedTensors replaced = statistics.empty() ? NamedTensors() : statistics_;
  NamedTensors own = replaced;
  detach(own);
  std::vector<Outcome> outcomes;
  try {
    copy_all(replaced, statistics);
    for (const Piece& piece : pieces) {
      if (!outcomes.empty()) detach(outcomes.back().outputs);
      feed(piece, false);
      executor_.forward(false);
      outcomes.push_back({piece.batch.labels, executor_.outputs(), piece.batch.padding, piece.weight});
    }
  } catch (...) {
    copy_all(replaced, own);
    throw;
  }
  copy_all(replaced, own);
  return outcomes;
}

NamedTensors joined_outputs(std::span<const Outcome> outcomes, const Ints& batch_axes) {
  NamedTensors joined;
  for (const auto& [name, first] : outcomes.front().outputs) {
    if (outcomes.size() == 1) {
      joined.push_back({name, first.clone()});
      continue;
    }
    std::vector<Tensor> parts;
    for (const Outcome& outcome : outcomes) {
      const Tensor part = seen_from(to_dense(outcome.outputs[joined.size()].tensor), first.device());
      parts.push_back(part.shape().rank() == 0 ? part.reshaped({1}) : part);
    }
    joined.push_back({name, invoke("Concat", parts, {{"dim", text("{}", batch_axes[joined.size()])}}).front()});
  }
  return joined;
}

}  // namespace mxcore
