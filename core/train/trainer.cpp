#include "core/train/trainer.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/base/error.h"
#include "core/base/name_index.h"
#include "core/base/process.h"
#include "core/base/processors.h"
#include "core/formats/model_file.h"
#include "core/train/local_loss_scales.h"
#include "core/train/trainer_setup.h"

namespace mxcore {
namespace {

/// A piece's number lies above the step in its random counter, so that pieces draw apart and the first as a whole
/// batch does.
constexpr unsigned step_bits = 40;
constexpr std::int64_t max_accumulate = 4096;

std::shared_ptr<KVStore> open_store(const TrainerSettings& settings) {
  if (!settings.kvstore && launched_ranks() == 1) return nullptr;
  Options options;
  if (settings.job.timeout) options["timeout"] = Spelling<double>::print(*settings.job.timeout);
  auto store = std::make_shared<KVStore>(settings.kvstore.value_or("dist_sync"), options);
  if (store->size() > 1) store->set_compression(settings.compression.compression());
  return store;
}

/// Takes rank 0's seed, and by default shares the processors out among the ranks that run on the same ones.
void settle_with(const Ranks& ranks, RunSettings& run) {
  if (ranks.size() == 1) return;
  const Strings seeds = ranks.exchange("the trainer's seed", [&] { return text("{}", run.seed); });
  run.seed = *parse_unsigned(seeds.front());
  const Strings places = ranks.exchange("the processors of each rank", processors_identity);
  if (run.threads > 0 || environment_variable("MXCORE_THREADS")) return;
  run.threads = threads_for_each(run.thread_count(), std::ranges::count(places, places[ranks.rank()]));
}

/// What one rank tells the others before it runs a batch.
struct Report {
  std::string to_bytes() const {
    SectionWriter writer;
    writer.count(whole_rows);
    writer.number(whole_labels);
    writer.number(std::bit_cast<std::uint64_t>(rate));
    writer.number(wishes.save ? 1 : 0);
    writer.number(wishes.stop ? 1 : 0);
    for (const std::int64_t count : counts) writer.count(count);
    return std::string(writer.bytes());
  }

  static Report read(std::string_view bytes, std::size_t counts) {
    SectionReader reader(bytes, "a rank's report");
    Report report{reader.count(),
                  reader.number(),
                  std::bit_cast<double>(reader.number()),
                  {reader.number() != 0, reader.number() != 0},
                  {}};
    while (report.counts.size() < counts) report.counts.push_back(reader.count());
    return report;
  }

  /// The rows of the batch that it was given, or 0 if that was a shard; and the `labels_fingerprint`.
  std::int64_t whole_rows = 0;
  std::uint64_t whole_labels = 0;
  double rate = 0;
  Due wishes;
  /// Its rows, its real rows, and the count of each LossShare.
  Ints counts;
};
constexpr std::size_t first_share = 2;

/// Enough to tell when ranks read different samples. Data is left out, since its augmentation may well differ.
std::uint64_t labels_fingerprint(const Batch& batch) {
  constexpr std::size_t most_bytes = 4096;
  Checksum checksum;
  for (const auto& [name, label] : batch.labels) {
    if (label.is_sparse() || !label.device().is_host()) continue;
    checksum.add({static_cast<const char*>(label.address()), std::min(label.bytes(), most_bytes)});
  }
  return checksum.crc;
}

void expect_alike(const Report& first, const Report& other, std::size_t rank) {
  const bool are_whole = first.whole_rows > 0 && other.whole_rows > 0;
  if (are_whole && (first.whole_rows != other.whole_rows || first.whole_labels != other.whole_labels)) {
    fail(
        "the ranks disagree about the batch: rank 0 has {} rows, but rank {} has {}. Give every rank the same batches, "
        "in the same order, or mark each rank's own as shards",
        first.whole_rows, rank, first.whole_rows == other.whole_rows ? "other labels" : text("{}", other.whole_rows));
  }
  if (first.rate != other.rate) {
    fail("the ranks disagree about the learning rate: rank 0 has {}, but rank {} has {}", first.rate, rank, other.rate);
  }
}

double ratio(double part, std::int64_t whole) { return whole == 0 ? 1 : part / static_cast<double>(whole); }

}  // namespace

void TrainerSettings::declare(Fields& fields) {
  run.declare(fields);
  fields.optional("fixed", fixed, "The parameters that are not trained.");
  fields.optional("devices", devices, "Those that each run a part of every batch, in place of the one device.");
  fields.optional("accumulate", accumulate, "In how many pieces, one after another, a device runs its rows.")
      .at_least(1)
      .at_most(max_accumulate);
  fields.optional("kvstore", kvstore, "The type of store; by default dist_sync under mpiexec, and otherwise local.");
  job.declare(fields);
  compression.declare(fields);
  loss_scale.declare(fields);
  fields.optional("bucket_bytes", bucket_bytes, "How much of the gradients is reduced at a time.").at_least(1);
  fields.optional("meeting_period", meeting_period, "The steps after which asynchronous ranks wait for each other.")
      .at_least(1);
}

Trainer::Trainer(const Symbol& symbol, const BatchTypes& inputs, const NamedTensors& weights,
                 const Initializer* initializer, std::shared_ptr<Optimizer> optimizer, TrainerSettings settings)
    : settings_(std::move(settings)), optimizer_(std::move(optimizer)), symbol_(symbol) {
  if (settings_.devices.empty()) settings_.devices = {settings_.run.device};
  std::shared_ptr<KVStore> store = open_store(settings_);
  const Ranks all(store ? store->ranks() : nullptr);
  settle_with(all, settings_.run);
  const int threads = settings_.run.thread_count();
  all.agree("the making of a trainer", [&] {
    input_names_ = input_names(inputs);
    make_replicas(inputs, without_role_prefixes(weights), initializer, all.size(), threads);
    suggest_multipliers(symbol, *optimizer_);
  });
  parallel_.emplace(executors(), names_of(weights_), optimizer_,
                    DataParallel::Settings{std::move(store), settings_.bucket_bytes, threads, settings_.loss_scale});
}

void Trainer::make_replicas(const BatchTypes& inputs, const NamedTensors& weights, const Initializer* initializer,
                            int ranks, int threads) {
  const std::int64_t own_pieces = std::ssize(settings_.devices) * settings_.accumulate;
  Bindings bindings;
  try {
    bindings = training_bindings(symbol_, inputs, own_pieces * ranks, weights, settings_.fixed);
  } catch (const Error&) {
    if (ranks == 1) throw;
    // The inputs may be those of a shard, and the graph allow only that size.
    bindings = training_bindings(symbol_, inputs, own_pieces, weights, settings_.fixed);
  }
  const auto is_input = [&](const std::string& name) {
    return std::ranges::find(input_names_, name) != input_names_.end();
  };
  const std::vector<Variable> variables = symbol_.variables();
  std::vector<Variable> read_inputs = variables;
  std::erase_if(read_inputs, [&](const Variable& variable) { return !is_input(variable.name); });

  // An open shape is left for the executor to refuse.
  const bool is_whole =
      std::ranges::all_of(bindings.types, [](const NamedType& each) { return each.type.whole().has_value(); });
  graph_.symbol = symbol_;
  if (own_pieces * ranks > 1 && is_whole) graph_ = for_pieces(symbol_, bindings.types, input_names_);
  Strings shares;
  for (const LossShare& share : graph_.shares) {
    shares.push_back(share.variable);
    bindings.types.push_back({share.variable, share.type});
  }

  RunSettings run = settings_.run;
  run.threads = threads_for_each(threads, settings_.devices.size());
  replicas_.reserve(settings_.devices.size());
  const Strings statistic_names = graph_.symbol.auxiliary_names();
  NameIndex statistics(statistic_names);
  for (const std::string& device : settings_.devices) {
    run.device = device;
    bindings.values.clear();
    for (const auto& [name, tensor] : weights_) {
      // Replicas in host memory read the first one's parameters, rather than copies.
      if (!statistics.contains(name)) bindings.values.push_back({name, seen_from(tensor, run.find_device())});
    }
    const Replica& replica = replicas_.emplace_back(graph_.symbol, bindings, run, read_inputs, shares);
    if (replicas_.size() > 1) continue;
    NameIndex values(replica.executor().values());
    for (const Variable& variable : variables) {
      if (is_input(variable.name)) continue;
      weights_.push_back(values.at(variable.name));
    }
    set_first_values(symbol_, weights_, weights, initializer, settings_.run.seed);
  }
}

std::vector<Executor*> Trainer::executors() {
  std::vector<Executor*> all;
  all.reserve(replicas_.size());
  for (Replica& replica : replicas_) all.push_back(&replica.executor());
  return all;
}

std::vector<std::vector<Piece>> Trainer::cut(const Batch& own) const {
  const std::int64_t devices = std::ssize(replicas_);
  std::int64_t number = ranks().rank() * devices * settings_.accumulate;
  std::vector<std::vector<Piece>> pieces(replicas_.size());
  for (std::int64_t device = 0; device < devices; ++device) {
    const RowRange rows = part_of(own.rows(), device, devices);
    for (std::int64_t turn = 0; turn < settings_.accumulate; ++turn, ++number) {
      const RowRange part = part_of(rows.count(), turn, settings_.accumulate);
      if (part.count() == 0 && (number > 0 || ranks().size() > 1)) continue;
      // Random draws follow the step, so neither an evaluation nor a resume can shift them.
      const std::uint64_t counter =
          static_cast<std::uint64_t>(steps_) + (static_cast<std::uint64_t>(number) << step_bits);
      pieces[device].push_back({rows_of(own, {rows.begin + part.begin, rows.begin + part.end}), counter, 1, {}});
    }
  }
  return pieces;
}

void Trainer::check(const Batch& own, const Round& round, std::span<Metric* const> metrics, bool training) {
  if (training) optimizer_->check(weights_, replicas_.front().executor().gradients());
  for (const NamedTensors* tensors : {&own.data, &own.labels}) {
    for (const NamedTensor& each : *tensors) {
      if (std::ranges::find(input_names_, each.name) != input_names_.end()) continue;
      fail("the batch has {}, which is not among the trainer's inputs, {}", quote(each.name), quote_all(input_names_));
    }
  }
  for (std::size_t index = 0; index < replicas_.size(); ++index) {
    Replica& replica = replicas_[index];
    for (const Piece& piece : round.pieces[index]) {
      replica.fit(piece.batch, training);
      if (&piece == round.pieces.front().data()) replica.check_labels(own);
      for (Metric* metric : metrics)
        metric->check(piece.batch.labels, replica.executor().outputs(), piece.batch.padding);
    }
  }
}

Trainer::Round Trainer::prepare(const Batch& batch, std::span<Metric* const> metrics, bool training,
                                const Ranks& peers) {
  Round round;
  const std::size_t count_number = first_share + (training ? graph_.shares.size() : 0);
  const std::string purpose = training ? text("step {}", steps_ + 1) : text("an evaluation after step {}", steps_);
  // The backward pass changes auxiliary states, so whatever can be refused is tried first.
  const Strings sent = peers.exchange(purpose, [&] {
    if (training && batch.rows() == 0 && !batch.is_shard) fail("the batch has no rows");
    const Batch own = shard_of(batch, ranks().rank(), ranks().size());
    round.pieces = cut(own);
    check(own, round, metrics, training);
    Report report{batch.is_shard ? 0 : batch.rows(),
                  peers.size() > 1 ? labels_fingerprint(batch) : 0,
                  training ? optimizer_->rate() : 0,
                  clock_.wishes(),
                  {own.rows(), own.rows() - own.padding}};
    report.counts.resize(count_number);
    for (std::vector<Piece>& pieces : round.pieces) {
      for (Piece& piece : pieces) {
        for (std::size_t index = first_share; index < count_number; ++index) {
          const std::int64_t count = graph_.shares[index - first_share].count_in(piece.batch);
          piece.shares.push_back(static_cast<double>(count));
          report.counts[index] += count;
        }
      }
    }
    return report.to_bytes();
  });

  const Report first = Report::read(sent.front(), count_number);
  Ints totals(count_number);
  for (std::size_t rank = 0; rank < sent.size(); ++rank) {
    const Report report = Report::read(sent[rank], count_number);
    if (rank > 0) expect_alike(first, report, rank);
    if (peers.size() > 1) clock_.hear(report.wishes);
    for (std::size_t index = 0; index < count_number; ++index) totals[index] += report.counts[index];
  }
  for (std::vector<Piece>& pieces : round.pieces) {
    for (Piece& piece : pieces) {
      piece.weight = ratio(static_cast<double>(piece.batch.rows()), totals[0]);
      for (std::size_t index = first_share; double& share : piece.shares) share = ratio(share, totals[index++]);
    }
  }
  round.real_rows = totals[1];
  return round;
}

void Trainer::measure(const std::vector<std::vector<Outcome>>& outcomes, std::span<Metric* const> metrics,
                      const Ranks& peers) {
  outcomes_.clear();
  for (const std::vector<Outcome>& some : outcomes) outcomes_.insert(outcomes_.end(), some.begin(), some.end());
  for (Metric* metric : metrics) {
    for (const Outcome& each : outcomes_) metric->update(each.labels, each.outputs, each.padding, each.weight);
  }
  if (parallel_->gpus() != nullptr && peers.size() > 1) {
    Metric::combine(metrics, *parallel_->gpus());
  } else {
    Metric::combine(metrics, peers);
  }
}

void Trainer::step(const Batch& batch, std::span<Metric* const> metrics) {
  if (parallel_->is_asynchronous() && (steps_ + 1) % settings_.meeting_period == 0) {
    const auto wishes = [&] { return Report{.wishes = clock_.wishes()}.to_bytes(); };
    for (const std::string& sent : ranks().exchange(text("the meeting before step {}", steps_ + 1), wishes)) {
      clock_.hear(Report::read(sent, 0).wishes);
    }
  }
  const Round round = prepare(batch, metrics, true, ranks_in_step());
  served_statistics_.reset();

  // Padding is at the end, so the replicas with real rows are the first ones.
  std::vector<NamedTensors> gradients;
  std::vector<NamedTensors> accumulated;
  for (std::size_t index = 0; index < replicas_.size(); ++index) {
    const auto passes =
        std::ranges::count_if(round.pieces[index], [](const Piece& piece) { return piece.real_rows() > 0; });
    if (passes > 0) gradients.push_back(replicas_[index].executor().gradients());
    if (passes > 1) accumulated.push_back(replicas_[index].accumulated());
  }
  const std::size_t busy = gradients.size();
  // The sum needs somewhere to go, and NCCL needs an addend from every GPU.
  const std::size_t summed = parallel_->gpus() != nullptr ? replicas_.size() : 1;
  for (std::size_t idle = busy; idle < summed; ++idle) {
    for (const NamedTensor& gradient : gradients.emplace_back(replicas_[idle].executor().gradients())) {
      gradient.tensor.set_zero();
    }
  }
  gradients.insert(gradients.end(), accumulated.begin(), accumulated.end());

  std::vector<std::vector<Outcome>> outcomes(replicas_.size());
  const Pass pass = [&](std::size_t index, const Finished& finished) {
    outcomes[index] = replicas_[index].train(round.pieces[index], finished);
  };
  for (std::size_t idle = busy; idle < replicas_.size(); ++idle) pass(idle, {});
  if (round.real_rows > 0) {
    {
      const LocalLossScales scales(executors());
      parallel_->reduce(gradients, busy, pass);
    }
    parallel_->update(executors(), 1 / static_cast<double>(round.real_rows));
  } else {
    parallel_->pass_over_update();
  }
  ++steps_;
  measure(outcomes, metrics, ranks_in_step());
}

void Trainer::evaluate(const Batch& batch, std::span<Metric* const> metrics) {
  const Round round = prepare(batch, metrics, false, ranks());
  const bool has_other_replicas = replicas_.size() > 1 || ranks().size() > 1;
  if (has_other_replicas && !served_statistics_) {
    parallel_->refresh(executors());
    const NamedTensors statistics = own_statistics();
    if (ranks().size() > 1) ranks().collective()->broadcast("the statistics to evaluate with", statistics, 0);
    served_statistics_ = statistics;
  }
  std::vector<std::vector<Outcome>> outcomes(replicas_.size());
  run_concurrently(replicas_.size(), [&](std::size_t index) {
    outcomes[index] = replicas_[index].evaluate(round.pieces[index], served_statistics_.value_or(NamedTensors()));
  });
  measure(outcomes, metrics, ranks());
}

NamedTensors Trainer::outputs() const {
  if (outcomes_.empty()) fail("there are no outputs until a batch has been run that has rows for this rank");
  return joined_outputs(outcomes_, graph_.batch_axes);
}

}  // namespace mxcore
