/* What the C programs of the tests share to train a network. */
#pragma once

#include <mxcore/mxcore.h>

#include "../../examples/c/check.h"

/* Puts a node on top of `below`, and takes over that handle. */
static inline core_symbol* stack(core_symbol* below, const char* op, const char* name, const char* const* attributes) {
  const core_symbol* inputs[] = {below};
  core_symbol* above = NULL;
  check(core_symbol_apply(op, name, inputs, 1, attributes, &above));
  core_symbol_free(below);
  return above;
}

/* A trainer for the batches of `data`, with Xavier's weights. It takes over the handles `network` and `optimizer`. */
static inline core_trainer* start_training(core_symbol* network, core_optimizer* optimizer, const core_iterator* data,
                                           const char* const* options) {
  core_initializer* initializer = NULL;
  core_types* inputs = NULL;
  core_types* labels = NULL;
  core_trainer* trainer = NULL;
  check(core_initializer_create("Xavier", NULL, &initializer));
  check(core_iterator_types(data, &inputs, &labels));
  check(core_trainer_create(network, inputs, labels, NULL, initializer, optimizer, options, &trainer));
  core_types_free(labels);
  core_types_free(inputs);
  core_initializer_free(initializer);
  core_optimizer_free(optimizer);
  core_symbol_free(network);
  return trainer;
}

static inline void train_epoch(core_trainer* trainer, core_iterator* data) {
  for (;;) {
    core_batch* batch = NULL;
    check(core_iterator_next(data, &batch));
    if (batch == NULL) break;
    check(core_trainer_step(trainer, batch, NULL, 0));
    core_batch_free(batch);
  }
  check(core_iterator_reset(data));
}
