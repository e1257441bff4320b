#include "core/formats/array_file.h"

#include "core/base/file.h"
#include "tests/core/graph/graphs.h"
#include "tests/core/support/scratch_folder.h"

namespace mxcore::graphs {
namespace {

using test::ScratchFolder;

using namespace std::string_literals;

const std::string fixtures = "tests/data/formats/";
constexpr std::uint32_t version_1 = 0xF993FAC8;
constexpr std::uint32_t version_2 = 0xF993FAC9;
constexpr std::uint32_t version_3 = 0xF993FACA;

/// The bytes of the fields, each as wide as its type.
template <class... Numbers>
std::string fields(Numbers... numbers) {
  return (std::string(reinterpret_cast<const char*>(&numbers), sizeof numbers) + ...);
}

std::int64_t wide(std::int64_t number) { return number; }

std::string list_of(const Strings& records) {
  return fields(wide(0x112), wide(0), wide(std::ssize(records))) + join(records, "") + fields(wide(0));
}

std::string bytes_of(const NamedTensors& tensors) {
  std::string bytes;
  write_arrays(tensors, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

std::string damage_in(const std::string& bytes) {
  return error_of([&] { parse_arrays(bytes); }, Fault::bad_file);
}

TEST(ArrayFile, ReadsEveryDtypeThatMXNetWrites) {
  const NamedTensors tensors = load_arrays(fixtures + "dtypes.params");
  ASSERT_EQ(tensors.size(), 8);
  for (const auto& [name, tensor] : tensors) {
    EXPECT_EQ(to_string(tensor.type()), name + "[2, 3]");
    const Reals expected = name == "bool" ? Reals{0, 1, 1, 1, 1, 1} : Reals{0, 1, 2, 3, 4, 5};
    EXPECT_EQ(tensor.to_vector<double>(), expected) << name;
  }
}

TEST(ArrayFile, WritesTheVeryBytesThatMXNetWrites) {
  for (const std::string name : {"dtypes.params", "list.params", "tiny-0003.params"}) {
    EXPECT_EQ(bytes_of(load_arrays(fixtures + name)), read_file(fixtures + name)) << name;
  }
}

TEST(ArrayFile, KeepsTheDtypesThatMXNetsPythonLacks) {
  for (const DType dtype : {DType::int16, DType::uint16, DType::uint32, DType::uint64, DType::bfloat16}) {
    const Tensor read = parse_arrays(bytes_of({{"x", Tensor::of<float>({3, 200}, {2}, dtype)}})).at(0).tensor;
    EXPECT_EQ(read.dtype(), dtype);
    EXPECT_THAT(read.to_vector<float>(), ElementsAre(3, 200));
  }
}

TEST(ArrayFile, ReadsEveryLayoutMixedAndFromAnyDevice) {
  const std::string on_gpu = fields(2, 3, 0, 1.5F, -2.0F);
  const NamedTensors tensors = parse_arrays(list_of({
      fields(2, 1, 2) + on_gpu,
      fields(version_1, 2, wide(1), wide(2)) + on_gpu,
      fields(version_2, 0, 2, wide(1), wide(2)) + on_gpu,
      fields(version_3, 0, 2, wide(1), wide(2)) + on_gpu,
  }));
  ASSERT_EQ(tensors.size(), 4);
  for (const auto& [name, tensor] : tensors) {
    EXPECT_EQ(name, "");
    EXPECT_EQ(to_string(tensor.type()), "float32[1, 2]");
    EXPECT_EQ(&tensor.device(), &cpu());
    EXPECT_THAT(tensor.to_vector<float>(), ElementsAre(1.5, -2));
  }
}

TEST(ArrayFile, ARecordWithNoArrayKeepsItsPlace) {
  const NamedTensors tensors =
      parse_arrays(list_of({fields(0), fields(version_1, 0), fields(version_2, 0, 0), fields(version_3, 0, -1),
                            fields(version_3, 0, 2, wide(3), wide(-1)), fields(1, 1, 1, 0, 0, 9.0F)}));
  ASSERT_EQ(tensors.size(), 6);
  for (int index = 0; index < 5; ++index) EXPECT_EQ(to_string(tensors[index].tensor.type()), "float32[0]");
  EXPECT_THAT(tensors[5].tensor.to_vector<float>(), ElementsAre(9));
}

TEST(ArrayFile, AScalarIsReadAsOneAndWrittenAsAVector) {
  const NamedTensors read = load_arrays(fixtures + "numpy-mode.params");
  EXPECT_EQ(find_tensor(read, "scalar")->shape(), Shape());
  const NamedTensors again = parse_arrays(bytes_of(read));
  EXPECT_EQ(find_tensor(again, "scalar")->shape(), Shape{1});
  EXPECT_THAT(find_tensor(again, "scalar")->to_vector<float>(), ElementsAre(7));
  EXPECT_EQ(find_tensor(again, "empty")->shape(), (Shape{0, 3}));
}

TEST(ArrayFile, TheSinkSeesATensorsOwnMemory) {
  const Tensor tensor = Tensor::zeros({DType::float32, {100}});
  bool shared = false;
  write_arrays({{"x", tensor}}, [&](std::string_view piece) { shared = shared || piece.data() == tensor.address(); });
  EXPECT_TRUE(shared);
}

// mxnet#16224
TEST(ArrayFile, ACutAtAnyLengthIsAnErrorWithThePath) {
  const std::string whole = read_file(fixtures + "tiny-0003.params");
  for (std::size_t length = 1; length < whole.size(); ++length) {
    ASSERT_THAT(damage_in(whole.substr(0, length)), HasSubstr("cut short")) << length;
  }
  const ScratchFolder folder;
  write_file(folder / "cut.params", whole.substr(0, 100));
  EXPECT_THAT(error_of([&] { load_arrays(folder / "cut.params"); }, Fault::bad_file),
              StartsWith(quote(folder / "cut.params") + ": array 1 of 8: the file is cut short"));
}

// mxnet#16224
TEST(ArrayFile, SaysWhatAForeignFileIs) {
  const std::pair<std::string, std::string> cases[] = {
      {"", "it is empty"},
      {"\n<!DOCTYPE html>\n<html>", "HTML"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n", "Git LFS pointer"},
      {read_file(fixtures + "tiny-symbol.json"), "JSON"},
      {"\x80\x04\x95\x05\0\0\0"s, "pickle"},
      {"PK\x03\x04 archive/data.pkl", "zip archive"},
      {std::string(4096, '\0'), "zeros"},
      {"404: Not Found", R"(it begins with "404: Not Found")"},
  };
  for (const auto& [bytes, cause] : cases) {
    EXPECT_THAT(damage_in(bytes), AllOf(StartsWith("not an MXNet array file: "), HasSubstr(cause)));
  }
}

// mxnet#16224. Were any of these sizes allocated, the fault would be out_of_memory.
TEST(ArrayFile, BelievesNoHeaderBeyondTheFilesSize) {
  const std::int64_t huge = std::int64_t{1} << 55;
  const std::string tail = fields(1, 0, 0, 1.0F);
  EXPECT_THAT(damage_in(fields(wide(0x112), wide(0), huge, 0)), HasSubstr("cannot hold"));
  EXPECT_THAT(damage_in(list_of({fields(version_2, 0, 1, huge) + tail})), HasSubstr("cut short or damaged"));
  EXPECT_THAT(damage_in(list_of({fields(version_2, 0, 2, huge, huge) + tail})), HasSubstr("no array has the shape"));
  EXPECT_THAT(damage_in(list_of({fields(version_2, 0, 1, wide(-4)) + tail})), HasSubstr("no array has the shape"));
  EXPECT_THAT(damage_in(list_of({fields(2000000000) + tail})), HasSubstr("2000000000 axes"));
  EXPECT_THAT(damage_in(fields(wide(0x112), wide(0), wide(1), 0, wide(1), huge)), HasSubstr("its name would take"));
  EXPECT_THAT(damage_in(fields(wide(0x112), wide(0), wide(1), 0, huge)), HasSubstr("1 arrays but"));
}

TEST(ArrayFile, AnyOneDamagedByteGivesArraysOrAFileError) {
  const std::string whole = read_file(fixtures + "dtypes.params");
  int refused = 0;
  for (std::size_t index = 0; index < whole.size(); ++index) {
    for (const char flip : {'\x01', '\x80', '\xff'}) {
      std::string bytes = whole;
      bytes[index] ^= flip;
      try {
        parse_arrays(bytes);
      } catch (const Error& error) {
        ++refused;
        ASSERT_THAT(error.fault(), testing::AnyOf(Fault::bad_file, Fault::unsupported)) << error.what();
      }
    }
  }
  EXPECT_GT(refused, 1000);
}

TEST(ArrayFile, ARefusedSaveLeavesTheOldFileAndNothingElse) {
  const ScratchFolder folder;
  const Tensor one = Tensor::of<float>({1}, {1});
  save_arrays({{"old", one}}, folder / "x.params");
  EXPECT_THAT(error_of([&] { save_arrays({{"a", one}, {"", one}}, folder / "x.params"); }), HasSubstr("index 1"));
  EXPECT_THAT(error_of([&] { save_arrays({{"a", one}, {"a", one}}, folder / "x.params"); }), HasSubstr("two tensors"));
  EXPECT_THAT(names_of(load_arrays(folder / "x.params")), ElementsAre("old"));
  EXPECT_THAT(list_folder(folder.path()), ElementsAre("x.params"));
}

}  // namespace
}  // namespace mxcore::graphs
