/* The recipe of test_languages.py, in C: train_on_gpus RECORDS */
#include <inttypes.h>
#include <mxcore/mxcore.h>
#include <stdio.h>

#include "../languages/training.h"

static core_symbol* build_network(void) {
  core_symbol* net = NULL;
  check(core_symbol_variable("data", NULL, &net));
  net = stack(net, "FullyConnected", "fc", OPTIONS("num_hidden", "3"));
  return stack(net, "SoftmaxOutput", "softmax", NULL);
}

static void train(const char* records, const char* prefix, const char* devices, const char* store, const char* target) {
  core_iterator* data = NULL;
  core_optimizer* optimizer = NULL;
  check(core_iterator_create(
      "ImageRecordIter",
      OPTIONS("path_imgrec", records, "data_shape", "(3, 8, 8)", "batch_size", "12", "scale", "0.00390625"), &data));
  check(core_iterator_deliver_to(data, target));
  check(core_optimizer_create("sgd", NULL, &optimizer));
  core_trainer* trainer = start_training(build_network(), optimizer, data,
                                         OPTIONS("seed", "1", "devices", devices, "kvstore", store, "precision",
                                                 "float16", "cudnn_off", "True", "loss_scale_period", "2"));
  train_epoch(trainer, data);
  double scale = 0;
  check(core_trainer_loss_scale(trainer, &scale));
  check(core_trainer_save(trainer, prefix, 1, data));
  printf("%.1f\n", scale);

  core_trainer_free(trainer);
  core_iterator_free(data);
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
