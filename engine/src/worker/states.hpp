// A worker's answers to kSave and kCheck. Neither changes an env.
#pragma once

#include "worker/autoreset.hpp"
#include "worker/command_rows.hpp"

namespace ringstep::internal {

/// The shared argument is the binding's context. It replies with StateLists, and with a failure for
/// each env that cannot be saved.
void save_states(const CommandRows& rows, EnvGroup& envs, const Autoreset& autoreset,
                 Reporter& reporter, std::string& reply);

/// The shared argument is the context and then each kind in the snapshot, as values. A row's own is
/// the index of its kind, as a uint32, and then its SavedRow unless it is native; or nothing for a
/// native env of the first kind. It replies only with failures.
void check_states(const CommandRows& rows, EnvGroup& envs, Reporter& reporter);

}  // namespace ringstep::internal
