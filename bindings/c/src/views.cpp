// The three kinds of view. Each call checks all its arguments before it starts any env.
#include "views.hpp"

#include "values/c_value.hpp"

using namespace ringstep;
using namespace ringstep::c;

struct ringstep_single : SingleEnv {
  using SingleEnv::SingleEnv;
};
struct ringstep_dispatcher : Dispatcher {
  using Dispatcher::Dispatcher;
};

namespace {

static_assert(static_cast<int>(AutoresetMode::kNextStep) == RINGSTEP_NEXT_STEP &&
              static_cast<int>(AutoresetMode::kSameStep) == RINGSTEP_SAME_STEP &&
              static_cast<int>(AutoresetMode::kDisabled) == RINGSTEP_NO_AUTORESET);

AutoresetMode to_mode(int32_t autoreset) {
  if (autoreset < RINGSTEP_NEXT_STEP || autoreset > RINGSTEP_NO_AUTORESET) {
    refuse("autoreset", "must be RINGSTEP_NEXT_STEP, RINGSTEP_SAME_STEP or RINGSTEP_NO_AUTORESET");
  }
  return static_cast<AutoresetMode>(autoreset);
}

ResetRequest to_request(const ringstep_reset_request* request) {
  if (request == nullptr) return {};
  const ringstep_reset_request& from = sized(request, "request");
  const auto seeds = array(from.seeds, from.seed_count, "seeds");
  if (from.seed != nullptr && !seeds.empty()) refuse("request", "has both a seed and seeds");
  return {.seed = from.seed ? std::optional(*from.seed) : std::nullopt,
          .seeds = {seeds.begin(), seeds.end()},
          .options = internal::from_c_value(from.options)};
}

template <class View, class Argument>
void make_view(const ringstep_pool* pool, Argument argument, View** view, const char* name) {
  given(view, name);
  *view = new View(pool_of(pool), argument);
}

}  // namespace

int ringstep_vector_new(ringstep_pool* pool, int32_t autoreset, ringstep_vector** vector) {
  return guard([&] { make_view(pool, to_mode(autoreset), vector, "vector"); });
}

void ringstep_vector_free(ringstep_vector* vector) { delete vector; }

int ringstep_vector_reset(ringstep_vector* vector, const ringstep_reset_request* request,
                          const uint8_t* mask, size_t mask_count, ringstep_batch* batch) {
  return fill(batch, [&] {
    if (mask != nullptr && mask_count == 0) refuse("mask", "needs a flag for each env");
    return given(vector, "vector")->reset(to_request(request), array(mask, mask_count, "mask"));
  });
}

int ringstep_vector_step(ringstep_vector* vector, const ringstep_actions* actions, size_t tensors,
                         ringstep_batch* batch) {
  return fill(batch, [&] {
    VectorEnv& envs = *given(vector, "vector");
    // The usual lone tensor needs no list, whose thread-local lookup would show in a quick step.
    if (tensors == 1 && actions != nullptr) return envs.step(to_tensor(*actions));
    return envs.step(to_actions(actions, tensors));
  });
}

int ringstep_vector_step_async(ringstep_vector* vector, const ringstep_actions* actions,
                               size_t tensors) {
  return guard([&] { given(vector, "vector")->step_async(to_actions(actions, tensors)); });
}

int ringstep_vector_step_wait(ringstep_vector* vector, double timeout, ringstep_batch* batch) {
  return fill(batch, [&] { return given(vector, "vector")->step_wait(to_timeout(timeout)); });
}

int ringstep_vector_send(ringstep_vector* vector, const ringstep_actions* actions, size_t tensors,
                         const uint32_t* envs, size_t env_count) {
  return guard([&] {
    given(vector, "vector")->send(to_actions(actions, tensors), array(envs, env_count, "envs"));
  });
}

int ringstep_vector_send_reset(ringstep_vector* vector, const ringstep_reset_request* request,
                               const uint32_t* envs, size_t env_count) {
  return guard([&] {
    const EnvIds listed = array(envs, env_count, "envs");
    if (envs == nullptr) return given(vector, "vector")->send_reset(to_request(request));
    given(vector, "vector")->send_reset(to_request(request), listed);
  });
}

int ringstep_vector_recv(ringstep_vector* vector, uint32_t min_envs, uint32_t max_envs,
                         double timeout, ringstep_batch* batch) {
  return fill(batch, [&] {
    return given(vector, "vector")->recv(min_envs, max_envs, to_timeout(timeout));
  });
}

int ringstep_vector_set_autoreset(ringstep_vector* vector, const ringstep_reset_request* request,
                                  const uint32_t* envs, size_t env_count, int once) {
  return guard([&] {
    const EnvIds listed = array(given(envs, "envs"), env_count, "envs");
    given(vector, "vector")->set_autoreset(to_request(request), listed, once != 0);
  });
}

int ringstep_single_new(ringstep_pool* pool, uint32_t env, ringstep_single** single) {
  return guard([&] { make_view(pool, env, single, "single"); });
}

void ringstep_single_free(ringstep_single* single) { delete single; }

int ringstep_single_reset(ringstep_single* single, const uint64_t* seed,
                          const ringstep_value* options, ringstep_batch* batch) {
  return fill(batch, [&] {
    const auto chosen = seed ? std::optional(*seed) : std::nullopt;
    return given(single, "single")->reset(chosen, internal::from_c_value(options)).as_batch();
  });
}

int ringstep_single_step(ringstep_single* single, const ringstep_actions* actions, size_t tensors,
                         ringstep_batch* batch) {
  return fill(batch, [&] {
    return given(single, "single")->step(to_actions(actions, tensors)).as_batch();
  });
}

int ringstep_dispatcher_new(ringstep_pool* pool, int32_t autoreset,
                            ringstep_dispatcher** dispatcher) {
  return guard([&] { make_view(pool, to_mode(autoreset), dispatcher, "dispatcher"); });
}

void ringstep_dispatcher_free(ringstep_dispatcher* dispatcher) { delete dispatcher; }

int ringstep_dispatcher_reset(ringstep_dispatcher* dispatcher,
                              const ringstep_reset_request* request, const uint32_t* envs,
                              size_t env_count, ringstep_batch* batch) {
  return fill(batch, [&] {
    const EnvIds listed = array(envs, env_count, "envs");
    return given(dispatcher, "dispatcher")->reset(to_request(request), listed);
  });
}

int ringstep_dispatcher_step(ringstep_dispatcher* dispatcher, const ringstep_actions* actions,
                             size_t tensors, const uint32_t* envs, size_t env_count,
                             ringstep_batch* batch) {
  return fill(batch, [&] {
    const EnvIds listed = array(envs, env_count, "envs");
    return given(dispatcher, "dispatcher")->step(to_actions(actions, tensors), listed);
  });
}

int ringstep_dispatcher_close(ringstep_dispatcher* dispatcher) {
  return guard([&] { given(dispatcher, "dispatcher")->close(); });
}
