// .params, NumPy's files and safetensors: read, written again, and bound as the weights of a graph.
#include <algorithm>
#include <optional>
#include <utility>

#include "core/base/file.h"
#include "core/base/text.h"
#include "core/formats/array_file.h"
#include "core/formats/foreign_file.h"
#include "core/formats/model_file.h"
#include "core/formats/safetensors.h"
#include "core/predict/predictor.h"
#include "core/tensor/sparse.h"
#include "tests/fuzz/bytes.h"
#include "tests/fuzz/target.h"

namespace mxcore::fuzz {
namespace {

using namespace std::string_literals;

/// A sparse array may claim any shape.
constexpr std::int64_t most_dense_elements = 1 << 12;

std::string written(const NamedTensors& tensors, void (*write)(const NamedTensors&, const ByteSink&)) {
  std::string bytes;
  write(tensors, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

/// Its one weight, "w", may have any shape and dtype.
const Symbol& graph() {
  static const Symbol sum =
      Symbol::apply(find_operator("broadcast_add"), "sum", {},
                    {Symbol::variable("data", {}).only_output(), Symbol::variable("w", {}).only_output()});
  return sum;
}

bool is_small(const NamedTensor& each) {
  const auto is_short = [](std::int64_t extent) { return extent <= most_dense_elements; };
  return !each.tensor.is_sparse() ||
         (is_short(each.tensor.count()) && std::ranges::all_of(each.tensor.shape(), is_short));
}

bool bind_and_run(const NamedTensors& arrays) {
  return attempt([&] {
    const Model model(graph(), weights_for(graph(), arrays));
    Predictor(model, {.threads = 1}).run({{"data", Tensor::zeros({DType::float32, {1}})}});
  });
}

bool follow_arrays(std::string_view input) {
  NamedTensors arrays;
  if (!attempt_reading([&] { arrays = parse_arrays(input); })) return false;
  if (!std::ranges::all_of(arrays, is_small)) return false;
  std::string saved;
  if (attempt([&] { saved = written(arrays, write_arrays); })) {
    expect(written(parse_arrays(saved), write_arrays) == saved, "saved arrays load as they were");
  }
  for (const NamedTensor& each : arrays) each.tensor.to_vector<double>();
  return bind_and_run(arrays);
}

Tensor weight() { return Tensor::of<float>({1, 0, -2, 0, 0, 3}, {2, 3}); }

Strings params_seeds() {
  Strings seeds;
  for (const char* const name : {"dtypes", "list", "numpy-mode", "sparse", "tiny-0003"}) {
    seeds.push_back(read_file(text("tests/data/formats/{}.params", name)));
  }
  for (const Storage storage : {Storage::dense, Storage::row_sparse, Storage::csr}) {
    seeds.push_back(written({{"arg:w", with_storage(weight(), storage)}}, write_arrays));
  }
  // The two layouts before MXNet 0.12.
  const std::string start = number_bytes(0x112, 16) + number_bytes(1, 8);
  const std::string end = number_bytes(1, 12) + "\0\0\x80\x3f"s + number_bytes(1, 8) + number_bytes(1, 8) + "w";
  seeds.push_back(start + number_bytes(1, 4) + number_bytes(1, 4) + end);
  seeds.push_back(start + number_bytes(0xF993FAC8, 4) + number_bytes(1, 4) + number_bytes(1, 8) + end);
  return seeds;
}

Strings safetensors_seeds() {
  const std::string header = R"({"__metadata__":{"format":"pt"},"w":{"dtype":"BF16","shape":[],"data_offsets":[0,2]},)"
                             R"("\u00e9":{"dtype":"U8","shape":[0,3],"data_offsets":[2,2]}})";
  return {written({{"w", weight()}}, write_safetensors),
          written(load_arrays("tests/data/formats/dtypes.params"), write_safetensors),
          number_bytes(header.size(), 8) + header + "\x80\x3f"};
}

/// Nearly any change to the header changes its length, so where the stated length is odd, the true one takes its place.
bool run_safetensors(std::string_view input) {
  std::string bytes(input);
  if (const std::size_t end = input.rfind("}}"); end != std::string_view::npos && end >= 8 && input[0] % 2 != 0) {
    bytes.replace(0, 8, number_bytes(std::min(input.find_first_not_of(' ', end + 2), input.size()) - 8, 8));
  }
  return is_safetensors(bytes) && follow_arrays(bytes);
}

std::string npy(std::string_view element, std::string_view shape, std::string_view elements, bool by_columns = false) {
  const std::string header =
      text("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", element, by_columns ? "True" : "False", shape);
  return "\x93NUMPY\1\0"s + number_bytes(header.size(), 2) + header + std::string(elements);
}

enum class Packing : std::uint8_t { stored, deflated, wide };

std::string zip(const std::vector<std::pair<std::string, std::string>>& members, Packing packing) {
  const bool is_wide = packing == Packing::wide;
  const auto narrow = [&](std::uint64_t number) { return number_bytes(is_wide ? 0xFFFFFFFF : number, 4); };
  std::string bytes;
  std::string directory;
  for (const auto& [name, contents] : members) {
    const std::string stored = packing == Packing::deflated ? deflated(contents, -15) : contents;
    std::string extension;
    for (const std::uint64_t number : {contents.size(), stored.size(), bytes.size()})
      extension += number_bytes(number, 8);
    extension = is_wide ? number_bytes(1, 2) + number_bytes(extension.size(), 2) + extension : "";
    const std::string common = number_bytes(20, 4) + number_bytes(packing == Packing::deflated ? 8 : 0, 6) +
                               number_bytes(crc_of(contents), 4) + narrow(stored.size()) + narrow(contents.size()) +
                               number_bytes(name.size(), 2) + number_bytes(extension.size(), 2);
    directory += text("PK\1\2{}{}{}{}{}{}", number_bytes(20, 2), common, number_bytes(0, 10), narrow(bytes.size()),
                      name, extension);
    bytes += text("PK\3\4{}{}{}{}", common, name, extension, stored);
  }
  const std::string wide_end = "PK\6\6" + number_bytes(44, 36) + number_bytes(directory.size(), 8) +
                               number_bytes(bytes.size(), 8) + "PK\6\7" + number_bytes(0, 4) +
                               number_bytes(bytes.size() + directory.size(), 8) + number_bytes(1, 4);
  return bytes + directory + (is_wide ? wide_end : "") + "PK\5\6" + number_bytes(0, 8) + narrow(directory.size()) +
         narrow(bytes.size()) + number_bytes(0, 2);
}

Strings npz_seeds() {
  const std::string floats = npy("<f4", "(2,)", "\0\0\x80\x3f\0\0\0\x40"s);
  const std::string columns = npy(">i2", "(2, 1, 2)", "abcdefgh", true);
  const auto counts = [](char first, char second) { return npy("|i1", "(2,)", std::string{first, second}); };
  Strings seeds = {floats, columns, npy("|b1", "()", "\1")};
  for (const Packing packing : {Packing::stored, Packing::deflated, Packing::wide}) {
    seeds.push_back(zip({{"arg:w.npy", floats}}, packing));
    seeds.push_back(zip({{"arr_0.npy", columns}, {"arr_1.npy", floats}}, packing));
  }
  for (const std::string_view format : {"csr", "row_sparse"}) {
    seeds.push_back(zip({{"w/format.npy", npy(text("|S{}", format.size()), "()", format)},
                         {"w/shape.npy", format == "csr" ? counts(1, 4) : npy("|i1", "(1,)", "\4")},
                         {"w/data.npy", floats},
                         {"w/indices.npy", counts(1, 3)},
                         {"w/indptr.npy", counts(0, 2)}},
                        Packing::stored));
  }
  return seeds;
}

/// Gives each entry of the directory the checksum of its member, unless it has the checksum 0.
std::string with_true_checksums(std::string bytes) {
  constexpr std::size_t entry_bytes = 46;
  constexpr std::size_t most_unpacked = 1 << 16;
  for (std::size_t entry = bytes.find("PK\1\2"); entry != std::string::npos && entry + entry_bytes <= bytes.size();
       entry = bytes.find("PK\1\2", entry + 1)) {
    const std::size_t header = number_at(bytes, entry + 42, 4);
    const std::size_t start = header + 30 + number_at(bytes, header + 26, 2) + number_at(bytes, header + 28, 2);
    if (start > bytes.size() || number_at(bytes, entry + 16, 4) == 0) continue;
    const std::string stored = bytes.substr(start, number_at(bytes, entry + 20, 4));
    const std::size_t size = std::min(number_at(bytes, entry + 24, 4), most_unpacked);
    const bool is_deflated = number_at(bytes, entry + 10, 2) != 0;
    bytes.replace(entry + 16, 4, number_bytes(crc_of(is_deflated ? inflated(stored, size) : stored), 4));
  }
  return bytes;
}

bool run_npz(std::string_view input) {
  return (input.starts_with("PK") || is_numpy_file(input)) && follow_arrays(with_true_checksums(std::string(input)));
}

}  // namespace

Targets array_targets() {
  return {{"params", params_seeds, follow_arrays},
          {"npz", npz_seeds, run_npz},
          {"safetensors", safetensors_seeds, run_safetensors}};
}

}  // namespace mxcore::fuzz
