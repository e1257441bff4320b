#include "core/backends/constant_pool.h"

#include "core/base/text.h"

namespace mxcore {
namespace {

/// Whenever the entries have doubled, drops those that no plan or model holds. A constant can depend on the shapes of
/// the inputs, as the first rows of a table of positions do, so a server would otherwise keep one for every length.
void sweep(auto& plain, auto& packed, std::size_t& sweep_at) {
  if (plain.size() + packed.size() < sweep_at) return;
  std::erase_if(plain, [](const auto& entry) { return entry.second.expired(); });
  std::erase_if(packed, [](const auto& entry) { return entry.second.use_count() <= 1; });
  sweep_at = (2 * (plain.size() + packed.size())) + 64;
}

}  // namespace

// Both hold the lock while they compute, so that predictors that start together do the work once.
// Entries go by type too, so that a weight which is named like another constant's key cannot give it the wrong size.

ConstantPool::Entry ConstantPool::plain(const Constant& constant, Device& device) {
  const std::scoped_lock lock(mutex_);
  sweep(plain_, packed_, sweep_at_);
  std::weak_ptr<const Tensor>& slot = plain_[text("{} {} {}", device, constant.type, constant.key)];
  Entry entry = slot.lock();
  if (!entry) slot = entry = std::make_shared<const Tensor>(constant.evaluate().on(device));
  return entry;
}

ConstantPool::Entry ConstantPool::packed(const Constant& constant, Device& device, std::string_view format,
                                         const Conversion& pack, const Conversion& unpack) {
  const std::scoped_lock lock(mutex_);
  sweep(plain_, packed_, sweep_at_);
  Entry& entry = packed_[text("{} {} {} {}", device, constant.type, constant.key, format)];
  if (entry) return entry;
  const Tensor contents = constant.evaluate().on(device);
  entry = std::make_shared<const Tensor>(pack(contents));
  if (unpack && constant.on_kept && device.is_host())
    constant.on_kept(contents, [entry, unpack] { return unpack(*entry); });
  return entry;
}

}  // namespace mxcore
