#include "core/kvstore/kvstore.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/error.h"
#include "core/executor/invoke.h"
#include "core/kvstore/compression.h"
#include "core/kvstore/gpu_group.h"
#include "core/kvstore/job.h"
#include "core/kvstore/keeper.h"
#include "core/kvstore/sharing.h"
#include "core/optimize/optimizer_file.h"
#include "core/tensor/sparse.h"

namespace mxcore {

struct KVStore::Kind {
  std::string_view name;
  bool is_distributed;
  bool is_asynchronous;
  /// Whether values live on the device of the first one, rather than on the host.
  bool is_on_device;
  bool uses_nccl = false;
};

namespace {

using ValuesByKey = std::map<std::string, std::vector<Tensor>>;

ValuesByKey by_key(const NamedTensors& values) {
  ValuesByKey groups;
  for (const auto& [key, value] : values) groups[key].push_back(value);
  return groups;
}

void expect_rows(const std::string& key, const Tensor& value) {
  if (value.storage() == Storage::csr)
    fail("key {} is given a csr value, expected a dense or row_sparse one", quote(key));
}

/// Ascending, without repeats, and in host memory.
Tensor checked_row_ids(const Tensor& ids, std::int64_t rows) {
  if (is_floating(ids.dtype())) {
    const double exact = ids.dtype() == DType::float64   ? 0x1p53
                         : ids.dtype() == DType::float32 ? 0x1p24
                         : ids.dtype() == DType::float16 ? 0x1p11
                                                         : 0x1p8;
    for (const double id : ids.to_vector<double>()) {
      if (std::abs(id) < exact || id >= static_cast<double>(rows)) continue;
      fail("the row id {} is {}, which cannot tell it from its neighbours; give the ids as int64", id, ids.dtype());
    }
  }
  return current_parts(retain_rows(Tensor::empty({DType::uint8, {rows, 0}}), ids)).indices;
}

}  // namespace

const KVStore::Kind& KVStore::find_kind(const std::string& type) {
  static constexpr Kind kinds[] = {
      {"local", false, false, false},
      {"device", false, false, true},
      {"dist_sync", true, false, false},
      {"dist_async", true, true, false},
      {"dist", true, false, false},
      {"dist_device_sync", true, false, true},
      {"dist_sync_device", true, false, true},
      {"nccl", false, false, true, true},
  };
  Strings names;
  for (const Kind& kind : kinds) {
    if (kind.name == type) return kind;
    names.emplace_back(kind.name);
  }
  const std::string nearest = suggestion(type, names);
  fail("unknown store type {}{}", quote(type), nearest.empty() ? "; there are " + quote_all(names) : nearest);
}

KVStore::KVStore(std::string_view type, const Options& options) : type_(lower_case(type)), kind_(&find_kind(type_)) {
  JobSettings settings;
  within([] { return "store"; }, [&] { configure(settings, options); });
  if (kind_->is_distributed || (kind_->uses_nccl && launched_ranks() > 1)) {
    settings.timeout = timeout_ = settings.seconds();
    ranks_ = join_job(settings);
  }
  if (kind_->uses_nccl) check(true, expect_nccl);
  keeper_ = is_asynchronous() ? sharded_keeper(ranks_, settings.seconds()) : whole_keeper(ranks_);
  const std::string_view sort = kind_->uses_nccl ? "an NCCL" : is_asynchronous() ? "an asynchronous" : "a synchronous";
  if (ranks_) ranks_->barrier(text("the making of {} store", sort));
}

KVStore::~KVStore() = default;

bool KVStore::is_asynchronous() const { return kind_->is_asynchronous; }

std::shared_ptr<GpuGroup> KVStore::gpu_group(const std::vector<Device*>& devices) {
  if (!kind_->uses_nccl) return nullptr;
  const auto found = std::ranges::find(gpu_groups_, devices, &GpuGroup::members);
  if (found != gpu_groups_.end()) return *found;
  return gpu_groups_.emplace_back(std::make_shared<GpuGroup>(devices, ranks_, timeout_));
}

void KVStore::check(bool is_collective, const std::function<void()>& checks) const {
  if (is_collective && ranks_) {
    check_together(*ranks_, checks);
  } else {
    checks();
  }
}

const KVStore::Key& KVStore::find(const std::string& key) const {
  const auto found = keys_.find(key);
  if (found != keys_.end()) return found->second;
  Strings names;
  for (const auto& entry : keys_) names.push_back(entry.first);
  fail("key {} has not been initialised{}", quote(key), suggestion(key, names));
}

void KVStore::check_outs(const NamedTensors& outs) const {
  for (const auto& [key, out] : outs) {
    const TensorType& type = find(key).type;
    if (out.shape() != type.shape)
      fail("key {} holds {}, which cannot be pulled into {}", quote(key), type, out.type());
  }
}

void KVStore::check_pushed(const NamedTensors& values) const {
  for (const auto& [key, group] : by_key(values)) {
    const TensorType& type = find(key).type;
    for (const Tensor& value : group) {
      expect_rows(key, value);
      const bool converts = value.dtype() == type.dtype || (is_floating(value.dtype()) && is_floating(type.dtype));
      if (value.shape() != type.shape || !converts)
        fail("key {} holds {}, but is pushed {}", quote(key), type, value.type());
      if (value.dtype() != group.front().dtype()) {
        fail("key {} is pushed both {} and {}", quote(key), group.front().type(), value.type());
      }
    }
    if (optimizer_ && !is_floating(type.dtype))
      fail("key {} holds {}, which an optimizer cannot update", quote(key), type);
  }
}

void KVStore::store(const NamedTensors& values, const NamedTensors& outs, bool are_new) {
  NamedTensors firsts;
  for (const auto& [key, group] : by_key(values)) firsts.push_back({key, group.front()});
  check(true, [&] {
    for (const auto& [key, value] : firsts) {
      if (key.empty()) fail("a key is empty");
      expect_rows(key, value);
      if (are_new && keys_.contains(key)) fail("key {} has been initialised already", quote(key));
      if (!are_new && value.type() != find(key).type) {
        fail("key {} holds {}, but is given {}", quote(key), find(key).type, value.type());
      }
    }
    for (const auto& [key, out] : outs) {
      const Tensor* const value = find_tensor(firsts, key);
      if (value == nullptr) fail("key {} is given no value to broadcast", quote(key));
      if (out.shape() != value->shape())
        fail("key {} is given {}, which cannot be pulled into {}", quote(key), value->type(), out.type());
    }
  });

  Device* device = device_;
  if (device == nullptr && !values.empty()) device = kind_->is_on_device ? &values.front().tensor.device() : &cpu();
  NamedTensors copies = ranks_ ? copies_from_first_rank(*ranks_, "an init", firsts) : firsts;
  for (NamedTensor& each : copies) each.tensor = ranks_ ? each.tensor.on(*device) : each.tensor.clone(*device);
  // From the copies, since a faster rank may push as soon as a server has them.
  for (const auto& [key, out] : outs) out.copy_from(*find_tensor(copies, key));
  keeper_->store(copies);
  for (const auto& [key, value] : copies) keys_[key].type = value.type();
  device_ = device;
}

void KVStore::init(const NamedTensors& values) { store(values, {}, true); }
void KVStore::assign(const NamedTensors& values) { store(values, {}, false); }
void KVStore::broadcast(const NamedTensors& values, const NamedTensors& outs) { store(values, outs, true); }

NamedTensors KVStore::sum_devices(const NamedTensors& values) {
  NamedTensors sums;
  for (auto& [key, group] : by_key(values)) {
    const bool is_rounded = !ranks_ && travelling_dtype(compression_, group.front().dtype()) != group.front().dtype();
    const bool is_quantized = !ranks_ && travels_in_two_bits(compression_, group.front().dtype());
    for (std::size_t position = 0; position < group.size(); ++position) {
      Tensor& value = group[position];
      if (is_quantized && !value.is_sparse()) value = quantized(value, residual(key, position), compression_.threshold);
      if (is_rounded) value = with_dtype(with_dtype(value, DType::bfloat16), value.dtype());
      if (group.size() > 1) value = with_dtype(value, group.front().dtype()).on(*device_);
    }
    sums.push_back({key, group.size() == 1 ? group.front() : invoke("add_n", group, {}).front()});
  }
  return sums;
}

std::optional<NamedTensors> KVStore::sum_by_nccl(const NamedTensors& values) {
  if (!kind_->uses_nccl || values.empty()) return std::nullopt;
  const ValuesByKey groups = by_key(values);
  std::vector<Device*> devices;
  for (const Tensor& value : groups.begin()->second) {
    if (value.device().is_host() || std::ranges::count(devices, &value.device()) > 0) return std::nullopt;
    devices.push_back(&value.device());
  }
  const auto fits = [](const Tensor& value, const Device* device) {
    return &value.device() == device && !value.is_sparse() && is_floating(value.dtype());
  };
  for (const auto& entry : groups) {
    if (!std::ranges::equal(entry.second, devices, fits)) return std::nullopt;
  }
  // Copies, since the sums are made in place.
  std::vector<NamedTensors> lists(devices.size());
  for (const auto& [key, group] : groups) {
    for (std::size_t member = 0; member < lists.size(); ++member) lists[member].push_back({key, group[member].clone()});
  }
  gpu_group(devices)->sum("a push", lists);
  return std::move(lists.front());
}

void KVStore::pushpull(const NamedTensors& values, const NamedTensors& outs, double scale) {
  check(!is_asynchronous(), [&] {
    check_pushed(values);
    check_outs(outs);
  });
  std::optional<NamedTensors> totals = sum_by_nccl(values);
  const bool are_totals = totals.has_value();
  Push push{true, are_totals ? std::move(*totals) : sum_devices(values), compression_, {}, scale, are_totals};
  for (const auto& [key, sum] : push.sums) {
    const bool has_residual = ranks_ && !sum.is_sparse() && travels_in_two_bits(compression_, sum.dtype());
    push.residuals.push_back(has_residual ? residual(key) : Tensor());
  }
  std::vector<Pull> pulls;
  for (const auto& [key, out] : outs) pulls.push_back({key, out});
  keeper_->exchange(push, pulls);
}

void KVStore::pull(const NamedTensors& outs) {
  check_outs(outs);
  std::vector<Pull> pulls;
  for (const auto& [key, out] : outs) pulls.push_back({key, out});
  keeper_->exchange({}, pulls);
}

void KVStore::pull_rows(const NamedTensors& outs, const std::vector<Tensor>& row_ids) {
  if (outs.size() != row_ids.size()) fail("there are {} lists of row ids for {} tensors", row_ids.size(), outs.size());
  check_outs(outs);
  std::vector<Pull> pulls;
  for (const auto& [key, out] : outs) {
    if (out.storage() != Storage::row_sparse) {
      fail("rows of key {} are pulled into a tensor with {} storage, expected row_sparse", quote(key), out.storage());
    }
    const Tensor& ids = row_ids[pulls.size()];
    pulls.push_back(
        {key, out, within([&] { return "key " + quote(key); }, [&] { return checked_row_ids(ids, out.shape()[0]); })});
  }
  keeper_->exchange({}, pulls);
}

void KVStore::barrier() {
  if (ranks_) ranks_->barrier("a barrier");
}

void KVStore::set_optimizer(std::shared_ptr<Optimizer> optimizer) {
  check(true, [&] {
    if (optimizer && is_asynchronous()) expect_servable(*optimizer);
  });
  if (ranks_)
    ranks_->barrier("the setting of " + (optimizer ? "optimizer " + quote(optimizer->state().kind) : "no optimizer"));
  keeper_->set_optimizer(optimizer);
  optimizer_ = std::move(optimizer);
}

const Optimizer& KVStore::expect_optimizer() const {
  if (!optimizer_) fail("the store has no optimizer, and so no optimizer's state; set one first");
  return *optimizer_;
}

OptimizerState KVStore::optimizer_state() {
  expect_optimizer();
  return keeper_->optimizer_state();
}

void KVStore::restore_optimizer_state(OptimizerState state) {
  check(true, [&] {
    expect_optimizer().check_state(state);
    for (const auto& [key, kept] : state.by_name) {
      // A server can take only the state of a key that has been given to it.
      if (!is_asynchronous() && !keys_.contains(key)) continue;
      const TensorType& type = find(key).type;
      for (const auto& [name, tensor] : kept.tensors) {
        if (tensor.shape() == type.shape) continue;
        fail("key {} holds {}, but the state's {} for it is {}", quote(key), type, quote(name), tensor.type());
      }
    }
  });
  if (ranks_) ranks_->barrier("the restoring of the optimizer's state");
  keeper_->restore_optimizer_state(std::move(state));
}

void KVStore::save_optimizer_state(const std::string& path) { mxcore::save_optimizer_state(optimizer_state(), path); }

void KVStore::load_optimizer_state(const std::string& path) {
  const auto read = [&] {
    const OptimizerState stored = read_optimizer_state(path);
    return std::string(optimizer_section(stored).contents.bytes());
  };
  const std::string bytes = ranks_ ? from_first_rank(*ranks_, "the loading of the optimizer's state", read) : read();
  OptimizerState state = read_optimizer_section(SectionReader(bytes, path));
  within([&] { return quote(path); }, [&] { restore_optimizer_state(std::move(state)); });
}

void KVStore::set_compression(const Compression& compression) {
  if (compression.kind != Compression::Kind::none && !kind_->is_distributed && !kind_->is_on_device) {
    fail(R"(nothing travels in a "local" store, so it has no compression; use "device" or "dist_sync")");
  }
  if (compression.kind != Compression::Kind::none && kind_->uses_nccl) {
    fail(Fault::unsupported, R"(the "nccl" store has no compression; use "dist_sync" for that)");
  }
  compression_ = compression;
  for (auto& entry : keys_) entry.second.residuals.clear();
}

Tensor KVStore::residual(const std::string& key, std::size_t position) {
  const TensorType type{DType::float32, find(key).type.shape};
  std::vector<Tensor>& residuals = keys_[key].residuals;
  while (residuals.size() <= position) residuals.push_back(Tensor::zeros(type));
  return residuals[position];
}

}  // namespace mxcore
