// Starting, watching and ending other processes.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shm/os/clock.hpp"
#include "shm/os/handle.hpp"

namespace ringstep::os {

/// How long in all a process's main thread has had a core, and has waited for one.
struct CoreTimes {
  Duration running{}, queued{};
};

/// A process that is killed, with its descendants, when this is destroyed.
class Process {
 public:
  virtual ~Process() = default;

  virtual int id() const = 0;
  /// Waits up to `limit` for it to end, and says whether it has. A spawned one that is stopped for
  /// using the terminal is lent the terminal here, or killed if that cannot be done.
  virtual bool ended(Duration limit) = 0;
  /// Once it has ended: "was killed by SIGSEGV", "was killed by STATUS_ACCESS_VIOLATION",
  /// "exited with code 3".
  virtual std::string fate() const = 0;
  /// Once it has ended: whether it exited with code 0, and left processes running that kill() would
  /// end.
  virtual bool has_left_children() { return false; }
  /// Zeros where the system does not say.
  virtual CoreTimes core_times() const = 0;
  /// Sends it stack_signal().
  virtual void request_stack() = 0;
  /// Kills what is left of it and of its descendants.
  virtual void kill() = 0;
};

struct Program {
  std::vector<std::string> command;
  std::vector<std::string> environment;  // NAME=value
  std::string directory;
  std::string file;  // to run; if it is empty, the command's first word is looked up in PATH
  std::vector<RawHandle> withheld;  // from inheritable_handles()
  std::string note;                 // for the end of its fate()
};

/// Starts a child in a process group of its own, which the terminal's Ctrl-C does not reach. It
/// gets this process's output streams, or /dev/null for one that is closed. Throws Refused.
std::unique_ptr<Process> spawn(const Program& program, std::span<const RawHandle> inherited);

/// The absolute path of what spawn() would run; empty if there is no such file.
std::string find_program(const Program& program);

/// Asks whoever started a process, which has ended, for its exit code or the negative of its
/// signal. It may be called more than once, and must not throw.
using CollectStatus = std::function<std::optional<int>()>;

/// Takes charge of a process that other code started. Its exit status is left for that code.
std::unique_ptr<Process> adopt(int id, CollectStatus collect = [] { return std::nullopt; });

/// The signal at which a Python worker prints its stack. Other programs ignore it by default.
/// Windows has none, and gives 0.
int stack_signal();

}  // namespace ringstep::os
