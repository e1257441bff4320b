#include "core/train/data_parallel.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/base/name_index.h"
#include "core/base/thread_pool.h"
#include "core/train/local_loss_scales.h"
#include "core/train/same_graph.h"

namespace mxcore {
namespace {

NamedTensors chosen(const NamedTensors& tensors, const Strings& names) {
  NameIndex by_name(tensors);
  NamedTensors result;
  result.reserve(names.size());
  for (const std::string& name : names) {
    const NamedTensor* const found = by_name.find(name);
    if (found == nullptr) fail("a replica has no tensor for {}", quote(name));
    result.push_back(*found);
  }
  return result;
}

Strings with_gradients(const Executor& executor, const Strings& weights) {
  Strings names = names_of(executor.gradients());
  NameIndex weight_names(weights);
  std::erase_if(names, [&](const std::string& name) { return !weight_names.contains(name); });
  return names;
}

std::vector<Device*> devices_of(Executors executors) {
  std::vector<Device*> devices;
  devices.reserve(executors.size());
  for (const Executor* executor : executors) devices.push_back(&executor->device());
  return devices;
}

std::string describe(const Compression& compression) {
  if (compression.kind == Compression::Kind::two_bit) return text("2bit at {}", compression.threshold);
  return compression.kind == Compression::Kind::none ? "none" : "bfloat16";
}

}  // namespace

int threads_for_each(int threads, std::size_t replicas) { return std::max(1, threads / static_cast<int>(replicas)); }

void forward_all(Executors executors, bool training) {
  run_concurrently(executors.size(), [&](std::size_t replica) { executors[replica]->forward(training); });
}

void backward_all(Executors executors, std::span<const Tensor> output_gradients) {
  const std::size_t each = output_gradients.size() / executors.size();
  if (each * executors.size() != output_gradients.size()) {
    fail("{} gradients of outputs cannot be shared equally among {} executors", output_gradients.size(),
         executors.size());
  }
  const LocalLossScales scales(executors);
  run_concurrently(executors.size(), [&](std::size_t replica) {
    executors[replica]->backward(output_gradients.subspan(replica * each, each));
  });
}

void DataParallel::Settings::declare(Fields& fields) {
  fields.optional("threads", threads, "How many CPU threads the replicas use together; 0 for the default.")
      .at_least(0)
      .at_most(max_threads);
  loss_scale.declare(fields);
}

DataParallel::DataParallel(Executors executors, const Strings& weights, std::shared_ptr<Optimizer> optimizer,
                           Settings settings)
    : store_(std::move(settings.store)),
      ranks_(store_ ? store_->ranks() : nullptr),
      optimizer_(std::move(optimizer)),
      threads_(RunSettings{.threads = settings.threads}.thread_count()),
      weights_(weights),
      trained_(with_gradients(*executors.front(), weights)),
      gpus_(store_ ? store_->gpu_group(devices_of(executors)) : nullptr),
      reducer_(gradients_of(executors).front(), is_asynchronous() ? Ranks() : ranks_,
               store_ ? store_->compression() : Compression(), settings.bucket_bytes,
               threads_for_each(threads_, executors.size()), gpus_) {
  const Executor& first = *executors.front();
  for (const auto& [name, gradient] : chosen(first.gradients(), trained_)) {
    if (!gradient.is_sparse()) dense_.push_back(name);
  }
  if (Collective* const others = ranks_.collective()) {
    others->broadcast("the first weights", chosen(first.values(), weights_), 0);
    ranks_.expect_same(
        "the start of training",
        {{"the graph", "one with the fingerprint " + graph_fingerprint(first.symbol())},
         {"the precision", first.settings().precision},
         {"the loss scale", text("{} with a period of {}", settings.loss_scale.first, settings.loss_scale.period)},
         {"the optimizer", quote(optimizer_->state().kind)},
         {"the compression of gradients", describe(store_->compression())},
         {"the weights that are trained", text("{} of them", trained_.size())}});
  }
  if (first.settings().precision_dtype() == DType::float16) {
    loss_scale_.emplace(optimizer_->loss_scale(settings.loss_scale.first, first.device()), settings.loss_scale.period);
    share_loss_scale(executors);
  }
  if (is_asynchronous()) {
    store_->init(chosen(first.values(), trained_));
    store_->set_optimizer(optimizer_);
    if (!optimizer_->state().by_name.empty()) store_->restore_optimizer_state(optimizer_->state());
  }
  spread(executors, weights_);
}

std::vector<NamedTensors> DataParallel::gradients_of(Executors executors) const {
  std::vector<NamedTensors> gradients;
  gradients.reserve(executors.size());
  for (const Executor* executor : executors) gradients.push_back(chosen(executor->gradients(), trained_));
  return gradients;
}

void DataParallel::reduce(const std::vector<NamedTensors>& gradients, std::size_t passes, const Pass& pass) {
  reducer_.reduce(text("the gradients of update {}", optimizer_->updates() + 1), gradients, passes, pass);
}

void DataParallel::reduce(Executors executors) { reduce(gradients_of(executors), 0, {}); }

void DataParallel::backward_and_reduce(Executors executors) {
  const LocalLossScales scales(executors);
  reduce(gradients_of(executors), executors.size(),
         [&](std::size_t replica, const Finished& finished) { executors[replica]->backward({}, finished); });
}

void DataParallel::update(Executors executors, double scale) {
  const Executor& first = *executors.front();
  const NamedTensors weights = chosen(first.values(), trained_);
  const NamedTensors gradients = chosen(first.gradients(), trained_);
  const Tensor are_finite = loss_scale_ ? loss_scale_->judge(gradients, threads_) : Tensor();
  if (!is_asynchronous()) {
    optimizer_->update(weights, gradients, {.scale = scale, .threads = threads_, .condition = are_finite});
  } else if (!are_finite || are_finite.to_vector<float>()[0] != 0) {  // A push waits for the device in any case.
    store_->pushpull(gradients, weights, scale);
  } else {
    pass_over_update();
  }
  spread(executors, trained_);
  share_loss_scale(executors);  // A module may have bound new ones.
}

void DataParallel::share_loss_scale(Executors executors) const {
  if (!loss_scale_) return;
  for (Executor* executor : executors) executor->set_loss_scale(loss_scale_->factor());
}

void DataParallel::pass_over_update() {
  if (!is_asynchronous()) return;
  const std::int64_t count = optimizer_->updates() + 1;
  for (const std::string& name : trained_) optimizer_->set_updates(name, count);
}

void DataParallel::spread(Executors executors, const Strings& names) {
  if (executors.size() < 2) return;
  std::vector<NamedTensors> lists;
  lists.reserve(executors.size());
  for (const Executor* executor : executors) lists.push_back(chosen(executor->values(), names));
  const bool are_dense = std::ranges::none_of(lists.front(), [](const auto& each) { return each.tensor.is_sparse(); });
  if (gpus_ && are_dense) {
    gpus_->broadcast("the spreading of the weights", lists);
    return;
  }
  for (const NamedTensors& list : std::span(lists).subspan(1)) copy_all(list, lists.front());
}

void DataParallel::refresh(Executors executors) {
  if (!is_asynchronous()) return;
  store_->pull(chosen(executors.front()->values(), trained_));
  spread(executors, trained_);
}

void DataParallel::adopt_weights(Executors executors) {
  if (is_asynchronous()) store_->assign(chosen(executors.front()->values(), trained_));
  spread(executors, weights_);
}

OptimizerState DataParallel::optimizer_state() const {
  if (!is_asynchronous()) return optimizer_->state();
  // The servers count the pushes of all ranks. With one rank's count, a schedule goes on under any store and size.
  OptimizerState state = store_->optimizer_state();
  for (auto& entry : state.by_name) entry.second.updates = optimizer_->updates();
  return state;
}

void DataParallel::restore_optimizer_state(OptimizerState state) {
  if (is_asynchronous()) {
    for (auto& entry : state.by_name) {
      std::int64_t& updates = entry.second.updates;
      const std::int64_t first = std::min(optimizer_->settings().begin_num_update, updates);
      updates = first + ((updates - first) * ranks_.size());
    }
    store_->restore_optimizer_state(std::move(state));
  } else {
    optimizer_->restore(std::move(state));
  }
}

NamedTensors DataParallel::residuals() const {
  if (!is_asynchronous() || store_->compression().kind != Compression::Kind::two_bit) return reducer_.residuals();
  NamedTensors residuals;
  for (const std::string& name : dense_) residuals.push_back({name, store_->residual(name)});
  return residuals;
}

}  // namespace mxcore
