// Files as people have published them, from `../shared`.
#include "core/base/file.h"
#include "core/formats/array_file.h"
#include "core/formats/model_file.h"
#include "core/formats/stored_graph.h"
#include "core/formats/symbol_json.h"
#include "tests/core/graph/graphs.h"

namespace mxcore::graphs {
namespace {

const std::string data = "../shared/data/";

/// A row of models.tsv.
struct Listed {
  std::string name;
  std::string symbol;
  std::string params;
  NamedTypes inputs;
};

/// From "data:1x3x8x8,label:1x5".
NamedTypes parse_inputs(std::string_view column) {
  NamedTypes inputs;
  for (const std::string_view input : split(column, ',')) {
    const std::vector<std::string_view> parts = split(input, ':');
    Shape shape;
    for (const std::string_view extent : split(parts.at(1), 'x')) shape.push_back(parse_integer(extent).value());
    inputs.push_back(shaped(std::string(parts[0]), shape));
  }
  return inputs;
}

std::vector<Listed> listed_models() {
  const std::string table = read_file(data + "models.tsv");
  std::vector<Listed> models;
  for (const std::string_view line : split(trim(table), '\n')) {
    const std::vector<std::string_view> columns = split(line, '\t');
    if (columns[0] == "name") continue;
    models.push_back({std::string(columns[0]), data + std::string(columns[1]),
                      columns[2] == "-" ? "" : data + std::string(columns[2]), parse_inputs(columns[3])});
  }
  return models;
}

Strings missing_operators(const std::string& path) {
  Strings missing;
  for (const StoredNode& stored : parse_stored_graph(read_file(path)).nodes) {
    if (!stored.is_variable() && lookup_operator(stored.op) == nullptr) missing.push_back(stored.op);
  }
  return missing;
}

void check_graph(const Listed& listed) {
  const Symbol symbol = load_symbol(listed.symbol);
  const std::string json = symbol_to_json(symbol);
  EXPECT_TRUE(symbol_to_json(symbol_from_json(json)) == json);
  for (const auto& [name, type] : infer_types(symbol, listed.inputs).outputs) EXPECT_TRUE(type.whole()) << name;
}

void check_model(const Listed& listed) {
  for (const std::string& path : {listed.symbol, listed.params, folder_of(listed.params)}) {
    const Model model = load_model(path);
    EXPECT_THAT(model.input_names(), ElementsAre(listed.inputs[0].name));
    EXPECT_EQ(model.weights().size(), load_arrays(listed.params).size());
    for (const auto& [name, type] : model.infer(listed.inputs).outputs) EXPECT_TRUE(type.whole()) << name;
  }
}

class RealFiles : public testing::Test {
  void SetUp() override {
    if (!is_folder(data)) GTEST_SKIP() << "there is no " << data;
  }
};

TEST_F(RealFiles, EveryGraphInfersOrListsTheOperatorsThatItLacks) {
  int opened = 0;
  for (const Listed& listed : listed_models()) {
    SCOPED_TRACE(listed.name);
    const Strings missing = missing_operators(listed.symbol);
    if (missing.empty()) {
      ++opened;
      EXPECT_NO_THROW(check_graph(listed));
      if (listed.params.empty()) continue;
      EXPECT_NO_THROW(check_model(listed));
    } else {
      const std::string message = error_of([&] { load_symbol(listed.symbol); }, Fault::unsupported);
      for (const std::string& op : missing) EXPECT_THAT(message, HasSubstr(quote(op)));
    }
  }
  EXPECT_GE(opened, 37);  // All but the one that is quantized for MKL-DNN.
}

TEST_F(RealFiles, ArrayFilesOfEveryLayoutOpen) {
  EXPECT_EQ(load_arrays(data + "models/mnist-lstm/Fused_Neural_Net-0100.params").size(), 5);
  EXPECT_EQ(load_arrays(data + "models/deepfm/deepfm-0001.params").size(), 12);
  EXPECT_EQ(load_arrays(data + "records/mean-224/mean_224.nd").at(0).tensor.shape(), (Shape{3, 224, 224}));
  const NamedTensors oldest = load_arrays(data + "records/legacy-ndarray/legacy_ndarray.v0");
  ASSERT_EQ(oldest.size(), 6);
  EXPECT_EQ(oldest[5].tensor.to_vector<float>().at(127), 127);
  EXPECT_EQ(load_arrays(data + "models/mnist-sparse/mod-10.params").size(), 4);
}

}  // namespace
}  // namespace mxcore::graphs
