// Checked reading of config, options and parameters. A bad value throws std::invalid_argument.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "common/parameter.hpp"
#include "ringstep/plugin.hpp"

namespace ringstep::envs {

using plugin::Host;

double read_number(std::string_view name, const ringstep_value& value, Domain domain);
int64_t read_integer(std::string_view name, const ringstep_value& value, int64_t low, int64_t high);
// From a list or an array of exactly `out.size()` numbers. `out` is unchanged if it throws.
void read_numbers(std::string_view name, const ringstep_value& value, Domain domain,
                  std::span<double> out);
// The index of the string among `choices`.
int read_choice(std::string_view name, const ringstep_value& value,
                std::span<const char* const> choices);
// `options` may be null.
double read_option(const ringstep_value* options, const char* key, double fallback,
                   Domain domain = Domain::kFinite);
// An array, which borrows both its numbers and its length.
ringstep_value make_numbers(const char* key, const double* numbers, const int64_t* length);
void reply_numbers(Host host, std::span<const double> numbers);

// Refuses any key but `keys`, the parameters' keywords and a `render_mode` of None.
void check_config(const ringstep_value& config, const std::vector<std::string_view>& keys,
                  std::span<const Parameter> parameters = {});

// The most steps that an episode can take without being truncated, from `max_episode_steps`.
// Without a limit, it is a number that no uint32_t exceeds.
uint32_t read_untruncated_steps(const ringstep_value& config, uint32_t default_limit);

// Null if none has that name.
const Parameter* find_parameter(std::span<const Parameter> parameters, std::string_view name);
// In these three, `slots` holds all the parameters of one env.
void configure_parameters(std::span<const Parameter> parameters, const ringstep_value& config,
                          std::span<double> slots);
void read_parameter(const Parameter& parameter, const ringstep_value& value,
                    std::span<double> slots);
void reply_parameter(Host host, const Parameter& parameter, std::span<const double> slots);

}  // namespace ringstep::envs
