#include <array>
#include <fstream>
#include <iterator>
#include <string>
#include <string_view>

#include "tests/capi/owned.h"
#include "tests/core/support/scratch_folder.h"

namespace owned {
namespace {

using Reader = Owned<core_record_reader, core_record_reader_free>;
using Index = Owned<core_record_index, core_record_index_free>;

class Records : public NoLeaks {
 public:
  mxcore::test::ScratchFolder folder;
  std::string path = folder / "a.rec";
  std::string index_path = folder / "a.idx";
};

std::string_view view(const core_bytes* bytes) {
  const void* data = nullptr;
  int64_t size = 0;
  EXPECT_TRUE(ok(core_bytes_get(bytes, &data, &size)));
  return {static_cast<const char*>(data), static_cast<std::size_t>(size)};
}

TEST_F(Records, TakeTheirCompanionsWithThem) {
  const auto contents = [](const std::string& name) {
    std::ifstream file(name);
    return std::string(std::istreambuf_iterator<char>(file), {});
  };
  const std::string names = path + ".classes";
  const std::array<const char*, 3> companions = {names.c_str(), "cat\n", nullptr};
  ASSERT_TRUE(ok(core_file_save(path.c_str(), "old", 3, companions.data())));
  EXPECT_EQ(contents(path), "old");

  Writer writer;
  ASSERT_TRUE(ok(core_record_writer_create(path.c_str(), index_path.c_str(), writer.out())));
  ASSERT_TRUE(ok(core_record_writer_attach(writer, names.c_str(), "dog\n", 4)));
  EXPECT_EQ(contents(names), "cat\n");
  ASSERT_TRUE(ok(core_record_writer_commit(writer)));
  EXPECT_EQ(contents(names), "dog\n");
  EXPECT_EQ(contents(path), "");
}

TEST_F(Records, AreWrittenAndReadBack) {
  Writer writer;
  Reader reader;
  int64_t offset = -1;
  ASSERT_TRUE(ok(core_record_writer_create(path.c_str(), index_path.c_str(), writer.out())));
  ASSERT_TRUE(ok(core_record_writer_write(writer, nullptr, nullptr, 0, &offset)));
  ASSERT_TRUE(ok(core_record_writer_write(writer, "17", "hello", 5, &offset)));
  EXPECT_EQ(offset, 8);
  EXPECT_TRUE(refused(core_record_writer_write(writer, "18", "", int64_t{1} << 29U, &offset), "512 MiB"));
  EXPECT_TRUE(refused(core_record_reader_open(path.c_str(), reader.out()), "no such file", CORE_IO_ERROR));
  ASSERT_TRUE(ok(core_record_writer_commit(writer)));
  EXPECT_TRUE(refused(core_record_writer_write(writer, "18", "", 0, &offset), "has been committed"));

  Bytes record;
  Index index;
  ASSERT_TRUE(ok(core_record_reader_open(path.c_str(), reader.out())));
  EXPECT_TRUE(refused(core_record_reader_read(reader, 4, record.out(), &offset), "no record begins", CORE_BAD_FILE));
  EXPECT_TRUE(refused(core_record_reader_read(reader, -1, record.out(), &offset), "negative"));
  ASSERT_TRUE(ok(core_record_reader_find(reader, 4, &offset)));
  EXPECT_EQ(offset, 8);
  ASSERT_TRUE(ok(core_record_index_open(reader, index_path.c_str(), index.out())));
  reader.reset();
  ASSERT_TRUE(ok(core_record_index_read(index, "17", record.out(), &offset)));
  EXPECT_EQ(view(record), "hello");
  EXPECT_EQ(offset, 24);
  ASSERT_TRUE(ok(core_record_index_read(index, "18", record.out(), &offset)));
  EXPECT_EQ(static_cast<core_bytes*>(record), nullptr);
  EXPECT_EQ(offset, -1);
}

TEST_F(Records, AWriterThatIsFreedLeavesNothing) {
  Writer writer;
  ASSERT_TRUE(ok(core_record_writer_create(path.c_str(), index_path.c_str(), writer.out())));
  writer.reset();
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

// mxnet#18227
TEST_F(Records, ALabelThatFloat32CannotHoldIsRefused) {
  Tensor label;
  Bytes record;
  const int64_t value = 25130987;
  ASSERT_TRUE(ok(core_tensor_create(CORE_INT64, nullptr, 0, nullptr, label.out())));
  ASSERT_TRUE(ok(core_tensor_write(label, &value, CORE_INT64, 1)));
  EXPECT_TRUE(refused(core_image_record_pack(label, 0, 0, nullptr, 0, record.out()), "would become 25130988"));
}

}  // namespace
}  // namespace owned
