#include "core/formats/json_document.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/base/error.h"

namespace mxcore {
namespace {

/// Empties lists and objects from the inside out, since an empty one is destroyed without allocating.
void dismantle(Json& value) noexcept {
  if (auto* const list = value.get_ptr<Json::array_t*>()) {
    for (Json& element : *list) dismantle(element);
    list->clear();
  } else if (auto* const object = value.get_ptr<Json::object_t*>()) {
    for (auto& [key, member] : *object) dismantle(member);
    object->clear();
  }
}

/// Takes the parser's events. All that it has built belongs to the root at every moment.
class TreeBuilder {
 public:
  explicit TreeBuilder(Json& root) : next_(&root) {}

  std::optional<std::size_t> flaw() const { return flaw_; }

  bool null() { return put(nullptr); }
  bool boolean(bool value) { return put(value); }
  bool number_integer(Json::number_integer_t value) { return put(value); }
  bool number_unsigned(Json::number_unsigned_t value) { return put(value); }
  bool number_float(Json::number_float_t value, const std::string& /*spelling*/) { return put(value); }
  bool string(std::string& value) { return put(std::move(value)); }
  /// Text has none.
  static bool binary(Json::binary_t& /*value*/) { return false; }

  bool start_array(std::size_t /*count*/) { return open(Json::value_t::array); }
  bool start_object(std::size_t /*count*/) { return open(Json::value_t::object); }
  bool end_array() { return close(); }
  bool end_object() { return close(); }

  bool key(std::string& name) {
    next_ = &open_.back()->get_ref<Json::object_t&>()[std::move(name)];
    dismantle(*next_);  // The last of equal keys wins.
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& error) {
    if (dynamic_cast<const Json::out_of_range*>(&error) != nullptr) {
      fail(Fault::bad_file, "malformed JSON: a number is out of range");
    }
    flaw_ = std::max<std::size_t>(position, 1) - 1;
    return false;
  }

 private:
  bool put(Json value) {
    if (!open_.empty() && open_.back()->is_array()) next_ = &open_.back()->get_ref<Json::array_t&>().emplace_back();
    *next_ = std::move(value);
    return true;
  }

  bool open(Json::value_t kind) {
    if (open_.size() == deepest_json) fail(Fault::bad_file, "its JSON nests more than {} deep", deepest_json);
    put(kind);
    open_.push_back(next_);
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  Json* next_;
  std::vector<Json*> open_;
  std::optional<std::size_t> flaw_;
};

}  // namespace

JsonDocument::JsonDocument(std::string_view text) {
  TreeBuilder builder(root_);
  try {
    if (Json::sax_parse(text, &builder)) return;
  } catch (...) {
    dismantle(root_);
    throw;
  }
  flaw_ = builder.flaw();
  dismantle(root_);
  root_ = nullptr;
}

JsonDocument::~JsonDocument() { dismantle(root_); }

std::string json_quoted(std::string_view word) { return Json(word).dump(); }

}  // namespace mxcore
