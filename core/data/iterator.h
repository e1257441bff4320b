// Sources of batches.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "core/base/options.h"
#include "core/base/registry.h"
#include "core/data/batch.h"
#include "core/data/sampler.h"
#include "core/graph/image_input.h"
#include "core/graph/infer.h"

namespace mxcore {

struct BatchTypes {
  NamedTypes data;
  NamedTypes labels;
};

/// Gives batches, epoch after epoch. Each is a function of the options and the position, and is made of new tensors.
/// One thread at a time may use it.
class Iterator {
 public:
  virtual ~Iterator() = default;

  virtual void declare(Fields& fields) = 0;
  /// Called once, when the options are set and before anything below.
  virtual void open() = 0;

  virtual BatchTypes types() const = 0;
  /// How many batches the current epoch has.
  virtual std::int64_t length() const = 0;
  /// Nothing at the end of the epoch.
  virtual std::optional<Batch> next() = 0;

  virtual Position position() const = 0;
  /// Reads nothing of what it skips. If it fails, the position is as it was.
  virtual void seek(Position position) = 0;
  /// Starts the next epoch, unless nothing of the current one has been read.
  void reset();

  /// From now on a batch may be a shard: `part_of` its rows alone, so that no work is spent on the others. An iterator
  /// that would gain little, or was given `num_parts`, goes on as before. One part is the whole batch again.
  virtual void shard(std::int64_t /*part*/, std::int64_t /*parts*/) {}

  /// From now on a batch's data may lie on `device` already, with the same values, if that gets it there faster.
  /// Labels stay in host memory. With a CPU, everything does.
  virtual void deliver_to(Device& /*device*/) {}

  /// Facts about the samples and their order, in words for a message. A position of one iterator can be taken up by
  /// another if they agree on all. Paths, threads and the sharding are not among them.
  virtual Options identity() const = 0;

  /// Of all shards together.
  virtual std::int64_t sample_count() const { return unknown; }
  /// How many bad records were left out of the batches given so far. Each became a row of padding.
  virtual std::int64_t skipped() const { return 0; }
  /// For an iterator that decodes images: its preprocessing with all chance taken out, and its class names.
  virtual std::optional<ImageInput> image_input() const { return std::nullopt; }
};

const Registry<Iterator>& iterators();

/// An open iterator over files.
std::unique_ptr<Iterator> create_iterator(std::string_view name, const Options& options);

}  // namespace mxcore
