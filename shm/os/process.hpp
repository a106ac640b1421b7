// Starting, watching and ending processes: the engine's system calls.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shm/os/handle.hpp"

namespace ringstep::internal {

/// Asks a Python worker for its stack. Its default action is none, so others come to no harm.
inline constexpr int kStackSignal = SIGURG;

/// A child in a process group of its own, which the terminal's Ctrl-C does not reach. It is killed
/// with its descendants when this is destroyed.
class Process {
 public:
  /// Looks `command[0]` up in PATH. Throws shm::Refused.
  Process(const std::vector<std::string>& command, const std::vector<std::string>& environment,
          const std::string& directory, std::span<const int> inherited);
  Process(const Process&) = delete;
  ~Process() { kill(); }

  pid_t pid() const { return pid_; }
  /// Waits up to `limit` for it to end, and says whether it has.
  bool ended(shm::Duration limit = {});
  /// Once it has ended: "was killed by SIGSEGV", "exited with code 3".
  const std::string& fate() const { return fate_; }
  void signal(int number);
  /// Kills what is left of it and of its descendants, and reaps it.
  void kill();

 private:
  bool look_at_status();

  pid_t pid_ = -1;
  shm::Descriptor handle_;
  std::string fate_;
  bool reaped_ = false;
};

/// A descriptor that becomes readable when the process ends; empty where pidfds are not allowed.
shm::Descriptor open_process(pid_t pid);

/// Whether there is such a process, other than a zombie.
bool is_running(pid_t pid);

/// Whether `fd` becomes readable within `limit`. With -1 it only sleeps.
bool becomes_readable(int fd, shm::Duration limit);

/// Kills the descendants of `root`, in whatever group or session, and then its own group.
void kill_family(pid_t root);

/// The end of what was written to a file from `offset` on, which it advances.
std::string read_new_text(const shm::Descriptor& file, off_t& offset);

}  // namespace ringstep::internal
