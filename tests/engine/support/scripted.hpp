// Pools of the env in scripted_env.cpp.
#pragma once

#include <gtest/gtest.h>

#include "ringstep/ringstep.hpp"

namespace ringstep::test {

using Ints = std::vector<int32_t>;

inline Pool scripted_pool(uint32_t size, uint32_t workers) {
  return Pool(EnvSource::native(SCRIPTED_ENV), size, {.num_workers = workers});
}

template <class T>
Ints ints(std::span<T> values) {
  return {values.begin(), values.end()};
}

inline Ints observed(const Batch& batch) { return ints(batch.observations<int32_t>()); }

template <class Call>
std::optional<ErrorCode> code_of(Call&& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.code();
  }
  return std::nullopt;
}

}  // namespace ringstep::test
