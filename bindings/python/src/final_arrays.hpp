#pragma once

#include <vector>

#include "kept_arrays.hpp"
#include "space_tree.hpp"

namespace ringstep::python {

/// Makes Gymnasium's `final_obs`: an array of objects with a place for each env, and an array in
/// the place of each that has ended. For thousands of cheap envs, making and freeing those takes
/// twice as long as the step. So it fills again those that the user has let go of.
class FinalArrays {
 public:
  explicit FinalArrays(const SpaceTree& space);

  /// Whether an observation is one small array. A large one costs more to copy than to allocate,
  /// and is not worth keeping. Otherwise the methods below must not be used.
  bool fits_space() const { return bytes_ != 0 && bytes_ <= 4096 && !shape_.empty(); }

  /// An array of None. Call it before the observation() calls of the same result.
  nb::object places(size_t rows);
  nb::object observation(const void* data);

 private:
  DType dtype_;
  std::vector<int64_t> shape_;
  size_t bytes_;
  KeptArrays kept_;
  std::vector<nb::object> spares_;
};

}  // namespace ringstep::python
