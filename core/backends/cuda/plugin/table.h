/* The table through which libcore uses NVIDIA's GPUs. libcore does all the planning and has no CUDA in it. A plug-in
 * offers memory, streams, graphs, collectives and the kernels of kernels.h. */
#ifndef MXCORE_CUDA_TABLE_H
#define MXCORE_CUDA_TABLE_H

#include <stddef.h>
#include <stdint.h>

#include "core/backends/cuda/plugin/kernels.h"

/** A table of the same version only grows at its end. A change to a description is a new version. */
#define CORE_CUDA_VERSION 1

enum core_cuda_status {
  CORE_CUDA_OK,
  CORE_CUDA_FAILED,
  CORE_CUDA_OUT_OF_MEMORY,
  /** There is no kernel for this description under these options. */
  CORE_CUDA_REFUSED,
  /** None is installed, or it is too old. */
  CORE_CUDA_NO_DRIVER,
  CORE_CUDA_NO_DEVICE,
  /** One of NVIDIA's libraries is missing, or of the wrong version. */
  CORE_CUDA_NO_LIBRARY
};

enum {
  /** Of operands, but for those of chains and copies, which are aligned only as their elements are. */
  CORE_CUDA_OPERAND_ALIGNMENT = 16,
  /** Of what `allocate` gives, and of workspaces and reserves. */
  CORE_CUDA_BLOCK_ALIGNMENT = 256,
  CORE_CUDA_NAME_SIZE = 256,
  CORE_CUDA_GROUP_ID_SIZE = 128
};

typedef struct core_cuda_stream core_cuda_stream;
typedef struct core_cuda_event core_cuda_event;
typedef struct core_cuda_graph core_cuda_graph;
typedef struct core_cuda_kernel core_cuda_kernel;
typedef struct core_cuda_communicator core_cuda_communicator;

/** What libcore does for a plug-in. It lasts as long as the process. */
typedef struct core_cuda_host {
  uint32_t struct_size;
  /** Loads a library such as "libcudnn.so.9" for good: the one that the process has already, or else one from Python's
   *  `nvidia` packages or the system. NULL if there is none. */
  const void* (*load_library)(const char* file_name);
  /** NULL if there is no such symbol. */
  void* (*find_symbol)(const void* library, const char* name);
} core_cuda_host;

typedef struct core_cuda_device_facts {
  char name[CORE_CUDA_NAME_SIZE];
  /** 90 for sm_90. */
  int32_t capability;
  /** As the libraries report them; 0 for one that is absent. */
  int64_t driver_version, cublas_version, cudnn_version, nccl_version;
  uint64_t total_bytes, free_bytes;
} core_cuda_device_facts;

enum core_cuda_tuning { CORE_CUDA_TUNE_OFF, CORE_CUDA_TUNE_LIMITED_WORKSPACE, CORE_CUDA_TUNE_FASTEST };

typedef struct core_cuda_options {
  int32_t deterministic, tf32, cudnn_off;
  /** A core_cuda_tuning. */
  int32_t cudnn_tune;
  /** For a choice among algorithms. A kernel that cannot do with so little takes what it needs. */
  uint64_t workspace_limit;
} core_cuda_options;

typedef struct core_cuda_kernel_facts {
  /** For listings: "cudnn implicit_gemm". */
  char name[CORE_CUDA_NAME_SIZE];
  uint64_t workspace_bytes, reserve_bytes;
} core_cuda_kernel_facts;

/** The lists themselves are the caller's again on return. A workspace holds anything at first. */
typedef struct core_cuda_operands {
  void* const* reads;
  void* const* writes;
  size_t read_count, write_count;
  void* workspace;
  void* reserve;
} core_cuda_operands;

/** A function that returns an int gives a core_cuda_status, and none throws. Any thread may call, and the plug-in makes
 *  the right device current. The caller makes kernels and queues work for one device one call at a time, on whichever
 *  streams; other calls, those that wait above all, may overlap with these.
 *
 *  Streams never wait for each other unasked, and what takes a stream only queues work. Unless it says so, nothing
 * waits for the device. Whatever is destroyed may still have work queued, which is done all the same. */
typedef struct core_cuda {
  uint32_t struct_size;
  uint32_t version;

  /** Why this thread's last call failed, naming the library call or the missing file. */
  const char* (*last_error)(void);
  /** Comes first, and again if it failed. Looks for the driver, then for a GPU, then for cuBLASLt. cuDNN and NCCL may
   *  be absent. */
  int (*initialize)(const core_cuda_host* host, int* device_count);
  int (*describe_device)(int device, core_cuda_device_facts* facts);

  /** Slow; libcore keeps what it gets. `bytes` is not 0. What is released has no work queued on it. */
  int (*allocate)(int device, size_t bytes, void** memory);
  void (*release)(int device, void* memory);
  /** Host memory that every device can copy to and from while the host goes on. */
  int (*allocate_pinned)(size_t bytes, void** memory);
  void (*release_pinned)(void* memory);

  int (*create_stream)(int device, int is_urgent, core_cuda_stream** stream);
  void (*destroy_stream)(core_cuda_stream* stream);
  /** Waits. */
  int (*synchronize_stream)(core_cuda_stream* stream);
  /** The cudaStream_t, for other libraries of the process. */
  void* (*native_stream)(core_cuda_stream* stream);
  /** Later work on another library's cudaStream_t of the event's device waits for the event. */
  int (*native_stream_follow)(void* native_stream, core_cuda_event* event);
  /** Gives and forgets the first fault of any kernel that has finished on the device, without waiting. */
  void (*take_fault)(int device, core_cuda_fault* fault);

  /** A new event that is done when the work now queued on the stream is. */
  int (*record_event)(core_cuda_stream* stream, core_cuda_event** event);
  void (*destroy_event)(core_cuda_event* event);
  /** Later work on the stream waits for the event, which may be another device's. */
  int (*follow_event)(core_cuda_stream* stream, core_cuda_event* event);
  int (*query_event)(core_cuda_event* event, int* is_done);
  /** Waits. */
  int (*synchronize_event)(core_cuda_event* event);

  /** The host's side is pinned, and is read or written when the stream gets there. */
  int (*upload)(core_cuda_stream* stream, void* to, const void* from, size_t bytes);
  int (*download)(core_cuda_stream* stream, void* to, const void* from, size_t bytes);
  /** To the stream's device, from it or another. The ranges do not overlap. */
  int (*copy)(core_cuda_stream* stream, void* to, const void* from, int from_device, size_t bytes);
  int (*zero)(core_cuda_stream* stream, void* memory, size_t bytes);

  /** `kind` is a core_cuda_kind, and tells the type of `description`, which is needed only during the call. Unless
   *  kernels.h says otherwise, a kernel is refused only where `deterministic` rules out every algorithm. Tuning waits.
   */
  int (*create_kernel)(int device, int kind, const void* description, const core_cuda_options* options,
                       core_cuda_kernel** kernel, core_cuda_kernel_facts* facts);
  void (*destroy_kernel)(core_cuda_kernel* kernel);
  /** Allocates nothing and never waits, so that it can be captured. */
  int (*launch)(core_cuda_kernel* kernel, core_cuda_stream* stream, const core_cuda_operands* operands);

  /** Until `end_capture`, which the same thread calls even after a failure, the launches, zeros and copies within the
   *  device that the stream gets are noted and not run. Other threads and streams go on as usual. */
  int (*begin_capture)(core_cuda_stream* stream);
  int (*end_capture)(core_cuda_stream* stream, core_cuda_graph** graph);
  /** On any stream of its device. Its kernels still exist. */
  int (*launch_graph)(core_cuda_graph* graph, core_cuda_stream* stream);
  void (*destroy_graph)(core_cuda_graph* graph);

  /** NCCL; CORE_CUDA_NO_LIBRARY without it. One member makes the CORE_CUDA_GROUP_ID_SIZE bytes that all need. */
  int (*create_group_id)(void* id);
  /** Makes this process's `count` members of a group of `size`, with the ranks from `first_rank` on, and waits for the
   *  other processes to do so. */
  int (*create_communicators)(const void* id, int size, int first_rank, int count, const int* devices,
                              core_cuda_communicator** communicators);
  /** Waits for no peer. */
  void (*destroy_communicator)(core_cuda_communicator* communicator);
  /** Fails if queued work of the communicator has, as when a peer has gone. */
  int (*check_communicator)(core_cuda_communicator* communicator);
  /** The collectives between these two, on one thread, are queued together at the end. A thread that speaks for several
   *  members must use them. */
  int (*begin_collectives)(void);
  int (*end_collectives)(void);
  /** Sums in place. */
  int (*all_reduce)(core_cuda_communicator* communicator, core_cuda_stream* stream, void* memory, size_t count,
                    int dtype);
  int (*broadcast)(core_cuda_communicator* communicator, core_cuda_stream* stream, void* memory, size_t bytes,
                   int root);
} core_cuda;

/** The type of `core_cuda_plugin`, which is all that a plug-in exports. It touches neither the driver nor a library. */
typedef const core_cuda* core_cuda_entry(void);

#endif
