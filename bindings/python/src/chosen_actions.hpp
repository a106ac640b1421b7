#pragma once

#include <vector>

#include "numpy.hpp"

namespace ringstep::python {

/// Keeps what a policy in the caller has chosen. It copies, since a policy may write its next
/// actions into the same buffer.
class ChosenActions {
 public:
  ChosenActions(uint32_t steps, uint32_t envs) : steps_(steps), envs_(envs) {}

  /// `parts` has an item for each leaf. Steps come in order, and the latest may come again.
  void put(uint32_t step, const nb::list& parts);
  /// The first so many steps, as the pieces of ringstep._session.stacking.join_actions.
  nb::list pieces(uint32_t steps) const;

 private:
  bool fits(const nb::list& parts) const;

  uint32_t steps_, envs_;
  // For as long as each leaf is an array of one type, the steps go into one array for each leaf.
  std::vector<nb::object> arrays_;
  uint32_t steps_in_arrays_ = 0;
  std::vector<nb::object> later_;  // a list of parts for each step after those
};

}  // namespace ringstep::python
