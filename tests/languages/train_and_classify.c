/* The recipe of examples/java and examples/scala, in C: train_and_classify RECORDS PREFIX PICTURE */
#include <inttypes.h>
#include <mxcore/mxcore.h>
#include <stdio.h>
#include <stdlib.h>

#include "training.h"

enum { epochs = 5, top = 3, largest_picture = 1 << 20 };

static core_symbol* build_network(int64_t classes) {
  char width[24];
  snprintf(width, sizeof width, "%" PRId64, classes);
  core_symbol* net = NULL;
  check(core_symbol_variable("data", NULL, &net));
  net = stack(net, "Convolution", "conv1", OPTIONS("kernel", "(3, 3)", "num_filter", "16"));
  net = stack(net, "BatchNorm", "norm1", NULL);
  net = stack(net, "Activation", "relu1", OPTIONS("act_type", "relu"));
  net = stack(net, "Pooling", "pool1", OPTIONS("kernel", "(2, 2)", "stride", "(2, 2)"));
  net = stack(net, "Convolution", "conv2", OPTIONS("kernel", "(3, 3)", "num_filter", "32"));
  net = stack(net, "Activation", "relu2", OPTIONS("act_type", "relu"));
  net = stack(net, "Pooling", "pool2", OPTIONS("kernel", "(2, 2)", "stride", "(2, 2)"));
  net = stack(net, "Dropout", "dropout", OPTIONS("p", "0.25"));
  net = stack(net, "FullyConnected", "scores", OPTIONS("num_hidden", width));
  return stack(net, "SoftmaxOutput", "softmax", NULL);
}

static core_optimizer* create_optimizer(int64_t steps) {
  char last_step[24];
  snprintf(last_step, sizeof last_step, "%" PRId64, steps);
  core_schedule* schedule = NULL;
  core_optimizer* optimizer = NULL;
  check(core_schedule_create("CosineScheduler", OPTIONS("base_lr", "0.01", "max_update", last_step), &schedule));
  check(core_optimizer_create("sgd", OPTIONS("momentum", "0.9", "wd", "0.0001"), &optimizer));
  check(core_optimizer_set_schedule(optimizer, schedule));
  core_schedule_free(schedule);
  return optimizer;
}

static core_trainer* create_trainer(const core_iterator* data) {
  core_strings* names = NULL;
  int64_t classes = 0;
  int64_t batches = 0;
  check(core_iterator_class_names(data, &names));
  check(core_strings_count(names, &classes));
  check(core_iterator_length(data, &batches));

  core_symbol* network = build_network(classes);
  core_symbol* annotated = NULL;
  check(core_iterator_annotate(data, network, &annotated));
  core_symbol_free(network);
  core_strings_free(names);
  return start_training(annotated, create_optimizer(epochs * batches), data, OPTIONS("seed", "1"));
}

static void train(const char* records, const char* prefix) {
  core_iterator* data = NULL;
  check(core_iterator_create("ImageRecordIter",
                             OPTIONS("path_imgrec", records, "data_shape", "(3, 32, 32)", "batch_size", "16", "resize",
                                     "36", "scale", "0.00390625", "shuffle", "True", "rand_crop", "True", "rand_mirror",
                                     "True", "brightness", "0.2", "seed", "1"),
                             &data));
  core_trainer* trainer = create_trainer(data);
  for (int epoch = 0; epoch < epochs; ++epoch) train_epoch(trainer, data);
  check(core_trainer_save(trainer, prefix, epochs, data));
  core_trainer_free(trainer);
  core_iterator_free(data);
}

static int64_t read_picture(const char* path, char* bytes) {
  FILE* file = fopen(path, "rb");
  if (file == NULL) {
    perror(path);
    exit(EXIT_FAILURE);
  }
  const size_t size = fread(bytes, 1, largest_picture, file);
  fclose(file);
  return (int64_t)size;
}

static void classify(const char* prefix, const char* picture) {
  static char bytes[largest_picture];
  core_model* model = NULL;
  core_predictor* predictor = NULL;
  core_strings* names = NULL;
  core_tensor* classes = NULL;
  core_tensor* scores = NULL;
  check(core_model_load(prefix, NULL, &model));
  check(core_model_class_names(model, &names));
  check(core_predictor_create(model, NULL, &predictor));
  check(core_predictor_classify(predictor, bytes, read_picture(picture, bytes), top, &classes, &scores));

  int64_t best[top];
  float best_scores[top];
  check(core_tensor_read(classes, best, CORE_INT64, top));
  check(core_tensor_read(scores, best_scores, CORE_FLOAT32, top));
  for (int rank = 0; rank < top; ++rank) {
    const char* name = NULL;
    check(core_strings_get(names, best[rank], &name));
    printf("%s\t%.9g\n", name, (double)best_scores[rank]);
  }

  core_tensor_free(scores);
  core_tensor_free(classes);
  core_strings_free(names);
  core_predictor_free(predictor);
  core_model_free(model);
}

int main(int argc, char** argv) {
  if (argc != 4) {
    fprintf(stderr, "usage: train_and_classify RECORDS PREFIX PICTURE\n");
    return 2;
  }
  train(argv[1], argv[2]);
  classify(argv[2], argv[3]);
  return 0;
}
