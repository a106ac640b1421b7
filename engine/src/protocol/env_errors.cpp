#include "protocol/env_errors.hpp"

#include <map>
#include <span>
#include <tuple>

namespace ringstep::internal {
namespace {

/// "env 2", or "envs 2, 5-9".
std::string list_envs(std::span<const uint32_t> envs) {
  std::string text = envs.size() == 1 ? "env " : "envs ";
  for (size_t begin = 0, end = 0; begin < envs.size(); begin = end) {
    for (++end; end < envs.size() && envs[end] == envs[end - 1] + 1;) ++end;
    text.append(begin == 0 ? "" : ", ").append(std::to_string(envs[begin]));
    if (end - begin > 1) text.append("-").append(std::to_string(envs[end - 1]));
  }
  return text;
}

}  // namespace

std::vector<EnvErrors::Group> EnvErrors::group(const std::vector<EnvError>& all) {
  std::vector<Group> groups;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, size_t> places;
  for (const EnvError& error : all) {
    const auto [place, is_new] = places.try_emplace(
        {error.operation(), error.failure().type, error.failure().message}, groups.size());
    if (is_new) groups.push_back({error, {}});
    groups[place->second].envs.push_back(error.env_index().value_or(0));
  }
  return groups;
}

std::string EnvErrors::describe(const std::vector<Group>& groups) {
  std::string text;
  for (const auto& [first, envs] : groups) {
    text.append(text.empty() ? "" : "\n").append(first.what());
    if (envs.size() == 1) continue;
    text.append("\nand the same in ").append(list_envs(std::span(envs).subspan(1)));
  }
  return text;
}

}  // namespace ringstep::internal
