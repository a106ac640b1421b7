#include "plugin/native_kind.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "values/cast.hpp"

namespace ringstep::internal {
namespace {

std::string exact_text(double number) {
  std::array<char, 400> text{};
  return {text.data(),
          std::to_chars(text.begin(), text.end(), number, std::chars_format::fixed).ptr};
}

std::string joined(const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& part : parts) text.append(text.empty() ? "" : ", ").append(part);
  return text;
}

std::string text_of(const Value& value);

std::string keywords_text(const Value::Dict& dict) {
  std::vector<std::string> parts;
  for (const auto& [key, item] : dict) {
    // Wrappers of gym.make pass this one whether or not the user has.
    if (key != "render_mode" || !item.is_none()) parts.push_back(key + '=' + text_of(item));
  }
  std::ranges::sort(parts);
  return joined(parts);
}

std::string text_of(const Value& value) {
  if (value.is_none()) return "None";
  if (value.is<int64_t>()) return std::to_string(value.as<int64_t>());
  if (value.is<std::string>()) return '"' + value.as<std::string>() + '"';
  if (value.is<Value::Dict>()) return '{' + keywords_text(value.as<Value::Dict>()) + '}';
  std::vector<std::string> parts;
  if (value.is<Value::List>()) {
    for (const Value& item : value.as<Value::List>()) parts.push_back(text_of(item));
  } else if (value.is<Value::Bytes>()) {
    for (const uint8_t byte : value.as<Value::Bytes>().data) parts.push_back(std::to_string(byte));
  } else if (value.is<Value::Array>()) {
    const auto& [dtype, shape, data] = value.as<Value::Array>();
    for (size_t i = 0; i < data.size() / size_of(dtype); ++i) {
      parts.push_back(exact_text(element_as_double(data.data(), dtype, i)));
    }
  } else {
    return exact_text(value.number());
  }
  return '[' + joined(parts) + ']';
}

}  // namespace

std::string native_kind(const char* state_name, const Value& config) {
  return std::string("native ") + state_name + '(' + keywords_text(config.as<Value::Dict>()) + ')';
}

}  // namespace ringstep::internal
