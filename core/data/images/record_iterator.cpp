#include "core/data/images/record_iterator.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/thread_pool.h"
#include "core/data/images/mean_image.h"
#include "core/formats/array_file.h"

namespace mxcore {
namespace {

/// Moves the good rows to the front, in order. The others become copies of the first, or zeros if none is good.
void close_gaps(const Tensor& tensor, const std::vector<std::uint8_t>& skipped) {
  const std::size_t row_bytes = tensor.bytes() / skipped.size();
  const auto row = [&](std::size_t index) { return static_cast<std::byte*>(tensor.address()) + (index * row_bytes); };
  std::size_t kept = 0;
  for (std::size_t index = 0; index < skipped.size(); ++index) {
    if (skipped[index] == 0) std::memmove(row(kept++), row(index), row_bytes);
  }
  if (kept == 0) std::memset(row(kept++), 0, row_bytes);
  while (kept < skipped.size()) std::memcpy(row(kept++), row(0), row_bytes);
}

}  // namespace

void ImageRecordIterator::declare(Fields& fields) {
  settings_.sources.declare(fields);
  settings_.sampling.declare(fields);
  fields.optional("seed_aug", settings_.seed_aug, "Fixes the augmentation. Without it, seed does.");
  settings_.preprocessing.declare(fields);
  fields.optional("skip_bad_records", settings_.skip_bad_records,
                  "Whether a record that cannot be read becomes a row of padding, rather than an error.");
  fields.optional("preprocess_threads", settings_.preprocess_threads, "How many threads decode. It changes no batch.")
      .at_least(1)
      .at_most(max_threads);
  fields.optional("prefetch_buffer", settings_.prefetch_buffer, "How many batches are decoded ahead.")
      .at_least(0)
      .at_most(1024);
  fields.optional("data_name", settings_.data_name, "The name of the images in a batch.");
  fields.optional("label_name", settings_.label_name, "The name of the labels in a batch.");
  fields.optional("aug_seq", settings_.aug_seq, "There is one sequence of steps.").one_of({"aug_default"});
  fields.hint("round_batch", "The last batch is always filled, and says how much of it is padding.");
  fields.hint("shuffle_chunk_size", "A shuffle is always of all the records.");
  fields.hint("shuffle_chunk_seed", "A shuffle is always of all the records.");
  fields.hint("ctx", "Batches are in host memory.");
  fields.hint("device_id", "Batches are in host memory.");
  fields.hint("verbose", "Nothing is printed in any case.");
}

void ImageRecordIterator::open() {
  settings_.preprocessing.check();
  if (settings_.data_name.empty() || settings_.label_name.empty() || settings_.data_name == settings_.label_name) {
    fail("data_name is {} and label_name is {}, expected two different names", quote(settings_.data_name),
         quote(settings_.label_name));
  }
  auto images = std::make_shared<const LabelledImages>(settings_.sources);
  const std::string& mean = settings_.preprocessing.mean_img;
  if (!mean.empty() && !holds_mean_image(mean) && !is_file(mean)) write_mean_image(images);
  start(std::move(images));
}

void ImageRecordIterator::start(std::shared_ptr<const LabelledImages> images) {
  images_ = std::move(images);
  preprocessor_.emplace(settings_.preprocessing);
  set_rows({0, settings_.sampling.batch_size});
  sampler_.emplace(settings_.sampling, images_->count());
  ahead_ = sampler_;
  background_.emplace(static_cast<int>(settings_.preprocess_threads));
}

/// The mean is of all the shards, and of whole numbers, so every worker that finds the file missing writes the same.
void ImageRecordIterator::write_mean_image(const std::shared_ptr<const LabelledImages>& images) const {
  ImageRecordIterator plain;
  plain.settings_ = settings_;
  plain.settings_.sampling = {.batch_size = settings_.sampling.batch_size};
  plain.settings_.seed_aug = augmentation_seed();
  Preprocessing& preprocessing = plain.settings_.preprocessing;
  preprocessing.dtype = "uint8";
  preprocessing.decoding.channel_order = "rgb";
  preprocessing.mean_img.clear();
  preprocessing.mirror = false;
  plain.start(images);

  const Shape shape(preprocessing.data_shape);
  Reals sums(static_cast<std::size_t>(shape.count()));
  std::int64_t count = 0;
  while (const std::optional<Batch> batch = plain.next()) {
    const std::uint8_t* pixel = batch->data[0].tensor.elements<std::uint8_t>().data();
    for (std::int64_t row = 0; row < batch->rows() - batch->padding; ++row, ++count) {
      for (double& sum : sums) sum += *pixel++;
    }
  }
  if (count == 0) fail(Fault::bad_file, "mean_img cannot be computed, since every record is bad");
  for (double& sum : sums) sum /= static_cast<double>(count);
  save_arrays({{"mean_img", Tensor::of(sums, shape, DType::float32)}}, settings_.preprocessing.mean_img);
}

BatchTypes ImageRecordIterator::types() const {
  const std::int64_t rows = settings_.sampling.batch_size;
  const std::int64_t width = settings_.sources.label_width;
  const TensorType labels = {DType::float32, width == 1 ? Shape{rows} : Shape{rows, width}};
  return {{{settings_.data_name, preprocessor_->batch_type(rows)}}, {{settings_.label_name, labels}}};
}

void ImageRecordIterator::read_ahead() {
  const std::int64_t whole = settings_.sampling.batch_size;
  const std::int64_t rows = rows_.count();
  const std::int64_t enough_for_all_threads = (settings_.preprocess_threads + rows - 1) / rows;
  if (pending_.empty()) ahead_->seek(position());
  // One more than are to be ahead, since the first is about to be given out.
  while (std::ssize(pending_) <= std::max(settings_.prefetch_buffer, enough_for_all_threads)) {
    const Position before = ahead_->position();
    std::optional<Draw> draw = ahead_->next();
    if (!draw) {
      if (pending_.empty()) return;
      ahead_->seek({before.epoch + 1, 0});
      continue;
    }
    const bool as_levels = !destination_->is_host() && preprocessor_->can_leave_unnormalized();
    Tensor factors = as_levels ? Tensor::zeros(preprocessor_->factors_type(rows)) : Tensor();
    Batch batch = {{{settings_.data_name, (as_levels ? levels_recycler_ : recycler_)->take()}},
                   {{settings_.label_name, Tensor::empty(*types().labels[0].type.whole()).rows(0, rows)}},
                   rows - rows_.real(whole, draw->padding),
                   Tensor::empty({DType::int64, {rows}}),
                   rows < whole || settings_.sampling.num_parts > 1};
    Pending& pending =
        pending_.emplace_back(before, ahead_->position(), std::move(*draw), std::move(batch), std::move(factors),
                              std::vector<std::uint8_t>(static_cast<std::size_t>(rows)), nullptr);
    pending.job = background_->submit(rows, [this, &pending](std::int64_t row) { decode_row(pending, row); });
  }
}

void ImageRecordIterator::decode_row(Pending& pending, std::int64_t row) const {
  const std::int64_t sample = pending.draw.samples[rows_.begin + row];
  const Batch& batch = pending.batch;
  try {
    std::string payload;
    const ImageRecord record = images_->read(sample, payload);
    const Chance chance = {augmentation_seed(), pending.before.epoch, sample};
    within([&] { return images_->describe(sample); },
           [&] { preprocessor_->run_unnormalized(record.image, batch.data[0].tensor, pending.factors, row, chance); });
    std::ranges::copy(record.labels, &batch.labels[0].tensor.elements<float>()[row * std::ssize(record.labels)]);
    batch.ids.elements<std::int64_t>()[row] = static_cast<std::int64_t>(record.id);
  } catch (const Error& error) {
    // Faults of the options or of the machine say nothing about the record, and might not happen in another run.
    const bool is_bad_record = error.fault() == Fault::bad_file || error.fault() == Fault::unsupported;
    if (!is_bad_record || !settings_.skip_bad_records) throw;
    pending.skipped[row] = 1;
  }
}

std::optional<Batch> ImageRecordIterator::next() {
  if (!pending_.empty() && pending_.front().before != position()) return std::nullopt;
  try {
    read_ahead();
    if (pending_.empty()) return std::nullopt;
    background_->wait(*pending_.front().job);
  } catch (...) {
    drop_pending();
    throw;
  }
  Pending done = std::move(pending_.front());
  pending_.pop_front();
  Batch& batch = done.batch;
  Tensor& images = batch.data[0].tensor;
  if (std::ranges::count(done.skipped, 1) > 0) {
    // Not copies, which allocate: a fault here would lose the batch.
    for (const Tensor* const each : {&images, &done.factors, &batch.labels[0].tensor, &batch.ids}) {
      if (*each) close_gaps(*each, done.skipped);
    }
  }
  if (done.factors) {
    try {
      if (!normalizer_ || &normalizer_->device() != destination_) normalizer_.emplace(*destination_);
      images = normalizer_->run(images, done.factors);
    } catch (...) {
      drop_pending();
      throw;
    }
  }
  const auto lost = std::count(done.skipped.begin(), done.skipped.end() - batch.padding, 1);
  batch.padding += lost;
  skipped_ += lost;
  sampler_->seek(done.after);
  return std::move(batch);
}

void ImageRecordIterator::seek(Position position) {
  sampler_->seek(position);
  if (!pending_.empty() && pending_.front().before != position) drop_pending();
}

void ImageRecordIterator::shard(std::int64_t part, std::int64_t parts) {
  const std::int64_t whole = settings_.sampling.batch_size;
  const bool divides = settings_.sampling.num_parts == 1 && parts <= whole;
  const RowRange rows = divides ? part_of(whole, part, parts) : RowRange{0, whole};
  if (rows.begin == rows_.begin && rows.end == rows_.end) return;
  drop_pending();
  set_rows(rows);
}

void ImageRecordIterator::set_rows(RowRange rows) {
  recycler_.emplace(preprocessor_->batch_type(rows.count()));
  levels_recycler_.emplace(preprocessor_->levels_type(rows.count()));
  rows_ = rows;
}

/// Batches that are being decoded stay as they are, since either form serves any device.
void ImageRecordIterator::deliver_to(Device& device) { destination_ = device.is_host() ? &cpu() : &device; }

void ImageRecordIterator::drop_pending() {
  background_->cancel();
  pending_.clear();
}

Options ImageRecordIterator::identity() const {
  Strings steps;
  for (const auto& [key, value] : settings_.preprocessing.options()) {
    if (key != "mean_img" && key != "max_pixels") steps.push_back(text("{}={}", key, value));
  }
  const bool draws = settings_.preprocessing.options() != settings_.preprocessing.for_evaluation().options();
  Options identity = sampler_->identity();
  identity["size of the record files"] = text("{} bytes", images_->bytes());
  identity["preprocessing"] = join(steps, ", ");
  identity["augmentation's seed"] = draws ? text("{}", augmentation_seed()) : "unused";
  return identity;
}

std::optional<ImageInput> ImageRecordIterator::image_input() const {
  return ImageInput{settings_.data_name, preprocessor_->evaluation_options(), images_->class_names()};
}

}  // namespace mxcore
