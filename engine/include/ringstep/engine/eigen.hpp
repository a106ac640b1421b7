// Eigen views of a batch, one env to a row. They copy nothing and are valid while the batch lives.
// This is the only header that needs Eigen.
#pragma once

#include <Eigen/Core>

#include "ringstep/engine/batch.hpp"

namespace ringstep {

template <class T>
using RowMatrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// Each env's tensor is flattened. Throws Error (kInvalidArgument) unless T is its type.
template <class T>
Eigen::Map<RowMatrix<T>> observation_matrix(const Batch& batch, size_t tensor = 0) {
  T* data = batch.observations<T>(tensor).data();
  return {data, batch.size(), static_cast<Eigen::Index>(batch.spec().observations[tensor].count())};
}

/// One column, unless the env gives several rewards.
inline Eigen::Map<RowMatrix<double>> reward_matrix(const Batch& batch) {
  return {batch.rewards().data(), batch.size(),
          static_cast<Eigen::Index>(batch.spec().reward_count())};
}

}  // namespace ringstep
