// What stands for NCCL in the test plug-in. Members pass their data through files in a temporary folder, so they may
// be in one process or in several on one machine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/base/dtype.h"
#include "tests/gpu_plugin/streams.h"

namespace mxcore::test_gpu {

/// Fills CORE_CUDA_GROUP_ID_SIZE bytes.
void create_group_id(void* id);

class Member : public std::enable_shared_from_this<Member> {
 public:
  /// This process's members of a group, once all the others have come.
  static std::vector<std::shared_ptr<Member>> join(const void* id, int size, int first_rank, int count,
                                                   const int* devices);

  Member(std::string folder, int size, int rank, int device);

  /// Sums in the order of the ranks.
  void all_reduce(Stream& stream, void* memory, std::size_t count, DType dtype);
  void broadcast(Stream& stream, void* memory, std::size_t bytes, int root);
  /// Fails if a peer has left before doing its part of a collective that this member has queued.
  void check() const;
  /// Collectives that are held up are given up.
  void leave();

 private:
  using Bytes = std::vector<char>;
  /// Gets each rank's bytes, and writes the result.
  using Combine = std::function<void(const std::vector<Bytes>&, std::byte*)>;

  void exchange(Stream& stream, void* memory, std::size_t bytes, Combine combine);
  std::string presence(int rank) const;
  std::string message(std::uint64_t round, int from, int to) const;
  void post(std::uint64_t round, const std::byte* data, std::size_t bytes) const;
  bool has_all(std::uint64_t round) const;
  std::vector<Bytes> collect(std::uint64_t round);

  std::string folder_;
  int size_;
  int rank_;
  int device_;
  /// Round 0 is the members' greeting.
  std::uint64_t rounds_queued_ = 1;
  std::uint64_t rounds_done_ = 0;
  Mark last_;
  bool has_left_ = false;
};

}  // namespace mxcore::test_gpu
