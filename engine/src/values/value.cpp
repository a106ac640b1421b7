#include "ringstep/engine/value.hpp"

#include <array>

#include "ringstep/engine/error.hpp"

namespace ringstep {

double Value::number() const {
  if (is<bool>()) return as<bool>() ? 1 : 0;
  return is<int64_t>() ? static_cast<double>(as<int64_t>()) : as<double>();
}

const Value& Value::operator[](std::string_view key) const {
  if (const Value* item = find(key)) return *item;
  throw Error(ErrorCode::kInvalidArgument, "the value has no key \"" + std::string(key) + '"');
}

const Value* Value::find(std::string_view key) const {
  if (!is<Dict>()) return nullptr;
  for (const auto& [name, item] : as<Dict>()) {
    if (name == key) return &item;
  }
  return nullptr;
}

bool Value::operator==(const Value& other) const { return data_ == other.data_; }

void Value::throw_wrong_kind() const {
  constexpr std::array kKinds = {"none",  "a bool",   "an integer", "a float", "a string",
                                 "bytes", "an array", "a list",     "a dict"};
  throw Error(ErrorCode::kInvalidArgument,
              std::string("the value is ") + kKinds[data_.index()] + ", which was not expected");
}

}  // namespace ringstep
