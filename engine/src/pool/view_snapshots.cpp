#include "pool/view.hpp"

namespace ringstep::internal {
namespace {

[[noreturn]] void refuse_restore(const std::string& why, std::optional<uint32_t> env = {}) {
  throw Error(ErrorCode::kInvalidArgument, why, env);
}

const char* mode_name(AutoresetMode mode) {
  if (mode == AutoresetMode::kNextStep) return "NextStep";
  return mode == AutoresetMode::kSameStep ? "SameStep" : "Disabled";
}

/// Puts the workers' replies into the order of `rows`.
StateList join_replies(const Calls::Replies& replies, const Rows& rows,
                       const std::vector<std::vector<uint32_t>>& positions) {
  StateList all;
  all.entries.resize(rows.size());
  for (const std::vector<uint32_t>& places : positions) {
    for (size_t reply = 0, done = 0; done < places.size(); ++reply) {
      const StateList part = read_state_list(replies.values[places[reply]]);
      if (part.entries.empty() || part.entries.size() > places.size() - done) {
        throw Error(ErrorCode::kCorrupt, "a worker has saved other envs than it was asked to");
      }
      std::vector<uint32_t> kinds;
      for (const std::string_view kind : part.kinds) {
        kinds.push_back(
            static_cast<uint32_t>(std::ranges::find(all.kinds, kind) - all.kinds.begin()));
        if (kinds.back() == all.kinds.size()) all.kinds.push_back(kind);
      }
      for (const StateList::Entry& entry : part.entries) {
        const uint32_t place = places[done++];
        all.entries[place] = {rows[place], kinds[entry.kind], entry.row};
      }
    }
  }
  return all;
}

/// The envs that get a state, or nothing for all.
std::optional<std::vector<uint32_t>> targets_of(const RestoreRequest& request, uint32_t pool_size) {
  const std::vector<StateList::Entry>& states = request.snapshot.states.entries;
  const std::string has = "the snapshot has " + std::to_string(states.size()) + " envs, ";
  if (request.envs) {
    require(!request.envs->empty(), "a restore needs at least one env");
    if (states.size() != 1 && states.size() != request.envs->size()) {
      refuse_restore(has + "and " + std::to_string(request.envs->size()) +
                     " were named to get them");
    }
    return std::vector(request.envs->begin(), request.envs->end());
  }
  if (states.size() == 1) return std::nullopt;
  if (request.snapshot.pool_size != pool_size) {
    if (states.size() == pool_size) return std::nullopt;
    refuse_restore(has + "and the pool has " + std::to_string(pool_size) +
                   ": name the envs that are to get them");
  }
  std::vector<uint32_t> own(states.size());
  std::ranges::transform(states, own.begin(), &StateList::Entry::env);
  return own;
}

const StateList::Entry& state_for(const RestoreRequest& request, size_t position) {
  const std::vector<StateList::Entry>& states = request.snapshot.states.entries;
  return states[states.size() == 1 ? 0 : position];
}

/// A replacement for a worker must get the plans that were restored, and not those before them.
void journal_plans(Journal& journal, const RestoreRequest& request, const Rows& rows) {
  std::vector<Seed> seeds(rows.size());
  std::vector<std::string_view> keywords(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    if (const auto plan = read_saved_row(state_for(request, i).row).standing) {
      seeds[i] = plan->seed;
      keywords[i] = plan->keywords;
    }
  }
  journal.record({.op = Op::kPlan}, "", rows.to_list(), {.seeds = seeds, .borrowed = keywords});
}

}  // namespace

SnapshotPointer View::snapshot(const Turn& turn, const Rows& rows, std::string_view context) {
  require(rows.size() > 0, "a snapshot needs at least one env");
  rows.require_within(core_.size());
  turn->calls.require_no_async();
  if (rows.is_all()) turn->deliveries.require_idle(rows);
  for (size_t i = 0; !rows.is_all() && i < rows.size(); ++i) {
    const uint32_t env = rows[i];
    turn->deliveries.require_idle(std::span(&env, 1));
  }
  turn->table.require_driver(rows, id_);
  turn->calls.start(rows, {}, {.shared = context}, Op::kSave);
  const std::shared_ptr<const Calls::Replies> replies = turn->calls.finish();
  return std::make_shared<const SnapshotData>(
      SnapshotData{replies, join_replies(*replies, rows, turn->sender.group_by_worker(rows)),
                   core_.size(), mode_});
}

/// Asks the envs. See check_states for the arguments.
void View::check_restore(const Turn& turn, const RestoreRequest& request, const Rows& rows) {
  const std::vector<std::string_view>& kinds = request.snapshot.states.kinds;
  std::string shared;
  Encoder(shared).blob(Tag::kBytes, request.context);
  for (const std::string_view kind : kinds) Encoder(shared).blob(Tag::kBytes, kind);
  const auto is_native = [&](uint32_t kind) { return kinds[kind].starts_with("native "); };
  std::vector<std::string> own(kinds.size() == 1 && is_native(0) ? 0 : rows.size());
  for (size_t i = 0; i < own.size(); ++i) {
    const StateList::Entry& state = state_for(request, i);
    own[i].append(bytes_of(state.kind)).append(is_native(state.kind) ? "" : state.row);
  }
  turn->calls.start(rows, {}, {.shared = shared, .own = own}, Op::kCheck);
  try {
    turn->calls.finish();
  } catch (const EnvError& error) {
    if (!error.failure().traceback.empty()) throw;
    refuse_restore(error.what(), error.env_index());  // No env has failed, or changed.
  }
}

void View::start_restore(const Turn& turn, const RestoreRequest& request) {
  const uint32_t size = core_.size();
  const std::optional<std::vector<uint32_t>> targets = targets_of(request, size);
  const Rows rows = targets ? Rows(std::span(*targets)) : core_.all();
  rows.require_within(size);
  std::vector<uint8_t> mask(size);
  std::vector<std::string_view> states(size);
  for (size_t i = 0; i < rows.size(); ++i) {
    const uint32_t env = rows[i];
    if (std::exchange(mask[env], 1) != 0) {
      refuse_restore(
          "env " + std::to_string(env) + " would get two states: name other envs to get them", env);
    }
    states[env] = state_for(request, i).row;
    if (request.snapshot.mode == mode_) continue;
    if (const SavedRow row = read_saved_row(states[env]); row.terminated || row.truncated) {
      refuse_restore("env " + std::to_string(env) + ": its episode had ended in autoreset mode " +
                         mode_name(request.snapshot.mode) + ", and would go on differently in " +
                         mode_name(mode_) + ". Restore it in the same mode",
                     env);
    }
  }
  const Rows all = core_.all();
  const Arguments arguments{.mask = mask, .shared = request.context, .borrowed = states};
  check_reset(turn, all, arguments);
  if (rows.size() == size) turn->deliveries.rollouts().halt();
  turn->deliveries.wait_for_all();
  check_restore(turn, request, rows);
  check_reset(turn, all, arguments);  // An env that it leaves out may have failed.

  Sender::Request restore{{.op = Op::kRestore}, all, arguments, Delivery::kBatch};
  turn->deliveries.address(restore.command, Delivery::kBatch);
  turn->sender.prepare(restore);
  if (turn->supervisor.options().max_restarts > 0) {
    journal_plans(turn->supervisor.journal(), request, rows);
  }

  turn->deliveries.drop_all();
  for (uint32_t env = 0; env < size; ++env) turn->table.set_driver(env, id_);
  turn->deliveries.expect(restore.command, id_, all, Delivery::kBatch);
  turn->sender.post(all);
}

}  // namespace ringstep::internal
