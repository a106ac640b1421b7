#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <new>
#include <span>
#include <stdexcept>

#include "classic/kernels.hpp"

namespace ringstep::envs {

// Rows of float32 or float64 zeros, one column per env, padded as the kernels need.
class Table {
 public:
  // Writes one env's numbers. It is kept to 16 bytes, so that a reset gets it in registers.
  struct Column {
    void* top;
    uint32_t stride;
    bool float32;

    void set(size_t row, double number) const {
      if (float32) {
        static_cast<float*>(top)[row * stride] = static_cast<float>(number);
      } else {
        static_cast<double*>(top)[row * stride] = number;
      }
    }
    void fill(std::span<const double> numbers) const {
      for (size_t row = 0; row < numbers.size(); ++row) set(row, numbers[row]);
    }
  };

  Table(size_t rows, size_t columns, bool float32)
      : float32_(float32),
        // An odd number of packs, so that the rows of 4,096 envs don't share cache sets.
        stride_(((columns + 2 * kMaxLanes - 2) / kMaxLanes | 1U) * kMaxLanes) {
    if (stride_ > UINT32_MAX) throw std::invalid_argument("too many envs for one worker");
    const size_t bytes = rows * stride_ * (float32 ? sizeof(float) : sizeof(double));
    data_.reset(std::memset(::operator new(bytes, kAlignment), 0, bytes));
  }

  void* data() const { return data_.get(); }
  size_t stride() const { return stride_; }

  double get(size_t row, size_t column) const {
    const size_t at = row * stride_ + column;
    return float32_ ? static_cast<float*>(data())[at] : static_cast<double*>(data())[at];
  }

  Column column(size_t index) {
    return {static_cast<char*>(data()) + index * (float32_ ? sizeof(float) : sizeof(double)),
            static_cast<uint32_t>(stride_), float32_};
  }

 private:
  static constexpr std::align_val_t kAlignment{64};

  struct Free {
    void operator()(void* data) const { ::operator delete(data, kAlignment); }
  };

  bool float32_;
  size_t stride_;
  std::unique_ptr<void, Free> data_;
};

}  // namespace ringstep::envs
