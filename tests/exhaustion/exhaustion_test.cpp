// Each call of a story fails at each of its allocations in turn, and is tried again on the same handles. The story must
// end as it does with plenty of memory, and leave nothing behind.
#include <cstdlib>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/capi/owned.h"
#include "tests/core/support/scratch_folder.h"
#include "tests/exhaustion/allocator.h"

namespace owned {
namespace {

using allocator::Shortage;

constexpr const char* graph = R"json({"nodes": [
  {"op": "null", "name": "data", "inputs": []},
  {"op": "null", "name": "w", "attrs": {"__init__": "[\"Normal\", {\"sigma\": 0.5}]"}, "inputs": []},
  {"op": "Convolution", "name": "c", "attrs": {"kernel": "(3, 3)", "num_filter": "2", "no_bias": "1"},
   "inputs": [[0, 0], [1, 0]]},
  {"op": "BatchNorm", "name": "n", "inputs": [[2, 0]]},
  {"op": "relu", "name": "r", "inputs": [[3, 0]]},
  {"op": "Flatten", "name": "f", "inputs": [[4, 0]]},
  {"op": "SoftmaxOutput", "name": "softmax", "inputs": [[5, 0]]}], "heads": [[6, 0]]})json";
// oneDNN survives no failed allocation. With six channels our own kernels take every pass, on AVX-512 too.
constexpr int64_t input_shape[] = {2, 6, 4, 4};

void require(core_status status) {
  if (status != CORE_OK) throw std::runtime_error(core_last_error());
}

class Story {
 public:
  explicit Story(Shortage shortage) : shortage_(shortage) {}

  /// Repeats a call, with more allocations granted each time, until it succeeds or `has_happened` all the same.
  void insist(const std::function<core_status()>& call, const std::function<bool()>& has_happened = {}) {
    // The time is quadratic in a call's allocations, so far into a long one only a longer run tries them all.
    const bool tries_all = std::getenv("MXCORE_TEST_EFFORT") != nullptr;
    for (int64_t granted = 0;; granted += 1 + (tries_all ? 0 : granted / 100)) {
      allocator::begin(shortage_, granted);
      const core_status status = call();
      allocator::end();
      if (status != CORE_OUT_OF_MEMORY) return require(status);
      ++refusals;
      if (has_happened && has_happened()) return;
    }
  }

  void note(const core_tensors* list, const std::string& unless_named = "?") {
    int64_t count = 0;
    require(core_tensors_count(list, &count));
    for (int64_t index = 0; index < count; ++index) {
      const char* name = nullptr;
      Tensor tensor;
      const int64_t* shape = nullptr;
      int64_t rank = 0;
      require(core_tensors_name(list, index, &name));
      if (std::string(name).find(unless_named) != std::string::npos) continue;
      insist([&] { return core_tensors_get(list, index, tensor.out()); });
      require(core_tensor_shape(tensor, &shape, &rank));
      int64_t size = 1;
      while (rank > 0) size *= shape[--rank];
      numbers.resize(numbers.size() + size);
      require(core_tensor_read(tensor, &numbers[numbers.size() - size], CORE_FLOAT32, size));
    }
  }

  /// The last thing in a story, so that its handles are freed without any memory to spare.
  void starve() const { allocator::begin(shortage_ == Shortage::none ? shortage_ : Shortage::lasting, 0); }

  std::vector<float> numbers;
  int64_t refusals = 0;

 private:
  Shortage shortage_;
};

/// Adds a tensor of uneven values.
void append(Tensors& list, const char* name, const std::vector<int64_t>& shape, float base = 0) {
  Tensor tensor;
  void* data = nullptr;
  if (list == nullptr) require(core_tensors_create(list.out()));
  require(core_tensor_create(CORE_FLOAT32, shape.data(), std::ssize(shape), nullptr, tensor.out()));
  require(core_tensor_data(tensor, &data));
  int64_t size = 1;
  for (const int64_t extent : shape) size *= extent;
  for (int64_t index = 0; index < size; ++index) {
    static_cast<float*>(data)[index] = base + static_cast<float>(index * index % 7);
  }
  require(core_tensors_append(list, name, tensor));
}

class RunningOutOfMemory : public testing::Test {
 protected:
  RunningOutOfMemory() {
    append(inputs_, "data", {std::begin(input_shape), std::end(input_shape)}, -3);
    append(labels_, "softmax_label", {2});
    append(weights_, "w", {2, 6, 3, 3}, -2);
    for (const char* const name : {"n_gamma", "n_beta", "n_moving_mean", "n_moving_var"})
      append(weights_, name, {2}, 1);
  }

  /// The first telling meets whatever the library sets up once, so it is short of memory too.
  static void tell(const std::function<void(Story&)>& story) {
    const auto numbers_with = [&](Shortage shortage) {
      Story telling(shortage);
      story(telling);
      allocator::end();
      EXPECT_EQ(telling.refusals > 10, shortage != Shortage::none);
      return telling.numbers;
    };
    const std::vector<float> first = numbers_with(Shortage::lasting);
    const std::vector<float> expected = numbers_with(Shortage::none);
    EXPECT_FALSE(expected.empty());
    EXPECT_EQ(first, expected);
    EXPECT_NE(core_tensors_create(nullptr), CORE_OK);  // The thread keeps the room for its messages.
    const auto usage = [] { return std::tuple(allocator::live_blocks(), core_live_handles(), core_memory_in_use()); };
    for (const Shortage shortage : {Shortage::passing, Shortage::lasting}) {
      const auto before = usage();
      EXPECT_EQ(numbers_with(shortage), expected);
      EXPECT_EQ(usage(), before);
    }
  }

  void serve(const std::string& path) {
    tell([&](Story& story) {
      Symbol symbol;
      Model model;
      Predictor predictor;
      Tensors outputs;
      story.insist([&] { return core_symbol_from_json(graph, symbol.out()); });
      story.insist([&] { return core_model_create(symbol, weights_, model.out()); });
      story.insist([&] { return core_model_save(model, path.c_str(), nullptr); });
      story.insist([&] { return core_model_load(path.c_str(), nullptr, model.out()); });
      story.insist([&] { return core_predictor_create(model, nullptr, predictor.out()); });
      for (int run = 0; run < 2; ++run) {
        story.insist([&] { return core_predictor_run(predictor, inputs_, outputs.out()); });
        story.note(outputs);
      }
      story.insist([&] { return core_model_weights(model, outputs.out()); });
      story.note(outputs);
      story.starve();
    });
  }

  const mxcore::test::ScratchFolder folder_;
  Tensors inputs_;
  Tensors labels_;
  Tensors weights_;
};

TEST_F(RunningOutOfMemory, WhileServingACheckpoint) { serve(folder_ / "model"); }
TEST_F(RunningOutOfMemory, WhileServingAnOnnxFile) { serve(folder_ / "model.onnx"); }

TEST_F(RunningOutOfMemory, InAnExecutor) {
  tell([&](Story& story) {
    Symbol symbol;
    Types types;
    Owned<core_executor, core_executor_free> executor;
    Tensors results;
    const char* const requests[] = {"w", "write", "n_beta", "add", "data", "write", nullptr};
    require(core_symbol_from_json(graph, symbol.out()));
    story.insist([&] { return core_types_create(types.out()); });
    story.insist([&] { return core_types_append(types, "data", CORE_FLOAT32, input_shape, 4); });
    story.insist(
        [&] { return core_executor_create(symbol, nullptr, types, requests, nullptr, nullptr, executor.out()); });
    for (const Tensors* const list : {&inputs_, &labels_, &weights_}) {
      story.insist([&] { return core_executor_feed(executor, *list); });
    }
    story.insist([&] { return core_executor_forward(executor, 1); });
    story.insist([&] { return core_executor_backward(executor, nullptr); });
    story.insist([&] { return core_executor_gradients(executor, results.out()); });
    story.note(results);
    story.starve();
  });
}

TEST_F(RunningOutOfMemory, InTraining) {
  tell([&](Story& story) {
    const mxcore::test::ScratchFolder folder;
    const std::string prefix = folder / "run";
    const char* const batches[] = {"batch_size", "2", nullptr};
    const char* const momentum[] = {"momentum", "0.9", nullptr};
    const char* const devices[] = {"devices", "[cpu:0, cpu:1]", nullptr};
    Symbol symbol;
    Iterator data;
    Types data_types;
    Types label_types;
    Initializer initializer;
    Optimizer optimizer;
    Trainer trainer;
    Batch batch;
    require(core_symbol_from_json(graph, symbol.out()));
    story.insist([&] { return core_iterator_from_tensors(inputs_, labels_, batches, data.out()); });
    story.insist([&] { return core_iterator_types(data, data_types.out(), label_types.out()); });
    story.insist([&] { return core_iterator_next(data, batch.out()); });
    story.insist([&] { return core_initializer_create("Xavier", nullptr, initializer.out()); });
    story.insist([&] { return core_optimizer_create("sgd", momentum, optimizer.out()); });
    story.insist([&] {
      return core_trainer_create(symbol, data_types, label_types, nullptr, initializer, optimizer, devices,
                                 trainer.out());
    });
    for (int64_t step = 1; step <= 2; ++step) {
      const auto is_taken = [&] {
        int64_t steps = 0;
        return core_trainer_steps(trainer, &steps) == CORE_OK && steps == step;
      };
      story.insist([&] { return core_trainer_step(trainer, batch, nullptr, 0); }, is_taken);
      int64_t resumed = 0;
      if (step > 1) break;
      story.insist([&] { return core_trainer_save(trainer, prefix.c_str(), step, data); });
      story.insist([&] { return core_trainer_resume(trainer, prefix.c_str(), step, data, &resumed); });
    }
    Model model;
    Tensors weights;
    story.insist([&] { return core_trainer_model(trainer, model.out()); });
    require(core_model_weights(model, weights.out()));
    story.note(weights, "moving");  // A step that fails may have moved BatchNorm's statistics.
  });
}

TEST_F(RunningOutOfMemory, OnAnIteratorsThreads) {
  const std::string path = folder_ / "pictures.rec";
  Writer writer;
  require(core_record_writer_create(path.c_str(), nullptr, writer.out()));
  for (int number = 0; number < 6; ++number) {
    std::vector<uint8_t> pixels(std::size_t{4} * 4 * 3, static_cast<uint8_t>(40 * number));
    const int64_t shape[] = {4, 4, 3};
    const char* const format[] = {"format", number % 2 == 0 ? "png" : "jpeg", nullptr};
    Tensor image;
    Tensor label;
    Bytes file;
    Bytes record;
    const void* bytes = nullptr;
    int64_t size = 0;
    int64_t offset = 0;
    require(core_tensor_wrap(pixels.data(), CORE_UINT8, shape, 3, nullptr, nullptr, image.out()));
    require(core_tensor_create(CORE_FLOAT32, nullptr, 0, nullptr, label.out()));
    require(core_image_encode(image, format, file.out()));
    require(core_bytes_get(file, &bytes, &size));
    require(core_image_record_pack(label, number, 0, bytes, number == 2 ? 9 : size, record.out()));
    require(core_bytes_get(record, &bytes, &size));
    require(core_record_writer_write(writer, nullptr, bytes, size, &offset));
  }
  require(core_record_writer_commit(writer));

  // A lack of memory must not pass for a bad record, of which there is one.
  tell([&](Story& story) {
    const char* const options[] = {"path_imgrec", path.c_str(),         "data_shape", "(3, 4, 4)",        "batch_size",
                                   "2",           "preprocess_threads", "2",          "skip_bad_records", "true",
                                   nullptr};
    Iterator iterator;
    Batch batch;
    Tensors images;
    story.insist([&] { return core_iterator_create("ImageRecordIter", options, iterator.out()); });
    for (;;) {
      story.insist([&] { return core_iterator_next(iterator, batch.out()); });
      if (batch == nullptr) break;
      require(core_batch_data(batch, images.out()));
      story.note(images);
    }
    story.starve();
  });
}

TEST_F(RunningOutOfMemory, InFilesOfArraysAndTheCatalogue) {
  const std::string path = folder_ / "weights.safetensors";
  tell([&](Story& story) {
    Tensors loaded;
    Strings description;
    story.insist([&] { return core_tensors_save(weights_, path.c_str()); });
    story.insist([&] { return core_tensors_load(path.c_str(), loaded.out()); });
    story.note(loaded);
    story.insist([&] { return core_describe("operator", "Pooling", description.out()); });
    story.starve();
  });
}

}  // namespace
}  // namespace owned
