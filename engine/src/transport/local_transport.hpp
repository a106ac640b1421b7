// Workers on this machine, reached through shared memory.
#pragma once

#include "protocol/invitation.hpp"
#include "shm/os/held_path.hpp"
#include "transport/transport.hpp"
#include "worker/env_group.hpp"
#include "worker/policy.hpp"

namespace ringstep::internal {

/// Starts the process for these envs, which gives the invitation to a WorkerProcess. Throws
/// os::Refused. This is spawner(), or a binding's own way to start a process followed by os::adopt.
using StartProcess = std::function<std::unique_ptr<os::Process>(const Invitation&, Range envs)>;

/// How a replacement for a worker gets a file that the command names.
enum class Keep : uint8_t {
  kNothing,  // It finds what the path names by then. For an interpreter, which is more than a file.
  kProgram,  // It runs the very file that the first workers ran, even if that was removed.
  kProgramAndArgument,  // So too with the file that the first argument names.
};

/// Spawns a program, in the directory and environment that the caller has now, so that a
/// replacement starts as the first worker did. Throws Error (kInvalidArgument) for no command.
/// It also gets the `variables` (NAME=value) and the `handles`, which must stay open. Each copy of
/// the result is for one pool.
StartProcess spawner(std::vector<std::string> command, Keep keep = Keep::kProgram,
                     const std::vector<std::string>& variables = {},
                     const std::vector<os::RawHandle>& handles = {});

/// The directory in which a pool's workers start, wherever it goes.
class WorkingDirectory {
 public:
  /// `path` is empty for a current directory that has been removed.
  explicit WorkingDirectory(const std::string& path) : held_(path.empty() ? "." : path) {}

  /// Follows a rename. If it was removed, a new one at its path takes its place. Without that, a
  /// worker starts in the removed one, where the others are, and so writes nothing elsewhere.
  std::string locate();
  const os::HeldPath& held() const { return held_; }

 private:
  os::HeldPath held_;
};

struct WorkerProgram {
  StartProcess start;
  /// Makes the envs for `num_workers=0`; empty if they need a process of their own.
  std::function<std::unique_ptr<EnvGroup>()> make_group;
  /// For Launch::env_step, from the encoded config; empty if nothing is known.
  std::function<std::optional<Seconds>(std::string_view config)> env_step;
  /// For rollouts with a policy, if the envs have no process of their own; may be empty.
  MakePolicy make_policy;
};

/// With 0 `workers`, one worker loop runs in the caller. Throws Error and os::Refused.
std::unique_ptr<Transport> local_transport(const WorkerProgram& program, Range envs,
                                           uint32_t workers);

/// For Launch::make_transport.
inline auto on_this_machine(WorkerProgram program) {
  return [program = std::move(program)](uint32_t envs, uint32_t workers) {
    return local_transport(program, {0, envs}, workers);
  };
}

}  // namespace ringstep::internal
