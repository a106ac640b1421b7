#pragma once

#include "worker/policy.hpp"
#include "worker/row_writer.hpp"

namespace ringstep::internal {

/// Joins a Policy to the rows of a rollout.
class PolicyRunner {
 public:
  /// Throws EnvRaised if `make_policy` is empty, and whatever that throws.
  PolicyRunner(const MakePolicy& make_policy, std::string_view description, RowWriter& writer);

  /// Writes the actions of a step, from the observations of the step before. Steps count as in
  /// protocol/rollout.hpp, so `step` is at least 1.
  void choose_actions(uint32_t step);

 private:
  RowWriter& writer_;
  std::unique_ptr<Policy> policy_;
  // The policy writes here, since its actions must be checked, and rows may have gaps between them.
  std::vector<std::vector<std::byte>> buffers_;
  std::vector<void*> pointers_;   // to `buffers_`
  std::vector<Actions> tensors_;  // the same, with their types and sizes
};

}  // namespace ringstep::internal
