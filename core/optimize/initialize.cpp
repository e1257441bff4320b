#include "core/optimize/initialize.h"

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/formats/json_document.h"
#include "core/optimize/fused_rnn.h"

namespace mxcore {
namespace {

enum class Start : std::uint8_t { weight, zero, one };

constexpr std::pair<std::string_view, Start> endings[] = {
    {"weight", Start::weight},   {"bias", Start::zero},        {"gamma", Start::one},
    {"beta", Start::zero},       {"moving_mean", Start::zero}, {"running_mean", Start::zero},
    {"moving_var", Start::one},  {"running_var", Start::one},  {"moving_inv_var", Start::zero},
    {"moving_avg", Start::zero}, {"min", Start::zero},         {"max", Start::one},
};

std::optional<Start> start_by_ending(std::string_view name) {
  for (const auto& [ending, start] : endings) {
    if (name.ends_with(ending)) return start;
  }
  return std::nullopt;
}

/// What a graph says about one variable.
struct Wiring {
  std::uint64_t position = 0;
  std::string annotation;
  /// What the names of the slots that it is wired to call for.
  std::set<Start> starts;
};
using Wirings = std::map<std::string, Wiring, std::less<>>;

Wirings wirings_of(const Symbol& symbol) {
  Wirings wirings;
  for (const Variable& variable : symbol.variables()) {
    const auto annotation = variable.attributes.find("__init__");
    const std::uint64_t position = wirings.size();
    wirings[variable.name] = {position, annotation == variable.attributes.end() ? "" : annotation->second, {}};
  }
  for (const Node* node : symbol.nodes()) {
    if (node->is_variable()) continue;
    const std::vector<InputSlot> slots = node->op->inputs();
    for (std::size_t index = 0; index < slots.size(); ++index) {
      const Node& source = *node->inputs[index].node;
      const std::optional<Start> start = start_by_ending(slots[index].name);
      const bool is_stored = slots[index].role == Role::parameter || slots[index].role == Role::auxiliary;
      if (source.is_variable() && is_stored && start) wirings[source.name].starts.insert(*start);
    }
  }
  return wirings;
}

/// A JSON value as an option. Nested lists, which are the values of a Constant, become one flat tuple.
std::string spelling_of(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  std::string spelling = value.dump();
  std::erase_if(spelling, [](char letter) { return letter == '[' || letter == ']'; });
  return spelling;
}

/// Null for the caller's own initializer.
std::unique_ptr<Initializer> choose(const std::string& name, const Wiring& wiring) {
  auto annotated = within([] { return "its __init__"; }, [&] { return parse_initializer(wiring.annotation); });
  if (annotated) return annotated;
  std::optional<Start> start = start_by_ending(name);
  if (!start && wiring.starts.size() == 1) start = *wiring.starts.begin();
  if (!start) {
    fail(
        "its name does not end in \"weight\", \"bias\", \"gamma\" or \"beta\", and it has no usable __init__; give it "
        "one of those, or a value, or if it is an input, list it with the data or the labels");
  }
  if (start == Start::weight) return nullptr;
  return initializers().create(start == Start::zero ? "Zero" : "One", {});
}

}  // namespace

std::unique_ptr<Initializer> parse_initializer(std::string_view annotation) {
  annotation = trim(annotation);
  if (annotation.empty() || annotation.starts_with('<') || annotation.starts_with("Constant_")) return nullptr;
  if (!annotation.starts_with('[')) return initializers().create(annotation, {});

  std::optional<JsonDocument> document;
  try {
    document.emplace(annotation);
  } catch (const Error& error) {
    throw_error(Fault::invalid_argument, error.what());
  }
  const Json& call = document->root();
  if (!call.is_array() || call.size() != 2 || !call[0].is_string() || !call[1].is_object()) {
    fail("it is {}, expected a name, or JSON such as [\"Normal\", {{\"sigma\": 0.1}}]", quote(annotation));
  }
  Options options;
  for (const auto& [key, value] : call[1].items()) {
    if (!value.is_null()) options[key] = spelling_of(value);
  }
  return initializers().create(call[0].get<std::string>(), options);
}

void initialize(const Initializer& for_weights, const Symbol* symbol, const NamedTensors& tensors, std::uint64_t seed) {
  struct Job {
    std::unique_ptr<Initializer> own;
    std::uint64_t stream;
  };
  const Wirings wirings = symbol == nullptr ? Wirings() : wirings_of(*symbol);
  std::vector<Job> jobs;
  for (const NamedTensor& each : tensors) {
    within([&] { return text("cannot initialize {}", quote(each.name)); },
           [&] {
             const auto found = wirings.find(each.name);
             if (symbol != nullptr && found == wirings.end()) fail("the graph has no such variable");
             const Wiring wiring = symbol == nullptr ? Wiring{jobs.size(), "", {}} : found->second;
             std::unique_ptr<Initializer> own = choose(each.name, wiring);
             if (auto* const fused = dynamic_cast<FusedRnn*>(own.get())) fused->fall_back_on(for_weights);
             (own ? *own : for_weights).check(each.tensor.type());
             jobs.push_back({std::move(own), wiring.position});
           });
  }
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const Job& job = jobs[index];
    (job.own ? *job.own : for_weights).fill(tensors[index].tensor, seed, job.stream);
  }
}

}  // namespace mxcore
