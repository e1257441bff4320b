#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/primitives/sources.h"

namespace mxcore {

/// The folded and packed forms of one snapshot of weights, shared by all its plans. Any thread may call it.
class ConstantPool {
 public:
  using Entry = std::shared_ptr<const Tensor>;
  using Conversion = std::function<Tensor(const Tensor&)>;

  /// The constant as it is, on `device`. It may depend on the shapes of one plan, so it lasts only while held.
  Entry plain(const Constant& constant, Device& device);
  /// The constant in the layout that `format` names. `pack` makes it from the plain contents on `device`. It is kept
  /// while held, and then until the pool has grown. `unpack`, if any, gives those contents back bit for bit, which lets
  /// a model drop its own copy. It outlives the call and any thread may run it, so it must own what it captures.
  Entry packed(const Constant& constant, Device& device, std::string_view format, const Conversion& pack,
               const Conversion& unpack = {});

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::weak_ptr<const Tensor>> plain_;
  std::size_t sweep_at_ = 0;
  std::unordered_map<std::string, Entry> packed_;
};

}  // namespace mxcore
