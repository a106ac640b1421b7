#include "shm/os/posix/process_table.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <sstream>
#include <thread>
#include <vector>

namespace ringstep::os {
namespace {

using namespace std::chrono_literals;

struct Status {
  char state = 0;
  pid_t parent = 0;
  uint64_t start_time = 0;
};

std::optional<Status> read_status(pid_t pid) {
  std::string line;
  std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/stat"), line, '\0');
  Status status;
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  if (!(fields >> status.state >> status.parent)) return std::nullopt;
  for (int field = 5; field < 22; ++field) fields >> line;
  fields >> status.start_time;
  return status;
}

std::vector<pid_t> all_processes() {
  std::vector<pid_t> pids;
  DIR* folder = opendir("/proc");
  if (folder == nullptr) return pids;
  while (const dirent* entry = readdir(folder)) {
    const auto pid = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
    if (pid > 0) pids.push_back(pid);
  }
  closedir(folder);
  return pids;
}

/// The id that was given out last; 0 if that is not known.
pid_t newest_process() {
  std::string skipped;
  pid_t pid = 0;
  std::ifstream("/proc/loadavg") >> skipped >> skipped >> skipped >> skipped >> pid;
  return pid;
}

/// Who started whom. A pool's workers are killed one after another, and reading all of /proc for
/// each would take quadratic time. So for a second, an update reads only the new processes.
class ProcessTree {
 public:
  void update() {
    const pid_t newest = newest_process();
    if (newest_ > 0 && newest >= newest_ && newest - newest_ < 1000 && Clock::now() < expiry_) {
      while (newest_ < newest) add(++newest_);
      return;
    }
    children_.clear();
    for (const pid_t pid : all_processes()) add(pid);
    newest_ = children_.empty() ? 0 : newest;
    expiry_ = Clock::now() + 1s;
  }

  /// Each is checked again, since its id may have gone to a stranger.
  std::set<pid_t> descendants_of(pid_t root) const {
    std::set<pid_t> found;
    for (std::vector<pid_t> parents{root}; !parents.empty();) {
      const auto [begin, end] = children_.equal_range(parents.back());
      parents.pop_back();
      for (auto entry = begin; entry != end; ++entry) {
        const auto [parent, child] = *entry;
        if (child == root || read_status(child).value_or(Status{}).parent != parent) continue;
        if (found.insert(child).second) parents.push_back(child);
      }
    }
    return found;
  }

 private:
  void add(pid_t pid) {
    if (const auto status = read_status(pid)) children_.emplace(status->parent, pid);
  }

  std::multimap<pid_t, pid_t> children_;
  pid_t newest_ = 0;
  Time expiry_{};
};

/// Whether this process has such a child, even one that has ended.
bool has_child(idtype_t kind, pid_t pid) {
  siginfo_t status{};
  return waitid(kind, pid, &status, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

}  // namespace

uint64_t start_time_of(pid_t pid) { return read_status(pid).value_or(Status{}).start_time; }

bool is_running(pid_t pid, uint64_t start_time) {
  if (kill(pid, 0) != 0 && errno == ESRCH) return false;
  const std::optional<Status> status = read_status(pid);
  return !status || (status->state != 'Z' && (start_time == 0 || status->start_time == start_time));
}

bool group_is_running(pid_t group) {
  // In a container, process 1 may never reap the zombies that it inherits.
  return kill(-group, 0) == 0 && std::ranges::any_of(all_processes(), [&](pid_t pid) {
           return getpgid(pid) == group && is_running(pid);
         });
}

Handle open_process(pid_t pid) {
  constexpr long kPidfdOpen = 434;
  try {
    return Handle(static_cast<int>(syscall(kPidfdOpen, pid, 0)));
  } catch (const Refused&) {
    return {};  // The only free descriptor was that of a standard stream.
  }
}

CoreTimes core_times_of(pid_t pid) {
  int64_t running = 0;
  int64_t queued = 0;
  std::ifstream("/proc/" + std::to_string(pid) + "/schedstat") >> running >> queued;
  return {std::chrono::nanoseconds(running), std::chrono::nanoseconds(queued)};
}

uint64_t signals_handled_by(pid_t pid) {
  std::array<char, 32> path{"/proc/"};
  std::ranges::copy("/status", std::to_chars(&path[6], &path[20], pid).ptr);
  std::array<char, 8192> buffer{};
  const int file = open(path.data(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  const std::string_view text(buffer.data(),
                              std::max<ssize_t>(read(file, buffer.data(), buffer.size()), 0));
  close(file);
  uint64_t handled = 0;
  for (const std::string_view key : {"SigIgn:\t", "SigCgt:\t"}) {
    uint64_t mask = 0;
    if (const size_t at = text.find(key); at != std::string_view::npos) {
      std::from_chars(text.data() + at + key.size(), text.data() + text.size(), mask, 16);
    }
    handled |= mask;
  }
  return handled;
}

void kill_family(pid_t root) {
  // Whoever needs the tree takes it from here, so it needs no lock, and is never destroyed at exit.
  static std::atomic<ProcessTree*> spare{nullptr};
  std::unique_ptr<ProcessTree> tree(spare.exchange(nullptr));
  if (!tree) tree = std::make_unique<ProcessTree>();
  tree->update();
  for (const pid_t pid : tree->descendants_of(root)) kill(pid, SIGKILL);
  delete spare.exchange(tree.release());
  kill(-root, SIGKILL);
  kill(root, SIGKILL);
}

bool kill_own_descendants() {
  if (!has_child(P_ALL, 0)) return true;
  // The children of those that are killed become this process's, for the next round.
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) return false;
  const Time deadline = Clock::now() + 500ms;
  while (has_child(P_ALL, 0)) {
    std::vector<pid_t> children = all_processes();
    std::erase_if(children, [](pid_t pid) { return !has_child(P_PID, pid); });
    for (const pid_t child : children) kill(child, SIGKILL);
    for (const pid_t child : children) {
      while (waitpid(child, nullptr, WNOHANG | __WALL) == 0 && Clock::now() < deadline) {
        std::this_thread::sleep_for(2ms);
      }
    }
    if (children.empty() || Clock::now() >= deadline) break;
  }
  return !has_child(P_ALL, 0);
}

}  // namespace ringstep::os
