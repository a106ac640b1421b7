#include "worker/action_writer.hpp"

#include "values/cast.hpp"
#include "values/spec_codec.hpp"
#include "worker/env_stepping.hpp"

namespace ringstep::internal {
namespace {

/// The common case, in a form that vectorizes without 64-bit comparisons.
bool copy_if_within(const TensorSpec& spec, const Actions& given, std::byte* target) {
  constexpr double kSafe = 0x1p61;
  if (spec.kind != TensorKind::kDiscrete || spec.dtype != DType::kInt64 ||
      given.dtype != DType::kInt64 || spec.low.size() != 1 || spec.low[0] < -kSafe ||
      spec.high[0] > kSafe) {
    return false;
  }
  const auto low = static_cast<uint64_t>(static_cast<int64_t>(spec.low[0]));
  const auto high = static_cast<uint64_t>(static_cast<int64_t>(spec.high[0]));
  const auto* source = static_cast<const std::byte*>(given.data);
  uint64_t signs = 0;
  for (size_t at = 0, end = given.count * sizeof signs; at < end; at += sizeof signs) {
    uint64_t value = 0;
    std::memcpy(&value, source + at, sizeof value);
    std::memcpy(target + at, &value, sizeof value);
    signs |= (value - low) | (high - value);
  }
  return signs >> 63 == 0;
}

std::optional<size_t> find_outside(const TensorSpec& spec, const std::byte* values, size_t count) {
  if (spec.kind == TensorKind::kBox || count == 0) return std::nullopt;
  for (size_t i = 0; i < count; ++i) {
    const double value = element_as_double(values, spec.dtype, i);
    const size_t bound = spec.low.size() == 1 ? 0 : i % spec.low.size();
    if (value < spec.low[bound] || value > spec.high[bound]) return i;
  }
  return std::nullopt;
}

[[noreturn]] void refuse_element(const TensorSpec& spec, Range envs, const Actions& given,
                                 size_t index) {
  const uint32_t env = envs.first + static_cast<uint32_t>(index / spec.count());
  const size_t bound = index % spec.low.size();
  std::string expected = name_of(spec.dtype);
  if (spec.kind != TensorKind::kBox) {
    expected +=
        " from " + format_number(spec.low[bound]) + " to " + format_number(spec.high[bound]);
  }
  throw Error(ErrorCode::kInvalidArgument,
              "env " + std::to_string(env) + ": " + tensor_label("action", spec) + " holds " +
                  format_number(element_as_double(given.data, given.dtype, index)) + " (" +
                  name_of(given.dtype) + "); its space takes " + expected,
              env);
}

/// `given` has the actions of `envs`, which are consecutive.
[[gnu::noinline]] void convert_run(const TensorSpec& spec, const Field& field, std::byte* base,
                                   Range envs, const Actions& given, bool uncast) {
  const size_t count = spec.count();
  const DType stored = uncast ? given.dtype : spec.dtype;
  const uint32_t rows = field.row_bytes == count * size_of(stored) ? envs.count : 1;
  for (uint32_t row = 0; row < envs.count; row += rows) {
    const size_t start = row * count;
    const void* source = static_cast<const char*>(given.data) + start * size_of(given.dtype);
    std::byte* target = field.row(base, envs.first + row);
    std::optional<size_t> bad = checked_cast(source, given.dtype, target, stored, rows * count);
    if (!bad && !uncast) bad = find_outside(spec, target, rows * count);
    if (bad) refuse_element(spec, envs, given, start + *bad);
  }
}

}  // namespace

void write_actions(const ActionRows& target, const Rows& rows, std::span<const Actions> actions,
                   std::string& dtypes) {
  const Spec& spec = target.spec;
  if (actions.size() != spec.actions.size()) {
    throw Error(ErrorCode::kInvalidArgument,
                "an action has " + std::to_string(spec.actions.size()) + " tensors, and " +
                    std::to_string(actions.size()) + " came");
  }
  dtypes.clear();
  bool foreign = false;
  for (size_t i = 0; i < actions.size(); ++i) {
    const TensorSpec& tensor = spec.actions[i];
    const Actions& given = actions[i];
    const bool by_value = spec.uncast_actions && given.data == nullptr && given.count != 0;
    if (given.count != rows.size() * tensor.count()) {
      throw Error(ErrorCode::kInvalidArgument,
                  tensor_label("action", tensor) + " has shape " + format_shape(tensor.shape) +
                      ", so " + std::to_string(rows.size()) + " envs need " +
                      std::to_string(rows.size() * tensor.count()) + " elements, and " +
                      std::to_string(given.count) + " came");
    }
    if (spec.uncast_actions) {
      dtypes.push_back(by_value ? Action::kByValue : static_cast<char>(given.dtype));
      foreign = foreign || by_value || given.dtype != tensor.dtype;
    }
    if (by_value) continue;
    const Field& field = target.layout.actions[i];
    std::byte* base = target.base + target.first * field.row_bytes;
    const size_t count = tensor.count();
    rows.for_each_run([&](size_t position, Range run) {
      const auto* data = static_cast<const char*>(given.data);
      const Actions part(data + position * count * size_of(given.dtype), given.dtype,
                         run.count * count);
      if (copy_if_within(tensor, part, field.row(base, run.first))) return;
      convert_run(tensor, field, base, run, part, spec.uncast_actions);
    });
  }
  if (!foreign) dtypes.clear();
}

}  // namespace ringstep::internal
