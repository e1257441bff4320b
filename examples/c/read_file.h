/* Reading a picture's file, since the library takes its bytes. */
#ifndef EXAMPLES_READ_FILE_H
#define EXAMPLES_READ_FILE_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* The whole file, for the caller to free, or NULL with errno set. */
static inline char* read_file(const char* path, int64_t* size) {
  *size = 0;
  FILE* file = fopen(path, "rb");
  if (file == NULL) return NULL;
  char* bytes = NULL;
  size_t used = 0;
  for (size_t room = 65536; !feof(file); room *= 2) {
    char* larger = realloc(bytes, room);
    if (larger != NULL) {
      bytes = larger;
      used += fread(bytes + used, 1, room - used, file);
    }
    if (larger == NULL || ferror(file)) {
      free(bytes);
      bytes = NULL;
      break;
    }
  }
  fclose(file);
  *size = (int64_t)used;
  return bytes;
}

#endif
