#include "views.hpp"

using namespace ringstep;
using namespace ringstep::c;

namespace {

const Rollout& rollout_of(const ringstep_rollout* rollout) {
  const auto* held = static_cast<const Rollout*>(sized(rollout, "rollout").internal);
  if (held == nullptr) refuse("rollout", "is empty: it was released, or never filled");
  return *held;
}

template <class Call>
int fill_rollout(ringstep_rollout* rollout, Call&& call) {
  return guard([&] {
    ringstep_rollout& out = sized(rollout, "rollout");
    auto result = std::make_unique<Rollout>(nullptr);  // So that no result is lost for want of it.
    *result = call();
    void* observations =
        result->spec().observations.empty() ? nullptr : result->observation_bytes().data();
    ringstep_rollout_release(&out);
    out = {.size = sizeof out,
           .steps = result->steps(),
           .num_envs = result->num_envs(),
           .observations = observations,
           .rewards = result->rewards().data(),
           .terminated = result->terminated().data(),
           .truncated = result->truncated().data(),
           .internal = result.release()};
  });
}

}  // namespace

int ringstep_vector_rollout(ringstep_vector* vector, const ringstep_actions* actions,
                            size_t tensors, uint32_t steps, const ringstep_rollout_options* options,
                            ringstep_rollout* rollout) {
  return fill_rollout(rollout, [&] {
    VectorEnv& view = *given(vector, "vector");
    RolloutOptions chosen;
    if (options != nullptr) {
      const ringstep_rollout_options& from = sized(options, "options");
      chosen = {from.start != nullptr ? &from.start->snapshot : nullptr, from.infos != 0};
    }
    return view.rollout(to_actions(actions, tensors), steps, chosen);
  });
}

int ringstep_vector_rollout_wait(ringstep_vector* vector, double timeout,
                                 ringstep_rollout* rollout) {
  return fill_rollout(rollout,
                      [&] { return given(vector, "vector")->rollout_wait(to_timeout(timeout)); });
}

int ringstep_error_rollout(ringstep_rollout* rollout) {
  return fill_rollout(rollout, [] { return take_last(last_results().rollout, "rollout"); });
}

int ringstep_rollout_observations(const ringstep_rollout* rollout, size_t tensor, void** data) {
  return guard(
      [&] { *given(data, "data") = rollout_of(rollout).observation_bytes(tensor).data(); });
}

int ringstep_rollout_valid(const ringstep_rollout* rollout, uint8_t* valid) {
  return guard([&] { std::ranges::copy(rollout_of(rollout).valid(), given(valid, "valid")); });
}

int ringstep_rollout_step(const ringstep_rollout* rollout, uint32_t step, ringstep_batch* batch) {
  return fill(batch, [&] { return rollout_of(rollout).step(step); });
}

void ringstep_rollout_release(ringstep_rollout* rollout) {
  // ringstep never fills one whose `size` is wrong, so that holds nothing to release.
  if (rollout == nullptr || rollout->size != sizeof *rollout) return;
  delete static_cast<Rollout*>(rollout->internal);
  *rollout = {.size = sizeof *rollout};
}
