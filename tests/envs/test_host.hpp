// A small host that drives an env's table with no engine.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "ringstep/env.h"

namespace ringstep::envs::test {

using Items = std::vector<ringstep_value>;
using Numbers = std::vector<double>;

constexpr auto kInt = ringstep_make_int;
constexpr auto kFloat = ringstep_make_float;
constexpr auto kString = ringstep_make_string;

// Thrown when a callback returns anything but RINGSTEP_ENV_OK.
struct Refusal : std::runtime_error {
  Refusal(int code, const std::string& message) : std::runtime_error(message), status(code) {}
  int status;
};

template <class Body>
testing::AssertionResult refuses(Body body, const char* text, int status = RINGSTEP_ENV_INVALID) {
  try {
    body();
  } catch (const Refusal& refusal) {
    return testing::AssertionResult(refusal.status == status && strstr(refusal.what(), text))
           << "status " << refusal.status << ": " << refusal.what();
  }
  return testing::AssertionFailure() << "it was accepted";
}

struct Row {
  std::vector<float> observation;
  double reward = 0;
  bool terminated = false;
  bool truncated = false;

  bool operator==(const Row&) const = default;
};

const ringstep_env& load(const std::string& id);

class Envs : ringstep_host {
 public:
  Envs(const ringstep_env& table, Items config = {}, uint32_t count = 1);
  Envs(const std::string& id, Items config = {}, uint32_t count = 1)
      : Envs(load(id), std::move(config), count) {}
  Envs(const Envs&) = delete;
  Envs& operator=(const Envs&) = delete;
  ~Envs();

  std::vector<float> reset(size_t env, std::optional<uint64_t> seed, Items options = {});
  std::vector<float> observe(size_t env) const;
  Row step(size_t env, const Numbers& values);
  std::vector<Row> step_many(const Numbers& values, const std::vector<uint8_t>& mask);

  Numbers get(size_t env, const char* name);
  std::string get_text(size_t env, const char* name);
  void set_value(size_t env, const char* name, const ringstep_value& value);
  void set(size_t env, const char* name, const Numbers& numbers);

  ringstep_tensor observation_spec{}, action_spec{};
  uint32_t reward_count = 1;
  std::vector<std::string> info_keys;

 private:
  static Envs& self(const ringstep_host* host);
  void check(int status) const;
  const void* encode(const Numbers& values);

  const ringstep_env& table_;
  void* group_ = nullptr;
  std::vector<void*> envs_;
  std::vector<int64_t> integers_;
  std::vector<float> floats_;
  Numbers numbers_;
  std::string text_, error_;
};

}  // namespace ringstep::envs::test
