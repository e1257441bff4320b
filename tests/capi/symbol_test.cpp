#include <filesystem>

#include "tests/capi/owned.h"
#include "tests/core/support/scratch_folder.h"

namespace owned {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using SymbolApi = NoLeaks;

const char* const four_units[] = {"num_hidden", "4", nullptr};

/// data -> fc -> bn. The handles of the first two are freed before the result is used.
void build(Symbol& net) {
  Symbol data;
  Symbol dense;
  ASSERT_TRUE(ok(core_symbol_variable("data", nullptr, data.out())));
  const core_symbol* input = data;
  ASSERT_TRUE(ok(core_symbol_apply("FullyConnected", "fc", &input, 1, four_units, dense.out())));
  input = dense;
  ASSERT_TRUE(ok(core_symbol_apply("BatchNorm", "bn", &input, 1, nullptr, net.out())));
}

TEST_F(SymbolApi, BuildsAndListsAGraph) {
  Symbol net;
  build(net);
  EXPECT_THAT(listed(core_symbol_name, net), ElementsAre("bn"));
  EXPECT_THAT(listed(core_symbol_outputs, net), ElementsAre("bn_output"));
  EXPECT_THAT(listed(core_symbol_arguments, net), ElementsAre("data", "fc_weight", "fc_bias", "bn_gamma", "bn_beta"));
  EXPECT_THAT(listed(core_symbol_auxiliary_states, net), ElementsAre("bn_moving_mean", "bn_moving_var"));
  const char* const no_bias[] = {"num_hidden", "4", "no_bias", "True", nullptr};
  EXPECT_THAT(listed(core_operator_inputs, "FullyConnected", no_bias), ElementsAre("data", "weight"));
}

TEST_F(SymbolApi, TakesAGraphApartAndPutsItTogether) {
  Symbol net;
  Symbol all;
  Symbol dense;
  Symbol changed;
  build(net);
  ASSERT_TRUE(ok(core_symbol_internals(net, all.out())));
  EXPECT_THAT(listed(core_symbol_name, all), IsEmpty());
  ASSERT_TRUE(ok(core_symbol_output(all, 3, dense.out())));
  ASSERT_TRUE(ok(core_symbol_children(dense, changed.out())));
  EXPECT_THAT(listed(core_symbol_outputs, changed), ElementsAre("data", "fc_weight", "fc_bias"));

  const char* const slow[] = {"__lr_mult__", "0.1", nullptr};
  ASSERT_TRUE(ok(core_symbol_with_attributes(dense, slow, changed.out())));
  EXPECT_THAT(listed(core_symbol_attributes, changed), ElementsAre("__lr_mult__", "0.1", "num_hidden", "4"));

  const core_symbol* const both[] = {net, dense};
  ASSERT_TRUE(ok(core_symbol_group(both, 2, changed.out())));
  EXPECT_THAT(listed(core_symbol_outputs, changed), ElementsAre("bn_output", "fc_output"));

  Symbol picture;
  ASSERT_TRUE(ok(core_symbol_variable("picture", nullptr, picture.out())));
  const char* const names[] = {"data", nullptr};
  const core_symbol* const replacement = picture;
  ASSERT_TRUE(ok(core_symbol_substitute(dense, names, &replacement, 1, changed.out())));
  EXPECT_THAT(listed(core_symbol_arguments, changed), ElementsAre("picture", "fc_weight", "fc_bias"));
}

TEST_F(SymbolApi, InfersWhatIsKnownInPart) {
  Symbol net;
  Types given;
  Types variables;
  Types outputs;
  build(net);
  const int64_t data_shape[] = {CORE_UNKNOWN, 6};
  ASSERT_TRUE(ok(core_types_create(given.out())));
  ASSERT_TRUE(ok(core_types_append(given, "data", CORE_FLOAT64, data_shape, 2)));
  ASSERT_TRUE(ok(core_symbol_infer(net, given, variables.out(), outputs.out())));

  const char* name = nullptr;
  core_dtype dtype = CORE_UNKNOWN;
  const int64_t* shape = nullptr;
  int64_t rank = 0;
  ASSERT_TRUE(ok(core_types_get(variables, 1, &name, &dtype, &shape, &rank)));
  EXPECT_STREQ(name, "fc_weight");
  EXPECT_EQ(dtype, CORE_FLOAT64);
  EXPECT_THAT(std::vector(shape, shape + rank), ElementsAre(4, 6));
  ASSERT_TRUE(ok(core_types_get(outputs, 0, &name, &dtype, &shape, &rank)));
  EXPECT_THAT(std::vector(shape, shape + rank), ElementsAre(CORE_UNKNOWN, 4));
  EXPECT_TRUE(ok(core_symbol_infer(net, nullptr, variables.out(), outputs.out())));
}

TEST_F(SymbolApi, GoesThroughTextAndFiles) {
  Symbol net;
  Symbol parsed;
  Symbol loaded;
  build(net);
  const std::string json = listed(core_symbol_to_json, net).at(0);
  const mxcore::test::ScratchFolder folder;
  const std::string path = folder / "net.json";
  ASSERT_TRUE(ok(core_symbol_from_json(json.c_str(), parsed.out())));
  ASSERT_TRUE(ok(core_symbol_save(parsed, path.c_str())));
  ASSERT_TRUE(ok(core_symbol_load(path.c_str(), loaded.out())));
  EXPECT_THAT(listed(core_symbol_to_json, loaded), ElementsAre(json));
  std::filesystem::remove(path);
  EXPECT_TRUE(refused(core_symbol_load(path.c_str(), loaded.out()), path, CORE_IO_ERROR));
  EXPECT_TRUE(refused(core_symbol_from_json("{", loaded.out()), "cut short", CORE_BAD_FILE));
}

TEST_F(SymbolApi, AWrongCallNamesItsArgumentAndGivesNull) {
  Symbol net;
  Symbol all;
  build(net);
  ASSERT_TRUE(ok(core_symbol_internals(net, all.out())));
  const core_symbol* const inputs[] = {net, all, nullptr};
  core_symbol* out = net;
  EXPECT_TRUE(refused(core_symbol_apply("elemwise_add", "sum", inputs, 2, nullptr, &out), "\"inputs[1]\": the symbol"));
  EXPECT_EQ(out, nullptr);
  EXPECT_TRUE(refused(core_symbol_apply("Relu", "r", inputs, 1, nullptr, &out), "did you mean", CORE_UNSUPPORTED));
  EXPECT_TRUE(refused(core_symbol_apply("FullyConnected", nullptr, inputs, 1, four_units, &out), "has no name"));
  EXPECT_TRUE(refused(core_symbol_apply("relu", "r", nullptr, 1, nullptr, &out), "\"inputs\" is NULL"));
  EXPECT_TRUE(refused(core_symbol_apply("relu", "r", inputs, -1, nullptr, &out), "-1 elements"));
  EXPECT_TRUE(refused(core_symbol_group(inputs, 3, &out), "\"symbols[2]\" is NULL"));
  EXPECT_TRUE(refused(core_symbol_output(net, 1, &out), "out of range"));
  EXPECT_TRUE(refused(core_symbol_variable(nullptr, nullptr, &out), "\"name\" is NULL"));
  EXPECT_TRUE(refused(core_symbol_internals(nullptr, &out), "\"symbol\" is NULL"));
  EXPECT_TRUE(refused(core_symbol_children(net, nullptr), "\"out\" is NULL"));
  EXPECT_TRUE(refused(core_symbol_from_json(nullptr, &out), "\"json\" is NULL"));
  EXPECT_TRUE(refused(core_symbol_save(net, nullptr), "\"path\" is NULL"));
  const char* const no_names[] = {nullptr};
  EXPECT_TRUE(refused(core_symbol_substitute(net, no_names, inputs, 1, &out), "\"names[0]\" is NULL"));
  Types types;
  EXPECT_TRUE(refused(core_symbol_infer(net, nullptr, types.out(), nullptr), "\"outputs\" is NULL"));
}

}  // namespace
}  // namespace owned
