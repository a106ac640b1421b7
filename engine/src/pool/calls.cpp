#include "pool/calls.hpp"

#include "pool/pending_error.hpp"
#include "protocol/env_errors.hpp"
#include "shm/os/machine.hpp"

namespace ringstep::internal {
namespace {

/// One env's StateList, which owns its bytes.
struct OwnedStates {
  explicit OwnedStates(std::string_view given) : bytes(given), list(read_state_list(bytes)) {}

  std::string bytes;
  StateList list;
};

Command call_command(uint16_t serial, Verb verb, Op op = Op::kCall) {
  Command command{.op = op};
  command.call = {.serial = serial, .verb = verb};
  return command;
}

}  // namespace

void Calls::throw_async_pending() {
  throw PendingError(Op::kCall, "call_async is still pending: call call_wait first");
}

void Calls::Replies::throw_if_failed() const {
  if (crash) throw Error(*crash);
  if (failures.empty()) return;
  std::vector<EnvError> all;
  all.reserve(failures.size());
  for (const auto& [position, failure] : failures) all.push_back(failure);
  throw EnvErrors(all);
}

std::string_view Calls::Replies::keep(std::string_view bytes) {
  constexpr size_t kLargestChunk = size_t{16} << 20;
  if (chunks_.empty() || chunks_.back().capacity() - chunks_.back().size() < bytes.size()) {
    std::string chunk;
    os::reserve_large(chunk, std::max(bytes.size(), std::min(kept_, kLargestChunk)));
    chunks_.push_back(std::move(chunk));
  }
  kept_ += bytes.size();
  const std::string& chunk = chunks_.back().append(bytes);
  return std::string_view(chunk).substr(chunk.size() - bytes.size());
}

void Calls::start(const Rows& rows, Verb verb, const Arguments& arguments, Op op) {
  require_no_async();
  check_arguments(rows, arguments, pool_size_);
  auto replies = std::make_shared<Replies>();
  auto positions = sender_.group_by_worker(rows);
  op == Op::kCall ? replies->values.resize(rows.size())
                  : replies->by_worker.resize(positions.size());
  received_.resize(positions.size());
  std::map<uint16_t, Unjournaled> added;
  if (supervisor_.restarts() && op == Op::kCall && rows.size() > 0) {
    added[next_serial()] = {supervisor_.journal().next_order(), rows.size()};
  }
  sender_.prepare({call_command(next_serial(), verb, op), rows, arguments});

  unjournaled_.merge(added);
  ++started_;
  serial_ = next_serial();
  replies_ = std::move(replies);
  positions_ = std::move(positions);
  std::ranges::fill(received_, 0);
  unfinished_ = rows.size();
  shown_ = false;
  sender_.post(rows);
}

void Calls::start_set(const Rows& rows, const Arguments& arguments, const std::string& key) {
  check_arguments(rows, arguments, pool_size_);
  Journal::Settings settings;
  if (supervisor_.restarts()) {
    settings = supervisor_.journal().settings_of(call_command(0, Verb::kSet), "." + key,
                                                 rows.to_list(), arguments);
  }
  start(rows, Verb::kSet, arguments);
  if (!settings.empty()) unjournaled_.at(serial_).settings = std::move(settings);
}

void Calls::start_async(const Rows& rows, Verb verb, const Arguments& arguments) {
  start(rows, verb, arguments);
  async_pending_ = true;
}

std::shared_ptr<const Calls::Replies> Calls::wait(Timeout timeout) {
  if (!can_wait()) throw Error(ErrorCode::kNotPending, "there is no call to wait for");
  const os::Time deadline = deadline_after(timeout);
  async_pending_ = false;
  if (!supervisor_.workers().wait([&] { return unfinished_ == 0; }, deadline, Wake::kOnAny)) {
    supervisor_.throw_timeout("the call", *timeout);
  }
  shown_ = true;
  return replies_;
}

void Calls::take() {
  if (std::exchange(shown_, false)) replies_.reset();
}

std::shared_ptr<const Calls::Replies> Calls::finish() {
  std::shared_ptr<const Replies> replies = wait(std::nullopt);
  take();
  replies->throw_if_failed();
  return replies;
}

void Calls::journal_setting(uint16_t serial, uint32_t env) {
  const auto found = unjournaled_.find(serial);
  if (found == unjournaled_.end()) return;
  Journal::Settings& settings = found->second.settings;
  const auto setting = settings.lower_bound({env, {}});
  if (setting == settings.end() || setting->first.first != env) return;
  Journal::Settings accepted;
  accepted.insert(settings.extract(setting));
  supervisor_.journal().keep(std::move(accepted));
}

void Calls::note_state(const Record& record) {
  const auto found = unjournaled_.find(record.header.serial);
  if (found == unjournaled_.end()) throw shm::Corrupt("it sent a state for no call");
  try {
    const auto owner = std::make_shared<const OwnedStates>(record.body);
    if (owner->list.entries.size() != 1) throw shm::Corrupt("it sent the states of other envs");
    owner->list.attached_to(owner->list.entries[0].row);
    found->second.states[record.header.row] =
        Journal::of_states(found->second.order, {owner, &owner->list}, {}, true);
  } catch (const Error& error) {
    throw shm::Corrupt(error.what());
  }
}

void Calls::on_record(uint32_t worker, const Record& record) {
  const auto [bytes, env, kind, serial] = record.header;
  if (kind == RecordKind::kChangedState) return note_state(record);
  if (kind == RecordKind::kLostChange)
    return supervisor_.journal().note_lost_call(env, record.body);
  const bool failed = kind == RecordKind::kCallFailure;
  if (failed && serial == 0) {
    supervisor_.warn_soon(std::string("a setting could not be applied again after a restart: ") +
                          decode_failure(env, record.body).what());
  }
  if (!failed) journal_setting(serial, env);
  if (!is_current(serial)) return;
  if (received_[worker] == positions_[worker].size()) throw shm::Corrupt("it replied too often");
  const uint32_t position = positions_[worker][received_[worker]];
  if (failed) {
    replies_->failures.insert_or_assign(position, decode_failure(env, record.body));
  } else {
    const std::string_view kept = replies_->keep(record.body);
    if (replies_->by_worker.empty()) {
      replies_->values[position] = kept;
    } else {
      replies_->by_worker[worker].push_back(kept);
    }
    replies_->failures.erase(position);  // It may have failed in a worker that was then lost.
  }
  ++received_[worker];
}

void Calls::count_finished(uint16_t serial, uint32_t count) {
  if (is_current(serial)) unfinished_ -= count;
  const auto found = unjournaled_.find(serial);
  if (found == unjournaled_.end()) return;
  found->second.unfinished -= count;
  if (found->second.unfinished == 0) unjournaled_.erase(found);
}

void Calls::end_states(uint32_t worker, uint16_t serial, bool keep) {
  const auto found = unjournaled_.find(serial);
  if (found == unjournaled_.end()) return;
  auto& states = found->second.states;
  const Range envs = supervisor_.assignment().envs_of(worker);
  const auto first = states.lower_bound(envs.first);
  const auto end = states.lower_bound(envs.end());
  for (auto state = first; keep && state != end; ++state) {
    supervisor_.journal().keep_state(state->first, state->second, 0);
  }
  states.erase(first, end);
}

void Calls::on_finished(uint32_t worker, const Command& command, uint32_t count) {
  end_states(worker, command.call.serial, true);
  count_finished(command.call.serial, count);
}

void Calls::on_lost(uint32_t worker, const Command& command, const Error* crash) {
  end_states(worker, command.call.serial, false);
  if (is_current(command.call.serial)) {
    received_[worker] = 0;
    if (!replies_->by_worker.empty()) replies_->by_worker[worker].clear();
    if (crash != nullptr) replies_->crash = *crash;
  }
  if (crash != nullptr) count_finished(command.call.serial, command.units());
}

}  // namespace ringstep::internal
