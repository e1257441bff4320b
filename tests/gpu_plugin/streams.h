// The test plug-in's streams. They do nothing until somebody waits, and then run in the least helpful order that CUDA
// allows: a stream that is not waited for stands still, and one that is followed either stops at the event or runs on
// as far as it can. So a read that comes too early and a write that does both show.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

namespace mxcore::test_gpu {

/// Guards all of the plug-in. Every function of this folder needs it held once.
std::mutex& plugin_mutex();

class Stream;

/// A point in a stream's work.
struct Mark {
  std::shared_ptr<Stream> stream;
  std::uint64_t count = 0;

  bool is_reached() const;
  /// Runs the work up to here, as far as no absent member of a collective holds it up. Tells whether it got there.
  bool approach() const;
  /// Also lets other threads go on until it does. Fails after a minute in which nothing has happened.
  void reach() const;
};

class Stream : public std::enable_shared_from_this<Stream> {
 public:
  /// Gives false if it cannot be done yet, and is then tried again.
  using Work = std::function<bool()>;

  static std::shared_ptr<Stream> create(int device);

  int device() const { return device_; }
  Mark end() { return {shared_from_this(), done_ + pending_.size()}; }

  void push(Work work);
  /// Work that other streams or processes may be waiting for, with no event to say so.
  void push_awaited(Work work);
  void follow(const Mark& mark);

  /// Runs each stream up to its last awaited work, as far as that is possible.
  static void serve_all_awaited();

 private:
  friend Mark;

  explicit Stream(int device) : device_(device) {}
  bool run_until(std::uint64_t count);

  int device_;
  std::deque<Work> pending_;
  std::uint64_t done_ = 0;
  std::uint64_t last_awaited_ = 0;
  bool is_running_ = false;
};

/// Unlocks the plug-in for a moment.
void let_others_work();

}  // namespace mxcore::test_gpu
