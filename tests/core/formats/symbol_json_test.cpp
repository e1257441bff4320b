#include "core/formats/symbol_json.h"

#include "core/base/file.h"
#include "tests/core/graph/graphs.h"
#include "tests/core/support/large_graphs.h"

namespace mxcore::graphs {
namespace {

const std::string tiny = "tests/data/formats/tiny-symbol.json";
const std::string input = R"({"op": "null", "name": "x", "inputs": []})";

/// A graph of `nodes`, the last of which is its output. Version 0 leaves it unstamped.
std::string graph_of(const Strings& nodes, int version = 10901) {
  const std::string stamp = version == 0 ? "" : text(R"(, "attrs": {{"mxnet_version": ["int", {}]}})", version);
  return text(R"({{"nodes": [{}], "arg_nodes": [], "heads": [[{}, 0]]{}}})", join(nodes, ", "), nodes.size() - 1,
              stamp);
}

std::string fault_in(const std::string& json) {
  return error_of([&] { symbol_from_json(json); }, Fault::bad_file);
}

std::string without_spaces(std::string json) {
  std::erase_if(json, [](char letter) { return letter == ' ' || letter == '\n'; });
  return json;
}

TEST(SymbolJson, WritesWhatMXNetWroteButForSpaces) {
  EXPECT_EQ(without_spaces(symbol_to_json(load_symbol(tiny))), without_spaces(read_file(tiny)));
}

TEST(SymbolJson, SavingWhatWasLoadedIsStable) {
  const Symbol odd = var("a \"b\"\\\t\n/é", {{"mood", "fine"}, {"lr_mult", "2"}, {"__dtype__", "float64"}});
  const Symbol normal = node("BatchNorm", "bn", {odd, Symbol(), Symbol(), var("mean")}, {{"output_mean_var", "1"}});
  const Symbol built = Symbol::group(std::vector{normal, node("Concat", "bn", {odd, odd}), odd});
  const std::string json = symbol_to_json(built);
  const Symbol loaded = symbol_from_json(json);
  EXPECT_EQ(symbol_to_json(loaded), json);
  EXPECT_EQ(loaded.output_names(), built.output_names());
  EXPECT_EQ(loaded.argument_names(), built.argument_names());
}

TEST(SymbolJson, WritesAVariableOnceHoweverManyNodesHaveItsName) {
  const Symbol loaded = symbol_from_json(symbol_to_json(node("elemwise_add", "sum", {var("x"), var("x")})));
  EXPECT_EQ(loaded.nodes().size(), 2);
}

TEST(SymbolJson, RefusesToWriteWhatCouldNotBeRead) {
  EXPECT_THAT(error_of([] { symbol_to_json(var("bell\a")); }), HasSubstr("control character"));
  EXPECT_THAT(error_of([] { symbol_to_json(var("x", {{"note", "caf\xe9"}})); }), HasSubstr("not UTF-8"));
}

TEST(SymbolJson, TakesAByteOrderMarkAndWindowsLineEnds) {
  std::string windows = "\xef\xbb\xbf";
  for (const char letter : read_file(tiny)) windows += letter == '\n' ? "\r\n" : std::string(1, letter);
  EXPECT_EQ(symbol_to_json(symbol_from_json(windows)), symbol_to_json(load_symbol(tiny)));
}

TEST(SymbolJson, UpgradesTheOldestLayout) {
  const Symbol symbol = symbol_from_json(R"({"nodes": [
      {"op": "null", "param": {}, "name": "x", "inputs": [], "backward_source_id": -1},
      {"op": "null", "param": {}, "name": "g", "inputs": [], "attr": {"lr_mult": "3", "gamma_lr_mult": "5"}},
      {"op": "null", "param": {}, "name": "b", "inputs": []},
      {"op": "BatchNorm", "param": {"eps": "0.5"}, "name": "bn", "inputs": [[0, 0], [1, 0], [2, 0]],
       "attr": {"eps": "0.25", "ctx_group": "one", "gamma_lr_mult": "5", "bias_wd_mult": "0"}},
      {"op": "_Plus", "param": {}, "name": "sum", "inputs": [[3, 0], [0, 0]], "attr": {"mood": "fine"}}],
      "arg_nodes": [0, 1, 2], "heads": [[4, 0]]})");
  EXPECT_THAT(symbol.auxiliary_names(), ElementsAre("bn_moving_mean", "bn_moving_var"));
  EXPECT_EQ(symbol.children().outputs()[0].node->attributes, (Options{{"__ctx_group__", "one"}, {"eps", "0.25"}}));
  EXPECT_EQ(attributes_of(symbol, "g"), (Options{{"__lr_mult__", "5"}, {"gamma_lr_mult", "5"}}));
  EXPECT_EQ(attributes_of(symbol, "bn_moving_var").at("__init__"), R"(["one", {}])");
  EXPECT_THAT(symbol_to_json(symbol), HasSubstr(R"("op": "elemwise_add")"));
}

TEST(SymbolJson, TheOldestPoolingRoundsUpAsItWasTrained) {
  const std::string pool = R"*({"op": "Pooling", "name": "p", "inputs": [[0, 0]],
                                "param": {"kernel": "(3,3)", "stride": "(2,2)", "pool_type": "max"}})*";
  const GraphTypes types = infer_types(symbol_from_json(graph_of({input, pool}, 0)), {shaped("x", {1, 1, 6, 6})});
  EXPECT_EQ(type_in(types.outputs, "p_output"), "float32[1, 1, 3, 3]");
}

TEST(SymbolJson, AnOldArgmaxOverAxisMinusOneIsOverAllAxes) {
  const std::string argmax = R"({"op": "argmax", "name": "m", "attr": {"axis": "-1"}, "inputs": [[0, 0, 0]]})";
  EXPECT_FALSE(symbol_from_json(graph_of({input, argmax}, 904)).head()->attributes.contains("axis"));
  EXPECT_TRUE(symbol_from_json(graph_of({input, argmax}, 905)).head()->attributes.contains("axis"));
}

TEST(SymbolJson, TakesNodesInAnyOrderAndDropsThoseNotReached) {
  const Symbol symbol = symbol_from_json(R"({"nodes": [{"op": "relu", "name": "r", "inputs": [[2, 0, 0]]},
      {"op": "Unheard", "name": "u", "inputs": []}, {"op": "null", "name": "x", "inputs": []}], "heads": [[0, 0, 0]]})");
  EXPECT_THAT(symbol.internals().output_names(), ElementsAre("x", "r_output"));
}

TEST(SymbolJson, ListsAllMissingOperatorsInOneError) {
  const std::string json = graph_of({input, R"({"op": "Zeta", "name": "a", "inputs": [[0, 0]]})",
                                     R"({"op": "Alpha", "name": "b", "inputs": [[1, 0]], "subgraphs": [{}]})",
                                     R"({"op": "Zeta", "name": "c", "inputs": [[2, 0]]})"});
  EXPECT_EQ(error_of([&] { symbol_from_json(json); }, Fault::unsupported),
            R"(the graph uses operators that mxcore does not have: "Alpha", "Zeta")");
}

TEST(SymbolJson, SaysWhatIsWrongWithANode) {
  const std::pair<std::string, std::string> cases[] = {
      {R"({"op": "relu", "name": "r", "inputs": [[1, 0]]})", R"(cycle: node "r" depends on itself)"},
      {R"({"op": "relu", "name": "r", "inputs": [[2, 0]]})", R"(node 1 ("r"): "inputs" names node 2, but there are)"},
      {R"({"op": "relu", "name": "r", "inputs": [[-1, 0]]})", R"(entry 0 of "inputs" is malformed)"},
      {R"({"op": "relu", "name": "r", "inputs": [0]})", R"(entry 0 of "inputs" is malformed)"},
      {R"({"op": "relu", "name": "r", "inputs": [[0, 1]]})", R"(output 1 of variable "x" is used)"},
      {R"({"op": "relu", "name": "r", "inputs": []})", R"(node "r" (relu): it has 0 inputs, expected 1)"},
      {R"({"op": "relu", "name": "r", "inputs": [[0, 0], [0, 0]]})", "it is given 2 inputs"},
      {R"({"op": "relu", "inputs": [[0, 0]]})", R"(node 1: the key "name" is missing)"},
      {R"({"op": "relu", "name": "r", "inputs": [[0, 0]], "atrs": {}})", R"(unknown key "atrs"; did you mean)"},
      {R"({"op": "softmax", "name": "s", "inputs": [[0, 0]], "attrs": {"axis": 1}})",
       R"("axis" is a JSON number, expected a string)"},
      {R"({"op": "softmax", "name": "s", "inputs": [[0, 0]], "attrs": {"axes": "1"}})",
       R"(node "s" (softmax): unknown option "axes")"},
      {R"({"op": "null", "name": "v", "inputs": [[0, 0]]})", "it is a variable, but has inputs"},
      {R"({"op": "null", "name": "", "inputs": []})", R"(node 1 (""): it is a variable, but has no name)"},
      {R"({"op": "null", "name": "a\u0000b", "inputs": []})", "null character"},
      {"7", "node 1: it is a JSON number, expected an object"},
  };
  for (const auto& [json, cause] : cases) EXPECT_THAT(fault_in(graph_of({input, json})), HasSubstr(cause));
}

TEST(SymbolJson, SaysWhatIsWrongWithAFile) {
  const std::pair<std::string, std::string> cases[] = {
      {" \n", "it is empty"},
      {"<html><body>Not found", "HTML"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {read_file("tests/data/formats/tiny-0003.params"), "it is an MXNet array file"},
      {std::string("\xff\xfe{\0", 4), "UTF-16"},
      {R"({"model_type": "bert"})", "JSON, but not a symbol"},
      {"[]", "its JSON is a list"},
      {"{\n  \"nodes\": [,]\n}", "malformed JSON at line 2, column 13"},
      {"{\"nodes\": \"caf\xe9\"}", "not UTF-8"},
      {R"({"nodes": 1e999})", "out of range"},
      {R"({"nodes": [], "heads": [[0, 0]]})", R"("heads" names node 0)"},
      {R"({"nodes": [], "heads": [], "attrs": {"mxnet_version": ["int"]}})", R"("mxnet_version" is malformed)"},
      {R"({"nodes": )" + std::string(1000000, '['), "nests more than 64 deep"},
  };
  for (const auto& [json, cause] : cases) EXPECT_THAT(fault_in(json), HasSubstr(cause));
}

TEST(SymbolJson, ACutAtAnyLengthIsAnError) {
  const std::string whole(trim(read_file(tiny)));
  for (std::size_t length = 1; length < whole.size(); ++length) {
    ASSERT_THAT(fault_in(whole.substr(0, length)), HasSubstr("cut short")) << length;
  }
}

void use_a_very_long_chain() {
  constexpr std::size_t length = test::is_sanitized ? 5000 : 100000;
  Symbol chain = var("x");
  for (std::size_t index = 0; index < length; ++index) chain = node("relu", "r", {chain});
  chain = node("elemwise_add", "sum", {chain, var("y")});
  const Symbol loaded = symbol_from_json(symbol_to_json(chain)).substitute({{"x", var("z").only_output()}});
  EXPECT_EQ(loaded.internals().outputs().size(), length + 3);
  // From the far end, so that every node has to be visited again.
  EXPECT_EQ(type_in(infer_types(loaded, {shaped("y", {2, 3})}).variables, "z"), "float32[2, 3]");
}

TEST(SymbolJson, AVeryLongChainNeedsLittleStack) { test::on_a_small_stack(use_a_very_long_chain); }

}  // namespace
}  // namespace mxcore::graphs
