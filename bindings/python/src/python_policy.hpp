#pragma once

#include <numeric>

#include "action_splitter.hpp"
#include "protocol/range.hpp"

namespace ringstep::python {

/// A rollout's policy, in a worker. It gets the observations of the worker's envs as a step would
/// give them, and its actions are taken apart as a step's are.
class PythonPolicy {
 public:
  /// `policy` is a ringstep._worker.policy.Policy. The references must outlive this.
  PythonPolicy(nb::object policy, internal::Range envs, const SpaceTree& observation,
               ActionSplitter splitter, ObjectWriter& writer)
      : policy_(std::move(policy)),
        needs_latest_(nb::cast<bool>(policy_.attr("needs_latest"))),
        env_ids_(envs.count),
        observation_(observation),
        splitter_(std::move(splitter)),
        writer_(writer) {
    std::iota(env_ids_.begin(), env_ids_.end(), envs.first);
  }

  /// As EnvGroup::act. `latest(env)` gives an env's own observation and info.
  template <class Latest>
  internal::StepActions act(void* const* tensors, Latest&& latest, std::string& record) {
    const nb::object batch = observation_.join([&](const SpaceTree& leaf) -> nb::object {
      if (leaf.kind == SpaceTree::Kind::kValue) return nb::none();
      return copied_array(leaf.spec.dtype, BatchShape(env_ids_.size(), leaf.spec.shape),
                          tensors[leaf.tensor]);
    });
    nb::list results;
    for (uint32_t env = 0; needs_latest_ && env < env_ids_.size(); ++env)
      results.append(latest(env));
    nb::list parts;
    const internal::StepActions actions =
        splitter_.split(policy_(batch, results), std::span<const uint32_t>(env_ids_), &parts);
    writer_.value(parts, record);
    return actions;
  }

 private:
  nb::object policy_;
  bool needs_latest_;
  std::vector<uint32_t> env_ids_;
  const SpaceTree& observation_;
  ActionSplitter splitter_;
  ObjectWriter& writer_;
};

}  // namespace ringstep::python
