#include "pool/rollout_data.hpp"

#include "shm/channel.hpp"

namespace ringstep::internal {

void RolloutRecords::add(uint32_t worker, const Record& record) {
  std::string& bytes = bytes_[worker];
  if (record.header.kind != RecordKind::kEndOfStep) {
    shm::make_room(bytes, sizeof record.header + record.body.size());
    bytes.append(bytes_of(record.header)).append(record.body);
    return;
  }
  if (record.body.size() != sizeof(uint32_t)) throw shm::Corrupt("it ended a step with no number");
  const size_t start = closed_[worker];
  pieces_.push_back({item_at<uint32_t>(record.body), worker, start, bytes.size() - start});
  closed_[worker] = bytes.size();
}

void RolloutRecords::forget(uint32_t worker, uint32_t step) {
  std::erase_if(pieces_,
                [&](const Piece& each) { return each.worker == worker && each.step >= step; });
  bytes_[worker].resize(closed_[worker]);
}

void RolloutRecords::sort() {
  std::ranges::sort(pieces_, {},
                    [](const Piece& each) { return std::pair(each.step, each.worker); });
}

Batch RolloutData::batch(uint32_t step) const {
  BatchPointer data = owner->new_batch();
  data->rollout = memory;
  data->base = memory.get();
  data->env_ids = owner->all_ids();
  data->own_layout = layout.slot;
  for (Field& field : data->own_layout.fields) field.offset = rows(field, step) - memory.get();
  data->layout = &data->own_layout;
  records.for_each(step, step + 1, [&](uint32_t /*step*/, const Record& record) {
    data->add_record(record.header.row, record);
  });
  // A worker that steps its envs as one group reports first those that have ended.
  std::ranges::stable_sort(data->places, {}, &BatchData::RecordPlace::row);
  return Batch(std::move(data));
}

void RolloutData::find_valid(uint8_t* valid) const {
  const size_t count = size_t{steps} * envs();
  const std::byte* terminated = rows(layout.slot.terminated(), 0);
  const std::byte* truncated = rows(layout.slot.truncated(), 0);
  const std::byte mask{rests_after_ending};
  for (size_t i = 0; i < count; ++i) {
    valid[i] = static_cast<uint8_t>(((terminated[i] | truncated[i]) & mask) ^ std::byte{1});
  }
  records.for_each(1, steps + 1, [&](uint32_t step, const Record& record) {
    if (record.header.kind != RecordKind::kRestarted) return;
    valid[size_t{step - 1} * envs() + record.header.row] = 0;
  });
}

EnvErrors RolloutData::errors() const {
  std::vector<EnvError> all;
  all.reserve(failures.size() + 1);
  for (const auto& [env, failure] : failures) all.push_back(failure);
  if (left) all.push_back(*left);
  return EnvErrors(all);
}

}  // namespace ringstep::internal
