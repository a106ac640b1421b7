#pragma once

#include <vector>

#include "ringstep/engine/error.hpp"

namespace ringstep::internal {

/// All the failures of one call. It is the first one's EnvError, with a line more for each other
/// way in which envs failed.
class EnvErrors : public EnvError {
 public:
  /// `all` is not empty.
  explicit EnvErrors(const std::vector<EnvError>& all) : EnvErrors(all.front(), group(all)) {}

  /// Envs that failed as `first` did, with the same type and text.
  struct Group {
    EnvError first;
    std::vector<uint32_t> envs;
  };

  /// The first group's first env is this error's own.
  const std::vector<Group>& groups() const { return groups_; }
  /// A copy that has a Batch or a Rollout with the other envs' results.
  template <class Results>
  EnvErrors with(Results results) const {
    EnvErrors copy = *this;
    copy.keep(std::make_shared<Results>(std::move(results)));
    return copy;
  }

 private:
  EnvErrors(const EnvError& first, std::vector<Group> groups)
      : EnvError(first, describe(groups)), groups_(std::move(groups)) {}

  static std::vector<Group> group(const std::vector<EnvError>& all);
  static std::string describe(const std::vector<Group>& groups);

  std::vector<Group> groups_;
};

}  // namespace ringstep::internal
