#include "pool/pool_core.hpp"

#include "supervise/on_exit.hpp"

namespace ringstep::internal {

PoolParts::PoolParts(std::shared_ptr<const Launch> launch, uint32_t size, PoolOptions options)
    : supervisor(std::move(launch), size, std::move(options), *this), table(size) {
  supervisor.finish_starting([&](const Spec& spec, const os::Handle& file) {
    deliveries.open(DataSegment::create(spec, size, file));
    return deliveries.data().segment();
  });
}

void PoolParts::on_record(uint32_t worker, const Record& record) {
  switch (record.header.kind) {
    case RecordKind::kSpec:
    case RecordKind::kWorkerFailure:
      return;  // The link keeps these for the supervisor.
    case RecordKind::kMessage:
      return supervisor.pass_on_soon(record.body);
    case RecordKind::kReply:
    case RecordKind::kCallFailure:
    case RecordKind::kChangedState:
    case RecordKind::kLostChange:
      return calls.on_record(worker, record);
    default:
      return deliveries.on_record(worker, record);
  }
}

void PoolParts::on_finished(uint32_t worker, const Pending& pending, uint32_t count) {
  if (pending.delivery != Delivery::kNone) return deliveries.on_finished(pending, count);
  if (is_call(pending.command.op)) calls.on_finished(worker, pending.command, count);
}

void PoolParts::on_lost(uint32_t worker, const Pending& pending, const Error* crash) {
  if (pending.delivery != Delivery::kNone) return deliveries.on_lost(worker, pending);
  if (is_call(pending.command.op)) calls.on_lost(worker, pending.command, crash);
}

PoolCore::Turn::Turn(PoolCore& core, bool even_if_closed) : core_(core) {
  if (core.forked()) {
    throw Error(ErrorCode::kClosed,
                "the pool belongs to the process that forked this one; make a new pool here");
  }
  if (core.taken_.exchange(true, std::memory_order_acquire)) {
    throw Error(ErrorCode::kConcurrent,
                "the pool is in another call, and one thread drives it at a time");
  }
  if (even_if_closed) return;
  try {
    if (core.closed()) throw Error(ErrorCode::kClosed, "the pool is closed");
    core.parts_->supervisor.throw_if_broken();
  } catch (...) {
    core.taken_.store(false, std::memory_order_release);  // As the destructor would.
    throw;
  }
}

PoolCore::PoolCore(std::shared_ptr<const Launch> launch, uint32_t size, PoolOptions options) try
    : parts_(std::make_unique<PoolParts>(std::move(launch), size, std::move(options))),
      spec_(parts_->deliveries.data().spec()) {
} catch (const os::Refused& refused) {
  throw Error(ErrorCode::kResource, refused.what());
}

PoolCore::~PoolCore() {
  if (forked()) {
    close(std::nullopt);
    std::ignore = parts_.release();  // The workers are the parent's, so they must not be ended.
    return;
  }
  try {
    close(std::nullopt);
  } catch (const std::exception& error) {
    parts_->supervisor.warn(error.what());
  }
}

void PoolCore::close(Timeout timeout) {
  if (forked()) return parts_->deliveries.close();
  close(Turn(*this, true), timeout);
}

void PoolCore::close(const Turn& turn, Timeout timeout) {
  deadline_after(timeout);  // It refuses a bad timeout before anything has changed.
  const OnExit free_all([&] {
    turn->supervisor.release();
    turn->deliveries.close();
  });
  close_envs(turn, timeout);
}

void PoolCore::close_inside_call(const Turn& turn, Timeout timeout) {
  deadline_after(timeout);
  if (closed()) return;
  if (turn->supervisor.workers().transport().kind() != Transport::Kind::kInCaller) {
    return close_envs(turn, timeout);
  }
  closed_.store(true, std::memory_order_relaxed);
}

void PoolCore::close_envs(const Turn& turn, Timeout timeout) {
  if (std::exchange(envs_closed_, true)) return;
  closed_.store(true, std::memory_order_relaxed);
  final_stats_ = current_stats();
  turn->supervisor.close(timeout);
}

void PoolCore::release_remote(uint32_t env, uint64_t id) {
  if (!forked() && env < size()) parts_->releases.add(env, id);
}

std::vector<int> PoolCore::worker_pids(const Turn& turn) {
  std::vector<int> pids;
  for (const auto& link : turn->supervisor.workers().links()) {
    if (const std::optional<int> id = link->process_id()) pids.push_back(*id);
  }
  return pids;
}

Stats PoolCore::stats(const Turn& /*turn*/) const {
  return envs_closed_ ? final_stats_ : current_stats();
}

Stats PoolCore::current_stats() const {
  Stats stats{.elapsed = Seconds(os::Clock::now() - opened_).count()};
  parts_->deliveries.add_stats(stats);
  parts_->supervisor.add_stats(stats);
  return stats;
}

}  // namespace ringstep::internal
