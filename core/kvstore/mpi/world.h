// This process as one rank of a job, from MPI's start to the process's end.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/kvstore/mpi/mailbox.h"
#include "core/kvstore/mpi/sequence.h"

namespace mxcore::messaging {

/// Answers other ranks' requests, on the world's thread.
class Service {
 public:
  virtual ~Service() = default;
  /// An error goes to the rank that asked.
  virtual Message answer(const Message& request) = 0;
};

/// There is one, which is never destroyed: MPI starts only once, and may hold on to its memory after a failure.
///
/// Whichever thread waits moves everything on. Between waits a thread of its own does, which also sends heartbeats and
/// serves requests. After a failure of MPI or of a peer, every call fails in the same way. Timeouts are in seconds.
class World {
 public:
  /// The first call starts MPI, unless the host has, and waits for the other ranks.
  static World& join(double timeout);

  int rank() const { return mpi_.rank; }
  int size() const { return mpi_.size; }

  void begin(std::shared_ptr<Call> call);
  /// Returns when the call is over, with or without an error of its own.
  void wait_for(const Call& call, double timeout);

  /// Every rank offers its service at the same place among its calls, and then makes one. Returns the topic.
  std::int64_t offer(std::shared_ptr<Service> service);
  /// A service lives until every rank has released its topic.
  void release(std::int64_t topic) noexcept;
  /// Sends a request to another rank, and returns its ticket.
  std::int64_t ask(int rank, std::int64_t topic, Message request);
  Message wait_for_reply(std::int64_t ticket, double timeout);

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;
  enum class Stage : std::uint8_t { starting, working, leaving, closing, finalizing, ended };
  struct Peer {
    Clock::time_point heard = Clock::now();
    int unanswered_beats = 0;
    bool is_closed = false;
  };
  struct Offer {
    std::shared_ptr<Service> service;
    int users = 0;
  };

  explicit World(const Mpi& mpi);
  void start(Lock& lock);
  void leave(int status, bool is_exiting) noexcept;
  void part_from_peers(Lock& lock, int status, bool is_exiting);
  void run_thread();
  void work_in_background(Lock& lock);
  void serve(Lock& lock);

  Lock enter();
  void tell_all(const Message& message);
  void wait_until(Lock& lock, double timeout, const std::function<bool()>& is_over);
  void poll() noexcept;
  void deliver(int rank, Message message);
  void count_release(std::int64_t topic);
  void beat();
  void check_silence(double timeout);

  const int process_;
  Mpi mpi_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Stage stage_ = Stage::starting;
  std::optional<Error> failure_;
  /// That of the latest to join, which bounds the waits at the start and the end.
  double timeout_ = 0;
  bool owns_mpi_ = false;
  bool is_initialized_ = false;
  core_mpi_request joining_ = 0;
  bool has_thread_ = false;
  bool thread_dozes_ = false;
  int waiters_ = 0;

  std::optional<Mailbox> mailbox_;
  std::optional<Sequence> sequence_;
  std::vector<Peer> peers_;
  Clock::time_point polled_ = Clock::now();
  Clock::time_point beaten_;
  /// When anything but a heartbeat last happened. Polling slows as that recedes.
  Clock::time_point stirred_;

  std::map<std::int64_t, Offer> offers_;
  std::deque<std::pair<int, Message>> requests_;
  bool is_serving_ = false;
  std::map<std::int64_t, Message> replies_;
  std::int64_t tickets_ = 0;
};

}  // namespace mxcore::messaging
