#include "core/optimize/states_file.h"

#include <vector>

#include "core/base/file.h"
#include "core/optimize/optimizer_file.h"
#include "tests/core/graph/graphs.h"
#include "tests/core/support/scratch_folder.h"

namespace mxcore {
namespace {

using namespace graphs;

class States : public testing::Test {
 protected:
  States() {
    step(saved_);
    step(saved_);
    save_optimizer_state(saved_, path_);
  }

  static Reals step(Optimizer& optimizer) {
    const Tensor weight = Tensor::of<float>({1, 2}, {2});
    optimizer.update({{"w", weight}},
                     {{"w", Tensor::of<double>({0.5, static_cast<double>(optimizer.updates())}, {2})}});
    return weight.to_vector<double>();
  }

  void write(const std::vector<Section>& sections) const {
    AtomicFile file(path_);
    write_states([&](std::string_view piece) { file.write(piece); }, sections);
    file.commit();
  }

  std::string refusal(Fault fault) {
    const std::string message = error_of([&] { load_optimizer_state(fresh_, path_); }, fault);
    EXPECT_THAT(message, HasSubstr("net.states"));
    EXPECT_EQ(fresh_.updates(), 0);
    return message;
  }

  test::ScratchFolder folder_;
  std::string path_ = folder_ / "net.states";
  Optimizer saved_{"adam", {}};
  Optimizer fresh_{"adam", {}};
};

TEST_F(States, CarryTheCountsAndTheAverages) {
  load_optimizer_state(fresh_, path_);
  EXPECT_EQ(fresh_.updates(), 2);
  EXPECT_EQ(step(fresh_), step(saved_));
}

TEST_F(States, AreRefusedWhenCutOrChangedAnywhere) {
  const std::string whole = read_file(path_);
  for (std::size_t place = 0; place < whole.size(); place += 3) {
    write_file(path_, whole.substr(0, place));
    EXPECT_THAT(refusal(Fault::bad_file), HasSubstr("is cut"));
    std::string changed = whole;
    ++changed[place];
    write_file(path_, changed);
    refusal(Fault::bad_file);
  }
}

TEST_F(States, MxnetsPickleAndForeignFilesAreNamed) {
  write_file(path_, "\x80\x04\x95\x18\x01");
  EXPECT_THAT(refusal(Fault::unsupported), HasSubstr("MXNet's pickled"));
  write_file(path_, "(dp0\nI0\n");
  EXPECT_THAT(refusal(Fault::unsupported), HasSubstr("MXNet's pickled"));
  write_file(path_, "<html>");
  EXPECT_THAT(refusal(Fault::bad_file), HasSubstr("begins with \"<html>\""));
}

TEST_F(States, UnknownSectionsArePassedOverUnlessEssential) {
  Section later{"from the future", {}, true};
  later.contents.string("contents");
  write({later, optimizer_section(saved_.state())});
  EXPECT_THAT(refusal(Fault::unsupported), HasSubstr("\"from the future\", which takes a later version"));
  later.essential = false;
  write({later, optimizer_section(saved_.state())});
  load_optimizer_state(fresh_, path_);
  EXPECT_EQ(fresh_.updates(), 2);
}

TEST_F(States, ALaterVersionIsRefused) {
  std::string bytes = read_file(path_);
  bytes.resize(bytes.size() - 8);
  bytes[8] = 2;
  Checksum checksum;
  checksum.add(bytes);
  SectionWriter trailer;
  trailer.number(checksum.crc);
  write_file(path_, bytes + std::string(trailer.bytes()));
  EXPECT_THAT(refusal(Fault::unsupported), HasSubstr("format version 2"));
}

TEST_F(States, ASizeIsNotBelievedEvenUnderAGoodChecksum) {
  for (const unsigned power : {50U, 57U, 61U}) {
    Section section{optimizer_tag, {}};
    section.contents.string("adam");
    section.contents.count(1);
    section.contents.string("w");
    for (const std::int64_t number : {1, 1}) section.contents.count(number);
    section.contents.string("mean");
    for (const std::int64_t number : Ints{0, 1, std::int64_t{1} << power}) section.contents.count(number);
    section.contents.string("four");
    write({section});
    EXPECT_THAT(refusal(Fault::bad_file), HasSubstr("size is not that of its type"));
  }
}

TEST_F(States, AreRefusedByAnotherKindOrFormOfOptimizer) {
  Optimizer plain("sgd", {});
  EXPECT_THAT(error_of([&] { load_optimizer_state(plain, path_); }), HasSubstr("of optimizer \"adam\", not \"sgd\""));
  step(plain);
  save_optimizer_state(plain, path_);
  Optimizer with_momentum("sgd", {{"momentum", "0.9"}});
  EXPECT_THAT(error_of([&] { load_optimizer_state(with_momentum, path_); }), HasSubstr("keeps \"momentum\""));
}

TEST(Checksum, IsTheStandardCrc32) {
  Checksum checksum;
  for (const std::string_view piece : {std::string_view("1234"), std::string_view(), std::string_view("56789")}) {
    checksum.add(piece);
  }
  EXPECT_EQ(checksum, (Checksum{9, 0xCBF43926}));
}

}  // namespace
}  // namespace mxcore
