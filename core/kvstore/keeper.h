// Where a store's values are kept: in this process, in a copy on every rank, or spread over the ranks.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/optimize/optimizer.h"
#include "core/tensor/collective.h"

namespace mxcore {

struct Push {
  /// False for a pull alone. A push of no keys is still one, in which synchronous ranks must agree.
  bool is_made = false;
  /// One for each key, in the order of the keys. They may be the caller's own, so they are only read.
  NamedTensors sums;
  Compression compression;
  /// For each sum; none where it has no use.
  std::vector<Tensor> residuals;
  double scale = 1;
  /// Whether the sums are those over all ranks already.
  bool covers_ranks = false;
};

struct Pull {
  std::string key;
  Tensor out;
  /// Ascending int64 ids in host memory; or none, for the whole value.
  Tensor rows;
};

/// Stored values, dense or row-sparse, all on one device.
class Table {
 public:
  /// Takes the tensor over.
  void store(const std::string& key, Tensor value) { values_[key] = std::move(value); }
  /// Updates the values by the optimizer, or with none replaces them.
  void apply(const NamedTensors& sums, Optimizer* optimizer, const UpdateContext& context);
  const Tensor& at(const std::string& key) const { return values_.at(key); }
  /// `out` is row-sparse if there are `rows`.
  void read(const Pull& pull) const;

 private:
  std::map<std::string, Tensor, std::less<>> values_;
};

/// KVStore has checked all the arguments. The calls are collective where those of KVStore are.
class Keeper {
 public:
  virtual ~Keeper() = default;

  /// Takes over values that are the same on every rank.
  virtual void store(const NamedTensors& values) = 0;
  /// The push comes first.
  virtual void exchange(const Push& push, const std::vector<Pull>& pulls) = 0;
  virtual void set_optimizer(std::shared_ptr<Optimizer> optimizer) = 0;
  virtual OptimizerState optimizer_state() = 0;
  virtual void restore_optimizer_state(OptimizerState state) = 0;
};

/// Keeps every value here. With `ranks`, each of them does so, and applies the same sums.
std::unique_ptr<Keeper> whole_keeper(std::shared_ptr<Collective> ranks);
/// Keeps each value on one of the ranks, which applies pushes as they arrive.
std::unique_ptr<Keeper> sharded_keeper(std::shared_ptr<Collective> ranks, double timeout);
/// Fails unless that keeper can use the optimizer.
void expect_servable(const Optimizer& optimizer);

}  // namespace mxcore
