#pragma once

#include <memory>
#include <span>

#include "ringstep/engine/spec.hpp"
#include "ringstep/engine/value.hpp"

namespace ringstep {
namespace internal {
struct BatchData;
struct Recycle {
  void operator()(BatchData* data) const noexcept;
};
using BatchPointer = std::unique_ptr<BatchData, Recycle>;
}  // namespace internal

/// The results of one step or reset, one row per env. They are the caller's, to keep or to edit,
/// for as long as this lives, even after the pool closes. Any thread may destroy it.
///
/// A batch usually views the slot that workers wrote. While five are held, further ones are copies.
/// Accessors throw Error (kInvalidArgument) for a wrong type, tensor or row.
class Batch {
 public:
  explicit Batch(internal::BatchPointer data) : data_(std::move(data)) {}

  uint32_t size() const { return static_cast<uint32_t>(env_ids().size()); }
  /// The env of each row.
  std::span<const uint32_t> env_ids() const;
  const Spec& spec() const;

  /// All rows of one observation tensor, end to end. T must be its type.
  template <class T>
  std::span<T> observations(size_t tensor = 0) const {
    return typed<T>(observation_bytes(tensor), tensor);
  }
  std::span<std::byte> observation_bytes(size_t tensor = 0) const;
  std::span<double> rewards() const;
  std::span<uint8_t> terminated() const;
  std::span<uint8_t> truncated() const;
  bool done(uint32_t row) const;
  /// A dict.
  Value info(uint32_t row) const;

  /// In kSameStep mode, what the episode of a row that is done ended with; otherwise empty.
  template <class T>
  std::span<T> final_observation(uint32_t row, size_t tensor = 0) const {
    return typed<T>(final_observation_bytes(row, tensor), tensor);
  }
  std::span<std::byte> final_observation_bytes(uint32_t row, size_t tensor = 0) const;
  Value final_info(uint32_t row) const;

  const internal::BatchData& internals() const { return *data_; }

 private:
  template <class T>
  std::span<T> typed(std::span<std::byte> bytes, size_t tensor) const {
    check_type(tensor, dtype_of<T>());
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
  void check_type(size_t tensor, DType dtype) const;

  internal::BatchPointer data_;
};

}  // namespace ringstep
