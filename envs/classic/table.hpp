#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <new>

#include "classic/kernels.hpp"

namespace ringstep::envs {

// Rows of float32 or float64 zeros, one column per env, padded as the kernels need.
class Table {
 public:
  Table(size_t rows, size_t columns, bool float32)
      : float32_(float32),
        // An odd number of packs, so that the rows of 4,096 envs don't share cache sets.
        stride_(((columns + 2 * kMaxLanes - 2) / kMaxLanes | 1) * kMaxLanes) {
    const size_t bytes = rows * stride_ * (float32 ? sizeof(float) : sizeof(double));
    data_.reset(std::memset(::operator new(bytes, kAlignment), 0, bytes));
  }

  void* data() const { return data_.get(); }
  size_t stride() const { return stride_; }

  double get(size_t row, size_t column) const {
    const size_t at = row * stride_ + column;
    return float32_ ? static_cast<float*>(data())[at] : static_cast<double*>(data())[at];
  }

  // Writes `count` numbers down a column, from `row` on.
  void set(size_t row, size_t column, const double* numbers, size_t count) {
    const size_t at = row * stride_ + column;
    if (float32_) {
      scatter(numbers, count, static_cast<float*>(data()) + at);
    } else {
      scatter(numbers, count, static_cast<double*>(data()) + at);
    }
  }

 private:
  static constexpr std::align_val_t kAlignment{64};

  struct Free {
    void operator()(void* data) const { ::operator delete(data, kAlignment); }
  };

  template <class T>
  void scatter(const double* numbers, size_t count, T* to) const {
    for (size_t k = 0; k < count; ++k) to[k * stride_] = static_cast<T>(numbers[k]);
  }

  bool float32_;
  size_t stride_;
  std::unique_ptr<void, Free> data_;
};

}  // namespace ringstep::envs
