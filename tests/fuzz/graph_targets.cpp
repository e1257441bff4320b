// Symbol JSON and ONNX, each followed through to a run.
#include <algorithm>
#include <functional>
#include <optional>

#include "core/formats/onnx/import.h"
#include "core/formats/symbol_json.h"
#include "tests/fuzz/graphs/binding.h"
#include "tests/fuzz/graphs/mutation.h"
#include "tests/fuzz/graphs/seeds.h"
#include "tests/fuzz/target.h"

namespace mxcore::fuzz {
namespace {

std::uint64_t seed_of(std::string_view input) { return std::hash<std::string_view>()(input); }

bool run_symbol(std::string_view input) {
  Symbol symbol;
  if (!attempt_reading([&] { symbol = symbol_from_json(input); })) return false;
  // A node may rightly have a million outputs, which take most of a minute under the sanitizers.
  constexpr std::size_t most_outputs = 1 << 12;
  if (std::ranges::any_of(symbol.nodes(), [](const Node* node) { return node->output_count() > most_outputs; }))
    return false;
  if (std::string written; attempt([&] { written = symbol_to_json(symbol); })) {
    expect(symbol_from_json(written).output_names() == symbol.output_names(), "a symbol that is written can be read");
  }
  return bind_and_run(symbol, {}, seed_of(input));
}

bool run_onnx(std::string_view input) {
  std::optional<Model> model;
  if (!attempt([&] { model = onnx::import_bytes(input); })) return false;
  return model && bind_and_run(model->symbol(), model->weights(), seed_of(input));
}

}  // namespace

Targets graph_targets() {
  // The tables of a resize may rightly take 128 MB each.
  constexpr std::string_view options = "-max_len=16384 -malloc_limit_mb=512";
  return {{"symbol", symbol_seeds, run_symbol, mutated_symbol, options},
          {"onnx", onnx_seeds, run_onnx, mutated_onnx, options}};
}

}  // namespace mxcore::fuzz
