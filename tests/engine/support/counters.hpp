// Envs that run in the test's own process, for tests of the worker that need a View.
#pragma once

#include "pool/view.hpp"
#include "ringstep/ringstep.hpp"
#include "transport/local_transport.hpp"

namespace ringstep::internal {

/// Env i starts at i, adds each action to that, and observes the sum. Its episode ends once the sum
/// is over 100, and the action -1 makes it fail. As with a plug-in, only a step of one env has an
/// info, so a test can tell which way an env was stepped.
class Counters final : public EnvGroup, EnvStepping, BatchStepping, EnvCalls {
 public:
  /// `uncast_actions`: as for a Python env, whose rows of actions have eight bytes for an element.
  Counters(bool batched, bool uncast_actions)
      : batched_(batched), uncast_actions_(uncast_actions) {}

  void load(std::string_view, uint32_t first, uint32_t count) override {
    first_ = first;
    sums_.resize(count);
  }
  void build(uint32_t) override {}
  Spec spec() override {
    return {{{"", DType::kInt32, TensorKind::kBox, {}, {0}, {1e6}}},
            {{"", DType::kInt32, TensorKind::kDiscrete, {}, {-1}, {1000}}},
            {},
            uncast_actions_};
  }
  void close(uint32_t) override {}

  EnvStepping& stepping() override { return *this; }
  void reset(uint32_t env, const Seed&, std::string_view, std::string&) override {
    sums_[env] = static_cast<int32_t>(first_ + env);
  }
  Ending step(uint32_t env, const Action& action, double* reward, std::string& info) override {
    const Ending ending = add(env, *static_cast<const int32_t*>(action.tensors[0]), reward);
    info = encode(Value::Dict{{"alone", true}});
    return ending;
  }
  void observe(uint32_t env, void* const* tensors, std::string&) override {
    *static_cast<int32_t*>(tensors[0]) = sums_[env];
  }

  BatchStepping* batch() override { return batched_ ? this : nullptr; }
  bool step_many(const ringstep_transitions& rows, std::string_view) override {
    for (uint32_t env = 0; env < rows.count; ++env) {
      if (rows.mask[env] == 0) continue;
      const int32_t action =
          static_cast<const int32_t*>(rows.actions[0])[uncast_actions_ ? 2 * env : env];
      rows.terminated[env] = add(env, action, &rows.rewards[env]) ? 1 : 0;
      rows.truncated[env] = 0;
      static_cast<int32_t*>(rows.observations[0])[env] = sums_[env];
    }
    return false;
  }

  EnvCalls& calls() override { return *this; }
  void call(uint32_t, Verb, const RowArguments&, std::string& reply) override {
    Encoder(reply).none();
  }

 private:
  Ending add(uint32_t env, int32_t action, double* reward) {
    if (action == -1) throw std::runtime_error("told to fail");
    *reward = action;
    sums_[env] += action;
    return {sums_[env] > 100};
  }

  bool batched_, uncast_actions_;
  uint32_t first_ = 0;
  std::vector<int32_t> sums_;
};

inline WorkerProgram counters(bool batched, bool uncast_actions = false,
                              MakePolicy make_policy = {}) {
  return {.make_group = [=] { return std::make_unique<Counters>(batched, uncast_actions); },
          .make_policy = std::move(make_policy)};
}

/// A pool without worker processes, and one view of it, whose envs have been reset.
struct CounterPool {
  CounterPool(decltype(Launch::make_transport) make_transport, uint32_t size, AutoresetMode mode)
      : core(std::make_shared<Launch>(
                 Launch{[](Range) { return std::string(); }, std::move(make_transport)}),
             size, {.num_workers = 0}),
        view(core, mode) {
    const Turn turn = view.turn();
    view.start_reset(turn, {});
    view.take(turn, view.wait(turn, std::nullopt));
  }

  Batch step(const Actions& actions) {
    const Turn turn = view.turn();
    view.start_step(turn, {{&actions, 1}});
    return view.take(turn, view.wait(turn, std::nullopt));
  }

  /// It does not throw for failures, which the result has.
  std::shared_ptr<const RolloutData> rollout(const RolloutRequest& request) {
    const Turn turn = view.turn();
    view.start_rollout(turn, view.stage_rollout(turn, request));
    std::shared_ptr<const RolloutData> data = view.wait_rollout(turn, std::nullopt);
    view.take(turn);
    return data;
  }

  PoolCore core;
  View view;
};

}  // namespace ringstep::internal
