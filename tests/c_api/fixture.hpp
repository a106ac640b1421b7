#pragma once

#include <gtest/gtest.h>

#include "facts.hpp"
#include "obedient.hpp"
#include "ringstep/ringstep.h"

#define ASSERT_OK(call) ASSERT_EQ(call, RINGSTEP_OK) << ringstep_error_message()

using Numbers = std::vector<int64_t>;

template <class... Facts>
testing::AssertionResult fails(int status, int expected, const Facts&... facts) {
  const std::string message = ringstep_error_message();
  if (status == expected) return mentions(message, {facts...});
  return testing::AssertionFailure() << "status " << status << ": " << message;
}

inline ringstep_actions actions_of(const Numbers& orders) {
  return {sizeof(ringstep_actions), orders.data(), orders.size(), RINGSTEP_INT64};
}

/// Two envs, on a worker each unless `options` is changed.
class CApi : public testing::Test {
 protected:
  void open(int32_t autoreset = RINGSTEP_NEXT_STEP, const char* name = OBEDIENT_ENV) {
    ringstep_value keyword = ringstep_make_string("gate", gate.path().c_str());
    const ringstep_value config = ringstep_make_dict(nullptr, &keyword, 1);
    ringstep_options chosen = options;
    if (name == std::string(OBEDIENT_ENV) && chosen.config == nullptr) chosen.config = &config;
    ASSERT_OK(ringstep_pool_open(name, 2, &chosen, &pool));
    ASSERT_OK(ringstep_vector_new(pool, autoreset, &vector));
  }

  void TearDown() override {
    gate.open();
    ringstep_pool_free(pool);
    ringstep_vector_free(vector);
    ringstep_batch_release(&batch);
  }

  int reset(uint64_t seed = 10) {
    const ringstep_reset_request request{.size = sizeof request, .seed = &seed};
    return ringstep_vector_reset(vector, &request, nullptr, 0, &batch);
  }
  int step(const Numbers& orders = {0, 0}) {
    const ringstep_actions actions = actions_of(orders);
    return ringstep_vector_step(vector, &actions, 1, &batch);
  }
  static Numbers observed(const ringstep_batch& from) {
    const auto* numbers = static_cast<const int64_t*>(from.observations);
    return {numbers, numbers + size_t{3} * from.count};
  }

  obedient::Gate gate;
  ringstep_options options{.size = sizeof options, .num_workers = 2};
  ringstep_pool* pool = nullptr;
  ringstep_vector* vector = nullptr;
  ringstep_batch batch{.size = sizeof batch};
};
