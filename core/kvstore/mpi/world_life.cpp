// How a process joins its job, and how it leaves.
#include <algorithm>
#include <atomic>
#include <thread>
#include <utility>

#include "core/base/file.h"
#include "core/base/process.h"
#include "core/base/threads.h"
#include "core/kvstore/job.h"
#include "core/kvstore/mpi/world.h"

namespace mxcore::messaging {
namespace {

using namespace std::chrono_literals;

/// How long a rank that fails waits for the others to end by themselves, and report, before the launcher kills them.
constexpr auto grace = 3s;
/// Starting many programs takes longer than a heartbeat may.
constexpr double least_seconds_to_join = 30;

std::atomic<World*> the_world = nullptr;

/// UCX, which is under most MPIs, would take the faults that a JVM causes on purpose from the moment it is loaded.
/// The variables are gone again before it starts, when it would warn of any that came too late for it.
Mpi load_quietly() {
  const DefaultVariable no_fault_handlers("UCX_ERROR_SIGNALS", "");
  const DefaultVariable no_hangup_handler("UCX_DEBUG_SIGNO", "0");
  return load_mpi();
}

/// MPICH's launcher does not mind a rank that ends before it has started MPI, and leaves the others waiting for it.
/// Those on the same machine can tell, since its agent there then has too few children.
bool has_neighbour_ended() {
  const std::int64_t expected = parse_integer(environment_variable("MPI_LOCALNRANKS").value_or("")).value_or(0);
  for (const auto& [process, program] : ancestors()) {
    if (file_name_of(program) == "hydra_pmi_proxy") return running_children(process).value_or(expected) < expected;
  }
  return false;
}

}  // namespace

World::World(const Mpi& mpi) : process_(process_id()), mpi_(mpi) {}

World& World::join(double timeout) {
  static std::mutex joining;
  if (the_world == nullptr || the_world.load()->process_ == process_id()) {
    const std::scoped_lock turn(joining);
    if (the_world == nullptr) {
      const KeptSignalHandlers handlers;
      auto* const world = new World(load_quietly());
      Lock lock(world->mutex_);
      the_world = world;
      world->timeout_ = timeout;
      try {
        world->start(lock);
      } catch (const Error& error) {
        world->failure_ = error;
      }
      world->changed_.notify_all();
    }
  }
  World& world = *the_world;
  const Lock lock = world.enter();
  world.timeout_ = timeout;
  return world;
}

void World::start(Lock& lock) {
  const double seconds = std::max(timeout_, least_seconds_to_join);
  const auto deadline = Clock::now() + std::chrono::duration<double>(seconds);
  const auto check_time = [&] {
    if (Clock::now() < deadline) return;
    fail(Fault::device,
         "not all ranks have joined the job within {} seconds; every rank must make its store or trainer, and the "
         "option \"timeout\" or MXCORE_TIMEOUT sets that time",
         seconds);
  };
  const auto start_own_thread = [&] {
    std::thread thread = start_thread([this] { run_thread(); });
    if (!thread.joinable()) fail(Fault::device, "the system has no thread to give, and MPI needs one");
    thread.detach();
    has_thread_ = true;
  };

  int initialized = 0;
  int finalized = 0;
  mpi_.check(mpi_.functions->phase(&initialized, &finalized));
  if (finalized != 0) fail(Fault::device, "this program has finalized MPI, which cannot start again");
  owns_mpi_ = initialized == 0;
  if (owns_mpi_) {
    start_own_thread();
    // The launcher may still be starting the others, so one look is not enough.
    for (int doubts = 0; !changed_.wait_for(lock, 250ms, [&] { return is_initialized_; }); check_time()) {
      doubts = has_neighbour_ended() ? doubts + 1 : 0;
      if (doubts == 12) fail(Fault::device, "another rank on this machine has ended before it joined the job");
    }
    if (failure_) return;
  }

  // Only now, so that it runs before any handler that MPI has installed.
  call_at_exit([](int status) { the_world.load()->leave(status & 0xFF, true); });
  int allows_threads = 0;
  const auto before_finalize = [] { the_world.load()->leave(0, false); };
  mpi_.check(mpi_.functions->join(before_finalize, &mpi_.rank, &mpi_.size, &allows_threads, &joining_));
  if (owns_mpi_ && allows_threads == 0) fail(Fault::device, "this MPI library lacks MPI_THREAD_MULTIPLE");
  if (size() == 1 && launched_ranks() > 1) {
    fail(Fault::device,
         "the launcher has started {} ranks, but the MPI library sees only this one, so they are of different MPIs; "
         "use the mpiexec that came with the library, or set MXCORE_MPI",
         launched_ranks());
  }
  for (; !mpi_.is_done(joining_); check_time()) std::this_thread::sleep_for(200us);
  mpi_.check(mpi_.functions->joined());

  mailbox_.emplace(mpi_);
  sequence_.emplace(mpi_);
  peers_.resize(static_cast<std::size_t>(size()));
  if (!owns_mpi_ && allows_threads != 0) start_own_thread();
  stage_ = Stage::working;
}

/// MPI wants one thread to start and to end it. Being this one also leaves the host's signals to the host's threads.
void World::run_thread() {
  Lock lock(mutex_);
  if (owns_mpi_) {
    lock.unlock();
    const int code = mpi_.functions->initialize();
    lock.lock();
    if (code != 0) failure_ = Error(Fault::device, text("MPI cannot start, and gives the error code {}", code));
    is_initialized_ = true;
    changed_.notify_all();
  }
  changed_.wait(lock, [&] { return stage_ != Stage::starting || failure_; });
  work_in_background(lock);
  if (stage_ != Stage::finalizing) return;
  lock.unlock();
  mpi_.functions->finalize();
  lock.lock();
  stage_ = Stage::ended;
  changed_.notify_all();
}

/// For when the process exits, or its host finalizes MPI. Unless all ranks part in good order, it ends the job.
///
/// To exit without finalizing is not enough. MPICH's launcher ends the other ranks only if it sees this one's socket
/// close before it learns of the exit, which is a race, and one that a child who inherits the socket always decides.
void World::leave(int status, bool is_exiting) noexcept {
  if (process_id() != process_) return;
  Lock lock(mutex_);
  if (stage_ > Stage::working) return;
  // A host that finalizes MPI after a failed start has done without us.
  const bool is_awaited = size() > 1 && (is_exiting || stage_ == Stage::working);
  if (stage_ == Stage::working && !failure_) part_from_peers(lock, status, is_exiting);
  if (std::exchange(stage_, Stage::ended) == Stage::ended || !is_awaited) return;
  lock.unlock();
  // The launcher drops what it has not read by then, and that is where this rank has said what went wrong.
  flush_standard_streams(grace);
  mpi_.functions->end_job(status == 0 ? 1 : status);
}

/// A rank that has succeeded waits for the others, and serves them meanwhile. Reaches Stage::ended if all goes well.
void World::part_from_peers(Lock& lock, int status, bool is_exiting) {
  stage_ = Stage::leaving;
  const Clock::time_point began = Clock::now();
  const auto wait_for_all = [&](const auto& has_peer_done, const auto& has_self_done) {
    wait_until(lock, timeout_, [&] {
      if (status != 0 && Clock::now() - began > grace) fail(Fault::device, "this process has failed");
      for (int peer = 0; peer < size(); ++peer) {
        if (peer != rank() && !has_peer_done(peer)) return false;
      }
      return has_self_done();
    });
  };
  try {
    tell_all({.kind = Message::Kind::farewell, .topic = status});
    wait_for_all([&](int peer) { return sequence_->status_of(peer).has_value(); },
                 [&] { return sequence_->is_idle() && requests_.empty() && !is_serving_; });
    // MPI must not end with a heartbeat on its way.
    stage_ = Stage::closing;
    tell_all({.kind = Message::Kind::last});
    wait_for_all([&](int peer) { return peers_[peer].is_closed; }, [&] { return !mailbox_->is_busy(); });
    stage_ = is_exiting && owns_mpi_ ? Stage::finalizing : Stage::ended;
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the stage tells.
  }
  failure_ = Error(Fault::device, "this process has left its job, since it or MPI is ending");
  changed_.notify_all();
  changed_.wait_for(lock, std::chrono::duration<double>(timeout_), [&] { return stage_ != Stage::finalizing; });
}

}  // namespace mxcore::messaging
