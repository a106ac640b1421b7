#include "worker/worker_process.hpp"

#include <thread>

#include "shm/os/machine.hpp"
#include "shm/os/presence.hpp"
#include "shm/os/scratch_file.hpp"
#include "shm/os/this_process.hpp"
#include "shm/waiter.hpp"
#include "worker/home_core.hpp"
#include "worker/worker.hpp"

namespace ringstep::internal {
namespace {

using namespace std::chrono_literals;

/// An idle worker wakes this often, to see whether its caller is gone.
constexpr os::Duration kLongestSleep = 250ms;
/// Once the caller is gone, the worker has this long to close its envs.
constexpr os::Duration kOrphanGrace = 1s;

std::atomic<bool> orphaned{false};

/// What a worker keeps to its very end, since it may still crash after it has served.
struct KeptUntilExit {
  os::Handle stack_file;
  std::shared_ptr<void> presence = os::mark_presence(stack_file);
};
const KeptUntilExit* kept_until_exit = nullptr;

}  // namespace

Invitation take_invitation() {
  const std::string text = os::take_variable(Invitation::kVariable).value_or("");
  if (const std::optional<Invitation> invitation = Invitation::parse(text)) return *invitation;
  throw Error(ErrorCode::kInvalidArgument,
              "this program is a ringstep worker: give its command to a pool, which starts it");
}

WorkerProcess::WorkerProcess(const Invitation& invitation) {
  os::close_handles_of_parent(invitation.handles());
  for (const os::RawHandle handle : invitation.handles()) os::stop_inheritance(handle);
  // These come first: they fail if the program has not kept the handles that it inherited.
  control_ = shm::Segment::open(os::Handle(invitation.control));
  caller_bell_ = shm::Segment::open(os::Handle(invitation.bell));
  control_.hide_from_forks();
  caller_bell_.hide_from_forks();
  lines_ = {os::Handle(invitation.sleep_line), os::Handle(invitation.wake_line)};
  data_file_ = os::Handle(invitation.data);
  kept_until_exit = new KeptUntilExit{os::Handle(invitation.stack)};
  stack_file_ = &kept_until_exit->stack_file;
  os::leave_interrupts_to(invitation.caller_id);
  os::survive_what_is_handled_by(invitation.caller_id);
  try {
    // On another thread, since the main one may be stuck in an env.
    os::when_process_ends(invitation.caller_id, os::Handle(invitation.caller), [] {
      orphaned.store(true, std::memory_order_relaxed);
      std::this_thread::sleep_for(kOrphanGrace);
      os::kill_own_family();
    });
  } catch (const os::Refused& refused) {
    // The caller shows this with the worker's death.
    os::write_at(*stack_file_, 0, std::as_bytes(std::span(std::string_view(refused.what()))));
    throw;
  }
}

void WorkerProcess::serve(EnvGroup& envs) {
  auto& control = control_.as<shm::Control>();
  auto& caller = caller_bell_.as<shm::CallerBell>();
  Worker worker(control, shm::Bell(caller.words, &lines_), data_file_, envs);
  const shm::Bell bell(control.worker_bell, &lines_);
  const auto ready = [&] { return worker.can_advance(); };
  shm::Waiter waiter(control.wait_policy.first_stage);
  const bool never_sleeps = control.wait_policy.never_sleeps;
  HomeCore home(control.wait_policy, waiter);
  bool starting = true;

  while (!worker.closed()) {
    if (never_sleeps) {
      while (!waiter.poll(ready) && !orphaned.load(std::memory_order_relaxed)) envs.idle();
    } else if (!waiter.spin_then_yield(ready)) {
      while (!ready() && !orphaned.load(std::memory_order_relaxed)) {
        bell.sleep(kLongestSleep, ready);
        if (!ready()) envs.idle();
      }
    }
    if (orphaned.load(std::memory_order_relaxed)) {
      worker.abandon();
      os::kill_own_family();
    }
    home.before_work();
    worker.advance();
    home.after_work();
    if (starting && worker.attached()) {
      starting = false;
      // After each call of a policy, the caller's OpenMP threads spin on the workers' cores. This
      // comes only now, since it keeps an env from choosing a scheduling policy.
      os::prefer_short_slices();
      if (envs.steps_on_own_threads()) home.pin();
    }
  }
}

}  // namespace ringstep::internal
