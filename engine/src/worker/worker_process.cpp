#include "worker/worker_process.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>
#include <thread>

#include "supervise/placement.hpp"
#include "shm/os/process.hpp"
#include "worker/worker.hpp"
#include "shm/os/machine.hpp"
#include "shm/waiter.hpp"

namespace ringstep::internal {
namespace {

using namespace std::chrono_literals;

constexpr shm::Duration kNap = 250ms;
/// An orphan has this long to close its envs.
constexpr shm::Duration kGrace = 1s;

std::atomic<bool> orphaned{false};

/// Runs on a thread of its own, since the main one may be stuck in an env. PR_SET_PDEATHSIG would
/// not do: it fires when the *thread* that made the pool ends.
void watch_caller(int handle, pid_t caller) {
  // The pidfd is the last resort, as a sandbox may deny it and an env may close it. Under a wrapper
  // script we are not the caller's child.
  const bool is_child = getppid() == caller;
  const auto gone = [&] {
    const bool signalled = becomes_readable(handle, 100ms);
    if (is_child) return getppid() != caller;
    return handle >= 0 ? signalled : !is_running(caller);
  };
  while (!gone()) std::this_thread::sleep_for(100ms);
  orphaned.store(true, std::memory_order_relaxed);
  std::this_thread::sleep_for(kGrace);
  kill_family(getpid());
}

void start_watchdog(int handle, pid_t parent) {
  // Signals are the main thread's to handle, and a new thread inherits this mask.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread(watch_caller, handle, parent).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void survive_interrupts() {
  // Unlike SIG_IGN, a handler is not passed on to the programs that an env starts.
  struct sigaction action{};
  action.sa_handler = [](int) {};
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  // We are in the terminal's background, where `stty tostop` would stop an env that prints.
  signal(SIGTTOU, SIG_IGN);
}

}  // namespace

WorkerProcess::WorkerProcess() {
  const char* variable = std::getenv(kWorkerVariable);
  int control = -1;
  int data = -1;
  int caller = -1;
  pid_t parent = 0;
  if (variable == nullptr ||
      !(std::istringstream(variable) >> control >> data >> stack_file_ >> caller >> parent)) {
    throw Error(ErrorCode::kInvalidArgument,
                "this program is a ringstep worker: give its command to a pool, which starts it");
  }
  unsetenv(kWorkerVariable);
  for (const int fd : {data, stack_file_, caller}) fcntl(fd, F_SETFD, FD_CLOEXEC);
  survive_interrupts();
  start_watchdog(caller, parent);
  data_file_ = shm::Descriptor(data);
  control_ = shm::Segment::open(shm::Descriptor(control));
}

void WorkerProcess::serve(EnvGroup& envs) {
  shm::Control& control = control_->control();
  Worker worker(control, data_file_, envs);
  const shm::Bell bell(control.worker_bell);
  const auto ready = [&] { return worker.can_advance(); };
  shm::Waiter waiter(true);
  std::optional<Home> home;
  // After each call of a policy, the caller's OpenMP threads spin on the workers' cores.
  shm::prefer_short_slices();

  while (!worker.closed()) {
    if (!waiter.linger(ready)) {
      while (!ready() && !orphaned.load(std::memory_order_relaxed)) bell.sleep(kNap, ready);
    }
    if (orphaned.load(std::memory_order_relaxed)) {
      worker.abandon();
      kill_family(getpid());
    }
    if (home) home->return_if_away();
    worker.advance();
    if (!home && worker.manners()) {
      waiter = shm::Waiter(worker.manners()->crowded);
      home.emplace(worker.manners()->home_core);
    }
  }
}

}  // namespace ringstep::internal
