/* Linked into the MPI plug-in, it counts what a rank hands to MPI, by way of MPI's profiling interface. */
#include <mpi.h>
#include <stdint.h>

// NOLINTBEGIN(misc-use-internal-linkage,readability-inconsistent-declaration-parameter-name): a test reads these two.
int64_t counted_bytes;
int64_t counted_calls;

static void count(int64_t bytes) {
  counted_bytes += bytes;
  ++counted_calls;
}

int MPI_Isend(const void* from, int size, MPI_Datatype type, int rank, int tag, MPI_Comm ranks, MPI_Request* request) {
  count(size);
  return PMPI_Isend(from, size, type, rank, tag, ranks, request);
}

int MPI_Ialltoall(const void* from, int size, MPI_Datatype type, void* to, int to_size, MPI_Datatype to_type,
                  MPI_Comm ranks, MPI_Request* request) {
  count(size);
  return PMPI_Ialltoall(from, size, type, to, to_size, to_type, ranks, request);
}

int MPI_Iallgather(const void* from, int size, MPI_Datatype type, void* to, int to_size, MPI_Datatype to_type,
                   MPI_Comm ranks, MPI_Request* request) {
  count(to_size);
  return PMPI_Iallgather(from, size, type, to, to_size, to_type, ranks, request);
}

int MPI_Ibcast(void* bytes, int size, MPI_Datatype type, int root, MPI_Comm ranks, MPI_Request* request) {
  count(size);
  return PMPI_Ibcast(bytes, size, type, root, ranks, request);
}
// NOLINTEND(misc-use-internal-linkage,readability-inconsistent-declaration-parameter-name)
