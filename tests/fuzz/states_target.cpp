// .states files: a trainer resumes from them, and takes a step.
#include <memory>

#include "core/base/file.h"
#include "core/data/tensor_iterator.h"
#include "core/formats/checkpoint_paths.h"
#include "core/train/trainer.h"
#include "tests/fuzz/bytes.h"
#include "tests/fuzz/target.h"

namespace mxcore::fuzz {
namespace {

/// The section "files" comes first, and has the sizes and checksums of the graph and the weights.
constexpr std::size_t hashes_offset = 53;
constexpr std::size_t hashes_bytes = 32;
constexpr std::size_t checksum_bytes = 8;

Symbol network() {
  const auto apply = [](std::string_view op, std::string name, const Symbol& input, Options attributes) {
    return Symbol::apply(find_operator(op), std::move(name), std::move(attributes), {input.only_output()});
  };
  const Symbol dense = apply("FullyConnected", "fc", Symbol::variable("data", {}), {{"num_hidden", "2"}});
  return apply("SoftmaxOutput", "softmax", apply("BatchNorm", "bn", dense, {}), {});
}

/// A trainer that has saved its checkpoint 1.
struct Run {
  Run(std::string_view name, std::string_view optimizer, const Options& options)
      : prefix(scratch_path(name)),
        data(TensorIterator::create({{"data", Tensor::of<float>({1, 2, 4, 8, 3, 5, 7}, {7, 1})}},
                                    {{"softmax_label", Tensor::of<float>({0, 1, 0, 1, 1, 0, 0}, {7})}},
                                    {{"batch_size", "4"}, {"shuffle", "True"}, {"last_batch_handle", "roll_over"}})),
        trainer(network(), data->types(), {}, initializers().create("Xavier", {}).get(),
                std::make_shared<Optimizer>(optimizer, Options()), settings_from(options)) {
    step();
    trainer.save(prefix, 1, data.get());
    states = read_file(numbered_path(prefix, 1, ".states"));
    expect(states.substr(hashes_offset - 21, 5) == "files", "the hashes are where the harness mends them");
  }

  static TrainerSettings settings_from(Options options) {
    options["threads"] = "1";
    TrainerSettings settings;
    configure(settings, options);
    return settings;
  }

  void step() {
    std::optional<Batch> batch = data->next();
    if (!batch) {
      data->reset();
      batch = data->next();
    }
    if (batch) trainer.step(*batch);
  }

  std::string prefix;
  std::unique_ptr<Iterator> data;
  Trainer trainer;
  std::string states;
};

/// Its state has moments and a loss scale.
Run& lone_run() {
  static Run run("lone", "adam", {{"precision", "float16"}});
  return run;
}

/// Its state has the section "ranks", with each device's statistics and residuals.
Run& shared_run() {
  static Run run("shared", "sgd", {{"devices", "(cpu:0, cpu:1)"}, {"compression", "2bit"}});
  return run;
}

bool run_states(std::string_view input) {
  const bool is_shared = input.find("sgd") != std::string_view::npos;
  Run& run = is_shared ? shared_run() : lone_run();
  std::string bytes(input);
  if (bytes.size() >= hashes_offset + hashes_bytes + checksum_bytes) {
    bytes.replace(hashes_offset, hashes_bytes, run.states, hashes_offset, hashes_bytes);
    bytes.resize(bytes.size() - checksum_bytes);
    bytes += number_bytes(crc_of(bytes), checksum_bytes);
  }
  scratch_file(numbered_path(file_name_of(run.prefix), 1, ".states"), bytes);
  return attempt_reading([&] { load_checkpoint(run.prefix, 1); }) && attempt([&] {
           run.trainer.resume(run.prefix, 1, run.data.get());
           run.step();
         });
}

}  // namespace

Targets states_targets() {
  return {{"states", [] { return Strings{lone_run().states, shared_run().states}; }, run_states}};
}

}  // namespace mxcore::fuzz
