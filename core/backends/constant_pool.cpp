#include "core/backends/constant_pool.h"

#include "core/base/text.h"

namespace mxcore {

// Both hold the lock while they compute, so that predictors that start together do the work once.

ConstantPool::Entry ConstantPool::plain(const Constant& constant, Device& device) {
  const std::scoped_lock lock(mutex_);
  if (plain_.size() >= sweep_at_) {
    std::erase_if(plain_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = (2 * plain_.size()) + 64;
  }
  std::weak_ptr<const Tensor>& slot = plain_[text("{} {}", device, constant.key)];
  Entry entry = slot.lock();
  if (!entry) slot = entry = std::make_shared<const Tensor>(constant.evaluate().on(device));
  return entry;
}

ConstantPool::Entry ConstantPool::packed(const Constant& constant, Device& device, std::string_view format,
                                         const Conversion& pack, const Conversion& unpack) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = packed_[text("{} {} {}", device, constant.key, format)];
  if (entry) return entry;
  const Tensor contents = constant.evaluate().on(device);
  entry = std::make_shared<const Tensor>(pack(contents));
  if (unpack && constant.on_kept && device.is_host())
    constant.on_kept(contents, [entry, unpack] { return unpack(*entry); });
  return entry;
}

}  // namespace mxcore
