#include "core/formats/stored_graph.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/formats/foreign_file.h"
#include "core/formats/json_document.h"
#include "core/graph/limits.h"

namespace mxcore {
namespace {

/// Counts the objects and lists that lie as deep as nodes and their inputs do, so that a graph which is too large is
/// refused before its text is parsed into many times as much memory.
void expect_within_limits(std::string_view json) {
  constexpr int node_depth = 3;
  constexpr int input_depth = 5;
  GraphSize size;
  std::ptrdiff_t depth = 0;
  bool in_string = false;
  for (std::size_t index = 0; index < json.size() && depth >= 0; ++index) {
    const char letter = json[index];
    if (letter == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (letter == '\\') ++index;
    } else if (letter == '}' || letter == ']') {
      --depth;
    } else if (letter == '{') {
      if (++depth == node_depth) size.add_nodes(1);
    } else if (letter == '[') {
      if (++depth == input_depth) size.add_operands(1);
    }
  }
}

[[noreturn]] void fail_syntax(std::string_view json, std::size_t offset) {
  if (offset >= json.size()) fail(Fault::bad_file, "the JSON is cut short: it ends after {} bytes", json.size());
  const std::string_view before = json.substr(0, offset);
  const std::size_t line_start = before.rfind('\n') + 1;
  const std::size_t column = offset - line_start;
  constexpr std::size_t context = 30;
  std::string_view near = json.substr(offset - std::min(column, context), std::min(column, context) + context);
  near = trim(near.substr(0, near.find('\n')));
  fail(Fault::bad_file, "malformed JSON at line {}, column {}, near {}{}", std::ranges::count(before, '\n') + 1,
       column + 1, quote(near), is_utf8(json) ? "" : "; the text is not UTF-8");
}

void expect_object(std::string_view json) {
  const std::string_view content = trim(json);
  if (!content.starts_with('{') || content.starts_with(std::string_view("{\0", 2))) {
    if (content.starts_with('[')) fail(Fault::bad_file, "not a symbol: its JSON is a list, expected an object");
    const std::optional<std::string> found = recognize_file(content.empty() ? content : json);
    if (found) fail(Fault::bad_file, "not symbol JSON: it is {}", *found);
    fail(Fault::bad_file, "not symbol JSON: it begins with {}", quote(content.substr(0, 16)));
  }
}

[[noreturn]] void fail_kind(std::string_view what, const Json& value, std::string_view expected) {
  fail(Fault::bad_file, "{} is a JSON {}, expected {}", what, value.type_name(), expected);
}

const Json& member(const Json& object, std::string_view key) {
  const auto found = object.find(key);
  if (found == object.end()) fail(Fault::bad_file, "the key {} is missing", quote(key));
  return *found;
}

const Json::array_t& list_member(const Json& object, std::string_view key) {
  const Json& value = member(object, key);
  if (!value.is_array()) fail_kind(quote(key), value, "a list");
  return value.get_ref<const Json::array_t&>();
}

const std::string& text_of(const Json& value, std::string_view key) {
  if (!value.is_string()) fail_kind(quote(key), value, "a string");
  const auto& result = value.get_ref<const std::string&>();
  if (result.find('\0') != std::string::npos) fail(Fault::bad_file, "{} holds a null character", quote(key));
  return result;
}

/// A key that we passed over might have changed the graph's meaning.
void expect_keys(const Json& object, const Strings& known) {
  for (const auto& [key, value] : object.get_ref<const Json::object_t&>()) {
    if (std::ranges::find(known, key) != known.end()) continue;
    fail(Fault::bad_file, "unknown key {}{}", quote(key), suggestion(key, known));
  }
}

std::vector<StoredEntry> read_entries(const Json& object, std::string_view key, std::size_t node_count) {
  std::vector<StoredEntry> entries;
  for (const Json& entry : list_member(object, key)) {
    const bool sized = entry.is_array() && (entry.size() == 2 || entry.size() == 3);
    if (!sized || !entry[0].is_number_unsigned() || !entry[1].is_number_unsigned()) {
      fail(Fault::bad_file, "entry {} of {} is malformed, expected [node, output] or [node, output, version]",
           entries.size(), quote(key));
    }
    entries.push_back({entry[0].get<std::size_t>(), entry[1].get<std::size_t>()});
    if (entries.back().node >= node_count) {
      fail(Fault::bad_file, "{} names node {}, but there are only {} nodes", quote(key), entries.back().node,
           node_count);
    }
  }
  return entries;
}

StoredNode read_node(const Json& object, std::size_t node_count) {
  static const Strings keys = {
      "op", "name", "inputs", "param", "attr", "attrs", "subgraphs", "backward_source_id", "control_deps"};
  if (!object.is_object()) fail_kind("it", object, "an object");
  expect_keys(object, keys);
  StoredNode node{text_of(member(object, "op"), "op"), text_of(member(object, "name"), "name")};
  node.inputs = read_entries(object, "inputs", node_count);
  if (node.is_variable() && node.name.empty()) fail(Fault::bad_file, "it is a variable, but has no name");
  if (node.is_variable() && !node.inputs.empty()) fail(Fault::bad_file, "it is a variable, but has inputs");
  node.lists_every_option = object.contains("param");
  // On a clash the later key wins.
  for (const std::string_view key : {"param", "attr", "attrs"}) {
    const auto found = object.find(key);
    if (found == object.end()) continue;
    if (!found->is_object()) fail_kind(quote(key), *found, "an object");
    for (const auto& [name, value] : found->get_ref<const Json::object_t&>()) {
      node.attributes[name] = text_of(value, name);
    }
  }
  for (const std::string_view key : {"subgraphs", "control_deps"}) {
    if (object.contains(key) && !list_member(object, key).empty()) node.has_control_flow = true;
  }
  return node;
}

std::string place_of(const Json& node, std::size_t index) {
  const auto name = node.find("name");
  if (name == node.end() || !name->is_string()) return text("node {}", index);
  return text("node {} ({})", index, quote(name->get_ref<const std::string&>()));
}

std::optional<std::int64_t> read_stamp(const Json& root, std::string_view key) {
  const auto attributes = root.find("attrs");
  if (attributes == root.end()) return std::nullopt;
  if (!attributes->is_object()) fail_kind("\"attrs\"", *attributes, "an object");
  if (!attributes->contains(key)) return std::nullopt;
  const Json::array_t& stamp = list_member(*attributes, key);
  if (stamp.size() != 2 || !stamp[1].is_number_integer()) {
    fail(Fault::bad_file, "{} is malformed, expected the form [\"int\", 10901]", quote(key));
  }
  return stamp[1].get<std::int64_t>();
}

}  // namespace

StoredGraph parse_stored_graph(std::string_view json) {
  json = without_byte_order_mark(json);
  expect_object(json);
  expect_within_limits(json);
  const JsonDocument document(json);
  if (const std::optional<std::size_t> offset = document.flaw()) fail_syntax(json, *offset);
  const Json& root = document.root();
  if (!root.contains("nodes")) fail(Fault::bad_file, "it is JSON, but not a symbol: it has no key \"nodes\"");
  // "arg_nodes" and "node_row_ptr" say nothing that the nodes do not.
  expect_keys(root, {"nodes", "arg_nodes", "node_row_ptr", "heads", "attrs"});
  const Json::array_t& nodes = list_member(root, "nodes");
  StoredGraph graph;
  graph.nodes.reserve(nodes.size());
  for (const Json& node : nodes) {
    const auto place = [&] { return place_of(node, graph.nodes.size()); };
    graph.nodes.push_back(within(place, [&] { return read_node(node, nodes.size()); }));
  }
  graph.heads = read_entries(root, "heads", nodes.size());
  graph.version = read_stamp(root, "mxnet_version").value_or(graph.version);
  graph.has_numpy_shapes = read_stamp(root, "is_np_shape").value_or(0) != 0;
  return graph;
}

}  // namespace mxcore
