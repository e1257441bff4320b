#include "core/graph/image_input.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "core/base/error.h"

namespace mxcore {
namespace {

constexpr std::string_view preprocessing_key = "__preprocessing__";
constexpr std::string_view class_names_key = "__class_names__";

void expect_line(std::string_view line, Fault fault) {
  // MXNet's JSON reader knows no escape for the other control characters, and a terminal would act on them.
  const auto is_control = [](unsigned char letter) { return letter < ' ' && letter != '\t'; };
  if (!is_utf8(line) || std::ranges::any_of(line, is_control)) {
    fail(fault, "{} is not one line of UTF-8 text", quote(line));
  }
}

void store_lines(Options& attributes, std::string_view key, const Strings& lines) {
  for (const std::string& line : lines) expect_line(line, Fault::invalid_argument);
  attributes.erase(std::string(key));
  if (!lines.empty()) attributes.emplace(key, join(lines, "\n"));
}

Strings stored_lines(const Options& attributes, std::string_view key) {
  const auto found = attributes.find(key);
  if (found == attributes.end()) return {};
  const std::vector<std::string_view> lines = split(found->second, '\n');
  for (const std::string_view line : lines) {
    within([&] { return text("the model's {}", key); }, [&] { expect_line(line, Fault::bad_file); });
  }
  return {lines.begin(), lines.end()};
}

}  // namespace

Symbol with_image_input(const Symbol& symbol, const ImageInput& input) {
  Options attributes;
  for (const Node* node : symbol.nodes()) {
    if (node->is_variable() && node->name == input.name) attributes = node->attributes;
  }
  Strings options;
  for (const auto& [key, value] : input.preprocessing) options.push_back(text("{}={}", key, value));
  store_lines(attributes, preprocessing_key, options);
  within([] { return "class names"; }, [&] { store_lines(attributes, class_names_key, input.class_names); });
  return symbol.substitute({{input.name, Symbol::variable(input.name, std::move(attributes)).only_output()}});
}

std::optional<ImageInput> find_image_input(const Symbol& symbol) {
  for (const Node* node : symbol.nodes()) {
    if (!node->is_variable()) continue;
    ImageInput input{node->name, {}, stored_lines(node->attributes, class_names_key)};
    for (const std::string& line : stored_lines(node->attributes, preprocessing_key)) {
      const std::size_t sign = line.find('=');
      if (sign == std::string::npos) {
        fail("the {} of {} has the line {}, expected key=value", quote(preprocessing_key), quote(node->name),
             quote(line));
      }
      input.preprocessing[line.substr(0, sign)] = line.substr(sign + 1);
    }
    // Whoever passed a path on would read that file, and an iterator would write it.
    const auto mean = input.preprocessing.find("mean_img");
    if (mean != input.preprocessing.end() && !mean->second.starts_with("base64:")) {
      fail(Fault::bad_file, "the model's mean_img is {}, but a model holds the values and names no file",
           quote(mean->second));
    }
    if (!input.preprocessing.empty() || !input.class_names.empty()) return input;
  }
  return std::nullopt;
}

}  // namespace mxcore
