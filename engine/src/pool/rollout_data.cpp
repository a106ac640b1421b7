#include "pool/rollout_data.hpp"

#include <cstring>

#include "protocol/rollout.hpp"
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
  for_each_record(step, step + 1, [&](uint32_t /*step*/, const Record& record) {
    data->add_record(record.header.row, record);
  });
  for (const auto& [env, first] : sat_out) {
    if (step >= first) data->add_record(env, {{.kind = RecordKind::kFailure}, {}});
  }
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
  for (const auto& [env, first] : sat_out) {
    for (size_t step = std::max(first, 1U); step <= steps; ++step) {
      valid[(step - 1) * envs() + env] = 0;
    }
  }
}

void RolloutData::put(uint32_t step, const BatchData& batch, bool infos) {
  if (std::exchange(steps_put, step + 1) > step) records.forget(0, step);
  for (size_t i = 0; i < layout.slot.fields.size(); ++i) {
    const Field& from = batch.layout->fields[i];
    std::memcpy(rows(layout.slot.fields[i], step), from.row(batch.base, 0),
                from.row_bytes * envs());
  }
  bool has_records = false;
  for (const BatchData::RecordPlace& place : batch.places) {
    if (place.kind == RecordKind::kFailure) {
      const EnvError error = decode_failure(place.row, batch.text(place));
      EnvFailure failure = error.failure();
      failure.message += at_step(step - 1);
      failures.try_emplace(place.row, place.row, error.operation(), std::move(failure),
                           error.kind());
      sat_out[place.row] = step;
    }
    const bool is_info = place.kind == RecordKind::kInfo || place.kind == RecordKind::kFinalInfo;
    if (is_info && !infos && !batch.failed) continue;
    records.add(0, {{place.bytes, place.row, place.kind, 0}, batch.text(place)});
    has_records = true;
  }
  if (has_records) records.add(0, {{.kind = RecordKind::kEndOfStep}, bytes_of(step)});
  if (!batch.failed) return;
  steps = step;
  clear_missing_rows();
}

void RolloutData::clear_missing_rows() const {
  for (const auto& [env, first] : sat_out) {
    for (const Field& field : layout.slot.fields) {
      for (size_t step = first; step <= steps; ++step) {
        std::byte* row = rows(field, static_cast<uint32_t>(step)) + env * field.row_bytes;
        std::memset(row, 0, field.row_bytes);
      }
    }
  }
}

EnvErrors RolloutData::errors() const {
  std::vector<EnvError> all;
  all.reserve(failures.size() + 1);
  for (const auto& [env, failure] : failures) all.push_back(failure);
  if (left) all.push_back(*left);
  return EnvErrors(all);
}

}  // namespace ringstep::internal
