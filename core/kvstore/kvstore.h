// Named tensors that devices and ranks keep in step, by pushing gradients and pulling values.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/options.h"
#include "core/optimize/optimizer.h"
#include "core/tensor/collective.h"

namespace mxcore {

class GpuGroup;
class Keeper;

/// One thread at a time may use it. A call that is refused changes nothing.
///
/// In a distributed store every rank makes the calls marked "collective", in the same order; so too `push` and
/// `pushpull`, unless the store is asynchronous. If one rank's is refused, every rank's fails.
class KVStore {
 public:
  /// Collective. `type` is "local", "device", "nccl", "dist_sync" or "dist_async", or one of MXNet's other names for
  /// these. An "nccl" store is distributed if a launcher has started several ranks. The options are those of
  /// JobSettings.
  explicit KVStore(std::string_view type, const Options& options = {});
  KVStore(const KVStore&) = delete;
  KVStore& operator=(const KVStore&) = delete;
  /// Waits for no peer. This rank's part of an asynchronous store serves until every rank has let go of the store.
  ~KVStore();

  /// As given, in lower case.
  const std::string& type() const { return type_; }
  bool is_asynchronous() const;
  int rank() const { return ranks_ ? ranks_->rank() : 0; }
  int size() const { return ranks_ ? ranks_->size() : 1; }
  /// Null unless the store is distributed.
  const std::shared_ptr<Collective>& ranks() const { return ranks_; }

  /// Collective. The group that joins these devices and those of the other ranks. Null unless the type is "nccl".
  std::shared_ptr<GpuGroup> gpu_group(const std::vector<Device*>& devices);

  /// Collective. Stores a copy of rank 0's dense or row-sparse value under each new key. Of several values for one
  /// key, the first counts.
  void init(const NamedTensors& values);
  /// Collective. The same for keys that exist, as when a run resumes.
  void assign(const NamedTensors& values);
  /// Sums the values of each key, which may be given several times, over devices and then over synchronous ranks. The
  /// sum is a gradient for the optimizer, or with none replaces the stored value. Then it pulls `outs`.
  /// `scale` multiplies the optimizer's `rescale_grad`.
  void pushpull(const NamedTensors& values, const NamedTensors& outs, double scale = 1);
  void push(const NamedTensors& values) { pushpull(values, {}); }
  /// Copies each key's value into each tensor of that name, of any device, dtype and storage.
  void pull(const NamedTensors& outs);
  /// Makes each row-sparse `outs[i]` store just the rows that `row_ids[i]` lists, in any order and maybe repeated.
  void pull_rows(const NamedTensors& outs, const std::vector<Tensor>& row_ids);
  /// Collective. `init`, and then `pull`.
  void broadcast(const NamedTensors& values, const NamedTensors& outs);
  /// Collective.
  void barrier();

  /// Collective. Keys are the optimizer's names. With null, sums replace values again. An asynchronous store's servers
  /// each keep a copy, which has the state. This one counts this rank's pushes, and gives each its rate. Other changes
  /// of its settings reach this rank's server at this rank's next push.
  void set_optimizer(std::shared_ptr<Optimizer> optimizer);
  const std::shared_ptr<Optimizer>& optimizer() const { return optimizer_; }
  /// That of all keys, fetched from the servers if there are any. Any one rank may ask. Only read the tensors.
  OptimizerState optimizer_state();
  /// Collective. Every rank gives the same state, whose tensors are taken over.
  void restore_optimizer_state(OptimizerState state);
  /// Writes `optimizer_state` to a ".states" file.
  void save_optimizer_state(const std::string& path);
  /// Collective. Only rank 0 reads the file.
  void load_optimizer_state(const std::string& path);

  /// For the pushes from now on: between ranks, or in a "device" store between devices. Residuals start from zero.
  void set_compression(const Compression& compression);
  const Compression& compression() const { return compression_; }
  /// The float32 tensor in which this rank keeps what two-bit compression has not yet sent of a key's dense
  /// gradients. Read it to save it, and write to it to restore it. A "device" store has one for each of a key's values.
  Tensor residual(const std::string& key, std::size_t position = 0);

 private:
  struct Kind;
  struct Key {
    TensorType type;
    std::vector<Tensor> residuals;
  };

  static const Kind& find_kind(const std::string& type);
  void check(bool is_collective, const std::function<void()>& checks) const;
  const Key& find(const std::string& key) const;
  void check_outs(const NamedTensors& outs) const;
  void check_pushed(const NamedTensors& values) const;
  void store(const NamedTensors& values, const NamedTensors& outs, bool are_new);
  NamedTensors sum_devices(const NamedTensors& values);
  /// The sums over devices and ranks; nothing unless NCCL can make them all.
  std::optional<NamedTensors> sum_by_nccl(const NamedTensors& values);
  const Optimizer& expect_optimizer() const;

  std::string type_;
  const Kind* kind_;
  /// Where values are summed and kept. The first one settles it.
  Device* device_ = nullptr;
  std::shared_ptr<Collective> ranks_;
  double timeout_ = 0;
  std::vector<std::shared_ptr<GpuGroup>> gpu_groups_;
  std::unique_ptr<Keeper> keeper_;
  std::map<std::string, Key, std::less<>> keys_;
  std::shared_ptr<Optimizer> optimizer_;
  Compression compression_;
};

}  // namespace mxcore
