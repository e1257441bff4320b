/* The recipe of test_languages.py, in C: train_on_gpus RECORDS */
#include <inttypes.h>
#include <mxcore/mxcore.h>
#include <stdio.h>

#include "../../examples/c/check.h"

static core_symbol* build_network(void) {
  core_symbol* data = NULL;
  core_symbol* scores = NULL;
  core_symbol* loss = NULL;
  check(core_symbol_variable("data", NULL, &data));
  check(
      core_symbol_apply("FullyConnected", "fc", (const core_symbol*[]){data}, 1, OPTIONS("num_hidden", "3"), &scores));
  check(core_symbol_apply("SoftmaxOutput", "softmax", (const core_symbol*[]){scores}, 1, NULL, &loss));
  core_symbol_free(scores);
  core_symbol_free(data);
  return loss;
}

static void train(const char* records, const char* prefix, const char* devices, const char* store, const char* target) {
  core_symbol* network = build_network();
  core_iterator* data = NULL;
  core_types* inputs = NULL;
  core_types* labels = NULL;
  core_initializer* initializer = NULL;
  core_optimizer* optimizer = NULL;
  core_trainer* trainer = NULL;
  check(core_iterator_create(
      "ImageRecordIter",
      OPTIONS("path_imgrec", records, "data_shape", "(3, 8, 8)", "batch_size", "12", "scale", "0.00390625"), &data));
  check(core_iterator_deliver_to(data, target));
  check(core_iterator_types(data, &inputs, &labels));
  check(core_initializer_create("Xavier", NULL, &initializer));
  check(core_optimizer_create("sgd", NULL, &optimizer));
  check(core_trainer_create(network, inputs, labels, NULL, initializer, optimizer,
                            OPTIONS("seed", "1", "devices", devices, "kvstore", store, "precision", "float16",
                                    "cudnn_off", "True", "loss_scale_period", "2"),
                            &trainer));
  for (;;) {
    core_batch* batch = NULL;
    check(core_iterator_next(data, &batch));
    if (batch == NULL) break;
    check(core_trainer_step(trainer, batch, NULL, 0));
    core_batch_free(batch);
  }
  double scale = 0;
  check(core_trainer_loss_scale(trainer, &scale));
  check(core_trainer_save(trainer, prefix, 1, data));
  printf("%.1f\n", scale);

  core_trainer_free(trainer);
  core_optimizer_free(optimizer);
  core_initializer_free(initializer);
  core_types_free(labels);
  core_types_free(inputs);
  core_iterator_free(data);
  core_symbol_free(network);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: train_on_gpus RECORDS\n");
    return 2;
  }
  int64_t gpus = 0;
  check(core_gpu_count(&gpus));
  printf("%" PRId64 "\n", gpus);
  train(argv[1], "one", "[gpu:1]", "local", "gpu:1");
  train(argv[1], "two", "[gpu:0, gpu:1]", "nccl", NULL);
  check(core_gpu_wait_all());
  return core_live_handles() == 0 ? 0 : 1;
}
