// What is saved comes back, whatever it holds. NumPy's files, which the library only reads, are in the Python tests.
#include <gtest/gtest.h>

#include <algorithm>

#include "core/formats/array_file.h"
#include "core/formats/model_bytes.h"
#include "core/formats/model_file.h"
#include "core/formats/record_index.h"
#include "core/formats/symbol_json.h"
#include "core/optimize/optimizer_file.h"
#include "core/predict/predictor.h"
#include "core/tensor/sparse.h"
#include "tests/core/support/scratch_folder.h"
#include "tests/core/support/tensors.h"
#include "tests/properties/draws.h"
#include "tests/properties/networks.h"

namespace mxcore::test {
namespace {

std::string random_text(Draws& draw) {
  std::string word;
  for (std::int64_t left = draw.between(0, 6); left > 0; --left) {
    word += draw.among(
        {"w", "fc1", "_", "/", ".", ":", " ", "\"", "\\", "\\n", "\n", "\t", "\r", "{", "]", "é", "模", "🙂"});
  }
  return word;
}

/// Of any bits, so NaNs with payloads are among them.
Tensor random_tensor(Draws& draw, std::int64_t least_rank) {
  TensorType type{*dtype_from_code(draw.between(0, static_cast<int>(DType::bfloat16))), {}};
  for (std::int64_t left = draw.between(least_rank, 5); left > 0; --left) {
    type.shape.push_back(draw.one_in(12) ? 0 : draw.between(1, 4));
  }
  const Tensor tensor = Tensor::empty(type);
  for (std::uint8_t& byte : std::span(static_cast<std::uint8_t*>(tensor.address()), tensor.bytes())) {
    byte = static_cast<std::uint8_t>(draw.between(0, type.dtype == DType::boolean ? 1 : 255));
  }
  return tensor;
}

NamedTensors random_tensors(Draws& draw, std::int64_t least_rank) {
  NamedTensors tensors(draw.between(0, 5));
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    tensors[index] = {text("{}#{}", random_text(draw), index), random_tensor(draw, least_rank)};
  }
  return tensors;
}

Tensor random_sparse(Draws& draw) {
  const Shape shape{draw.between(1, 6), draw.between(1, 3)};
  std::vector<double> values(shape.count());
  for (double& value : values) value = draw.one_in(3) ? static_cast<double>(draw.between(1, 99)) : 0;
  const DType dtype = draw.among({DType::float32, DType::float64, DType::float16, DType::int32});
  return with_storage(tensor(shape, values, dtype), draw.among({Storage::row_sparse, Storage::csr}));
}

void expect_identical(const NamedTensors& actual, const NamedTensors& expected) {
  ASSERT_EQ(names_of(actual), names_of(expected));
  for (std::size_t index = 0; index < actual.size(); ++index) {
    EXPECT_TRUE(actual[index].tensor.storage() == expected[index].tensor.storage());
    EXPECT_TRUE(is_identical(to_dense(actual[index].tensor), to_dense(expected[index].tensor))) << actual[index].name;
  }
}

NamedTensors by_name(NamedTensors tensors) {
  std::ranges::sort(tensors, {}, &NamedTensor::name);
  return tensors;
}

TEST(RoundTrip, Params) {
  for_seeds(300, [&](std::uint64_t seed) {
    Draws draw(seed);
    NamedTensors tensors = random_tensors(draw, 1);  // The layout has no rank 0.
    if (draw.one_in(2)) tensors.push_back({"sparse", random_sparse(draw)});
    if (draw.one_in(4)) std::ranges::for_each(tensors, &std::string::clear, &NamedTensor::name);
    std::string bytes;
    write_arrays(tensors, [&](std::string_view piece) { bytes += piece; });
    expect_identical(parse_arrays(bytes), tensors);
  });
}

TEST(RoundTrip, Safetensors) {
  const ScratchFolder folder;
  for_seeds(60, [&](std::uint64_t seed) {
    Draws draw(seed);
    const NamedTensors tensors = random_tensors(draw, 0);
    save_arrays(tensors, folder / "drawn.safetensors");
    expect_identical(by_name(load_arrays(folder / "drawn.safetensors")), by_name(tensors));
  });
}

TEST(RoundTrip, States) {
  const ScratchFolder folder;
  for_seeds(60, [&](std::uint64_t seed) {
    Draws draw(seed);
    OptimizerState state{random_text(draw)};
    for (std::int64_t left = draw.between(0, 4); left > 0; --left) {
      TensorState& entry = state.by_name[random_text(draw)];
      entry = {draw.between(0, INT64_MAX / 2), random_tensors(draw, 0)};
    }
    if (draw.one_in(2)) state.loss_scale = tensor({2}, {static_cast<double>(1 << draw.between(0, 20)), 7});
    save_optimizer_state(state, folder / "drawn.states");
    const OptimizerState back = read_optimizer_section(StatesFile(folder / "drawn.states", {&optimizer_tag, 1}));
    EXPECT_EQ(back.kind, state.kind);
    ASSERT_EQ(back.by_name.size(), state.by_name.size());
    for (const auto& [name, entry] : state.by_name) {
      EXPECT_EQ(back.by_name.at(name).updates, entry.updates);
      expect_identical(back.by_name.at(name).tensors, entry.tensors);
    }
    ASSERT_EQ(static_cast<bool>(back.loss_scale), static_cast<bool>(state.loss_scale));
    EXPECT_TRUE(!state.loss_scale || is_identical(back.loss_scale, state.loss_scale));
  });
}

TEST(RoundTrip, RecordsWithTheirIndex) {
  const ScratchFolder folder;
  for_seeds(60, [&](std::uint64_t seed) {
    Draws draw(seed);
    Strings keys;
    Strings payloads(draw.between(0, 12));
    RecordWriter writer(folder / "drawn.rec", folder / "drawn.idx");
    for (std::string& payload : payloads) {
      // The format's own marker, at which a record is split where it is aligned.
      const Strings pieces = {"\x0a\x23\xd7\xce", "\x0a\x23\xd7\xce", "word", std::string(1, '\0'), "\x0a\x23"};
      for (std::int64_t left = draw.between(0, 8); left > 0; --left) payload += draw.among(pieces);
      if (draw.one_in(20)) payload.append(draw.between(1, 200'000), 'x');
      keys.push_back(text("{}{}", draw.among({"", "", "-", "00", "模 ", "92233720368547758"}), keys.size() + 10));
      writer.write(payload, keys.back());
    }
    writer.commit();

    const RecordFile file(folder / "drawn.rec");
    const RecordIndex index = RecordIndex::load(folder / "drawn.idx");
    ASSERT_EQ(index.count(), payloads.size());
    std::uint64_t offset = 0;
    for (std::size_t entry = 0; entry < payloads.size(); ++entry) {
      EXPECT_EQ(index.key(entry), keys[entry]);
      EXPECT_EQ(index.find(keys[entry]), entry);
      EXPECT_EQ(index.offset(entry), offset);
      std::string payload;
      offset = file.read(offset, payload);
      EXPECT_EQ(payload, payloads[entry]);
    }
    EXPECT_EQ(offset, file.size());
  });
}

/// Each node with its operator, attributes and inputs.
Strings wiring_of(const Symbol& symbol) {
  Strings lines = symbol.output_names();
  for (const Node* const node : symbol.nodes()) {
    lines.push_back(to_string(*node));
    for (const auto& [key, value] : node->attributes) lines.insert(lines.end(), {key, value});
    for (const Entry& input : node->inputs) lines.push_back(input.name());
  }
  return lines;
}

TEST(RoundTrip, SymbolJson) {
  for_seeds(40, [&](std::uint64_t seed) {
    Draws draw(seed);
    const Options notes = {{"__a" + random_text(draw) + "__", random_text(draw)}};
    const Entry input = Symbol::variable("x" + random_text(draw), notes).only_output();
    const Symbol symbol = random_network(seed).symbol.substitute({{"data", input}});
    const std::string json = symbol_to_json(symbol);
    EXPECT_EQ(wiring_of(symbol_from_json(json)), wiring_of(symbol));
    EXPECT_EQ(symbol_to_json(symbol_from_json(json)), json);
  });
}

TEST(RoundTrip, ModelsAsCheckpointsBytesAndOnnx) {
  const ScratchFolder folder;
  for_seeds(20, [&](std::uint64_t seed) {
    const Network network = random_network(seed);
    const NamedTensors values = random_values(network, seed);
    const auto predict = [&](const Model& model) { return Predictor(model, {.threads = 1}).run({values[0]}); };
    const Model model(network.symbol, values);
    const NamedTensors expected = predict(model);

    save_model(model, folder / "drawn");
    expect_identical(predict(load_model(folder / "drawn")), expected);
    expect_identical(predict(model_from_bytes(model_to_bytes(model))), expected);

    const ModelSaveOptions options{.input_shapes = "data=" + tuple_text(network.input.extents())};
    save_model(model, folder / "drawn.onnx", options);
    const Model imported = load_model(folder / "drawn.onnx");
    save_model(imported, folder / "again.onnx", options);
    for (const Model& each :
         {imported, load_model(folder / "again.onnx"), model_from_bytes(model_to_bytes(imported))}) {
      const NamedTensors outputs = predict(each);
      ASSERT_EQ(outputs.size(), expected.size());
      for (std::size_t index = 0; index < outputs.size(); ++index) {
        EXPECT_TRUE(is_close(outputs[index].tensor, expected[index].tensor, 3e-4)) << outputs[index].name;
      }
    }
  });
}

}  // namespace
}  // namespace mxcore::test
