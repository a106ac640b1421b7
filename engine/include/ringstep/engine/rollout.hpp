#pragma once

#include "ringstep/engine/batch.hpp"
#include "ringstep/engine/snapshot.hpp"

namespace ringstep {
namespace internal {
struct RolloutData;
}

struct RolloutOptions {
  /// Is restored first. By default the envs go on from where they are.
  const Snapshot* start = nullptr;
  /// Whether the batches of Rollout::step have infos.
  bool infos = false;
};

/// The results of several steps of all envs: each array has the rows of one step after those of the
/// last. Like a Batch, they are the caller's, and usually lie where the workers wrote them. Copies
/// share them. Accessors throw Error (kInvalidArgument) for a wrong type, tensor or step.
class Rollout {
 public:
  explicit Rollout(std::shared_ptr<const internal::RolloutData> data) : data_(std::move(data)) {}

  uint32_t steps() const;
  uint32_t num_envs() const;
  const Spec& spec() const;

  /// For steps() + 1 steps: the first rows are the observations at the start. T must be their type.
  template <class T>
  std::span<T> observations(size_t tensor = 0) const {
    const std::span<T> first = start().observations<T>(tensor);
    return {first.data(), first.size() * (size_t{steps()} + 1)};
  }
  std::span<std::byte> observation_bytes(size_t tensor = 0) const;
  std::span<double> rewards() const;
  std::span<uint8_t> terminated() const;
  std::span<uint8_t> truncated() const;
  /// 1 for each row that is a transition, and 0 where the env spent the step on a reset, was
  /// parked, had failed, or had lost its episode with a worker.
  std::vector<uint8_t> valid() const;

  /// What one of the steps would have returned, with its final observations. It views the same
  /// rows.
  Batch step(uint32_t index) const;

 private:
  Batch start() const;

  std::shared_ptr<const internal::RolloutData> data_;
};

}  // namespace ringstep
