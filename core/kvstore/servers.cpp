// The asynchronous store: each rank is a client, and the server of some of the keys.
#include <algorithm>
#include <bit>
#include <mutex>
#include <optional>
#include <utility>

#include "core/base/threads.h"
#include "core/kvstore/compression.h"
#include "core/kvstore/keeper.h"
#include "core/kvstore/mpi/world.h"
#include "core/optimize/states_file.h"
#include "core/tensor/sparse.h"

namespace mxcore {
namespace {

using namespace messaging;

constexpr std::string_view message_name = "a message between ranks";

enum class Wish : std::uint8_t {
  push,           ///< Comes with a tensor.
  push_two_bits,  ///< Comes with a tensor of codes.
  pull,           ///< Gets a tensor.
  pull_rows,      ///< Comes with the ids, and gets a tensor.
  state,          ///< Gets the optimizer's state as the reply's body.
};

/// All that one call wants of one server. The pushes come first.
struct Request {
  struct Item {
    Wish wish;
    std::string key;
    Tensor tensor;
  };

  static Request of(const Message& message) {
    SectionReader body(message.body, message_name);
    const auto real = [&] { return std::bit_cast<double>(body.number()); };
    Request request{real(), real(), real()};
    std::size_t next = 0;
    for (std::int64_t left = body.count(); left > 0; --left) {
      Item& item = request.items.emplace_back(Item{static_cast<Wish>(body.number()), std::string(body.string())});
      if (body.number() != 0) item.tensor = message.tensors.at(next++);
    }
    return request;
  }

  Message message() const {
    Message message;
    SectionWriter body;
    for (const double real : {scale, threshold, rate}) body.number(std::bit_cast<std::uint64_t>(real));
    body.number(items.size());
    for (const Item& item : items) {
      body.number(static_cast<std::uint64_t>(item.wish));
      body.string(item.key);
      body.number(item.tensor ? 1 : 0);
      if (item.tensor) message.tensors.push_back(item.tensor);
    }
    message.body = body.bytes();
    return message;
  }

  double scale = 1;
  double threshold = 0;
  double rate = 0;
  std::vector<Item> items;
};

/// Its own rank calls it directly, while the world's thread brings the requests of the others.
class Server final : public Service {
 public:
  Message answer(const Message& message) override {
    const Request request = Request::of(message);
    const Turn turn(mutex_);
    NamedTensors sums;
    for (const auto& [wish, key, tensor] : request.items) {
      if (wish == Wish::push) sums.push_back({key, tensor});
      if (wish == Wish::push_two_bits) sums.push_back({key, decoded(key, tensor, request.threshold)});
    }
    // One thread, since the rank's others are busy with its own batch.
    table_.apply(sums, optimizer_ ? &*optimizer_ : nullptr, {request.scale, 1, request.rate});

    Message reply;
    for (const auto& [wish, key, tensor] : request.items) {
      // A copy, since the next push may come while this is being sent.
      if (wish == Wish::pull) reply.tensors.push_back(table_.at(key).clone());
      if (wish == Wish::pull_rows) reply.tensors.push_back(retain_rows(table_.at(key), tensor));
      if (wish == Wish::state && optimizer_) add_state(reply);
    }
    return reply;
  }

  void store(const std::string& key, Tensor value) {
    const Turn turn(mutex_);
    table_.store(key, std::move(value));
  }

  void set_optimizer(const Optimizer* model) {
    const Turn turn(mutex_);
    optimizer_.reset();
    if (model != nullptr) optimizer_.emplace(model->state().kind, Options()).follow(*model);
  }

  void follow(const Optimizer& model) {
    const Turn turn(mutex_);
    optimizer_->follow(model);
  }

  void restore(OptimizerState state) {
    const Turn turn(mutex_);
    optimizer_->restore(std::move(state));
  }

  /// Adds to `state` what `add_state` has put in a reply.
  static void take_state(const Message& reply, OptimizerState& state) {
    SectionReader body(reply.body, message_name);
    std::size_t next = 0;
    for (std::int64_t keys = body.count(); keys > 0; --keys) {
      TensorState& kept = state.by_name[std::string(body.string())];
      kept.updates = body.count();
      for (std::int64_t left = body.count(); left > 0; --left) {
        kept.tensors.push_back({std::string(body.string()), reply.tensors.at(next++)});
      }
    }
  }

 private:
  /// The delay comes first. The optimizer makes and frees plans, which waits for a `fork` that has begun, and that
  /// waits for the world's thread, which may be waiting for the mutex.
  struct Turn {
    explicit Turn(std::mutex& mutex) : lock(mutex) {}

    ForkDelay delay;
    std::scoped_lock<std::mutex> lock;
  };

  /// The tensors stay out of the body, whose size is limited.
  void add_state(Message& reply) const {
    SectionWriter body;
    body.number(optimizer_->state().by_name.size());
    for (const auto& [key, kept] : optimizer_->state().by_name) {
      body.string(key);
      body.count(kept.updates);
      body.number(kept.tensors.size());
      for (const auto& [name, tensor] : kept.tensors) {
        body.string(name);
        reply.tensors.push_back(tensor.clone(cpu()));
      }
    }
    reply.body = body.bytes();
  }

  Tensor decoded(const std::string& key, const Tensor& codes, double threshold) const {
    Tensor sum = Tensor::zeros({DType::float32, table_.at(key).shape()});
    add_two_bits(codes.elements<const std::uint8_t>(), static_cast<float>(threshold), sum.elements<float>());
    return sum;
  }

  std::mutex mutex_;
  Table table_;
  std::optional<Optimizer> optimizer_;
};

Request::Item travelling(const std::string& key, const Tensor& sum, const Compression& compression,
                         const Tensor& residual) {
  if (residual) {
    const Tensor values = quantized(sum, residual, compression.threshold);
    const auto bytes = static_cast<std::int64_t>(two_bit_bytes(static_cast<std::size_t>(sum.count())));
    const Tensor codes = Tensor::empty({DType::uint8, {bytes}});
    encode_two_bits(values.elements<const float>(), codes.elements<std::uint8_t>());
    return {Wish::push_two_bits, key, codes};
  }
  const Tensor values = with_dtype(sum, travelling_dtype(compression, sum.dtype()));
  return {Wish::push, key, values.device().is_host() ? values : values.clone(cpu())};
}

class ShardedKeeper final : public Keeper {
 public:
  ShardedKeeper(std::shared_ptr<Collective> ranks, double timeout)
      : ranks_(std::move(ranks)),
        world_(&World::join(timeout)),
        timeout_(timeout),
        topic_(world_->offer(server_)),
        loads_(static_cast<std::size_t>(ranks_->size())) {}
  ShardedKeeper(const ShardedKeeper&) = delete;
  ShardedKeeper& operator=(const ShardedKeeper&) = delete;
  ~ShardedKeeper() override { world_->release(topic_); }

  void store(const NamedTensors& values) override {
    // The largest first, each to the rank that has least, which evens the loads out.
    NamedTensors sorted = values;
    std::ranges::stable_sort(sorted, std::greater(), [](const NamedTensor& each) { return each.tensor.bytes(); });
    for (const auto& [key, value] : sorted) {
      const auto lightest = std::ranges::min_element(loads_);
      const auto [owner, is_new] = owners_.emplace(key, static_cast<int>(lightest - loads_.begin()));
      if (is_new) *lightest += static_cast<double>(value.bytes());
      if (owner->second == ranks_->rank()) server_->store(key, value.on(cpu()));
    }
    if (model_) server_->follow(*model_);
    ranks_->barrier("the end of an init");
  }

  void exchange(const Push& push, const std::vector<Pull>& pulls) override {
    if (push.is_made && model_) {
      expect_servable(*model_);
      server_->follow(*model_);
      for (const NamedTensor& each : push.sums) model_->set_updates(each.name, updates_of(each.name) + 1);
    }
    const double rate = model_ ? model_->rate() : 0;
    std::vector<Request> requests(loads_.size(), Request{push.scale, push.compression.threshold, rate});
    for (std::size_t index = 0; index < push.sums.size(); ++index) {
      const auto& [key, sum] = push.sums[index];
      requests[owners_.at(key)].items.push_back(travelling(key, sum, push.compression, push.residuals[index]));
    }
    // A whole value travels once, however many devices pull it.
    std::map<std::string_view, std::size_t> whole_places;
    std::vector<std::size_t> places;
    std::vector<std::size_t> answers(loads_.size());
    for (const Pull& pull : pulls) {
      const int owner = owners_.at(pull.key);
      if (!pull.rows && !whole_places.emplace(pull.key, answers[owner]).second) {
        places.push_back(whole_places[pull.key]);
        continue;
      }
      places.push_back(answers[owner]++);
      requests[owner].items.push_back({pull.rows ? Wish::pull_rows : Wish::pull, pull.key, pull.rows});
    }
    const std::vector<Message> replies = ask(requests);
    for (std::size_t index = 0; index < pulls.size(); ++index) {
      pulls[index].out.copy_from(replies[owners_.at(pulls[index].key)].tensors.at(places[index]));
    }
  }

  void set_optimizer(std::shared_ptr<Optimizer> optimizer) override {
    model_ = std::move(optimizer);
    server_->set_optimizer(model_.get());
    ranks_->barrier("the end of setting the optimizer");
  }

  OptimizerState optimizer_state() override {
    OptimizerState state{model_->state().kind, {}};
    for (const Message& reply : ask(std::vector(loads_.size(), Request{.items = {{Wish::state}}}))) {
      Server::take_state(reply, state);
    }
    state.loss_scale = model_->state().loss_scale;  // Each rank has its own, and the servers none.
    return state;
  }

  void restore_optimizer_state(OptimizerState state) override {
    for (const auto& [key, kept] : state.by_name) {
      // The servers count the pushes of all ranks.
      const std::int64_t first = std::min(model_->settings().begin_num_update, kept.updates);
      model_->set_updates(key, first + ((kept.updates - first) / ranks_->size()));
    }
    const Tensor saved_scale = std::exchange(state.loss_scale, {});
    if (saved_scale && model_->state().loss_scale) model_->state().loss_scale.copy_from(saved_scale);
    std::erase_if(state.by_name, [&](const auto& entry) { return owners_.at(entry.first) != ranks_->rank(); });
    server_->restore(std::move(state));
    ranks_->barrier("the end of restoring the optimizer's state");
  }

 private:
  std::int64_t updates_of(const std::string& key) const {
    const auto found = model_->state().by_name.find(key);
    return found == model_->state().by_name.end() ? model_->settings().begin_num_update : found->second.updates;
  }

  /// Each rank's reply. The others work on theirs while this one serves itself.
  std::vector<Message> ask(const std::vector<Request>& requests) {
    const int self = ranks_->rank();
    std::vector<std::pair<int, std::int64_t>> tickets;
    for (int step = 1; step < ranks_->size(); ++step) {
      const int rank = (self + step) % ranks_->size();
      if (!requests[rank].items.empty())
        tickets.emplace_back(rank, world_->ask(rank, topic_, requests[rank].message()));
    }
    // All replies are awaited even after an error, since the caller's tensors are on their way until then.
    std::vector<Message> replies(requests.size());
    std::optional<Error> first_error;
    const auto collect = [&](int rank, const auto& reply) {
      try {
        replies[rank] = reply();
      } catch (const Error& error) {
        if (!first_error) first_error = error;
      }
    };
    collect(self, [&] { return server_->answer(requests[self].message()); });
    for (const std::pair<int, std::int64_t>& asked : tickets) {
      collect(asked.first, [&] { return world_->wait_for_reply(asked.second, timeout_); });
    }
    if (first_error) throw Error(*first_error);
    return replies;
  }

  std::shared_ptr<Collective> ranks_;
  World* world_;
  double timeout_;
  std::shared_ptr<Server> server_ = std::make_shared<Server>();
  std::int64_t topic_;
  std::map<std::string, int, std::less<>> owners_;
  /// The bytes that each rank serves.
  std::vector<double> loads_;
  /// The caller's optimizer, whose settings the server's follows.
  std::shared_ptr<Optimizer> model_;
};

}  // namespace

void expect_servable(const Optimizer& optimizer) {
  if (optimizer.settings().clip_global_norm) {
    fail(
        Fault::unsupported,
        "clip_global_norm needs all the gradients in one place, and an asynchronous store spreads them over the ranks");
  }
}

std::unique_ptr<Keeper> sharded_keeper(std::shared_ptr<Collective> ranks, double timeout) {
  return std::make_unique<ShardedKeeper>(std::move(ranks), timeout);
}

}  // namespace mxcore
