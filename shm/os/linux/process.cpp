#include "shm/os/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

namespace ringstep::internal {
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

struct Status {
  char state = 0;
  pid_t parent = 0;
};

std::optional<Status> read_status(pid_t pid) {
  std::string line;
  std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/stat"), line, '\0');
  Status status;
  if (std::istringstream(line.substr(line.rfind(')') + 1)) >> status.state >> status.parent) {
    return status;
  }
  return std::nullopt;
}

std::multimap<pid_t, pid_t> children_by_parent() {
  std::multimap<pid_t, pid_t> children;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    pid_t pid = 0;
    if (!(std::istringstream(entry->path().filename().string()) >> pid)) continue;
    if (const auto status = read_status(pid)) children.emplace(status->parent, pid);
  }
  return children;
}

}  // namespace

Process::Process(const std::vector<std::string>& command,
                 const std::vector<std::string>& environment, const std::string& directory,
                 std::span<const int> inherited) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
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
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

  const int error = posix_spawnp(&pid_, command.front().c_str(), &actions, &attributes,
                                 pointers(command).data(), pointers(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) shm::refuse("start the worker " + command.front(), error);
  handle_ = open_process(pid_);
}

bool Process::look_at_status() {
  // It stays a zombie until kill(), so that its pid and its group's cannot go to a stranger.
  siginfo_t status{};
  if (waitid(P_PID, pid_, &status, WEXITED | WNOHANG | WNOWAIT) != 0) {
    if (errno != ECHILD) return false;
    fate_ = "ended (other code took its exit status)";
    reaped_ = true;
  } else if (status.si_pid == 0) {
    return false;
  } else if (status.si_code == CLD_EXITED) {
    fate_ = "exited with code " + std::to_string(status.si_status);
  } else {
    fate_ = "was killed by " + signal_name(status.si_status);
  }
  return true;
}

bool Process::ended(shm::Duration limit) {
  const shm::Time deadline = shm::Clock::now() + limit;
  while (fate_.empty() && !look_at_status()) {
    const shm::Duration left = deadline - shm::Clock::now();
    if (left <= 0s) return false;
    becomes_readable(handle_.get(), handle_ ? left : std::min<shm::Duration>(left, 1ms));
  }
  return true;
}

void Process::signal(int number) {
  if (!ended()) ::kill(pid_, number);
}

void Process::kill() {
  if (pid_ < 0) return;
  if (!ended()) {
    kill_family(pid_);
  } else if (!reaped_) {
    ::kill(-pid_, SIGKILL);
  }
  // A process in an uninterruptible call may outlast even SIGKILL. Better a zombie than a hang.
  if (!reaped_ && ended(2s) && !reaped_) waitpid(pid_, nullptr, 0);
  reaped_ = true;
  if (fate_.empty()) fate_ = "was killed by SIGKILL";
  handle_ = {};
}

shm::Descriptor open_process(pid_t pid) {
  constexpr long kPidfdOpen = 434;
  return shm::Descriptor(static_cast<int>(syscall(kPidfdOpen, pid, 0)));
}

bool is_running(pid_t pid) {
  if (kill(pid, 0) != 0 && errno == ESRCH) return false;
  return read_status(pid).value_or(Status{}).state != 'Z';
}

bool becomes_readable(int fd, shm::Duration limit) {
  pollfd request{fd, POLLIN, 0};
  const auto ms = std::chrono::ceil<std::chrono::milliseconds>(std::min<shm::Duration>(limit, 1h));
  return poll(&request, 1, static_cast<int>(ms.count())) > 0 && (request.revents & POLLIN) != 0;
}

void kill_family(pid_t root) {
  const std::multimap<pid_t, pid_t> children = children_by_parent();
  std::vector<pid_t> family{root};
  for (size_t i = 0; i < family.size() && family.size() <= children.size(); ++i) {
    const auto [begin, end] = children.equal_range(family[i]);
    for (auto child = begin; child != end; ++child) family.push_back(child->second);
  }
  for (const pid_t pid : std::span(family).subspan(1)) kill(pid, SIGKILL);
  kill(-root, SIGKILL);
  kill(root, SIGKILL);
}

std::string read_new_text(const shm::Descriptor& file, off_t& offset) {
  constexpr off_t kMost = 16384;
  struct stat status{};
  if (fstat(file.get(), &status) != 0 || status.st_size <= offset) return {};
  const off_t start = std::max(std::exchange(offset, status.st_size), status.st_size - kMost);
  std::string text(status.st_size - start, 0);
  text.resize(std::max<ssize_t>(pread(file.get(), text.data(), text.size(), start), 0));
  return text;
}

}  // namespace ringstep::internal
