#pragma once

#include "object_writer.hpp"
#include "protocol/rows.hpp"
#include "space_tree.hpp"
#include "worker/action_writer.hpp"

namespace ringstep::python {

/// Takes a batch of actions apart, into what the engine sends: a step's or a rollout's.
/// Its results borrow from it, until the next call or release().
class ActionSplitter {
 public:
  /// `node` is a ringstep._codec.space_tree.Node. `writer` must outlive it.
  ActionSplitter(nb::handle node, const Spec& spec, ObjectWriter& writer)
      : tree_(node, spec.actions),
        uncast_(spec.uncast_actions),
        writer_(writer),
        tensors_(spec.actions.size(), Actions(nullptr, DType::kBool, 0)) {}

  /// `parts`, if any, gains each leaf's actions, as an array or a list.
  internal::StepActions split(nb::handle actions, const internal::Rows& rows,
                              nb::list* parts = nullptr);
  /// The tensors of all steps, if each leaf has an array of shape (steps, envs, ...).
  std::optional<std::span<const Actions>> split_steps(nb::handle actions, size_t steps,
                                                      size_t envs);
  const SpaceTree& tree() const { return tree_; }
  void release() { arrays_.clear(); }

 private:
  SpaceTree tree_;
  bool uncast_;
  ObjectWriter& writer_;
  std::vector<Actions> tensors_;
  std::vector<nb::object> arrays_;
  std::vector<std::string> values_;
};

}  // namespace ringstep::python
