#include "ringstep/engine/rollout.hpp"

#include "pool/rollout_data.hpp"

namespace ringstep {
namespace {

template <class T>
std::span<T> of_all_steps(const internal::RolloutData& data, const internal::Field& field) {
  return {reinterpret_cast<T*>(data.rows(field, 1)),
          size_t{data.steps} * data.envs() * field.row_bytes / sizeof(T)};
}

}  // namespace

uint32_t Rollout::steps() const { return data_->steps; }
uint32_t Rollout::num_envs() const { return data_->envs(); }
const Spec& Rollout::spec() const { return data_->owner->spec(); }
Batch Rollout::start() const { return data_->batch(0); }

std::span<std::byte> Rollout::observation_bytes(size_t tensor) const {
  const std::span<std::byte> first = start().observation_bytes(tensor);
  return {first.data(), first.size() * (size_t{steps()} + 1)};
}

std::span<double> Rollout::rewards() const {
  return of_all_steps<double>(*data_, data_->layout.slot.rewards());
}

std::span<uint8_t> Rollout::terminated() const {
  return of_all_steps<uint8_t>(*data_, data_->layout.slot.terminated());
}

std::span<uint8_t> Rollout::truncated() const {
  return of_all_steps<uint8_t>(*data_, data_->layout.slot.truncated());
}

std::vector<uint8_t> Rollout::valid() const {
  std::vector<uint8_t> rows(size_t{steps()} * num_envs());
  data_->find_valid(rows.data());
  return rows;
}

Batch Rollout::step(uint32_t index) const {
  if (index < steps()) return data_->batch(index + 1);
  throw Error(ErrorCode::kInvalidArgument, "the rollout has no step " + std::to_string(index) +
                                               "; it has " + std::to_string(steps()));
}

}  // namespace ringstep
