#include "shm/os/posix/terminal.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "shm/os/handle.hpp"

namespace ringstep::os {
namespace {

using namespace std::chrono_literals;

/// A loan that was too short is simply followed by another.
constexpr auto kLoan = 10ms;

/// The signal that has stopped the child, or 0.
int stop_signal(pid_t child) {
  siginfo_t status{};
  waitid(P_PID, child, &status, WSTOPPED | WNOHANG | WNOWAIT);
  return status.si_pid != 0 && status.si_code == CLD_STOPPED ? status.si_status : 0;
}

bool lend(const Handle& terminal, pid_t child) {
  if (tcgetpgrp(terminal.get()) != getpgrp()) return false;
  // Otherwise taking the terminal back, from the background, would stop this process.
  sigset_t blocked;
  sigset_t before;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGTTOU);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  tcsetpgrp(terminal.get(), child);
  kill(-child, SIGCONT);
  std::this_thread::sleep_for(kLoan);
  if (tcgetpgrp(terminal.get()) == child) tcsetpgrp(terminal.get(), getpgrp());
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (stop_signal(child) == SIGTSTP) {  // Ctrl-Z, which was meant for this process's job
    kill(-child, SIGCONT);
    kill(0, SIGTSTP);
  }
  return true;
}

}  // namespace

bool waits_for_terminal(pid_t child) {
  const int signal = stop_signal(child);
  return signal == SIGTTIN || signal == SIGTTOU;
}

bool lend_terminal(pid_t child) {
  const Handle terminal(open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  // While another thread lends it, this process would seem to be in the background.
  static std::atomic<pid_t> lender{0};
  if (lender.exchange(getpid()) == getpid()) return true;
  const bool lent = lend(terminal, child);
  lender = 0;
  return lent;
}

}  // namespace ringstep::os
