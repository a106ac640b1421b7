#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace ringstep {

/// Element types, numbered as in ringstep/env.h.
enum class DType : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kFloat32,
  kFloat64,
};

inline constexpr uint8_t kDTypeCount = 12;

constexpr size_t size_of(DType dtype) {
  constexpr uint8_t kSizes[kDTypeCount] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8};
  return kSizes[static_cast<size_t>(dtype)];
}

/// NumPy's name: "float32".
const char* name_of(DType dtype);

template <class T>
  requires(std::is_arithmetic_v<T> && sizeof(T) <= 8)
constexpr DType dtype_of() {
  if (std::is_same_v<std::remove_cv_t<T>, bool>) return DType::kBool;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::kFloat32 : DType::kFloat64;
  const DType smallest = std::is_signed_v<T> ? DType::kInt8 : DType::kUInt8;
  return static_cast<DType>(static_cast<int>(smallest) + std::countr_zero(sizeof(T)));
}

}  // namespace ringstep
