#include "core/train/checkpoint.h"

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <map>
#include <thread>

#include "core/base/file.h"
#include "core/formats/model_file.h"
#include "core/formats/symbol_json.h"
#include "core/optimize/optimizer_file.h"
#include "core/train/same_graph.h"
#include "tests/core/support/file_size_limit.h"
#include "tests/core/support/scratch_folder.h"
#include "tests/core/train/training_run.h"

namespace mxcore {
namespace {

using namespace graphs;
using Files = std::map<std::string, std::string>;

class Checkpoints : public testing::Test {
 protected:
  /// Trains `run_` on, and saves it.
  void advance(int steps, std::int64_t number) {
    run_.train(steps);
    run_.trainer.save(prefix_, number, run_.data.get());
  }

  /// The step count that a new run resumes at, or -1 if it starts afresh.
  std::int64_t resumed_steps() const {
    TrainingRun run;
    return run.trainer.resume(prefix_, std::nullopt, run.data.get()) ? run.trainer.steps() : -1;
  }

  /// The message of a refused resume, which must leave `run` as it was.
  std::string refusal(TrainingRun run, Fault fault = Fault::invalid_argument,
                      std::optional<std::int64_t> number = {}) const {
    run.train(1);
    const Reals before = run.weights();
    const std::string message = error_of([&] { run.trainer.resume(prefix_, number, run.data.get()); }, fault);
    EXPECT_EQ(run.weights(), before);
    EXPECT_EQ(run.trainer.steps(), 1);
    EXPECT_EQ(run.optimizer->updates(), 1);
    EXPECT_EQ(run.data->position(), (Position{0, 5}));
    return message;
  }

  /// The message of a save of checkpoint 1 that finds room for only `bytes` in each file.
  std::string save_within(std::size_t bytes) {
    const auto save = [&] {
      const test::FileSizeLimit limit(bytes);
      run_.trainer.save(prefix_, 1, run_.data.get());
    };
    return error_of(save, Fault::input_output);
  }

  Files files() const {
    Files all;
    for (const std::string& name : list_folder(folder_.path())) all[name] = read_file(folder_ / name);
    return all;
  }

  void lay_out(const Files& wanted) const {
    for (const std::string& name : list_folder(folder_.path())) remove_file(folder_ / name);
    for (const auto& [name, bytes] : wanted) write_file(folder_ / name, bytes);
  }

  void damage(const std::string& name) const {
    std::string bytes = read_file(folder_ / name);
    ++bytes[bytes.size() / 2];
    write_file(folder_ / name, bytes);
  }

  test::ScratchFolder folder_;
  std::string prefix_ = folder_ / "net";
  TrainingRun run_;
};

TEST_F(Checkpoints, ARunStoppedAtAnyStepEndsWithTheBytesOfAnUnbrokenOne) {
  for (const char* optimizer : {"sgd", "adam"}) {
    Recipe recipe;
    if (optimizer != recipe.optimizer) recipe = {.optimizer = optimizer, .optimizer_options = {}};
    lay_out({});
    TrainingRun unbroken(recipe);
    for (int step = 0; step <= 12; ++step) {
      unbroken.trainer.save(prefix_, step, unbroken.data.get());
      unbroken.train(1);
    }
    const Files expected = files();
    recipe.settings.run.seed = 99;  // The checkpoint's seed counts, not the new trainer's.
    for (const int stop : {0, 3, 5, 7}) {
      TrainingRun resumed(recipe);
      EXPECT_EQ(resumed.trainer.resume(prefix_, stop, resumed.data.get()), stop);
      resumed.train(12 - stop);
      for (const char* const ending : {"-0012.params", "-0012.states"}) remove_file(prefix_ + ending);
      resumed.trainer.save(prefix_, 12, resumed.data.get());
      EXPECT_TRUE(files() == expected) << optimizer << " from step " << stop;
    }
  }
}

TEST_F(Checkpoints, AreThreeFilesThatOpenAsAModel) {
  EXPECT_EQ(resumed_steps(), -1);
  advance(2, 7);
  EXPECT_THAT(list_folder(folder_.path()), ElementsAre("net-0007.params", "net-0007.states", "net-symbol.json"));
  const Files saved = files();
  const Model model = load_model(prefix_);
  for (const char* const ending : {"-0007.params", "-symbol.json"}) remove_file(prefix_ + ending);
  save_model(model, prefix_, {7});
  EXPECT_TRUE(files() == saved);

  Optimizer alone("sgd", {{"momentum", "0.9"}});
  load_optimizer_state(alone, prefix_ + "-0007.states");
  EXPECT_EQ(alone.updates(), 2);
}

TEST_F(Checkpoints, EveryStateThatASavePassesThroughHasAWholeOne) {
  const std::string params = "net-0001.params";
  const std::string states = "net-0001.states";
  const std::string pending = "net-0001.states.pending";
  advance(1, 1);
  const Files before = files();
  advance(1, 1);
  const Files after = files();
  const Files::value_type graph = *after.find("net-symbol.json");

  const std::pair<Files, std::int64_t> moments[] = {
      {{graph}, -1},
      {{graph, {pending, after.at(states)}}, -1},
      {{graph, {pending, after.at(states)}, {params, after.at(params)}}, 2},
      {{graph, {pending, after.at(states)}, {params, before.at(params)}, {states, before.at(states)}}, 1},
      {{graph, {pending, after.at(states)}, {params, after.at(params)}, {states, before.at(states)}}, 2},
  };
  for (const auto& [layout, steps] : moments) {
    lay_out(layout);
    EXPECT_EQ(resumed_steps(), steps);
    run_.trainer.save(prefix_, 1, run_.data.get());
    EXPECT_TRUE(files() == after);
  }
}

TEST_F(Checkpoints, SurviveBeingKilledAgainAndAgainWhileOneNumberIsReplaced) {
  advance(1, 1);
  std::int64_t reached = 1;
  for (int round = 0; round < 40; ++round) {
    int started[2];
    ASSERT_EQ(pipe(started), 0);
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      try {
        run_.trainer.resume(prefix_, std::nullopt, run_.data.get());
        run_.train(1);
        close(started[1]);
        for (;;) advance(1, 1);
      } catch (...) {
        _exit(1);
      }
    }
    close(started[1]);
    char nothing = 0;
    EXPECT_EQ(read(started[0], &nothing, 1), 0);
    close(started[0]);
    std::this_thread::sleep_for(std::chrono::microseconds(round * 317));
    kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    ASSERT_TRUE(WIFSIGNALED(status));
    const std::int64_t steps = resumed_steps();
    ASSERT_GE(steps, reached);
    reached = steps;
  }
}

TEST_F(Checkpoints, AFailedWriteReplacesNothing) {
  advance(1, 1);
  const Files before = files();
  run_.train(1);
  for (const std::size_t size : {before.at("net-0001.params").size() - 1, before.at("net-0001.states").size() - 1}) {
    EXPECT_THAT(save_within(size), HasSubstr("size limit"));
    EXPECT_TRUE(files() == before);
  }
}

TEST_F(Checkpoints, ASaveFirstFinishesOneThatWasCutShort) {
  advance(1, 1);
  rename_file(prefix_ + "-0001.states", prefix_ + "-0001.states.pending");
  const Files cut_short = files();
  run_.train(1);
  EXPECT_THAT(save_within(1), HasSubstr("size limit"));
  EXPECT_EQ(files().at("net-0001.states"), cut_short.at("net-0001.states.pending"));
}

TEST_F(Checkpoints, ThoseThatWereCutShortAreRemovedInTheirTurn) {
  for (std::int64_t number = 1; number <= 5; ++number) {
    advance(1, number);
    const std::string states = text("{}-000{}.states", prefix_, number);
    if (number < 5) rename_file(states, states + ".pending");
  }
  // These two saves did not get as far as their weights.
  write_file(prefix_ + "-0002.params", "another program's");
  remove_file(prefix_ + "-0004.params");

  remove_checkpoints_before(prefix_, 5, 1);
  EXPECT_THAT(list_folder(folder_.path()),
              testing::UnorderedElementsAre("net-0002.params", "net-0003.params", "net-0003.states", "net-0005.params",
                                            "net-0005.states", "net-symbol.json"));
  EXPECT_EQ(load_checkpoint(prefix_, 3).steps, 3);
}

TEST_F(Checkpoints, DamagedOnesGiveWayOnlyToAnOlderWholeOne) {
  for (int number = 1; number <= 4; ++number) advance(1, number);
  remove_file(prefix_ + "-0004.states");
  EXPECT_EQ(resumed_steps(), 3);
  damage("net-0003.params");
  EXPECT_EQ(resumed_steps(), 2);
  damage("net-0002.states");
  EXPECT_EQ(resumed_steps(), 1);
  EXPECT_THAT(refusal(TrainingRun(), Fault::bad_file, 3), HasSubstr("net-0003.params\" is damaged or was replaced"));
  EXPECT_THAT(refusal(TrainingRun(), Fault::input_output, 9), HasSubstr("net-0009.states\": no such file"));
  remove_file(prefix_ + "-0001.params");
  EXPECT_THAT(refusal(TrainingRun(), Fault::bad_file),
              AllOf(HasSubstr("no checkpoint"), HasSubstr("0004.states\" is missing")));
}

TEST_F(Checkpoints, ADamagedGraphIsNoticedAndTheNextSaveMendsIt) {
  advance(1, 1);
  write_file(prefix_ + "-symbol.json", "{\"nodes\": [");
  EXPECT_THAT(refusal(TrainingRun(), Fault::bad_file), HasSubstr("net-symbol.json\" is damaged"));
  advance(1, 0);
  EXPECT_EQ(resumed_steps(), 1);
}

TEST_F(Checkpoints, MxnetsStateAndABareOptimizersAreRefusedByName) {
  advance(1, 1);
  save_optimizer_state(*run_.optimizer, prefix_ + "-0001.states");
  EXPECT_THAT(refusal(TrainingRun(), Fault::bad_file), HasSubstr("an optimizer's state alone"));
  write_file(prefix_ + "-0001.states", "\x80\x04\x95");
  EXPECT_THAT(refusal(TrainingRun(), Fault::unsupported), HasSubstr("MXNet's pickled"));
}

TEST_F(Checkpoints, AreRefusedByAnotherGraphOptimizerOrData) {
  advance(3, 1);
  EXPECT_THAT(refusal(TrainingRun({.network = small_network(7)})), HasSubstr("\"fc1_weight\" is float32[6, 4]"));
  EXPECT_THAT(refusal(TrainingRun({.network = small_network(6, "relu")})), HasSubstr("another graph"));
  EXPECT_THAT(refusal(TrainingRun({.optimizer = "nag"})), HasSubstr("of optimizer \"sgd\", not \"nag\""));
  EXPECT_THAT(refusal(TrainingRun({}, small_data("5"))),
              AllOf(HasSubstr("net-0001.states"), HasSubstr("was \"shuffled with seed 4\"")));
  TrainingRun other_data({}, small_data("5"));
  EXPECT_EQ(other_data.trainer.resume(prefix_, 1, nullptr), 1);
  run_.trainer.save(prefix_, 1, nullptr);
  EXPECT_THAT(refusal(TrainingRun()), HasSubstr("without an iterator"));
}

TEST_F(Checkpoints, AnotherGraphCannotTakeOverThePrefix) {
  TrainingRun other({.network = small_network(6, "relu")});
  save_symbol(small_network(9), prefix_ + "-symbol.json");
  advance(1, 1);
  const Files before = files();
  EXPECT_THAT(error_of([&] { other.trainer.save(prefix_, 2, nullptr); }), HasSubstr("another graph"));
  EXPECT_TRUE(files() == before);
  EXPECT_EQ(resumed_steps(), 1);
}

TEST_F(Checkpoints, AGraphWithOtherAutomaticNamesGoesOnUnderThePrefix) {
  advance(1, 1);
  TrainingRun renamed({.network = small_network(6, "tanh", "17")});
  EXPECT_EQ(renamed.trainer.resume(prefix_, std::nullopt, renamed.data.get()), 1);
  renamed.train(2);
  renamed.trainer.save(prefix_, 2, renamed.data.get());
  EXPECT_EQ(resumed_steps(), 3);
  EXPECT_EQ(load_checkpoint(prefix_, 1).steps, 1);
}

TEST_F(Checkpoints, RefuseBadPlaces) {
  EXPECT_THAT(error_of([&] { run_.trainer.save(prefix_, -1, nullptr); }), HasSubstr("is -1"));
  EXPECT_THAT(error_of([&] { run_.trainer.save("/dev/null/net", 1, nullptr); }, Fault::input_output),
              HasSubstr("is not a folder"));
  std::filesystem::create_directory(prefix_ + "-0001.states");
  EXPECT_THAT(error_of([&] { advance(1, 1); }, Fault::input_output), HasSubstr("it is a folder"));
  EXPECT_THAT(list_folder(folder_.path()), ElementsAre("net-0001.states"));
}

TEST(SameGraph, LooksThroughSpellingsDefaultsAndHints) {
  const auto convolution = [](const Options& attributes) {
    return node("Convolution", "conv", {var("data")}, attributes);
  };
  const Symbol plain = convolution({{"kernel", "(3, 3)"}, {"num_filter", "2"}});
  EXPECT_TRUE(same_graph(
      plain, convolution({{"kernel", "[3L,3L]"}, {"num_filter", "2"}, {"no_bias", "0"}, {"workspace", "9"}})));
  EXPECT_FALSE(same_graph(plain, convolution({{"kernel", "(3, 3)"}, {"num_filter", "2"}, {"pad", "(1, 1)"}})));
  EXPECT_FALSE(
      same_graph(node("elemwise_sub", "d", {var("a"), var("b")}), node("elemwise_sub", "d", {var("b"), var("a")})));
}

}  // namespace
}  // namespace mxcore
