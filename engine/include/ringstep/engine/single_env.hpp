#pragma once

#include "ringstep/engine/actions.hpp"
#include "ringstep/engine/batch.hpp"
#include "ringstep/engine/pool.hpp"

namespace ringstep {

/// One env's result. Like a Batch, it is the caller's for as long as it lives.
class Transition {
 public:
  explicit Transition(Batch batch) : batch_(std::move(batch)) {}

  template <class T>
  std::span<T> observation(size_t tensor = 0) const {
    return batch_.observations<T>(tensor);
  }
  double reward(size_t index = 0) const { return batch_.rewards()[index]; }
  bool terminated() const { return batch_.terminated()[0] != 0; }
  bool truncated() const { return batch_.truncated()[0] != 0; }
  Value info() const { return batch_.info(0); }

  /// The same, as a batch of one row.
  Batch as_batch() && { return std::move(batch_); }

 private:
  Batch batch_;
};

/// One env of a pool, with single-env semantics: it never resets itself, and a step after its
/// episode's end throws Error (kNeedsReset).
class SingleEnv {
 public:
  SingleEnv(Pool pool, uint32_t env);

  /// `options` is a dict, or none.
  Transition reset(std::optional<uint64_t> seed = {}, const Value& options = {});
  Transition step(std::span<const Actions> action);
  Transition step(const Actions& action) { return step({&action, 1}); }

 private:
  Pool pool_;
  uint32_t env_;
  std::shared_ptr<internal::View> view_;
};

}  // namespace ringstep
