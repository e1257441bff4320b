#include "core/base/file.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>

#include "tests/core/support/file_size_limit.h"
#include "tests/core/support/scratch_folder.h"
#include "tests/core/support/tensors.h"

namespace mxcore::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(AtomicFile, ChangesNothingUntilItIsCommitted) {
  const ScratchFolder folder;
  write_file(folder / "file", "old");
  {
    AtomicFile abandoned(folder / "file");
    abandoned.write("new");
    abandoned.flush();
    EXPECT_EQ(read_file(folder / "file"), "old");
  }
  EXPECT_THAT(list_folder(folder.path()), ElementsAre("file"));
  write_file(folder / "file", "new");
  EXPECT_EQ(read_file(folder / "file"), "new");
}

TEST(AtomicFile, SurvivesAWriteThatFails) {
  const ScratchFolder folder;
  write_file(folder / "file", "old");
  const std::string error = error_of([&] {
    const FileSizeLimit limit(10);
    write_file(folder / "file", std::string(100, 'x'));
  });
  EXPECT_THAT(error, HasSubstr("/file\": the file would exceed the size limit"));
  EXPECT_EQ(read_file(folder / "file"), "old");
  EXPECT_THAT(list_folder(folder.path()), ElementsAre("file"));
}

TEST(AtomicFile, KeepsLinksAndPermissions) {
  namespace fs = std::filesystem;
  const ScratchFolder folder;
  write_file(folder / "file", "old");
  const fs::perms owner_only = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(folder / "file", owner_only);
  fs::create_symlink("file", folder / "link");
  write_file(folder / "link", "new");
  EXPECT_EQ(read_file(folder / "file"), "new");
  EXPECT_EQ(fs::status(folder / "file").permissions(), owner_only);
}

TEST(Files, ErrorsNameThePathAndTheCause) {
  const ScratchFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_THAT(error_of([&] { read_file(folder / "absent"); }), HasSubstr("absent\": no such file"));
  EXPECT_THAT(error_of([&] { read_file(folder.path()); }), HasSubstr("it is a folder"));
  EXPECT_THAT(error_of([&] { read_file(folder / "pipe"); }), HasSubstr("not a regular file"));
  EXPECT_THAT(error_of([&] { write_file(folder / "pipe", ""); }), HasSubstr("not a regular file"));
  EXPECT_THAT(error_of([&] { write_file(folder / "absent/file", ""); }),
              HasSubstr("absent/file\": no such file or folder"));
}

}  // namespace
}  // namespace mxcore::test
