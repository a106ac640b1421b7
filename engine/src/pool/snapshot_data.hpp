#pragma once

#include <filesystem>
#include <memory>

#include "protocol/saved_state.hpp"
#include "ringstep/engine/autoreset_mode.hpp"
#include "supervise/recovery_seeds.hpp"

namespace ringstep::internal {

/// What is behind a Snapshot. It never changes.
struct SnapshotData {
  std::shared_ptr<const void> owner;  // of the bytes that `states` borrows
  StateList states;                   // not empty
  uint32_t pool_size;
  AutoresetMode mode;
  std::optional<RecoverySeeds> recovery;  // Version 1 has none.
  std::string callers_part;               // what the caller's binding has added
};
using SnapshotPointer = std::shared_ptr<const SnapshotData>;

// The file, which docs/snapshots.md describes. `name` is for messages. Bytes that are no sound
// snapshot throw Error (kInvalidArgument), and the system's failures std::system_error.
std::string snapshot_to_bytes(const SnapshotData& snapshot);
SnapshotPointer snapshot_from_bytes(std::string bytes, const std::string& name);
void save_snapshot(const SnapshotData& snapshot, const std::filesystem::path& path);
SnapshotPointer load_snapshot(const std::filesystem::path& path);

}  // namespace ringstep::internal
