#pragma once

#include <algorithm>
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

  /// The new last item, still holding what it last held.
  T& push() {
    if (size_ == items_.size()) grow();
    return (*this)[size_++];
  }

  void pop() {
    head_ = (head_ + 1) & mask_;
    --size_;
  }

 private:
  void grow() {
    std::rotate(items_.begin(), items_.begin() + head_, items_.end());
    head_ = 0;
    items_.resize(std::max<size_t>(2 * size_, 1));
    mask_ = items_.size() - 1;
  }

  std::vector<T> items_;
  size_t head_ = 0;
  size_t size_ = 0;
  size_t mask_ = 0;
};

}  // namespace ringstep::internal
