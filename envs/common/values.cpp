#include "common/values.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>
#include <vector>

namespace ringstep::envs {
namespace {

[[noreturn]] void refuse(std::string_view name, std::string_view requirement) {
  throw std::invalid_argument(std::string(name).append(" must be ").append(requirement));
}

double checked(std::string_view name, double number, Domain domain) {
  if (std::isnan(number)) refuse(name, "a number, not NaN");
  if (domain != Domain::kLimit && std::isinf(number)) refuse(name, "finite");
  if (domain == Domain::kPositive && number <= 0) refuse(name, "above 0");
  if (domain == Domain::kNonNegative && number < 0) refuse(name, "at least 0");
  if (domain == Domain::kFlag && number != 0 && number != 1) refuse(name, "True or False");
  return number;
}

template <class T>
double element_as(const ringstep_value& array, size_t index) {
  T element;
  std::memcpy(&element, static_cast<const char*>(array.data) + index * sizeof(T), sizeof(T));
  return static_cast<double>(element);
}

double element(std::string_view name, const ringstep_value& array, size_t index) {
  switch (array.dtype) {
    case RINGSTEP_INT32:
      return element_as<int32_t>(array, index);
    case RINGSTEP_INT64:
      return element_as<int64_t>(array, index);
    case RINGSTEP_FLOAT32:
      return element_as<float>(array, index);
    case RINGSTEP_FLOAT64:
      return element_as<double>(array, index);
    default:
      refuse(name, "of dtype float64, float32, int64 or int32");
  }
}

void read_into(std::string_view name, const Parameter& parameter, const ringstep_value& value,
               std::span<double> slots) {
  const auto out = slots.subspan(parameter.slot, parameter.size);
  if (parameter.domain == Domain::kChoice) {
    out[0] = read_choice(name, value, parameter.choices);
  } else if (parameter.size == 1) {
    out[0] = read_number(name, value, parameter.domain);
  } else {
    read_numbers(name, value, parameter.domain, out);
  }
}

}  // namespace

double read_number(std::string_view name, const ringstep_value& value, Domain domain) {
  if (value.kind == RINGSTEP_VALUE_FLOAT) return checked(name, value.number, domain);
  if (value.kind == RINGSTEP_VALUE_INT || value.kind == RINGSTEP_VALUE_BOOL) {
    return checked(name, static_cast<double>(value.integer), domain);
  }
  if (value.kind == RINGSTEP_VALUE_ARRAY && value.rank == 0) {
    return checked(name, element(name, value, 0), domain);
  }
  refuse(name, domain == Domain::kFlag ? "True or False" : "a number");
}

int64_t read_integer(std::string_view name, const ringstep_value& value, int64_t low,
                     int64_t high) {
  if (value.kind != RINGSTEP_VALUE_INT || value.integer < low || value.integer > high) {
    refuse(name, std::string("an integer from ")
                     .append(std::to_string(low))
                     .append(" to ")
                     .append(std::to_string(high)));
  }
  return value.integer;
}

void read_numbers(std::string_view name, const ringstep_value& value, Domain domain,
                  std::span<double> out) {
  std::vector<double> numbers;
  if (value.kind == RINGSTEP_VALUE_LIST) {
    for (const ringstep_value* item = value.first; item; item = item->next) {
      numbers.push_back(read_number(std::string("each item of ").append(name), *item, domain));
    }
  } else if (value.kind == RINGSTEP_VALUE_ARRAY && value.rank == 1 &&
             value.shape[0] == std::ssize(out)) {
    for (size_t i = 0; i < out.size(); ++i) {
      numbers.push_back(checked(name, element(name, value, i), domain));
    }
  }
  if (numbers.size() != out.size()) {
    refuse(name, std::to_string(out.size()).append(" numbers, in a list or a flat array"));
  }
  std::copy(numbers.begin(), numbers.end(), out.begin());
}

int read_choice(std::string_view name, const ringstep_value& value,
                std::span<const char* const> choices) {
  std::string expected;
  for (size_t i = 0; i < choices.size(); ++i) {
    if (value.kind == RINGSTEP_VALUE_STRING &&
        std::string_view(static_cast<const char*>(value.data), value.count) == choices[i]) {
      return static_cast<int>(i);
    }
    expected.append(i == 0 ? "\"" : " or \"").append(choices[i]).append("\"");
  }
  refuse(name, expected);
}

double read_option(const ringstep_value* options, const char* key, double fallback, Domain domain) {
  const ringstep_value* value = ringstep_find(options, key);
  return value ? read_number(key, *value, domain) : fallback;
}

ringstep_value make_numbers(const char* key, const double* numbers, const int64_t* length) {
  ringstep_value value = ringstep_make_value(key, RINGSTEP_VALUE_ARRAY);
  value.dtype = RINGSTEP_FLOAT64;
  value.data = numbers;
  value.count = *length;
  value.rank = 1;
  value.shape = length;
  return value;
}

void reply_numbers(Host host, std::span<const double> numbers) {
  const int64_t length = std::ssize(numbers);
  host.reply(make_numbers(nullptr, numbers.data(), &length));
}

void check_config(const ringstep_value& config, const std::vector<std::string_view>& keys,
                  std::span<const Parameter> parameters) {
  for (const ringstep_value* item = config.first; item; item = item->next) {
    const std::string_view key = item->key ? item->key : "";
    if (key == "render_mode") {
      if (item->kind != RINGSTEP_VALUE_NONE)
        refuse(key, "None: only a pool in Python draws these envs, and not the probe");
      continue;
    }
    std::vector<std::string_view> known(keys);
    for (const Parameter& parameter : parameters) {
      if (parameter.keyword) known.emplace_back(parameter.keyword);
    }
    if (std::find(known.begin(), known.end(), key) != known.end()) continue;
    std::string message = std::string("unknown keyword \"").append(key).append("\"; expected ");
    for (const std::string_view name : known) message.append(name).append(", ");
    throw std::invalid_argument(message.append("or render_mode"));
  }
}

uint32_t read_untruncated_steps(const ringstep_value& config, uint32_t default_limit) {
  const ringstep_value* limit = ringstep_find(&config, "max_episode_steps");
  if (!limit || limit->kind == RINGSTEP_VALUE_NONE) return default_limit - 1;
  if (limit->kind == RINGSTEP_VALUE_INT && limit->integer == -1) return UINT32_MAX;
  return static_cast<uint32_t>(
      read_integer("max_episode_steps, unless -1 for no limit,", *limit, 1, UINT32_MAX) - 1);
}

const Parameter* find_parameter(std::span<const Parameter> parameters, std::string_view name) {
  for (const Parameter& parameter : parameters) {
    if (name == parameter.name) return &parameter;
  }
  return nullptr;
}

void configure_parameters(std::span<const Parameter> parameters, const ringstep_value& config,
                          std::span<double> slots) {
  for (const Parameter& parameter : parameters) {
    std::copy_n(parameter.initial.begin(), parameter.size, slots.begin() + parameter.slot);
    if (!parameter.keyword) continue;
    if (const ringstep_value* value = ringstep_find(&config, parameter.keyword)) {
      read_into(parameter.keyword, parameter, *value, slots);
    }
  }
}

void read_parameter(const Parameter& parameter, const ringstep_value& value,
                    std::span<double> slots) {
  read_into(parameter.name, parameter, value, slots);
}

void reply_parameter(Host host, const Parameter& parameter, std::span<const double> slots) {
  const double first = slots[parameter.slot];
  if (parameter.domain == Domain::kChoice) {
    host.reply(ringstep_make_string(nullptr, parameter.choices.at(static_cast<size_t>(first))));
  } else if (parameter.domain == Domain::kFlag) {
    ringstep_value flag = ringstep_make_int(nullptr, first != 0);
    flag.kind = RINGSTEP_VALUE_BOOL;
    host.reply(flag);
  } else if (parameter.size == 1) {
    host.reply(ringstep_make_float(nullptr, first));
  } else {
    reply_numbers(host, slots.subspan(parameter.slot, parameter.size));
  }
}

}  // namespace ringstep::envs
