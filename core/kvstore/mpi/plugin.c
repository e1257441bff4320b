/* The MPI plug-in. For any MPI 3 library:
 *
 *     mpicc -O2 -shared -fPIC plugin.c -o libmxcore_mpi.so
 *
 * With CORE_MPI_UNLINKED it takes only types and constants from <mpi.h>, and works with whichever library of that ABI
 * libcore has found. */
#include "plugin.h"

#include <mpi.h>
#include <string.h>

// clang-format off
#define MPI_FUNCTIONS(X)                                                                                   \
  X(Comm_create_keyval) X(Comm_idup) X(Comm_rank) X(Comm_set_attr) X(Comm_set_errhandler) X(Comm_size)     \
  X(Error_string) X(Finalize) X(Finalized) X(Get_count) X(Iallgather) X(Ialltoall) X(Ibcast) X(Init_thread) \
  X(Initialized) X(Iprobe) X(Irecv) X(Isend) X(Query_thread) X(Test) X(Abort)
// clang-format on

// NOLINTBEGIN(readability-identifier-naming,bugprone-macro-parentheses): the members have MPI's names.
#define DECLARE(name) __typeof__(MPI_##name)* name;
static struct {
  MPI_FUNCTIONS(DECLARE)
} mpi;
// NOLINTEND(readability-identifier-naming,bugprone-macro-parentheses)

typedef char request_fits[sizeof(MPI_Request) <= sizeof(core_mpi_request) ? 1 : -1];

static MPI_Comm communicator;
static void (*leave_job)(void);

/* The caller only stores these bytes, and hands them back. */
static MPI_Request* native(core_mpi_request* request) { return (MPI_Request*)request; }

static void describe_error(int code, char* text) {
  char own[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  if (mpi.Error_string(code, own, &length) != MPI_SUCCESS) length = 0;
  if (length >= CORE_MPI_ERROR_SIZE) length = CORE_MPI_ERROR_SIZE - 1;
  memcpy(text, own, (size_t)length);
  text[length] = '\0';
}

static int phase(int* initialized, int* finalized) {
  const int code = mpi.Initialized(initialized);
  return code != MPI_SUCCESS ? code : mpi.Finalized(finalized);
}

static int initialize(void) {
  int provided = 0;
  return mpi.Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
}

static int finalize(void) { return mpi.Finalize(); }

/* MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, while everything still works. */
static int before_finalize(MPI_Comm self, int key, void* value, void* state) {
  (void)self, (void)key, (void)value, (void)state;
  leave_job();
  return MPI_SUCCESS;
}

static int join(void (*leave)(void), int* rank, int* size, int* allows_threads, core_mpi_request* request) {
  int key = 0;
  int level = 0;
  int code = mpi.Query_thread(&level);
  leave_job = leave;
  *allows_threads = level == MPI_THREAD_MULTIPLE;
  if (code == MPI_SUCCESS) code = mpi.Comm_rank(MPI_COMM_WORLD, rank);
  if (code == MPI_SUCCESS) code = mpi.Comm_size(MPI_COMM_WORLD, size);
  if (code == MPI_SUCCESS) code = mpi.Comm_create_keyval(MPI_COMM_NULL_COPY_FN, before_finalize, &key, NULL);
  if (code == MPI_SUCCESS) code = mpi.Comm_set_attr(MPI_COMM_SELF, key, NULL);
  if (code == MPI_SUCCESS) code = mpi.Comm_idup(MPI_COMM_WORLD, &communicator, native(request));
  return code;
}

static int joined(void) { return mpi.Comm_set_errhandler(communicator, MPI_ERRORS_RETURN); }

static int test(core_mpi_request* request, int* done) { return mpi.Test(native(request), done, MPI_STATUS_IGNORE); }

static int send_bytes(const void* bytes, int size, int rank, int tag, core_mpi_request* request) {
  return mpi.Isend(bytes, size, MPI_BYTE, rank, tag, communicator, native(request));
}

static int receive_bytes(void* bytes, int size, int rank, int tag, core_mpi_request* request) {
  return mpi.Irecv(bytes, size, MPI_BYTE, rank, tag, communicator, native(request));
}

static int probe(int tag, int* rank, int* size) {
  MPI_Status status;
  int found = 0;
  const int code = mpi.Iprobe(MPI_ANY_SOURCE, tag, communicator, &found, &status);
  *rank = -1;
  if (code != MPI_SUCCESS || !found) return code;
  *rank = status.MPI_SOURCE;
  return mpi.Get_count(&status, MPI_BYTE, size);
}

static int all_to_all(const void* from, void* to, int piece_size, core_mpi_request* request) {
  return mpi.Ialltoall(from, piece_size, MPI_BYTE, to, piece_size, MPI_BYTE, communicator, native(request));
}

static int all_gather(void* pieces, int piece_size, core_mpi_request* request) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): MPI_IN_PLACE is one.
  return mpi.Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, pieces, piece_size, MPI_BYTE, communicator, native(request));
}

static int broadcast(void* bytes, int size, int root, core_mpi_request* request) {
  return mpi.Ibcast(bytes, size, MPI_BYTE, root, communicator, native(request));
}

static int end_job(int status) { return mpi.Abort(MPI_COMM_WORLD, status); }

static const core_mpi table = {
    .struct_size = sizeof(core_mpi),
    .version = CORE_MPI_VERSION,
    .describe_error = describe_error,
    .phase = phase,
    .initialize = initialize,
    .finalize = finalize,
    .join = join,
    .joined = joined,
    .test = test,
    .send = send_bytes,
    .receive = receive_bytes,
    .probe = probe,
    .all_to_all = all_to_all,
    .all_gather = all_gather,
    .broadcast = broadcast,
    .end_job = end_job,
};

#ifdef CORE_MPI_UNLINKED
#define RESOLVE(name)                                                \
  {                                                                  \
    void* const address = find(library, "MPI_" #name);               \
    if (address == NULL) return NULL;                                \
    memcpy((void*)&mpi.name, (const void*)&address, sizeof address); \
  }
#else
#define RESOLVE(name) mpi.name = MPI_##name;
#endif

// NOLINTNEXTLINE(misc-use-internal-linkage): libcore looks it up by name.
__attribute__((visibility("default"))) core_mpi_entry core_mpi_plugin;

const core_mpi* core_mpi_plugin(void* (*find)(const void* library, const char* name), const void* library) {
  (void)find, (void)library;
  MPI_FUNCTIONS(RESOLVE)
  return &table;
}
