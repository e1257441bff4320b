// CSV, and the IDX files of MNIST, up to the batches of their iterators.
#include <algorithm>
#include <array>

#include "core/data/idx_file.h"
#include "core/formats/csv_file.h"
#include "tests/fuzz/batches.h"
#include "tests/fuzz/bytes.h"
#include "tests/fuzz/target.h"

namespace mxcore::fuzz {
namespace {

using namespace std::string_literals;

Strings csv_seeds() {
  return {"1,2\n3,4\n",
          "Title\r\nx;\"y;z\"\r\n\r\n0,5; -1,25\r\n# a note\r\n1e3;\"2\";\r\n",
          "nan\t-inf\r.5\t1e-50\r\x1a",
          "\xef\xbb\xbf 9007199254740993  2.0\n",
          "\0001\0,\0002\0\n"s,
          "\xff\xfe\x3d\xd8\x42\xde\n\0001\0,\0002\0"s};
}

bool run_csv(std::string_view input) {
  const std::string path = scratch_file("input.csv", input);
  const DType dtype = std::array{DType::float32, DType::float64, DType::int32, DType::int64}[input.size() % 4];
  if (!attempt_reading([&] { load_csv(path, {dtype, {2}}); })) return false;
  const bool gives_batches = take_batches("CSVIter", {{"data_csv", path},
                                                      {"data_shape", "(2,)"},
                                                      {"label_csv", path},
                                                      {"label_shape", "(1, 2)"},
                                                      {"dtype", to_string(dtype)},
                                                      {"batch_size", "3"}});
  expect(gives_batches, "a table that can be read gives batches");
  return true;
}

std::string idx_header(const Ints& extents) {
  std::string header = "\0\0\x08"s + static_cast<char>(extents.size());
  for (const std::int64_t extent : extents) {
    const std::string reversed = number_bytes(static_cast<std::uint64_t>(extent), 4);
    header.append(reversed.rbegin(), reversed.rend());
  }
  return header;
}

Strings mnist_seeds() {
  constexpr int gzip = 31;
  const std::string images = idx_header({2, 2, 3}) + "abcdefghijkl";
  return {images, idx_header({2}) + "\1\2", deflated(images, gzip),
          deflated(images.substr(0, 9), gzip) + deflated(images.substr(9), gzip) + "\0\0"s};
}

/// The input is taken for the labels if it has one axis, and otherwise for the images.
bool run_mnist(std::string_view input) {
  constexpr std::int64_t most_samples = 1 << 12;
  const std::string path = scratch_file("input-ubyte", input);
  Shape shape;
  if (!attempt_reading([&] { shape = read_idx_file(path).shape(); })) return false;
  const std::int64_t count = std::min(shape[0], most_samples);
  const bool has_labels = shape.rank() == 1;
  const std::string other = scratch_file("other-ubyte", idx_header(has_labels ? Ints{count, 1, 1} : Ints{count}) +
                                                            std::string(static_cast<std::size_t>(count), '\1'));
  return take_batches("MNISTIter", {{"image", has_labels ? other : path},
                                    {"label", has_labels ? path : other},
                                    {"flat", input.size() % 2 == 0 ? "True" : "False"},
                                    {"batch_size", "2"}});
}

}  // namespace

Targets table_targets() { return {{"csv", csv_seeds, run_csv}, {"mnist", mnist_seeds, run_mnist}}; }

}  // namespace mxcore::fuzz
