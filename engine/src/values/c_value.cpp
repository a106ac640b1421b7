#include "values/c_value.hpp"

#include "ringstep/engine/error.hpp"

namespace ringstep::internal {
namespace {

void require_value(bool condition, const char* problem) {
  if (!condition) throw Error(ErrorCode::kInvalidArgument, std::string("a value ") + problem);
}

void check_node(const ringstep_value* value) {
  require_value(value != nullptr, "is a null pointer");
  require_value(value->size >= sizeof *value,
                "has a wrong size field; start from ringstep_make_value");
}

size_t count_items(const ringstep_value* container) {
  size_t count = 0;
  const ringstep_value* slow = container->first;
  for (const ringstep_value* item = container->first; item != nullptr; item = item->next) {
    check_node(item);
    if (++count % 2 == 0) slow = slow->next;
    require_value(item->next != slow, "has items that are linked in a circle");
  }
  return count;
}

}  // namespace

ringstep_value* CValue::add(const Value& value, const char* key) {
  // The variant's alternatives are in the order of the C kinds.
  const auto kind = static_cast<int32_t>(value.variant().index());
  ringstep_value& node = nodes_.emplace_back(ringstep_make_value(key, kind));
  const ringstep_value** link = &node.first;
  const auto append = [&](const Value& item, const char* item_key) {
    ringstep_value* child = add(item, item_key);
    *std::exchange(link, &child->next) = child;
    ++node.count;
  };
  if (value.is<bool>() || value.is<int64_t>() || value.is<double>()) {
    node.number = value.number();
    if (value.is<bool>()) node.integer = value.as<bool>() ? 1 : 0;
    if (value.is<int64_t>()) node.integer = value.as<int64_t>();
  } else if (value.is<std::string>() || value.is<Value::Bytes>()) {
    const std::string& text =
        value.is<std::string>() ? value.as<std::string>() : value.as<Value::Bytes>().data;
    node.data = text.c_str();
    node.count = text.size();
  } else if (value.is<Value::Array>()) {
    const auto& array = value.as<Value::Array>();
    node.dtype = static_cast<int32_t>(array.dtype);
    node.data = array.data.data();
    node.count = array.data.size() / size_of(array.dtype);
    node.rank = static_cast<uint32_t>(array.shape.size());
    node.shape = array.shape.data();
  } else if (value.is<Value::List>()) {
    for (const Value& item : value.as<Value::List>()) append(item, nullptr);
  } else if (value.is<Value::Dict>()) {
    for (const auto& [name, item] : value.as<Value::Dict>()) append(item, name.c_str());
  }
  return &node;
}

void encode_c_value(Encoder& encoder, const ringstep_value* value, int depth) {
  check_node(value);
  require_value(depth <= kMostDepth, "is cyclic, or nested more than 64 deep");
  switch (value->kind) {
    case RINGSTEP_VALUE_NONE:
      return encoder.none();
    case RINGSTEP_VALUE_BOOL:
      return encoder.boolean(value->integer != 0);
    case RINGSTEP_VALUE_INT:
      return encoder.integer(value->integer);
    case RINGSTEP_VALUE_FLOAT:
      return encoder.real(value->number);
    case RINGSTEP_VALUE_STRING:
    case RINGSTEP_VALUE_BYTES:
      require_value(value->data != nullptr || value->count == 0, "has no data");
      return encoder.blob(value->kind == RINGSTEP_VALUE_STRING ? Tag::kString : Tag::kBytes,
                          {static_cast<const char*>(value->data), value->count});
    case RINGSTEP_VALUE_ARRAY: {
      require_value(value->dtype >= 0 && value->dtype < kDTypeCount, "has an unknown dtype");
      require_value(value->shape != nullptr || value->rank == 0, "has no shape");
      const auto dtype = static_cast<DType>(value->dtype);
      const std::span shape(value->shape, value->rank);
      require_value(value->data != nullptr || array_bytes(dtype, shape) == 0U, "has no data");
      return encoder.array(dtype, shape, value->data);
    }
    case RINGSTEP_VALUE_LIST:
    case RINGSTEP_VALUE_DICT: {
      const bool keyed = value->kind == RINGSTEP_VALUE_DICT;
      encoder.container(keyed ? Tag::kDict : Tag::kList, count_items(value));
      for (const ringstep_value* item = value->first; item != nullptr; item = item->next) {
        require_value(!keyed || item->key != nullptr, "in a dict has no key");
        if (keyed) encoder.string(item->key);
        encode_c_value(encoder, item, depth + 1);
      }
      return;
    }
    default:
      require_value(false, "has an unknown kind");
  }
}

Value from_c_value(const ringstep_value* value) {
  if (value == nullptr) return {};
  std::string bytes;
  Encoder encoder(bytes);
  encode_c_value(encoder, value);
  return decode(bytes);
}

}  // namespace ringstep::internal
