#include <limits>

#include "ringstep/engine/error.hpp"
#include "values/codec.hpp"

namespace ringstep::internal {

std::optional<size_t> array_bytes(DType dtype, std::span<const int64_t> shape) {
  auto bytes = static_cast<int64_t>(size_of(dtype));
  if (shape.size() > RINGSTEP_MAX_RANK) return std::nullopt;
  for (const int64_t axis : shape) {
    // Small factors are spared the division.
    const bool small = (bytes | axis) >> 31 == 0;
    if (axis < 0 || (!small && axis != 0 && bytes > INT64_MAX / axis)) return std::nullopt;
    bytes *= axis;
  }
  return bytes;
}

void Encoder::length(uint64_t number) {
  for (; number >= 128; number >>= 7) out_->push_back(static_cast<char>(number | 128));
  out_->push_back(static_cast<char>(number));
}

void Encoder::blob(Tag tag, std::string_view bytes) {
  out_->push_back(static_cast<char>(tag));
  length(bytes.size());
  out_->append(bytes);
}

void Encoder::scalar(DType dtype, const void* element) {
  put(Tag::kScalar, dtype);
  out_->append(static_cast<const char*>(element), size_of(dtype));
}

void Encoder::array(DType dtype, std::span<const int64_t> shape, const void* elements) {
  const std::optional<size_t> bytes = array_bytes(dtype, shape);
  if (!bytes) throw Error(ErrorCode::kInvalidArgument, "an array has an impossible shape");
  put(Tag::kArray, dtype, static_cast<uint8_t>(shape.size()));
  for (const int64_t axis : shape) length(axis);
  if (*bytes > 0) out_->append(static_cast<const char*>(elements), *bytes);
}

void Encoder::container(Tag tag, size_t count) {
  if (count > std::numeric_limits<uint32_t>::max()) {
    throw Error(ErrorCode::kInvalidArgument, "a container has more than 4 billion items");
  }
  put(tag, static_cast<uint32_t>(count));
}

void Encoder::remote(uint64_t id, std::string_view type) {
  put(Tag::kRemote, id);
  length(type.size());
  out_->append(type);
}

void Encoder::value(const Value& value, int depth) {
  if (depth > kMostDepth) {
    throw Error(ErrorCode::kInvalidArgument,
                "a value is nested more than " + std::to_string(kMostDepth) + " deep");
  }
  if (value.is_none()) return none();
  if (value.is<bool>()) return boolean(value.as<bool>());
  if (value.is<int64_t>()) return integer(value.as<int64_t>());
  if (value.is<double>()) return real(value.as<double>());
  if (value.is<std::string>()) return string(value.as<std::string>());
  if (value.is<Value::Bytes>()) return blob(Tag::kBytes, value.as<Value::Bytes>().data);
  if (value.is<Value::Array>()) {
    const auto& [dtype, shape, data] = value.as<Value::Array>();
    if (array_bytes(dtype, shape) != data.size()) {
      throw Error(ErrorCode::kInvalidArgument, "an array's data does not match its shape");
    }
    return array(dtype, shape, data.data());
  }
  if (value.is<Value::List>()) {
    container(Tag::kList, value.as<Value::List>().size());
    for (const Value& item : value.as<Value::List>()) this->value(item, depth + 1);
    return;
  }
  container(Tag::kDict, value.as<Value::Dict>().size());
  for (const auto& [key, item] : value.as<Value::Dict>()) {
    string(key);
    this->value(item, depth + 1);
  }
}

void grow_dict(std::string& dict) {
  if (dict.empty()) Encoder(dict).container(Tag::kDict, 0);
  uint32_t count = 0;
  std::memcpy(&count, &dict[1], sizeof count);
  ++count;
  std::memcpy(&dict[1], &count, sizeof count);
}

std::string encode(const Value& value) {
  std::string bytes;
  Encoder(bytes).value(value);
  return bytes;
}

}  // namespace ringstep::internal
