#include "shm/os/process.hpp"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <map>

#include "shm/os/posix/process_table.hpp"
#include "shm/os/posix/start_child.hpp"
#include "shm/os/posix/terminal.hpp"

namespace ringstep::os {
namespace {

using namespace std::chrono_literals;

std::string signal_name(int number) {
  static const std::map<int, const char*> names = {
      {SIGHUP, "SIGHUP"},   {SIGINT, "SIGINT"},   {SIGQUIT, "SIGQUIT"}, {SIGILL, "SIGILL"},
      {SIGTRAP, "SIGTRAP"}, {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
      {SIGKILL, "SIGKILL"}, {SIGUSR1, "SIGUSR1"}, {SIGSEGV, "SIGSEGV"}, {SIGUSR2, "SIGUSR2"},
      {SIGPIPE, "SIGPIPE"}, {SIGALRM, "SIGALRM"}, {SIGTERM, "SIGTERM"}, {SIGXCPU, "SIGXCPU"},
      {SIGXFSZ, "SIGXFSZ"}, {SIGSYS, "SIGSYS"}};
  const auto found = names.find(number);
  return found != names.end() ? found->second : "signal " + std::to_string(number);
}

std::string describe_status(int status) {
  return status >= 0 ? "exited with code " + std::to_string(status)
                     : "was killed by " + signal_name(-status);
}

/// macOS reports a stopped child too, whatever waitid was asked for.
bool has_ended(const siginfo_t& status) {
  return status.si_code == CLD_EXITED || status.si_code == CLD_KILLED ||
         status.si_code == CLD_DUMPED;
}

/// With -1 it only sleeps.
void wait_until_readable(int fd, Duration limit) {
  pollfd request{fd, POLLIN, 0};
  const auto ms = std::chrono::ceil<std::chrono::milliseconds>(std::min<Duration>(limit, 1h));
  poll(&request, 1, static_cast<int>(ms.count()));
}

class PosixProcess final : public Process {
 public:
  /// `collect` is empty for a child that spawn() started.
  PosixProcess(pid_t pid, CollectStatus collect, std::string note = {})
      : pid_(pid),
        collect_(std::move(collect)),
        start_time_(collect_ ? start_time_of(pid) : 0),
        note_(std::move(note)) {}
  ~PosixProcess() override { kill(); }

  int id() const override { return pid_; }
  std::string fate() const override { return fate_ + note_; }

  bool ended(Duration limit) override {
    if (fate_.empty() && !collect_ && waits_for_terminal(pid_) && !lend_terminal(pid_)) {
      kill();
      fate_ =
          "was stopped for using the terminal while the job is in the background (run it in the "
          "foreground, or give the env what it asks for in another way)";
    }
    return wait(limit);
  }

  bool has_left_children() override {
    if (!succeeded_ || !owns_group_) return false;
    // Its zombie would count as a member. The id stays the group's for as long as that has any.
    reap();
    return owns_group_ = group_is_running(pid_);
  }

  CoreTimes core_times() const override { return core_times_of(pid_); }

  void request_stack() override {
    if (!wait(0s)) ::kill(pid_, stack_signal());
  }

  void kill() override {
    if (!wait(0s)) {
      kill_family(pid_);
      // A process in an uninterruptible call may outlast even SIGKILL. Better a zombie than a hang.
      if (!wait(2s)) fate_ = "was killed by SIGKILL";
    } else if (owns_group_) {
      ::kill(-pid_, SIGKILL);
    }
    owns_group_ = false;
    reap();
    if (collect_) collect_();
  }

 private:
  void reap() {
    if (std::exchange(ours_to_reap_, false)) waitpid(pid_, nullptr, WNOHANG);
  }

  bool wait(Duration limit) {
    const Time deadline = Clock::now() + limit;
    while (fate_.empty() && !read_fate()) {
      const Duration left = deadline - Clock::now();
      if (left <= 0s) return false;
      // Opened only now: with one kept for each worker, fewer workers would fit under `ulimit -n`.
      const Handle pidfd = open_process(pid_);
      wait_until_readable(pidfd.get(), pidfd ? left : std::min<Duration>(left, 1ms));
    }
    return true;
  }

  bool read_fate() {
    // It stays a zombie until kill(), so that its pid and its group's cannot go to a stranger.
    siginfo_t status{};
    if (waitid(P_PID, pid_, &status, WEXITED | WNOHANG | WNOWAIT) != 0) {
      if (errno != ECHILD) return false;
      // An adopted process may be alive and another's child.
      if (collect_ && is_running(pid_, start_time_)) return false;
      const std::optional<int> code = collect_ ? collect_() : std::nullopt;
      fate_ = code ? describe_status(*code) : "ended (other code took its exit status)";
      // As when SIGCHLD is ignored. What is left of its group is ours unless the id is in new use.
      if (std::exchange(ours_to_reap_, false) && !is_running(pid_)) ::kill(-pid_, SIGKILL);
      owns_group_ = false;
    } else if (status.si_pid == 0 || !has_ended(status)) {
      return false;
    } else {
      const int code = status.si_code == CLD_EXITED ? status.si_status : -status.si_status;
      fate_ = describe_status(code);
      succeeded_ = code == 0;
    }
    return true;
  }

  pid_t pid_;
  CollectStatus collect_;
  bool ours_to_reap_ = !collect_;
  bool owns_group_ = !collect_;
  bool succeeded_ = false;
  uint64_t start_time_;
  std::string fate_, note_;
};

}  // namespace

std::unique_ptr<Process> spawn(const Program& program, std::span<const RawHandle> inherited) {
  return std::make_unique<PosixProcess>(start_child(program, inherited), nullptr, program.note);
}

std::unique_ptr<Process> adopt(int id, CollectStatus collect) {
  return std::make_unique<PosixProcess>(id, std::move(collect));
}

int stack_signal() { return SIGURG; }

}  // namespace ringstep::os
