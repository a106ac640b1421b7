#include "shm/os/linux/process_table.hpp"

#include <poll.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <span>
#include <sstream>
#include <vector>

namespace ringstep::os {
namespace {

using namespace std::chrono_literals;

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

bool is_running(pid_t pid) {
  if (kill(pid, 0) != 0 && errno == ESRCH) return false;
  return read_status(pid).value_or(Status{}).state != 'Z';
}

bool becomes_readable(int fd, Duration limit) {
  pollfd request{fd, POLLIN, 0};
  const auto ms = std::chrono::ceil<std::chrono::milliseconds>(std::min<Duration>(limit, 1h));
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

}  // namespace ringstep::os
