#include "pool/calls.hpp"

#include "pool/pending_error.hpp"
#include "protocol/env_errors.hpp"

namespace ringstep::internal {
namespace {

Command call_command(uint16_t serial, Verb verb, Op op = Op::kCall) {
  Command command{.op = op};
  command.call = {serial, verb};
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

void Calls::start(const Rows& rows, Verb verb, const Arguments& arguments, Op op) {
  require_no_async();
  check_arguments(rows, arguments, pool_size_);
  auto replies = std::make_shared<Replies>();
  replies->values.resize(rows.size());
  auto positions = sender_.group_by_worker(rows);
  received_.resize(positions.size());
  sender_.prepare({call_command(next_serial(), verb, op), rows, arguments});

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
  std::map<uint16_t, Setting> added;
  for (size_t i = 0; supervisor_.options().max_restarts > 0 && i < rows.size(); ++i) {
    Setting& setting = added[next_serial()];
    if (i == 0) setting = {"." + key, std::string(arguments.shared), {}, rows.size()};
    setting.values[rows[i]] = arguments.own[i];
  }
  start(rows, Verb::kSet, arguments);
  settings_.merge(added);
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

void Calls::journal(uint16_t serial, uint32_t env) {
  const auto found = settings_.find(serial);
  if (found == settings_.end()) return;
  const Setting& setting = found->second;
  const auto value = setting.values.find(env);
  if (value == setting.values.end()) throw shm::Corrupt("it replied for an env that was not asked");
  supervisor_.journal().record(call_command(0, Verb::kSet), setting.key, {&env, 1},
                               {.shared = setting.shared, .own = {&value->second, 1}});
}

void Calls::on_record(uint32_t worker, const Record& record) {
  const auto [bytes, env, kind, serial] = record.header;
  const bool failed = kind == RecordKind::kCallFailure;
  if (failed && serial == 0) {
    supervisor_.warn_soon(std::string("a setting could not be applied again after a restart: ") +
                          decode_failure(env, record.body).what());
  }
  if (!failed) journal(serial, env);
  if (!is_current(serial)) return;
  if (received_[worker] == positions_[worker].size()) throw shm::Corrupt("it replied too often");
  const uint32_t position = positions_[worker][received_[worker]];
  if (failed) {
    replies_->failures.insert_or_assign(position, decode_failure(env, record.body));
  } else {
    replies_->values[position] = record.body;
    replies_->failures.erase(position);  // It may have failed in a worker that was then lost.
  }
  ++received_[worker];
}

void Calls::count_finished(uint16_t serial, uint32_t count) {
  if (is_current(serial)) unfinished_ -= count;
  const auto setting = settings_.find(serial);
  if (setting == settings_.end()) return;
  setting->second.unfinished -= count;
  if (setting->second.unfinished == 0) settings_.erase(setting);
}

void Calls::on_finished(const Command& command, uint32_t count) {
  count_finished(command.call.serial, count);
}

void Calls::on_lost(uint32_t worker, const Command& command, const Error* crash) {
  if (is_current(command.call.serial)) {
    received_[worker] = 0;
    if (crash != nullptr) replies_->crash = *crash;
  }
  if (crash != nullptr) count_finished(command.call.serial, command.units());
}

}  // namespace ringstep::internal
