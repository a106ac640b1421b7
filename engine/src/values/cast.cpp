#include "values/cast.hpp"

#include <Eigen/Core>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

namespace ringstep {

const char* name_of(DType dtype) {
  constexpr std::array<const char*, kDTypeCount> kNames = {
      "bool",   "int8",   "int16",  "int32",   "int64",   "uint8",
      "uint16", "uint32", "uint64", "float16", "float32", "float64"};
  return kNames[static_cast<size_t>(dtype)];
}

namespace internal {
namespace {

using Half = Eigen::half;
struct Flag {
  uint8_t byte;
};

template <class Visitor>
auto visit(DType dtype, Visitor&& visitor) {
  switch (dtype) {  // clang-format off
    case DType::kBool: return visitor(Flag{});
    case DType::kInt8: return visitor(int8_t{});
    case DType::kInt16: return visitor(int16_t{});
    case DType::kInt32: return visitor(int32_t{});
    case DType::kInt64: return visitor(int64_t{});
    case DType::kUInt8: return visitor(uint8_t{});
    case DType::kUInt16: return visitor(uint16_t{});
    case DType::kUInt32: return visitor(uint32_t{});
    case DType::kUInt64: return visitor(uint64_t{});
    case DType::kFloat16: return visitor(Half{});
    case DType::kFloat32: return visitor(float{});
    default: return visitor(double{});
  }  // clang-format on
}

float widen(Half half) { return static_cast<float>(half); }
int widen(Flag flag) { return flag.byte != 0 ? 1 : 0; }
template <class T>
T widen(T value) {
  return value;
}

template <class T>
auto load(const void* data, size_t index) {
  std::array<char, sizeof(T)> bytes;
  std::memcpy(bytes.data(), static_cast<const char*>(data) + index * sizeof(T), sizeof(T));
  return widen(std::bit_cast<T>(bytes));
}

template <class To, class From>
bool fits(From value) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_same_v<To, Half>) {
    return false;
  } else if constexpr (std::is_same_v<To, Flag>) {
    return value == 0 || value == 1;
  } else if constexpr (std::is_floating_point_v<To>) {
    return !std::isinf(static_cast<To>(value)) || std::isinf(static_cast<double>(value));
  } else if constexpr (std::is_floating_point_v<From>) {
    return value == std::trunc(value) && value >= static_cast<double>(Limits::min()) &&
           value < std::ldexp(1.0, Limits::digits);
  } else {
    return std::in_range<To>(value);
  }
}

template <class From, class To>
std::optional<size_t> convert(const void* source, void* target, size_t count) {
  using Stored = std::conditional_t<std::is_class_v<To>, uint8_t, To>;
  for (size_t i = 0; i < count; ++i) {
    const auto value = load<From>(source, i);
    if (!fits<To>(value)) return i;
    const auto stored = static_cast<Stored>(value);  // NOLINT(bugprone-signed-char-misuse)
    std::memcpy(static_cast<char*>(target) + i * sizeof stored, &stored, sizeof stored);
  }
  return std::nullopt;
}

}  // namespace

std::optional<size_t> checked_cast(const void* source, DType from, void* target, DType to,
                                   size_t count) {
  if (from == to) {
    if (count > 0) std::memcpy(target, source, count * size_of(to));
    return std::nullopt;
  }
  return visit(from, [&]<class From>(From) {
    return visit(to, [&]<class To>(To) { return convert<From, To>(source, target, count); });
  });
}

double element_as_double(const void* data, DType dtype, size_t index) {
  return visit(dtype, [&]<class T>(T) { return static_cast<double>(load<T>(data, index)); });
}

std::string format_number(double number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

}  // namespace internal
}  // namespace ringstep
