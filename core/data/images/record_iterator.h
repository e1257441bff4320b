#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/threads.h"
#include "core/data/images/labelled_images.h"
#include "core/data/images/normalizer.h"
#include "core/data/images/preprocessor.h"
#include "core/data/iterator.h"
#include "core/data/tensor_recycler.h"

namespace mxcore {

/// "ImageRecordIter". From the first `next` on it decodes a few batches ahead, also into the next epoch.
/// A bad record that is skipped keeps its place in the epoch, so positions and step counts do not depend on damage.
class ImageRecordIterator : public Iterator {
 public:
  void declare(Fields& fields) override;
  void open() override;
  BatchTypes types() const override;
  std::int64_t length() const override { return sampler_->length(); }
  std::optional<Batch> next() override;
  Position position() const override { return sampler_->position(); }
  void seek(Position position) override;
  void shard(std::int64_t part, std::int64_t parts) override;
  void deliver_to(Device& device) override;
  Options identity() const override;
  std::int64_t sample_count() const override { return images_->count(); }
  std::int64_t skipped() const override { return skipped_; }
  std::optional<ImageInput> image_input() const override;

 protected:
  struct Settings {
    ImageSources sources;
    Sampling sampling;
    Preprocessing preprocessing;
    std::optional<std::uint64_t> seed_aug;
    bool skip_bad_records = false;
    std::int64_t preprocess_threads = 4;
    std::int64_t prefetch_buffer = 2;
    std::string data_name = "data";
    std::string label_name = "softmax_label";
    std::string aug_seq = "aug_default";
  };
  Settings settings_;

 private:
  /// A batch that is being decoded.
  struct Pending {
    Position before;
    Position after;
    Draw draw;
    Batch batch;
    /// Unless this is none, the batch's images are levels that have yet to be normalised by these.
    Tensor factors;
    /// For each row, whether its record was skipped. Threads write their own elements.
    std::vector<std::uint8_t> skipped;
    std::shared_ptr<Background::Job> job;
  };

  std::uint64_t augmentation_seed() const { return settings_.seed_aug.value_or(settings_.sampling.seed); }
  void start(std::shared_ptr<const LabelledImages> images);
  void write_mean_image(const std::shared_ptr<const LabelledImages>& images) const;
  void set_rows(RowRange rows);
  void read_ahead();
  void decode_row(Pending& pending, std::int64_t row) const;
  void drop_pending();

  std::shared_ptr<const LabelledImages> images_;
  std::optional<Preprocessor> preprocessor_;
  /// The rows of each batch that are decoded and given.
  RowRange rows_;
  std::optional<TensorRecycler> recycler_;
  std::optional<TensorRecycler> levels_recycler_;
  Device* destination_ = &cpu();
  /// That of the last batch that needed one.
  std::optional<Normalizer> normalizer_;
  /// Only keeps the caller's position.
  std::optional<Sampler> sampler_;
  /// Stands after the last pending batch.
  std::optional<Sampler> ahead_;
  std::deque<Pending> pending_;
  std::int64_t skipped_ = 0;
  /// Last, so that its threads stop before what they use is destroyed.
  std::optional<Background> background_;
};

/// "ImageRecordUInt8Iter"
class ImageRecordUInt8Iterator final : public ImageRecordIterator {
 public:
  ImageRecordUInt8Iterator() { settings_.preprocessing.dtype = "uint8"; }
};

/// "ImageRecordInt8Iter"
class ImageRecordInt8Iterator final : public ImageRecordIterator {
 public:
  ImageRecordInt8Iterator() { settings_.preprocessing.dtype = "int8"; }
};

}  // namespace mxcore
