#include "pool/calls.hpp"

#include "pool/pending_error.hpp"

namespace ringstep::internal {
namespace {

Command call_command(uint16_t serial, Verb verb) {
  Command command{.op = Op::kCall};
  command.call = {serial, verb};
  return command;
}

}  // namespace

void Calls::throw_async_pending() {
  throw PendingError(Op::kCall, "call_async is still pending: call call_wait first");
}

void Calls::start(const Rows& rows, Verb verb, const Arguments& arguments) {
  require_no_async();
  check_arguments(rows, arguments, pool_size_);
  replies_.assign(rows.size(), {});
  positions_ = sender_.group_by_worker(rows);
  received_.assign(positions_.size(), 0);
  unfinished_ = rows.size();
  crash_.reset();
  started_ = true;
  if (++serial_ == 0) ++serial_;
  sender_.post({call_command(serial_, verb), rows, arguments});
}

void Calls::start_async(const Rows& rows, Verb verb, const Arguments& arguments) {
  start(rows, verb, arguments);
  async_pending_ = true;
}

Calls::Replies Calls::wait(Timeout timeout) {
  if (!started_) throw Error(ErrorCode::kNotPending, "there is no call to wait for");
  async_pending_ = false;
  if (!supervisor_.workers().wait([&] { return unfinished_ == 0; }, deadline_after(timeout),
                                  Wake::kOnAny)) {
    supervisor_.throw_timeout("the call", *timeout);
  }
  started_ = false;
  if (crash_) throw Error(*crash_);
  Replies values;
  for (Reply& reply : std::exchange(replies_, {})) {
    if (reply.failure) throw EnvError(*reply.failure);
    values.push_back(std::move(reply.value));
  }
  return values;
}

Calls::Replies Calls::call(const Rows& rows, Verb verb, const Arguments& arguments) {
  start(rows, verb, arguments);
  return wait(std::nullopt);
}

void Calls::set(const Rows& rows, const Arguments& arguments, const std::string& key) {
  start(rows, Verb::kSet, arguments);
  if (supervisor_.options().max_restarts > 0) {
    // Journal it for the envs that accepted it. Do so before wait(), which throws if any refused.
    supervisor_.workers().wait([&] { return unfinished_ == 0; }, os::Time::max(), Wake::kOnAny);
    std::vector<uint32_t> list = rows.to_list();
    for (size_t i = 0; i < list.size(); ++i) {
      if (replies_[i].value.empty()) list[i] = Journal::kSkipped;
    }
    supervisor_.journal().record(call_command(0, Verb::kSet), "." + key, list, arguments);
  }
  wait(std::nullopt);
}

void Calls::on_record(uint32_t worker, const Record& record) {
  const bool failed = record.header.kind == RecordKind::kCallFailure;
  if (failed && record.header.serial == 0) {
    supervisor_.warn_soon(std::string("a setting could not be applied again after a restart: ") +
                          decode_failure(record.header.row, record.body).what());
  }
  if (!is_current(record.header.serial)) return;
  if (received_[worker] == positions_[worker].size()) throw shm::Corrupt("it replied too often");
  Reply& reply = replies_[positions_[worker][received_[worker]++]];
  if (failed) {
    reply.failure = decode_failure(record.header.row, record.body);
  } else {
    reply = {std::string(record.body), std::nullopt};
  }
}

void Calls::on_finished(const Command& command, uint32_t count) {
  if (is_current(command.call.serial)) unfinished_ -= count;
}

void Calls::on_lost(uint32_t worker, const Command& command, const Error* crash) {
  if (!is_current(command.call.serial)) return;
  received_[worker] = 0;
  if (crash == nullptr) return;
  crash_ = *crash;
  unfinished_ -= command.units();
}

}  // namespace ringstep::internal
