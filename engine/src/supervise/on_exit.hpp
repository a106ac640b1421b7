#pragma once

#include <utility>

namespace ringstep::internal {

/// Runs `work`, which must not throw, however its scope ends. It allocates nothing.
template <class Work>
class OnExit {
 public:
  explicit OnExit(Work work) : work_(std::move(work)) {}
  OnExit(const OnExit&) = delete;
  ~OnExit() { work_(); }

 private:
  Work work_;
};

}  // namespace ringstep::internal
