#include "pool/rollouts.hpp"

#include "protocol/rollout.hpp"
#include "shm/os/machine.hpp"

namespace ringstep::internal {
namespace {

/// Less than this is not worth the files that must be read to learn what is free.
constexpr size_t kLeastChecked = size_t{8} << 20;

[[noreturn]] void refuse_rollout(uint64_t steps, uint32_t envs, const std::string& why) {
  throw Error(ErrorCode::kResource, "a rollout of " + std::to_string(steps) + " steps of " +
                                        std::to_string(envs) + " envs " + why +
                                        "; split it into shorter ones");
}

}  // namespace

void Rollouts::open(std::shared_ptr<DataSegment> data) {
  regions_.emplace(data->segment().size());
  data_ = std::move(data);
}

void Rollouts::close() {
  current_.reset();
  regions_.reset();
  data_.reset();
}

DataLayout Rollouts::require_room(uint64_t steps) const {
  const uint32_t envs = table_.size();
  if (steps >= kMostRolloutRows / envs) {
    refuse_rollout(steps, envs, "would have over 4 billion rows, and is too large for memory");
  }
  DataLayout layout(data_->spec(), static_cast<uint32_t>((steps + 1) * envs));
  const size_t bytes = layout.bytes(1);
  const size_t needed = (regions_->has_free(bytes) ? 0 : bytes) + (may_lend(1) ? 0 : bytes);
  if (needed >= kLeastChecked) {
    if (const uint64_t room = os::memory_headroom(); needed > room) {
      refuse_rollout(steps, envs,
                     "needs " + std::to_string(needed >> 20) + " MiB of memory, and " +
                         std::to_string(room >> 20) + " MiB are free");
    }
  }
  return layout;
}

std::shared_ptr<RolloutData> Rollouts::make(uint64_t steps) {
  DataLayout layout = require_room(steps);
  const size_t bytes = layout.bytes(1);
  try {
    return std::make_shared<RolloutData>(
        RolloutData{data_, static_cast<uint32_t>(steps), std::move(layout),
                    RolloutRecords(supervisor_.assignment().workers()),
                    regions_->take(supervisor_.workers().transport().data_file(), bytes)});
  } catch (const os::Refused& refused) {
    refuse_rollout(steps, table_.size(), std::string("has no memory (") + refused.what() + ")");
  }
}

void Rollouts::halt() {
  if (!current_) return;
  halted_ = true;
  table_.set_driver(Rows::all(table_.size()), RowTable::kNobody);
  for (const auto& link : supervisor_.workers().links()) link->halt_rollout();
  supervisor_.workers().transport().flush();
}

std::shared_ptr<const RolloutData> Rollouts::result() {
  RolloutData& rollout = *current_;
  if (rollout.memory) return current_;
  rollout.records.sort();
  std::byte* start = rollout.lease->data();
  if (may_lend(0)) {
    rollout.lease->lend();
    rollout.memory = {std::move(rollout.lease), start};
  } else {
    const size_t bytes = rollout.layout.bytes(1);
    const std::shared_ptr<std::byte[]> copy =
        std::make_unique_for_overwrite<std::byte[]>(bytes + shm::kLine);
    rollout.memory = {copy, line_aligned(copy.get())};
    std::memcpy(rollout.memory.get(), start, bytes);
  }
  rollout.lease.reset();
  rollout.clear_missing_rows();
  return current_;
}

void Rollouts::retire(bool unread) {
  if (current_ && (unread || current_->failed())) {
    current_->records.sort();
    current_->records.for_each(0, UINT32_MAX, [&](uint32_t step, const Record& record) {
      if (unread || current_->sits_out(record.header.row, step)) releases_.add_all_in(record);
    });
  }
  current_.reset();
  halted_ = false;
}

void Rollouts::on_record(uint32_t worker, const Record& record) {
  const uint32_t env = record.header.row;
  if (record.header.kind == RecordKind::kFailure) {
    current_->failures.try_emplace(env, decode_failure(env, record.body));
    table_.set_driver(env, RowTable::kNobody);
  } else if (record.header.kind == RecordKind::kSatOut) {
    if (record.body.size() != sizeof(uint32_t)) throw shm::Corrupt("an env sat out no step");
    const auto step = item_at<uint32_t>(record.body);
    uint32_t& first = current_->sat_out.try_emplace(env, step).first->second;
    first = std::min(first, step);
  } else if (record.header.kind != RecordKind::kRolloutFailure) {
    current_->records.add(worker, record);
  } else if (!current_->left || current_->left->env_index() > env) {
    current_->left = decode_failure(env, record.body);
  }
}

void Rollouts::on_lost(uint32_t worker, const Pending& pending) {
  current_->records.forget(worker, pending.command.skip);
}

}  // namespace ringstep::internal
