// The part of this_process.hpp that is about signals.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "shm/os/posix/process_table.hpp"
#include "shm/os/process.hpp"
#include "shm/os/this_process.hpp"

namespace ringstep::os {
namespace {

// These are set before the handler is installed.
pid_t survivor = 0;
pid_t leader = 0;
uint64_t handled_at_first = 0;

bool is_among(int number, uint64_t mask) { return (mask >> (number - 1) & 1) != 0; }

bool may_come_to_a_job(int number) {
#ifdef SIGRTMIN
  // Some libraries look for a real-time signal without a handler, so take only those in use.
  if (number >= SIGRTMIN) return is_among(number, handled_at_first);
#endif
#ifdef SIGPWR
  if (number == SIGPWR) return true;
#endif
  constexpr std::array kUsual{SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGXCPU};
  return std::ranges::count(kUsual, number) != 0;
}

void survive_if_handled(int number, siginfo_t* about, void* /*unused*/) {
  const int error = errno;
  const bool sent =
      (about->si_code == SI_USER || about->si_code == SI_QUEUE) && about->si_pid != getpid();
  // The leader may have added its handler since, or removed it at this very signal. A forked child
  // inherits this handler, and must end as usual when its parent tells it to.
  if (!sent || getpid() != survivor ||
      !is_among(number, handled_at_first | signals_handled_by(leader))) {
    signal(number, SIG_DFL);
    raise(number);
  }
  errno = error;
}

pid_t interrupts_owner = 0;

/// The terminal's Ctrl-C comes to a worker's own group only while that has been lent the terminal.
void pass_on_interrupt(int number, siginfo_t* about, void* /*unused*/) {
  const int error = errno;
  const bool from_terminal = about->si_code != SI_USER && about->si_pid == 0;
  const pid_t group = from_terminal ? getpgid(interrupts_owner) : -1;
  if (getpid() == survivor && group > 1 && group != getpgrp()) kill(-group, number);
  errno = error;
}

bool has_terminal() {
  return static_cast<bool>(Handle(open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC)));
}

const Handle* stack_file = nullptr;
std::array<void (*)(int), NSIG> stack_handlers{};

void write_stack_if_safe(int number) {
  const int error = errno;
  if (stack_file->intact()) {
    // The file may have reached `ulimit -f`.
    struct sigaction ignore{};
    struct sigaction before{};
    ignore.sa_handler = SIG_IGN;
    sigaction(SIGXFSZ, &ignore, &before);
    stack_handlers[number](number);
    sigaction(SIGXFSZ, &before, nullptr);
  } else if (number != stack_signal()) {
    signal(number, SIG_DFL);
    raise(number);
  }
  errno = error;
}

}  // namespace

void leave_interrupts_to(int id) {
  survivor = getpid();
  interrupts_owner = id;
  // Unlike SIG_IGN, a handler is not passed on to the programs that this one starts.
  struct sigaction action{};
  action.sa_sigaction = &pass_on_interrupt;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  // In the background this stops whoever sets the terminal's modes, or prints under `stty tostop`.
  // Those programs need it ignored too.
  if (getpgrp() != getpgid(id) && has_terminal()) signal(SIGTTOU, SIG_IGN);
}

void restore_write_signals_for_children() {
  for (const int number : {SIGPIPE, SIGXFSZ}) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler != SIG_IGN) continue;
    action.sa_handler = [](int) {};
    action.sa_flags = SA_RESTART;
    sigaction(number, &action, nullptr);
  }
}

void guard_stack_handlers(const Handle& file) {
  stack_file = &file;
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, stack_signal()}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    const auto handler = action.sa_handler;
    // A fork of a worker has the guard already.
    if ((action.sa_flags & SA_SIGINFO) != 0 || handler == SIG_DFL || handler == SIG_IGN ||
        handler == &write_stack_if_safe) {
      continue;
    }
    stack_handlers[number] = std::exchange(action.sa_handler, &write_stack_if_safe);
    sigaction(number, &action, nullptr);
  }
  // A fork has the mask of the thread that made it.
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, stack_signal());
  pthread_sigmask(SIG_UNBLOCK, &wanted, nullptr);
}

void survive_what_is_handled_by(int id) {
  survivor = getpid();
  leader = id;
  handled_at_first = signals_handled_by(leader);
  for (int number = 1; number <= std::min(NSIG - 1, 64); ++number) {
    struct sigaction action{};
    if (!may_come_to_a_job(number) || sigaction(number, nullptr, &action) != 0 ||
        action.sa_handler != SIG_DFL) {
      continue;
    }
    action.sa_sigaction = &survive_if_handled;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(number, &action, nullptr);
  }
}

}  // namespace ringstep::os
