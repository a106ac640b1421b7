#pragma once

#include <algorithm>
#include <bit>
#include <vector>

namespace ringstep::internal {

/// A queue that reuses its items, buffers and all. std::deque would allocate as it moves along.
template <class T>
class Fifo {
 public:
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T& operator[](size_t index) { return items_[(head_ + index) & mask_]; }
  const T& operator[](size_t index) const { return items_[(head_ + index) & mask_]; }

  /// The item that push() will add, still holding what it last held.
  T& next() {
    if (size_ == items_.size()) reserve(size_ + 1);
    return (*this)[size_];
  }
  T& push() {
    T& item = next();
    ++size_;
    return item;
  }

  void pop() {
    head_ = (head_ + 1) & mask_;
    --size_;
  }

  void reserve(size_t count) {
    if (count <= items_.size()) return;
    std::rotate(items_.begin(), items_.begin() + head_, items_.end());
    head_ = 0;
    items_.resize(std::bit_ceil(count));
    mask_ = items_.size() - 1;
  }

 private:
  std::vector<T> items_;
  size_t head_ = 0;
  size_t size_ = 0;
  size_t mask_ = 0;
};

}  // namespace ringstep::internal
