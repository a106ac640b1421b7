#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "ringstep/engine/dtype.hpp"

namespace ringstep {

/// A tree of plain data: an env's configuration, reset options, an info or a parameter.
///
///     Value config = Value::Dict{{"gravity", 3.7}, {"precision", "float32"}};
///
/// From a Python env, NumPy scalars arrive as numbers, tuples as lists, enum members as their
/// names, and any other object in an info as the name of its type.
class Value {
 public:
  struct Bytes {
    std::string data;
    bool operator==(const Bytes&) const = default;
  };
  struct Array {
    DType dtype;
    std::vector<int64_t> shape;
    std::string data;  ///< row-major
    bool operator==(const Array&) const = default;
  };
  using List = std::vector<Value>;
  using Dict = std::vector<std::pair<std::string, Value>>;
  using Variant =
      std::variant<std::monostate, bool, int64_t, double, std::string, Bytes, Array, List, Dict>;

  Value() = default;
  Value(bool flag) : data_(flag) {}
  template <std::integral T>
  Value(T number) : data_(static_cast<int64_t>(number)) {}
  Value(double number) : data_(number) {}
  Value(const char* text) : data_(std::string(text)) {}
  Value(std::string text) : data_(std::move(text)) {}
  Value(Bytes bytes) : data_(std::move(bytes)) {}
  Value(Array array) : data_(std::move(array)) {}
  Value(List list) : data_(std::move(list)) {}
  Value(Dict dict) : data_(std::move(dict)) {}

  const Variant& variant() const { return data_; }
  bool is_none() const { return is<std::monostate>(); }
  template <class T>
  bool is() const {
    return std::holds_alternative<T>(data_);
  }

  /// These throw Error (kInvalidArgument) for another kind of value or a missing key.
  template <class T>
  const T& as() const {
    if (!is<T>()) throw_wrong_kind();
    return std::get<T>(data_);
  }
  /// A bool, an integer or a float.
  double number() const;
  const Value& operator[](std::string_view key) const;

  /// The item with this key, or null; also if this is no dict.
  const Value* find(std::string_view key) const;

  bool operator==(const Value& other) const;

 private:
  [[noreturn]] void throw_wrong_kind() const;

  Variant data_;
};

}  // namespace ringstep
