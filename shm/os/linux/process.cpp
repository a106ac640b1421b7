#include "shm/os/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "shm/os/linux/process_table.hpp"
#include "shm/os/linux/terminal.hpp"

namespace ringstep::os {
namespace {

using namespace std::chrono_literals;

std::vector<char*> pointers(const std::vector<std::string>& strings) {
  std::vector<char*> array;
  array.reserve(strings.size() + 1);
  for (const std::string& text : strings) array.push_back(const_cast<char*>(text.c_str()));
  array.push_back(nullptr);
  return array;
}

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

/// It becomes readable when the process ends. Empty where that is not allowed.
Handle open_process(int id) {
  constexpr long kPidfdOpen = 434;
  return Handle(static_cast<int>(syscall(kPidfdOpen, id, 0)));
}

class LinuxProcess final : public Process {
 public:
  /// `collect` is empty for a child that spawn() started.
  LinuxProcess(pid_t pid, CollectStatus collect, std::string note = {})
      : pid_(pid),
        collect_(std::move(collect)),
        pidfd_(open_process(pid)),
        note_(std::move(note)) {}
  ~LinuxProcess() override { kill(); }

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

  CoreTimes core_times() const override {
    int64_t running = 0;
    int64_t queued = 0;
    std::ifstream("/proc/" + std::to_string(pid_) + "/schedstat") >> running >> queued;
    return {std::chrono::nanoseconds(running), std::chrono::nanoseconds(queued)};
  }

  void request_stack() override {
    if (!wait(0s)) ::kill(pid_, stack_signal());
  }

  void kill() override {
    if (!wait(0s)) {
      kill_family(pid_);
      // A process in an uninterruptible call may outlast even SIGKILL. Better a zombie than a hang.
      if (!wait(2s)) fate_ = "was killed by SIGKILL";
    } else if (ours_to_reap_) {
      ::kill(-pid_, SIGKILL);
    }
    if (std::exchange(ours_to_reap_, false)) waitpid(pid_, nullptr, WNOHANG);
    if (collect_) collect_();
    pidfd_ = {};
  }

 private:
  bool wait(Duration limit) {
    const Time deadline = Clock::now() + limit;
    while (fate_.empty() && !read_fate()) {
      const Duration left = deadline - Clock::now();
      if (left <= 0s) return false;
      if (!pidfd_.intact()) pidfd_ = {};
      becomes_readable(pidfd_.get(), pidfd_ ? left : std::min<Duration>(left, 1ms));
    }
    return true;
  }

  bool read_fate() {
    // It stays a zombie until kill(), so that its pid and its group's cannot go to a stranger.
    siginfo_t status{};
    if (waitid(P_PID, pid_, &status, WEXITED | WNOHANG | WNOWAIT) != 0) {
      if (errno != ECHILD) return false;
      // An adopted process may be alive and another's child.
      if (collect_ && (pidfd_.intact() ? !becomes_readable(pidfd_.get(), 0s) : is_running(pid_))) {
        return false;
      }
      const std::optional<int> code = collect_ ? collect_() : std::nullopt;
      fate_ = code ? describe_status(*code) : "ended (other code took its exit status)";
      // As when SIGCHLD is ignored. What is left of its group is ours unless the id is in new use.
      if (std::exchange(ours_to_reap_, false) && !is_running(pid_)) ::kill(-pid_, SIGKILL);
    } else if (status.si_pid == 0) {
      return false;
    } else {
      fate_ = describe_status(status.si_code == CLD_EXITED ? status.si_status : -status.si_status);
    }
    return true;
  }

  pid_t pid_;
  CollectStatus collect_;
  bool ours_to_reap_ = !collect_;
  Handle pidfd_;
  std::string fate_, note_;
};

}  // namespace

std::unique_ptr<Process> spawn(const Program& program, std::span<const RawHandle> inherited) {
  const auto& [command, environment, directory, file, withheld, note] = program;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // Otherwise the first file that the child opens would get its prints.
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) != 0) {
      posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_WRONLY, 0);
    }
  }
  // What takes their place can be neither read nor written. A number that was merely closed would
  // go to another file, which an env that has been told the number would then write to.
  for (const int fd : withheld) {
    if (std::ranges::count(inherited, fd) != 0) continue;
    posix_spawn_file_actions_addopen(&actions, fd, "/", O_PATH, 0);
  }
  if (!directory.empty()) posix_spawn_file_actions_addchdir_np(&actions, directory.c_str());
  // Duplicating a descriptor onto itself clears its close-on-exec flag, in the child alone.
  for (const int fd : inherited) {
    if (fd >= 0) posix_spawn_file_actions_adddup2(&actions, fd, fd);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  // glibc would leave its own two signals ignored. They are those that sigdelset refuses to touch.
  sigset_t reserved;
  std::memset(&reserved, 0xFF, sizeof reserved);
  for (int number = 1; number < NSIG; ++number) sigdelset(&reserved, number);
  posix_spawnattr_setsigdefault(&attributes, &reserved);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t pid = -1;
  const int error =
      posix_spawnp(&pid, (file.empty() ? command.front() : file).c_str(), &actions, &attributes,
                   pointers(command).data(), pointers(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) refuse("start the worker " + command.front(), error);
  return std::make_unique<LinuxProcess>(pid, nullptr, note);
}

std::string find_program(const Program& program) {
  const std::string& name = program.command.front();
  std::string folders = "/bin:/usr/bin";
  for (const std::string& variable : program.environment) {
    if (variable.starts_with("PATH=")) folders = variable.substr(5);
  }
  // An empty folder is the working directory, from which a name with a slash starts too.
  std::istringstream list(name.find('/') == std::string::npos ? folders + ':' : ":");
  std::error_code ignored;
  for (std::string folder; std::getline(list, folder, ':');) {
    const auto path = std::filesystem::path(program.directory) / folder / name;
    if (std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0) {
      return std::filesystem::absolute(path, ignored).string();
    }
  }
  return {};
}

std::unique_ptr<Process> adopt(int id, CollectStatus collect) {
  return std::make_unique<LinuxProcess>(id, std::move(collect));
}

int stack_signal() { return SIGURG; }

}  // namespace ringstep::os
