#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <vector>

#include "core/base/error.h"

namespace mxcore {

/// Finds strings, or items that have a `name`, in a list that outlives it with its names in place. A few look-ups
/// allocate nothing, and many take constant time each.
template <class Item>
class NameIndex {
 public:
  explicit NameIndex(const std::vector<Item>& items) : items_(&items) {}
  explicit NameIndex(std::vector<Item>&&) = delete;

  /// The first of that name, or null.
  const Item* find(std::string_view name) {
    constexpr int most_searches = 8;
    if (searches_ < most_searches) {
      ++searches_;
      const auto found = std::ranges::find(*items_, name, name_of);
      return found == items_->end() ? nullptr : &*found;
    }
    for (; indexed_ < items_->size(); ++indexed_) table_.emplace(name_of((*items_)[indexed_]), &(*items_)[indexed_]);
    const auto found = table_.find(name);
    return found == table_.end() ? nullptr : found->second;
  }

  bool contains(std::string_view name) { return find(name) != nullptr; }

  /// For a name that is known to be there.
  const Item& at(std::string_view name) {
    const Item* const item = find(name);
    if (item == nullptr) fail(Fault::internal, "a defect in mxcore: expected that {} is listed", quote(name));
    return *item;
  }

 private:
  static std::string_view name_of(const Item& item) {
    if constexpr (std::is_same_v<Item, std::string>) {
      return item;
    } else {
      return item.name;
    }
  }

  const std::vector<Item>* items_;
  int searches_ = 0;
  std::size_t indexed_ = 0;
  std::unordered_map<std::string_view, const Item*> table_;
};

}  // namespace mxcore
