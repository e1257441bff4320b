// The processes that train together, of which there may be just one.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "core/base/options.h"
#include "core/tensor/collective.h"

namespace mxcore {

/// Every rank makes the same calls with the same purposes, as for a Collective. A rank that is alone sends nothing.
class Ranks {
 public:
  /// Null stands for one rank.
  explicit Ranks(std::shared_ptr<Collective> collective = nullptr);
  /// All that a launcher has started. Without one, MPI is not loaded.
  static Ranks launched();

  int rank() const { return collective_ ? collective_->rank() : 0; }
  int size() const { return collective_ ? collective_->size() : 1; }
  bool is_first() const { return rank() == 0; }
  /// Null if this rank is alone.
  Collective* collective() const { return collective_.get(); }

  /// What `make` returns on each rank, in one message to each peer. If it fails on any, all fail with its message.
  Strings exchange(std::string_view purpose, const std::function<std::string()>& make) const;
  /// The same for work that gives nothing.
  void agree(std::string_view purpose, const std::function<void()>& work) const;
  /// Fails on all ranks unless all have the same facts, whose keys are noun phrases.
  void expect_same(std::string_view purpose, const Options& facts) const;

  /// On rank 0, every rank's bytes, of any length; elsewhere nothing. Only rank 0 needs the memory for all.
  Strings collect(std::string_view purpose, std::string bytes) const;
  /// The reverse: this rank's element of the list that rank 0 gives.
  std::string deal(std::string_view purpose, const Strings& parts) const;

 private:
  std::shared_ptr<Collective> collective_;
};

}  // namespace mxcore
