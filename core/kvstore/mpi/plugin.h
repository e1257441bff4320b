/* The table through which libcore uses MPI. MPI's libraries differ in their types and constants, and this does not. */
#ifndef MXCORE_MPI_PLUGIN_H
#define MXCORE_MPI_PLUGIN_H

#include <stdint.h>

/** A table of the same version only grows at its end. */
#define CORE_MPI_VERSION 1
#define CORE_MPI_ERROR_SIZE 1024

typedef uint64_t core_mpi_request;

/** A function that returns an int gives 0 or MPI's error code. None waits for a peer, but `initialize` and `finalize`.
 *  The caller makes one call at a time. Sizes are in bytes. */
typedef struct core_mpi {
  uint32_t struct_size;
  uint32_t version;

  /** Writes at most CORE_MPI_ERROR_SIZE bytes. */
  void (*describe_error)(int code, char* text);
  int (*phase)(int* initialized, int* finalized);
  int (*initialize)(void);
  int (*finalize)(void);

  /** Begins to make the communicator that all functions below use. Whoever finalizes MPI calls `leave` first. */
  int (*join)(void (*leave)(void), int* rank, int* size, int* allows_threads, core_mpi_request* request);
  /** Once that request is done. */
  int (*joined)(void);

  int (*test)(core_mpi_request* request, int* done);
  int (*send)(const void* bytes, int size, int rank, int tag, core_mpi_request* request);
  int (*receive)(void* bytes, int size, int rank, int tag, core_mpi_request* request);
  /** `rank` is that of a message's sender, or -1 if none has come. */
  int (*probe)(int tag, int* rank, int* size);

  /** Piece i of `from` goes to rank i, and piece i of `to` comes from it. */
  int (*all_to_all)(const void* from, void* to, int piece_size, core_mpi_request* request);
  /** Piece i comes from rank i, which has it in that place. */
  int (*all_gather)(void* pieces, int piece_size, core_mpi_request* request);
  int (*broadcast)(void* bytes, int size, int root, core_mpi_request* request);

  /** Has the launcher end every rank, with this status. It may call `exit`, or return. */
  int (*end_job)(int status);
} core_mpi;

/** The type of `core_mpi_plugin`, which is all that a plug-in exports. One that is not linked against MPI gets its
 *  functions from `find(library, name)`, and returns NULL if one is missing. */
typedef const core_mpi* core_mpi_entry(void* (*find)(const void* library, const char* name), const void* library);

#endif
