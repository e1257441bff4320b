#include "core/kvstore/keeper.h"

#include <utility>

#include "core/kvstore/sharing.h"
#include "core/tensor/sparse.h"

namespace mxcore {

void Table::apply(const NamedTensors& sums, Optimizer* optimizer, const UpdateContext& context) {
  if (optimizer == nullptr) {
    for (const auto& [key, sum] : sums) at(key).copy_from(sum);
    return;
  }
  NamedTensors weights;
  NamedTensors gradients;
  for (const auto& [key, sum] : sums) {
    weights.push_back({key, at(key)});
    // With all its rows a gradient means the same as a dense one, whose update need not pick rows out.
    const Tensor full = values_if_full(sum);
    gradients.push_back({key, full ? full : sum});
  }
  optimizer->update(weights, gradients, context);
}

void Table::read(const Pull& pull) const {
  const Tensor& value = at(pull.key);
  if (!pull.rows) {
    pull.out.copy_from(value);
  } else if (pull.rows.count() == value.shape()[0]) {
    // One copy into memory that `out` has, as a dense pull is.
    const SparseParts all{store_all_rows(value), pull.rows.on(value.device())};
    pull.out.copy_from(Tensor::from_parts(Storage::row_sparse, value.shape(), all));
  } else {
    pull.out.copy_from(retain_rows(value, pull.rows));
  }
}

namespace {

class WholeKeeper final : public Keeper {
 public:
  explicit WholeKeeper(std::shared_ptr<Collective> ranks) : ranks_(std::move(ranks)) {}

  void store(const NamedTensors& values) override {
    for (const auto& [key, value] : values) table_.store(key, value);
  }

  void exchange(const Push& push, const std::vector<Pull>& pulls) override {
    const bool sums_ranks = ranks_ && !push.covers_ranks;
    if (push.is_made) table_.apply(sums_ranks ? sum_ranks(push) : push.sums, optimizer_.get(), {push.scale});
    for (const Pull& pull : pulls) table_.read(pull);
  }

  void set_optimizer(std::shared_ptr<Optimizer> optimizer) override { optimizer_ = std::move(optimizer); }
  OptimizerState optimizer_state() override { return optimizer_->state(); }
  void restore_optimizer_state(OptimizerState state) override { optimizer_->restore(std::move(state)); }

 private:
  NamedTensors sum_ranks(const Push& push) const {
    NamedTensors dense;
    NamedTensors sparse;
    std::vector<Tensor> residuals;
    for (std::size_t index = 0; index < push.sums.size(); ++index) {
      const auto& [key, sum] = push.sums[index];
      if (sum.is_sparse()) {
        sparse.push_back({key, sum});
      } else {
        dense.push_back({key, sum.clone(cpu())});
        residuals.push_back(push.residuals[index]);
      }
    }
    // The first call covers all the keys, so that ranks that disagree find out before a residual has changed.
    NamedTensors sums;
    if (!sparse.empty()) sums = sum_rows(*ranks_, "a push" + listing(dense), sparse, push.compression);
    if (sparse.empty() || !dense.empty()) ranks_->sum("a push", dense, push.compression, residuals);
    sums.insert(sums.end(), dense.begin(), dense.end());
    return sums;
  }

  std::shared_ptr<Collective> ranks_;
  Table table_;
  std::shared_ptr<Optimizer> optimizer_;
};

}  // namespace

std::unique_ptr<Keeper> whole_keeper(std::shared_ptr<Collective> ranks) {
  return std::make_unique<WholeKeeper>(std::move(ranks));
}

}  // namespace mxcore
