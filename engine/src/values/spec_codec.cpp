#include "values/spec_codec.hpp"

#include <cmath>
#include <set>

#include "ringstep/engine/error.hpp"
#include "values/cast.hpp"
#include "values/codec.hpp"

namespace ringstep::internal {
namespace {

// Small enough that no offset in a pool of 2^31 envs can overflow unnoticed.
constexpr size_t kLargestTensor = size_t{1} << 40;
constexpr size_t kMostTensors = 1 << 16;

[[noreturn]] void impossible(const std::string& why) {
  throw Error(ErrorCode::kInvalidArgument, "impossible spec: " + why);
}

template <class T>
Value to_array(const std::vector<T>& items) {
  Value::Array array{dtype_of<T>(), {std::ssize(items)}, std::string(items.size() * sizeof(T), 0)};
  checked_cast(items.data(), array.dtype, array.data.data(), array.dtype, items.size());
  return array;
}

template <class T>
std::vector<T> from_array(const Value& value) {
  const auto& array = value.as<Value::Array>();
  std::vector<T> items(array.data.size() / size_of(array.dtype));
  if (checked_cast(array.data.data(), array.dtype, items.data(), dtype_of<T>(), items.size())) {
    impossible("a shape or a bound is out of range");
  }
  return items;
}

Value tensors_to_value(const std::vector<TensorSpec>& tensors) {
  Value::List list;
  for (const TensorSpec& tensor : tensors) {
    list.emplace_back(Value::Dict{{"name", tensor.name},
                                  {"dtype", static_cast<int>(tensor.dtype)},
                                  {"kind", static_cast<int>(tensor.kind)},
                                  {"shape", to_array(tensor.shape)},
                                  {"low", to_array(tensor.low)},
                                  {"high", to_array(tensor.high)}});
  }
  return list;
}

std::vector<TensorSpec> tensors_from_value(const Value& value) {
  std::vector<TensorSpec> tensors;
  for (const Value& item : value.as<Value::List>()) {
    const auto code = [&](const char* key) {
      const int64_t number = item[key].as<int64_t>();
      return std::in_range<uint8_t>(number) ? static_cast<uint8_t>(number) : uint8_t{255};
    };
    tensors.push_back({item["name"].as<std::string>(), static_cast<DType>(code("dtype")),
                       static_cast<TensorKind>(code("kind")), from_array<int64_t>(item["shape"]),
                       from_array<double>(item["low"]), from_array<double>(item["high"])});
  }
  return tensors;
}

void validate_shape(const std::string& label, DType dtype, std::span<const int64_t> shape) {
  if (array_bytes(dtype, shape).value_or(kLargestTensor) >= kLargestTensor) {
    impossible(label + " has shape " + format_shape(shape));
  }
}

void validate_bounds(const std::string& label, const TensorSpec& tensor) {
  const size_t bounds = tensor.low.size();
  if (tensor.high.size() != bounds || (bounds != 1 && bounds != tensor.count())) {
    impossible(label + " needs one pair of bounds, or one for each element");
  }
  for (size_t i = 0; i < bounds; ++i) {
    const double low = tensor.low[i];
    const double high = tensor.high[i];
    const auto whole = [](double bound) {
      return bound == std::trunc(bound) && std::abs(bound) <= 0x1p64;
    };
    if (!(low <= high) || (tensor.kind == TensorKind::kDiscrete && !(whole(low) && whole(high)))) {
      impossible(label + " has the bounds " + format_number(low) + " to " + format_number(high));
    }
  }
}

void validate_tensors(std::string_view role, const std::vector<TensorSpec>& tensors) {
  if (tensors.size() > kMostTensors) impossible("too many tensors");
  std::set<std::string> names;
  for (const TensorSpec& tensor : tensors) {
    const std::string label = tensor_label(role, tensor);
    if (static_cast<uint8_t>(tensor.dtype) >= kDTypeCount)
      impossible(label + " has no valid dtype");
    if (tensor.kind > TensorKind::kBinary) impossible(label + " has no valid kind");
    if (tensor.kind != TensorKind::kBox && tensor.dtype >= DType::kFloat16) {
      impossible(label + " is discrete, but its dtype is " + name_of(tensor.dtype));
    }
    if (!names.insert(tensor.name).second) impossible(label + " is declared twice");
    validate_shape(label, tensor.dtype, tensor.shape);
    validate_bounds(label, tensor);
  }
}

}  // namespace

Value spec_to_value(const Spec& spec, const std::string& nesting) {
  return Value::Dict{{"observations", tensors_to_value(spec.observations)},
                     {"actions", tensors_to_value(spec.actions)},
                     {"reward_shape", to_array(spec.reward_shape)},
                     {"uncast_actions", spec.uncast_actions},
                     {"nesting", Value::Bytes{nesting}}};
}

std::string nesting_in(const Value& value) { return value["nesting"].as<Value::Bytes>().data; }

Spec spec_from_value(const Value& value) {
  Spec spec{tensors_from_value(value["observations"]), tensors_from_value(value["actions"]),
            from_array<int64_t>(value["reward_shape"]), value["uncast_actions"].as<bool>()};
  validate(spec);
  return spec;
}

void validate(const Spec& spec) {
  validate_tensors("observation", spec.observations);
  validate_tensors("action", spec.actions);
  validate_shape("the reward", DType::kFloat64, spec.reward_shape);
  if (spec.reward_count() == 0) impossible("the reward is empty");
}

Spec without_bounds(Spec spec) {
  for (std::vector<TensorSpec>* tensors : {&spec.observations, &spec.actions}) {
    for (TensorSpec& tensor : *tensors) {
      for (std::vector<double>* bound : {&tensor.low, &tensor.high}) {
        if (!bound->empty()) *bound = std::vector{bound->front()};
      }
    }
  }
  return spec;
}

std::string describe_shapes(const Spec& spec) {
  std::string text;
  const auto add = [&](std::string_view role, const std::vector<TensorSpec>& tensors) {
    for (const TensorSpec& tensor : tensors) {
      text += tensor_label(role, tensor) + ' ' + name_of(tensor.dtype) +
              format_shape(tensor.shape) + ", ";
    }
  };
  add("observation", spec.observations);
  add("action", spec.actions);
  return text + "reward " + format_shape(spec.reward_shape);
}

std::string tensor_label(std::string_view role, const TensorSpec& tensor) {
  return std::string(role) + (tensor.name.empty() ? "" : "[\"" + tensor.name + "\"]");
}

std::string format_shape(std::span<const int64_t> shape) {
  std::string text = "(";
  for (const int64_t axis : shape)
    text.append(text.size() > 1 ? ", " : "").append(std::to_string(axis));
  return text + (shape.size() == 1 ? ",)" : ")");
}

}  // namespace ringstep::internal
