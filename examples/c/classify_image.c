/* Names what is in pictures:
 *
 *     classify_image MODEL IMAGE...
 *
 * MODEL is the prefix of a checkpoint from `mxcore train`. It knows how a JPEG, PNG, WebP or BMP file becomes its
 * input, and what its classes are called. Each picture gets a line with its likeliest classes.
 */
#include <inttypes.h>
#include <mxcore/mxcore.h>
#include <stdio.h>
#include <stdlib.h>

#include "check.h"
#include "read_file.h"

enum { classes_shown = 2 };

static void print_classes(const core_tensor* classes, const core_tensor* scores, const core_strings* names) {
  const int64_t* shape = NULL;
  int64_t rank = 0;
  int64_t labels[classes_shown];
  float shares[classes_shown];
  check(core_tensor_shape(classes, &shape, &rank));
  check(core_tensor_read(classes, labels, CORE_INT64, shape[0]));
  check(core_tensor_read(scores, shares, CORE_FLOAT32, shape[0]));

  int64_t named = 0;
  check(core_strings_count(names, &named));
  for (int64_t place = 0; place < shape[0]; ++place) {
    fputs(place == 0 ? "" : ", ", stdout);
    if (labels[place] < named) {
      const char* name = NULL;
      check(core_strings_get(names, labels[place], &name));
      fputs(name, stdout);
    } else {
      printf("class %" PRId64, labels[place]);
    }
    printf(" (%.0f%%)", 100.0 * shares[place]);
  }
}

/* Returns whether it worked. One bad picture is no reason to stop. */
static int classify_file(core_predictor* predictor, const core_strings* names, const char* path) {
  int64_t size = 0;
  char* bytes = read_file(path, &size);
  if (bytes == NULL) {
    perror(path);
    return 0;
  }
  core_tensor* classes = NULL;
  core_tensor* scores = NULL;
  const core_status status = core_predictor_classify(predictor, bytes, size, classes_shown, &classes, &scores);
  free(bytes);
  if (status != CORE_OK) {
    fprintf(stderr, "%s: %s\n", path, core_last_error());
    return 0;
  }
  printf("%s: ", path);
  print_classes(classes, scores, names);
  putchar('\n');
  core_tensor_free(classes);
  core_tensor_free(scores);
  return 1;
}

int main(int argc, char** argv) {
  if (argc < 3) {
    fprintf(stderr, "usage: classify_image MODEL IMAGE...\n");
    return 2;
  }
  core_model* model = NULL;
  core_strings* names = NULL;
  core_predictor* predictor = NULL;
  check(core_model_load(argv[1], NULL, &model));
  check(core_model_class_names(model, &names));
  check(core_predictor_create(model, NULL, &predictor));
  core_model_free(model); /* The predictor keeps what it needs. */

  int status = EXIT_SUCCESS;
  for (int index = 2; index < argc; ++index) {
    if (!classify_file(predictor, names, argv[index])) status = EXIT_FAILURE;
  }
  core_predictor_free(predictor);
  core_strings_free(names);
  return status;
}
