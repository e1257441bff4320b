#include "tests/gpu_plugin/collectives.h"

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>
#include <utility>

#include "core/backends/cuda/kernels/elements.h"
#include "tests/gpu_plugin/controls.h"
#include "tests/gpu_plugin/memory.h"

namespace mxcore::test_gpu {
namespace {

using cuda::Failure;
namespace files = std::filesystem;

/// Another process may wait for our part of a collective while ours waits for that process in some other way.
void serve_other_processes() {
  static bool is_started = false;
  if (std::exchange(is_started, true)) return;
  std::thread([] {
    while (true) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      const std::scoped_lock lock(plugin_mutex());
      Stream::serve_all_awaited();
    }
  }).detach();
}

/// Each partial sum is rounded to the dtype, as NCCL's are.
template <class Stored>
void sum(const std::vector<std::vector<char>>& parts, std::byte* result) {
  std::memcpy(result, parts[0].data(), parts[0].size());
  const auto count = static_cast<std::int64_t>(parts[0].size() / sizeof(Stored));
  for (std::size_t rank = 1; rank < parts.size(); ++rank) {
    for (std::int64_t at = 0; at < count; ++at) {
      const auto total = conversion::widen(cuda::load<Stored>(result, at)) +
                         conversion::widen(cuda::load<Stored>(parts[rank].data(), at));
      cuda::store(result, at, conversion::narrow<Stored>(total));
    }
  }
}

}  // namespace

void create_group_id(void* id) {
  std::string folder = (files::temp_directory_path() / "mxcore-group-XXXXXX").string();
  if (folder.size() >= CORE_CUDA_GROUP_ID_SIZE) folder = "/tmp/mxcore-group-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) throw Failure(CORE_CUDA_FAILED, "cannot make " + folder);
  folder.resize(CORE_CUDA_GROUP_ID_SIZE);
  std::memcpy(id, folder.data(), folder.size());
}

std::vector<std::shared_ptr<Member>> Member::join(const void* id, int size, int first_rank, int count,
                                                  const int* devices) {
  const auto* const letters = static_cast<const char*>(id);
  const std::string folder(letters, ::strnlen(letters, CORE_CUDA_GROUP_ID_SIZE));
  if (!files::is_directory(folder)) throw Failure(CORE_CUDA_FAILED, "the group's id is not one of ours");
  if (count < 1 || first_rank < 0 || first_rank + count > size)
    throw Failure(CORE_CUDA_FAILED, "a rank is out of range");
  for (int index = 0; index < count; ++index) {
    if (std::count(devices, devices + count, devices[index]) > 1) {
      throw Failure(CORE_CUDA_FAILED, "a group has one device twice");
    }
  }
  std::vector<std::shared_ptr<Member>> members;
  for (int index = 0; index < count; ++index) {
    members.push_back(std::make_shared<Member>(folder, size, first_rank + index, devices[index]));
    members.back()->post(0, nullptr, 0);
  }
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  for (const std::shared_ptr<Member>& member : members) {
    while (!member->has_all(0)) {
      if (std::chrono::steady_clock::now() > deadline) throw Failure(CORE_CUDA_FAILED, "a member never came");
      let_others_work();
    }
    member->collect(0);
  }
  if (count < size) serve_other_processes();
  return members;
}

Member::Member(std::string folder, int size, int rank, int device)
    : folder_(std::move(folder)), size_(size), rank_(rank), device_(device) {
  const std::ofstream file(presence(rank_));
}

void Member::all_reduce(Stream& stream, void* memory, std::size_t count, DType dtype) {
  const auto add = conversion::with_type(dtype, [](auto stored) { return &sum<decltype(stored)>; });
  exchange(stream, memory, count * cuda::element_bytes(dtype), add);
}

void Member::broadcast(Stream& stream, void* memory, std::size_t bytes, int root) {
  if (root < 0 || root >= size_) throw Failure(CORE_CUDA_FAILED, "the root of a broadcast is no member");
  exchange(stream, memory, bytes, [root](const std::vector<Bytes>& parts, std::byte* result) {
    std::memcpy(result, parts[root].data(), parts[root].size());
  });
}

void Member::exchange(Stream& stream, void* memory, std::size_t bytes, Combine combine) {
  if (stream.device() != device_) throw Failure(CORE_CUDA_FAILED, "a collective is on another device's stream");
  if (bytes == 0) return;
  const std::shared_ptr<std::byte> data = reach(device_, memory, bytes);
  const std::uint64_t round = rounds_queued_++;
  ++controls().collectives;
  if (last_.stream) stream.follow(last_);
  stream.push_awaited([self = shared_from_this(), round, data, bytes] {
    if (!self->has_left_) self->post(round, data.get(), bytes);
    return true;
  });
  stream.push([self = shared_from_this(), round, data, bytes, combine = std::move(combine)] {
    if (self->has_left_) return true;
    if (!self->has_all(round)) return false;
    const std::vector<Bytes> parts = self->collect(round);
    for (const Bytes& part : parts) {
      if (part.size() != bytes) throw Failure(CORE_CUDA_FAILED, "the members of a collective differ in its size");
    }
    combine(parts, data.get());
    return true;
  });
  last_ = stream.end();
}

void Member::check() const {
  if (rounds_done_ == rounds_queued_) return;
  for (int peer = 0; peer < size_; ++peer) {
    if (!files::exists(presence(peer)) && !files::exists(message(rounds_done_, peer, rank_))) {
      throw Failure(CORE_CUDA_FAILED, "rank " + std::to_string(peer) + " has left the group");
    }
  }
}

void Member::leave() {
  if (last_.stream) std::exchange(last_, {}).approach();
  has_left_ = true;
  std::error_code ignored;
  files::remove(presence(rank_), ignored);
  for (int peer = 0; peer < size_; ++peer) {
    if (files::exists(presence(peer), ignored)) return;
  }
  files::remove_all(folder_, ignored);
}

std::string Member::presence(int rank) const { return folder_ + "/member-" + std::to_string(rank); }

std::string Member::message(std::uint64_t round, int from, int to) const {
  return folder_ + "/" + std::to_string(round) + "-from-" + std::to_string(from) + "-to-" + std::to_string(to);
}

void Member::post(std::uint64_t round, const std::byte* data, std::size_t bytes) const {
  // A link appears whole, and the bytes last until each reader has removed its own.
  const std::string draft = presence(rank_) + "-draft";
  std::ofstream(draft, std::ios::binary)
      .write(reinterpret_cast<const char*>(data), static_cast<std::streamsize>(bytes));
  for (int peer = 0; peer < size_; ++peer) files::create_hard_link(draft, message(round, rank_, peer));
  files::remove(draft);
}

bool Member::has_all(std::uint64_t round) const {
  for (int peer = 0; peer < size_; ++peer) {
    if (!files::exists(message(round, peer, rank_))) return false;
  }
  return true;
}

std::vector<Member::Bytes> Member::collect(std::uint64_t round) {
  std::vector<Bytes> parts;
  for (int peer = 0; peer < size_; ++peer) {
    const std::string path = message(round, peer, rank_);
    Bytes& part = parts.emplace_back(files::file_size(path));
    std::ifstream(path, std::ios::binary).read(part.data(), std::ssize(part));
    files::remove(path);
  }
  rounds_done_ = round + 1;
  return parts;
}

}  // namespace mxcore::test_gpu
