// A worker's answers to the commands that are about the states of its envs. `states` is null for
// envs without snapshots, each of which then fails.
#pragma once

#include "worker/autoreset.hpp"
#include "worker/command_rows.hpp"

namespace ringstep::internal {

/// kSave. The shared argument is the binding's context. It replies with StateLists, and with a
/// failure for each env that cannot be saved. Each attachment is in the first list that needs it.
void save_states(const CommandRows& rows, EnvStates* states, const Autoreset& autoreset,
                 Reporter& reporter, std::string& reply);

/// kCheck. The shared argument is the context and then each kind in the snapshot, as values. A
/// row's seed is the index of its kind, or none for the first. Its own argument is its SavedRow,
/// if the envs' checks_states() is true. It replies only with failures.
void check_states(const CommandRows& rows, EnvStates* states, Reporter& reporter);

/// kAdopt. The shared argument is the context, and a row's own is its SavedRow. It replies only
/// with failures.
void adopt_states(const CommandRows& rows, EnvStates* states, Reporter& reporter);

/// After a call with this serial, sends what a replacement will need if the call has changed the
/// env: its state, or else the name of the call. `row` is the env's number in the pool.
void report_change(uint32_t env, uint32_t row, uint16_t serial, EnvGroup& envs, Reporter& reporter);

}  // namespace ringstep::internal
