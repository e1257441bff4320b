// The part of Trainer that makes models, saves and resumes.
#include <utility>

#include "core/base/error.h"
#include "core/base/name_index.h"
#include "core/formats/checkpoint_paths.h"
#include "core/formats/model_file.h"
#include "core/kvstore/sharing.h"
#include "core/train/image_notes.h"
#include "core/train/same_graph.h"
#include "core/train/trainer.h"

namespace mxcore {
namespace {

/// The saved tensor of each of `stored`, in that order.
NamedTensors saved_values(const NamedTensors& saved, const NamedTensors& stored) {
  NamedTensors values;
  NameIndex by_name(saved);
  for (const auto& [name, tensor] : stored) {
    if (!by_name.contains(name)) fail("it has no weight {}", quote(name));
    const Tensor* const found = &by_name.at(name).tensor;
    // The file's layout has no rank 0.
    values.push_back({name, tensor.shape().rank() == 0 && found->count() == 1 ? found->reshaped({}) : *found});
    if (values.back().tensor.type() != tensor.type()) {
      fail("its weight {} is {}, but the trainer's is {}", quote(name), found->type(), tensor.type());
    }
  }
  return values;
}

/// The same for the weights of a checkpoint, which must be of `symbol`. A refusal begins with the cause.
NamedTensors saved_weights(const Checkpoint& checkpoint, const Symbol& symbol, const NamedTensors& weights) {
  const auto values = [&] { return saved_values(checkpoint.weights, weights); };
  if (same_graph(checkpoint.symbol, symbol)) return within([] { return "it was trained on other inputs"; }, values);
  std::string difference = "its operators, their options or their wiring differ";
  try {
    values();
  } catch (const Error& error) {
    difference = error.what();
  }
  fail(
      "it is of another graph: {}. To start from its weights, give them to a new trainer, and save under another "
      "prefix",
      difference);
}

void expect_same_data(const std::optional<DataPlace>& saved, const Iterator& data) {
  if (!saved) fail("it was saved without an iterator, so it has no position for one");
  for (const auto& [fact, now] : data.identity()) {
    const auto before = saved->identity.find(fact);
    if (before == saved->identity.end() || before->second == now) continue;
    fail(
        "it was trained on other data: the {} was {}, and is now {}. To go on with this data, resume without the "
        "iterator",
        fact, quote(before->second), quote(now));
  }
}

std::optional<DataPlace> place_of(const Iterator* data) {
  return data == nullptr ? std::nullopt : std::optional<DataPlace>({data->position(), data->identity()});
}

}  // namespace

void Trainer::annotate(const Iterator* training, const Iterator* validation) {
  if (const auto input = image_input_of(training, validation)) annotated_ = with_image_input(symbol_, *input);
}

Symbol Trainer::annotated_symbol(const Iterator* data) const {
  if (annotated_) return *annotated_;
  const std::optional<ImageInput> input = image_input_of(data, nullptr);
  // The caller may have annotated the graph with the validation iterator.
  const std::optional<ImageInput> own = find_image_input(symbol_);
  if (!input || (own && !own->preprocessing.empty() && !find_conflict(own, input))) return symbol_;
  return with_image_input(symbol_, *input);
}

NamedTensors Trainer::own_statistics() const {
  std::vector<NamedTensors> lists;
  lists.reserve(replicas_.size());
  for (const Replica& replica : replicas_) lists.push_back(replica.statistics());
  return mean_statistics(lists);
}

NamedTensors Trainer::model_weights() const {
  if (replicas_.size() == 1) return weights_;
  const NamedTensors means = own_statistics();
  NamedTensors weights = weights_;
  NameIndex by_name(means);
  for (auto& [name, tensor] : weights) {
    if (const NamedTensor* const mean = by_name.find(name)) tensor = mean->tensor;
  }
  return weights;
}

Model Trainer::model() const { return snapshot_model(annotated_symbol(nullptr), model_weights()); }

void Trainer::plan_checkpoints(const CheckpointPlan& plan) {
  ranks().expect_same("the plan of checkpoints", {{"the steps between checkpoints", text("{}", plan.every_steps)}});
  clock_.set_plan(plan);
}

Due Trainer::take_due() {
  if (ranks().size() == 1) clock_.hear(clock_.wishes());
  return clock_.take_due(steps_);
}

RankState Trainer::rank_state(const Iterator* data) const {
  RankState state{{}, parallel_->residuals(), place_of(data)};
  for (const Replica& replica : replicas_) state.statistics.push_back(replica.statistics());
  return state;
}

void Trainer::save(const std::string& prefix, std::int64_t number, const Iterator* data) {
  const std::string purpose = text("checkpoint {} after step {}", number, steps_);
  Strings states;
  if (ranks().size() > 1 || replicas_.size() > 1 || parallel_->is_asynchronous()) {
    states = ranks().collect(purpose, to_bytes(rank_state(data)));
  }
  parallel_->refresh(executors());
  // The others wait here, so that none ends the job, or pushes, while rank 0 is writing.
  ranks().agree(purpose, [&] {
    if (!ranks().is_first()) return;
    save_checkpoint({number, annotated_symbol(data), model_weights(), steps_, settings_.run.seed,
                     parallel_->optimizer_state(), place_of(data), std::move(states)},
                    prefix);
    if (clock_.plan().keep > 0) remove_checkpoints_before(prefix, number, clock_.plan().keep - 1);
  });
  clock_.note_checkpoint(steps_);
}

std::optional<std::int64_t> Trainer::resume(const std::string& prefix, std::optional<std::int64_t> number,
                                            Iterator* data) {
  constexpr std::string_view purpose = "the checkpoint to resume from";
  std::optional<Checkpoint> checkpoint;
  std::string common;
  const Strings sent = ranks().exchange(purpose, [&] {
    if (!ranks().is_first()) return std::string();
    checkpoint = number ? load_checkpoint(prefix, *number) : load_last_checkpoint(prefix);
    if (!checkpoint) return std::string();
    const std::string path = numbered_path(prefix, checkpoint->number, ".states");
    checkpoint->ranks = fit_rank_states(std::move(checkpoint->ranks), ranks().size(), path);
    if (ranks().size() > 1) common = common_part(*checkpoint);
    return std::string("found");
  });
  if (ranks().size() > 1 && !sent[0].empty()) {
    // A broadcast, since what ranks exchange is limited to 1 GiB.
    const std::string bytes = from_first_rank(*ranks().collective(), purpose, [&] { return std::move(common); });
    if (!ranks().is_first()) checkpoint = from_common_part(bytes);
  }
  if (!checkpoint) return std::nullopt;
  const std::int64_t found = checkpoint->number;
  const std::string own_state = ranks().deal(purpose, checkpoint->ranks);
  within([&] { return text("cannot resume from {}", quote(numbered_path(prefix, found, ".states"))); },
         [&] { restore(std::move(*checkpoint), own_state, data); });
  return found;
}

void Trainer::restore(Checkpoint checkpoint, std::string_view own_state, Iterator* data) {
  const NamedTensors residuals = parallel_->residuals();
  const std::optional<DataPlace> before = place_of(data);
  NamedTensors values;
  RankState own;
  std::optional<Symbol> annotated = annotated_;
  std::vector<Executor> reseeded;
  const auto check = [&] {
    values = saved_weights(checkpoint, symbol_, weights_);
    optimizer_->check_state(checkpoint.optimizer, weights_);
    own = read_rank_state(own_state, "a rank's state");
    if (own.statistics.size() != replicas_.size()) own.statistics.clear();
    for (NamedTensors& list : own.statistics) list = saved_values(list, replicas_[0].statistics());
    if (!own.residuals.empty()) own.residuals = saved_values(own.residuals, residuals);
    if (!own.data) own.data = checkpoint.data;

    const std::optional<ImageInput> saved_input = find_image_input(checkpoint.symbol);
    const auto conflict = find_conflict(saved_input, find_image_input(annotated_symbol(data)));
    if (data != nullptr) expect_same_data(own.data, *data);
    if (data != nullptr && conflict) fail("it was trained with other preprocessing or class names: {}", *conflict);
    if (saved_input && !conflict) annotated = with_image_input(symbol_, *saved_input);
    // An executor keeps its seed, so the checkpoint's takes new ones over the same tensors.
    for (const Replica& replica : replicas_) reseeded.push_back(replica.reseeded(checkpoint.seed));
    if (data != nullptr) data->seek(own.data->position);  // The last call that can be refused.
  };
  try {
    ranks().agree("the check of a checkpoint", check);
  } catch (const Error&) {
    if (data != nullptr && data->position() != before->position) data->seek(before->position);
    throw;
  }

  copy_all(weights_, values);
  parallel_->adopt_weights(executors());
  parallel_->restore_optimizer_state(std::move(checkpoint.optimizer));
  for (std::size_t index = 0; index < replicas_.size(); ++index) {
    replicas_[index].adopt(std::move(reseeded[index]));
    if (!own.statistics.empty()) copy_all(replicas_[index].statistics(), own.statistics[index]);
  }
  if (own.residuals.empty()) {
    for (const NamedTensor& residual : residuals) residual.tensor.set_zero();
  } else {
    copy_all(residuals, own.residuals);
  }
  settings_.run.seed = checkpoint.seed;
  steps_ = checkpoint.steps;
  clock_.note_checkpoint(steps_);
  outcomes_.clear();
  served_statistics_.reset();
  annotated_ = std::move(annotated);
}

}  // namespace mxcore
