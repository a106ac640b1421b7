#include "pool/view.hpp"
#include "shm/os/machine.hpp"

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
  os::reserve_large(all.entries, rows.size());
  all.entries.resize(rows.size());
  for (size_t worker = 0; worker < positions.size(); ++worker) {
    const std::vector<uint32_t>& places = positions[worker];
    const std::vector<std::string_view>& parts = replies.by_worker[worker];
    for (size_t reply = 0, done = 0; done < places.size(); ++reply) {
      const StateList part = read_state_list(reply < parts.size() ? parts[reply] : "");
      if (part.entries.empty() || part.entries.size() > places.size() - done) {
        throw Error(ErrorCode::kCorrupt, "a worker has saved other envs than it was asked to");
      }
      std::vector<uint32_t> kinds;
      for (const std::string_view kind : part.kinds) {
        kinds.push_back(
            static_cast<uint32_t>(std::ranges::find(all.kinds, kind) - all.kinds.begin()));
        if (kinds.back() == all.kinds.size()) all.kinds.push_back(kind);
      }
      all.attachments.insert(part.attachments.begin(), part.attachments.end());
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
  const std::vector<StateList::Entry>& states = request.snapshot->states.entries;
  const std::string has = "the snapshot has " + std::to_string(states.size()) + " envs, ";
  if (request.envs) {
    require(!request.envs->empty(), "a restore needs at least one env");
    if (states.size() != 1 && states.size() != request.envs->size()) {
      refuse_restore(has + "and " + std::to_string(request.envs->size()) +
                     " were named to get them");
    }
    return std::vector(request.envs->begin(), request.envs->end());
  }
  if (states.size() == 1) {
    if (request.clones || request.snapshot->pool_size == 1 || pool_size == 1) return std::nullopt;
    const std::string env = std::to_string(states[0].env);
    refuse_restore(
        "the snapshot has only env " + env + " of a pool of " +
        std::to_string(request.snapshot->pool_size) + ": to put it back, pass env_ids=[" + env +
        "]; to clone it into every env, pass env_ids=range(" + std::to_string(pool_size) + ")");
  }
  if (request.snapshot->pool_size != pool_size) {
    if (states.size() == pool_size) return std::nullopt;
    refuse_restore(has + "and the pool has " + std::to_string(pool_size) +
                   ": name the envs that are to get them");
  }
  std::vector<uint32_t> own(states.size());
  std::ranges::transform(states, own.begin(), &StateList::Entry::env);
  return own;
}

/// The place in the snapshot of the state that goes to the request's env at this position.
uint32_t entry_for(const RestoreRequest& request, size_t position) {
  return request.snapshot->states.entries.size() == 1 ? 0 : static_cast<uint32_t>(position);
}

const StateList::Entry& state_for(const RestoreRequest& request, size_t position) {
  return request.snapshot->states.entries[entry_for(request, position)];
}

/// Whether every env of the pool gets its own state again.
bool all_go_back(const RestoreRequest& request, const Rows& targets, uint32_t pool_size) {
  bool all = targets.size() == pool_size && request.snapshot->pool_size == pool_size;
  for (size_t i = 0; all && i < pool_size; ++i) all = state_for(request, i).env == targets[i];
  return all;
}

/// The arguments of a kRestore with so many rows.
class StatesToSend {
 public:
  StatesToSend(const RestoreRequest& request, size_t rows)
      : request_(request), attached_(request.snapshot->states.attachments.empty() ? 0 : rows) {
    os::reserve_large(states_, rows);
    states_.resize(rows);
  }

  /// That row of the command gets the state for the request's env at `position`.
  void put(size_t row, size_t position) {
    states_[row] = state_for(request_, position).row;
    if (!attached_.empty()) attached_[row] = request_.snapshot->states.attached_to(states_[row]);
  }
  Arguments arguments(std::span<const uint8_t> mask) const {
    return {.mask = mask, .shared = request_.context, .borrowed = states_, .attached = attached_};
  }

 private:
  const RestoreRequest& request_;
  std::vector<std::string_view> states_;
  std::vector<std::vector<std::string_view>> attached_;
};

/// A replacement for a worker must get the resets that were restored, and not those before them.
Journal::Settings restored_resets(Journal& journal, const RestoreRequest& request,
                                  const Rows& rows) {
  std::vector<Seed> seeds(rows.size());
  std::vector<std::string_view> keywords(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    if (const auto reset = read_saved_row(state_for(request, i).row).standing) {
      seeds[i] = reset->seed;
      keywords[i] = reset->keywords;
    }
  }
  return journal.settings_of({.op = Op::kSetAutoreset}, "", rows.to_list(),
                             {.seeds = seeds, .borrowed = keywords});
}

Journal::ChangePointer change_to(Journal& journal, const SnapshotPointer& snapshot,
                                 std::string_view context, bool own_states) {
  return Journal::of_states(journal.next_order(), {snapshot, &snapshot->states}, context,
                            own_states);
}

/// Each worker has sent the attachments that its envs need. This keeps one copy of each.
void drop_repeated_attachments(SnapshotData& snapshot) {
  auto bytes = std::make_shared<std::string>();
  snapshot.states.write(*bytes);
  snapshot.states = read_state_list(*bytes);
  snapshot.owner = std::move(bytes);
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
  SnapshotData data{replies, join_replies(*replies, rows, turn->sender.group_by_worker(rows)),
                    core_.size(), mode_, turn->supervisor.recovery_seeds()};
  if (!data.states.attachments.empty()) drop_repeated_attachments(data);
  SnapshotPointer snapshot = std::make_shared<const SnapshotData>(std::move(data));
  if (turn->supervisor.restarts()) {
    // So a crash has the same outcome in the run that goes on as in one that is resumed from here.
    Journal& journal = turn->supervisor.journal();
    const Journal::ChangePointer change = change_to(journal, snapshot, context, true);
    for (uint32_t i = 0; i < rows.size(); ++i) journal.keep_state(rows[i], change, i);
  }
  return snapshot;
}

/// Asks the envs. See check_states for the arguments.
void View::check_restore(const Turn& turn, const RestoreRequest& request, const Rows& rows) {
  const StateList& list = request.snapshot->states;
  std::string shared;
  Encoder(shared).blob(Tag::kBytes, request.context);
  for (const std::string_view kind : list.kinds) Encoder(shared).blob(Tag::kBytes, kind);
  const bool sends_states = turn->supervisor.checks_states();
  const size_t count = list.kinds.size() == 1 && !sends_states ? 0 : rows.size();
  std::vector<Seed> kinds(count);
  std::vector<std::string_view> states(count);
  std::vector<std::vector<std::string_view>> attached(count);
  for (size_t i = 0; i < count; ++i) {
    const StateList::Entry& state = state_for(request, i);
    kinds[i] = state.kind;
    if (!sends_states) continue;
    states[i] = state.row;
    attached[i] = list.attached_to(state.row);
  }
  turn->calls.start(rows, {},
                    {.seeds = kinds, .shared = shared, .borrowed = states, .attached = attached},
                    Op::kCheck);
  try {
    turn->calls.finish();
  } catch (const EnvError& error) {
    if (!error.failure().traceback.empty()) throw;
    refuse_restore(error.what(), error.env_index());  // No env has failed, or changed.
  }
}

void View::require_same_mode(const RestoreRequest& request, const Rows& rows) const {
  for (size_t i = 0; request.snapshot->mode != mode_ && i < rows.size(); ++i) {
    const SavedRow row = read_saved_row(state_for(request, i).row);
    if (!row.terminated && !row.truncated) continue;
    refuse_restore("env " + std::to_string(rows[i]) + ": its episode had ended in autoreset mode " +
                       mode_name(request.snapshot->mode) + ", and would go on differently in " +
                       mode_name(mode_) + ". Restore it in the same mode",
                   rows[i]);
  }
}

template <class Drop>
void View::post_restore(const Turn& turn, const RestoreRequest& request, const Rows& targets,
                        Sender::Request restore, Drop&& drop) {
  turn->deliveries.address(restore.command, restore.delivery);
  turn->sender.prepare(restore);
  Journal& journal = turn->supervisor.journal();
  Journal::Settings resets;
  Journal::ChangePointer change;
  if (turn->supervisor.restarts()) {
    resets = restored_resets(journal, request, targets);
    change = change_to(journal, request.snapshot, request.context, false);
  }
  drop();

  journal.keep(std::move(resets));
  for (size_t i = 0; change && i < targets.size(); ++i) {
    journal.keep_state(targets[i], change, entry_for(request, i));
  }
  if (request.snapshot->recovery && all_go_back(request, targets, core_.size())) {
    turn->supervisor.set_recovery_seeds(*request.snapshot->recovery);
  }
  turn->table.set_driver(restore.rows, id_);
  turn->deliveries.expect(restore.command, id_, restore.rows, restore.delivery);
  turn->sender.post(restore.rows);
}

void View::start_restore(const Turn& turn, const RestoreRequest& request) {
  const uint32_t size = core_.size();
  const std::optional<std::vector<uint32_t>> targets = targets_of(request, size);
  const Rows rows = targets ? Rows(std::span(*targets)) : core_.all();
  rows.require_within(size);
  std::vector<uint8_t> mask(size);
  StatesToSend states(request, size);
  for (size_t i = 0; i < rows.size(); ++i) {
    const uint32_t env = rows[i];
    if (std::exchange(mask[env], 1) != 0) {
      refuse_restore(
          "env " + std::to_string(env) + " would get two states: name other envs to get them", env);
    }
    states.put(env, i);
  }
  require_same_mode(request, rows);
  const Rows all = core_.all();
  const Arguments arguments = states.arguments(mask);
  check_reset(turn, all, arguments);
  if (rows.size() == size) {
    turn->deliveries.rollouts().halt();
  } else {
    turn->deliveries.require_no_steps();
  }
  turn->deliveries.wait_for_all();
  check_restore(turn, request, rows);
  check_reset(turn, all, arguments);  // An env that it leaves out may have failed.
  post_restore(turn, request, rows, {{.op = Op::kRestore}, all, arguments, Delivery::kBatch},
               [&] { turn->deliveries.drop_only(mask); });
}

void View::send_restore(const Turn& turn, const RestoreRequest& request) {
  const std::optional<std::vector<uint32_t>> targets = targets_of(request, core_.size());
  const Rows rows = targets ? Rows(std::span(*targets)) : core_.all();
  turn->calls.require_no_async();
  turn->deliveries.require_idle(rows);
  require_same_mode(request, rows);
  StatesToSend states(request, rows.size());
  for (size_t i = 0; i < rows.size(); ++i) states.put(i, i);
  check_restore(turn, request, rows);
  const Arguments arguments = states.arguments({});
  post_restore(turn, request, rows, {{.op = Op::kRestore}, rows, arguments, Delivery::kQueue},
               [] {});
}

}  // namespace ringstep::internal
