// A pool on two nodes, whose relays are threads of this process, against a local pool.
#include "transport/stream_transport.hpp"

#include <gtest/gtest.h>

#include <random>

#include "api/env_source.hpp"
#include "facts.hpp"
#include "obedient.hpp"
#include "plugin/runtime_files.hpp"
#include "pool/pool_core.hpp"
#include "scripted.hpp"
#include "supervise/relay.hpp"
#include "system.hpp"

namespace ringstep::internal {
namespace {

using namespace std::chrono_literals;
using Envs = std::vector<uint32_t>;
using Orders = std::vector<int64_t>;
using test::code_of;

/// Node 0 has envs 0-1 in one worker, and node 1 has envs 2-5 in two.
struct StreamThreads : testing::Test {
  struct Carrier {
    std::jthread thread;
    std::atomic<int> messages{0};  // that were not empty
    std::atomic<int> replies{0};   // that had frames
    std::atomic<bool> cut{false};  // It loses its node at its next reply.
  };

  Pool open(PoolOptions options = {}, uint32_t workers_of_second = 2) {
    const auto connect = [this](uint32_t node, const std::shared_ptr<Stream>& stream) {
      carriers[node].thread = std::jthread([this, &carrier = carriers[node], stream] {
        Relay relay(program());
        while (const std::optional<std::string> message = stream->next_message()) {
          carrier.messages += message->empty() ? 0 : 1;
          stream->mark_sent();
          const std::string reply = relay.exchange(*message);
          if (carrier.cut.exchange(false)) return stream->fail(ErrorCode::kWorkerDied, "cut off");
          carrier.replies += reply.size() > 1 ? 1 : 0;
          stream->deliver(reply);
        }
      });
    };
    const Cluster cluster{{{{0, 2}, {0, 1}}, {{2, 4}, {1, workers_of_second}}},
                          connect,
                          [this](uint32_t node) { carriers[node].thread.join(); }};
    options.on_warning = [this](const std::string& text) { warnings.push_back(text); };
    const std::string config = encode(Value::Dict{{"gate", gate.path()}});
    const Launch launch{[config](Range) { return std::string(config); }, on_cluster(cluster)};
    return {EnvSource(std::make_shared<Launch>(launch)), 6, options};
  }

  /// With a `wrapper`, a shell runs that before it becomes the worker.
  WorkerProgram program() const {
    if (wrapper.empty()) return plugin_program(OBEDIENT_ENV, "");
    const PluginFiles files = find_plugin_files(OBEDIENT_ENV, "");
    return {spawner({"sh", "-c", wrapper + R"( exec "$0" "$1")", files.worker_program, files.plugin,
                     gate.path()})};
  }

  std::string wrapper;

  static Orders with(uint32_t env, obedient::Order order) {
    Orders orders(6, obedient::kStep);
    orders[env] = order;
    return orders;
  }

  static std::string describe(const Batch& batch, uint32_t row) {
    std::string text;
    for (const int64_t number : batch.observations<int64_t>().subspan(size_t{3} * row, 3)) {
      text += std::to_string(number) + ' ';
    }
    for (const int64_t number : batch.final_observation<int64_t>(row))
      text += std::to_string(number);
    return text + encode(Value::List{batch.done(row), batch.info(row), batch.final_info(row)});
  }

  static Envs restarted(const Batch& batch) {
    Envs envs;
    for (uint32_t row = 0; row < batch.size(); ++row) {
      if (batch.info(row).find("restarted") != nullptr) envs.push_back(batch.env_ids()[row]);
    }
    return envs;
  }

  static Envs sorted_ids(const Batch& batch) {
    Envs envs(batch.env_ids().begin(), batch.env_ids().end());
    std::ranges::sort(envs);
    return envs;
  }

  obedient::Gate gate;
  std::array<Carrier, 2> carriers;
  std::vector<std::string> warnings;
  const Envs all{0, 1, 2, 3, 4, 5};
};

TEST_F(StreamThreads, GiveALocalPoolsRowsInLockStepAndFirstReady) {
  for (const bool in_relays : {false, true}) {
    VectorEnv remote(in_relays ? open({.num_workers = 0}, 1) : open(), AutoresetMode::kSameStep);
    VectorEnv local(Pool(EnvSource::native(OBEDIENT_ENV), 6), AutoresetMode::kSameStep);
    EXPECT_EQ(remote.pool().num_workers(), in_relays ? 0U : 3U);
    EXPECT_EQ(remote.pool().worker_pids().size(), remote.pool().num_workers());
    remote.reset({.seed = 3});
    local.reset({.seed = 3});
    std::mt19937 random(1);
    for (int step = 0; step < 60; ++step) {
      const Orders orders = with(random() % 6, obedient::kEnd);
      const Batch expected = local.step(orders);
      Envs envs = all;
      std::ranges::shuffle(envs, random);
      Orders shuffled;
      for (const uint32_t env : envs) shuffled.push_back(orders[env]);
      if (step % 2 == 0) remote.send(shuffled, envs);
      const Batch got = step % 2 == 0 ? remote.recv(6) : remote.step(orders);
      ASSERT_EQ(sorted_ids(got), all);
      for (uint32_t row = 0; row < 6; ++row) {
        ASSERT_EQ(describe(got, row), describe(expected, got.env_ids()[row]));
      }
    }
    EXPECT_EQ(remote.pool().stats().steps, 360U);
    EXPECT_GT(remote.pool().stats().env_time, 0);
    remote.pool().close();
    EXPECT_EQ(warnings, std::vector<std::string>());
  }
}

TEST_F(StreamThreads, GiveALocalPoolsRolloutsThroughARestart) {
  VectorEnv remote(open({.max_restarts = 1}), AutoresetMode::kSameStep);
  const Value config = Value::Dict{{"gate", gate.path()}};
  const PoolOptions options{.num_workers = 3, .max_restarts = 1, .on_warning = [](auto&) {}};
  VectorEnv local(Pool(EnvSource::native(OBEDIENT_ENV, config), 6, options),
                  AutoresetMode::kSameStep);
  local.reset({.seed = 3});
  remote.reset({.seed = 3});
  local.step(with(1, obedient::kEnd));
  const Snapshot start = local.snapshot();
  Orders orders;
  for (uint32_t step = 0; step < 20; ++step) {
    const Orders own = with(step % 6, step == 9 ? obedient::kDie : obedient::kEnd);
    orders.insert(orders.end(), own.begin(), own.end());
  }
  const Rollout got = remote.rollout(orders, 20, {.start = &start, .infos = true});
  const Rollout expected = local.rollout(orders, 20, {.infos = true});
  EXPECT_EQ(restarted(got.step(9)), (Envs{2, 3}));
  for (uint32_t at = 0; at < 20 * 6; ++at) {
    ASSERT_EQ(describe(got.step(at / 6), at % 6), describe(expected.step(at / 6), at % 6));
  }
  EXPECT_EQ(remote.snapshot().to_bytes(), local.snapshot().to_bytes());
}

TEST_F(StreamThreads, AResetEndsARolloutThatIsStillPending) {
  VectorEnv envs(open({.worker_timeout = Seconds(0.2)}));
  envs.reset();
  Orders orders = with(4, obedient::kBlock);
  orders.resize(size_t{6} * 50);
  EXPECT_EQ(code_of([&] { envs.rollout(orders, 50); }), ErrorCode::kTimeout);
  gate.open();
  std::optional<Batch> batch;
  while (!batch) code_of([&] { batch = envs.reset({.seed = 1}); });
  EXPECT_EQ(batch->observations<int64_t>()[3 * 4 + 1], 5);
  EXPECT_EQ(envs.rollout(Orders(12), 2).observations<int64_t>().back(), 2);
}

TEST_F(StreamThreads, TakeOneMessageEachWayForANodesStepHoweverManyWorkersItHas) {
  VectorEnv envs(open());
  envs.reset();
  for (Carrier& carrier : carriers) carrier.messages = carrier.replies = 0;
  for (int step = 0; step < 20; ++step) envs.step(Orders(6));
  for (const Carrier& carrier : carriers) {
    EXPECT_EQ(carrier.messages, 20);
    EXPECT_EQ(carrier.replies, 20);
  }
}

TEST_F(StreamThreads, LetOneWorkerGoOnWhileAnotherOfItsNodeIsStuck) {
  VectorEnv envs(open());
  envs.reset();
  envs.send(Orders{obedient::kBlock}, Envs{2});
  gate.wait_until_reached();
  for (int step = 0; step < 5; ++step) {
    envs.send(Orders(1), Envs{5});
    EXPECT_EQ(sorted_ids(envs.recv()), Envs{5});
  }
  gate.open();
  EXPECT_EQ(sorted_ids(envs.recv()), Envs{2});
}

TEST_F(StreamThreads, ReportAnOverrunAndThenTheResult) {
  VectorEnv envs(open({.worker_timeout = 2s}));
  envs.reset();
  try {
    envs.step(with(3, obedient::kBlock));
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::kTimeout);
    EXPECT_EQ(error.env_index(), 3U);
  }
  gate.open();
  EXPECT_EQ(envs.step_wait().info(3)["steps"], Value(1));
}

TEST_F(StreamThreads, TellOfAStuckEnvAndGoOnWaiting) {
  const Pool pool = open({.max_restarts = 1, .on_wait = [&] {
                            if (!warnings.empty()) gate.open();
                          }});
  VectorEnv envs(pool);
  envs.reset();
  PoolCore::Turn(pool.internals())->supervisor.workers().set_time_limits({.stuck = 1s});
  EXPECT_EQ(envs.step(with(3, obedient::kBlock)).info(3)["steps"], Value(1));
  ASSERT_EQ(warnings.size(), 1U);
  EXPECT_NE(warnings[0].find("env 3"), std::string::npos);
}

TEST_F(StreamThreads, CloseWaitsForWhatAWorkerLeavesRunningUpToItsLimit) {
  wrapper = R"((while kill -0 $$ 2>/dev/null; do sleep 0.1; done; sleep 1; : >"$2") &)";
  open().close();
  EXPECT_TRUE(std::filesystem::exists(gate.path()));

  warnings.clear();
  wrapper = "sleep 600 &";
  open({.close_timeout = 1s}).close();
  const auto tells_of_a_kill = [](const std::string& text) {
    return text.find("did not exit") != std::string::npos;
  };
  EXPECT_EQ(std::ranges::count_if(warnings, tells_of_a_kill), 3);
}

TEST_F(StreamThreads, ReplaceADeadWorkerAloneAndALostNodesWorkersInOneRestart) {
  VectorEnv envs(open({.max_restarts = 2}));
  envs.reset({.seed = 0});
  const std::vector<int> before = envs.pool().worker_pids();
  on_system::kill(before[2]);
  EXPECT_EQ(restarted(envs.step(Orders(6))), (Envs{4, 5}));
  EXPECT_EQ(envs.pool().worker_pids()[1], before[1]);
  envs.reset({.seed = 0});

  carriers[1].cut = true;
  EXPECT_EQ(restarted(envs.step(Orders(6))), (Envs{2, 3, 4, 5}));
  ASSERT_EQ(warnings.size(), 2U);
  EXPECT_TRUE(mentions(warnings[1], {"restart", "2 of 2", "envs 2-5:", "cut off"}));

  carriers[0].cut = true;
  EXPECT_EQ(code_of([&] { envs.step(Orders(6)); }), ErrorCode::kWorkerDied);
}

TEST_F(StreamThreads, SeedTheReplacementOfANodeAsALocalPoolWould) {
  VectorEnv remote(open({.max_restarts = 1}));
  VectorEnv local(Pool(EnvSource::native(OBEDIENT_ENV), 6,
                       {.num_workers = 3, .max_restarts = 1, .on_warning = [](auto&) {}}));
  remote.reset({.seed = 8});
  local.reset({.seed = 8});
  carriers[0].cut = true;
  on_system::kill(local.pool().worker_pids()[0]);
  const Batch got = remote.step(Orders(6));
  const Batch expected = local.step(Orders(6));
  EXPECT_NE(got.observations<int64_t>()[1], -1);  // its seed
  for (uint32_t row = 0; row < 6; ++row) EXPECT_EQ(describe(got, row), describe(expected, row));
}

TEST_F(StreamThreads, CloseEndsWhenAWorkerHasDiedWithWorkPending) {
  for (const bool step : {false, true}) {
    VectorEnv envs(open());
    envs.reset();
    on_system::kill(envs.pool().worker_pids()[0]);
    carriers[0].replies = 0;
    step ? envs.send(Orders(1), Envs{0}) : envs.set_autoreset({.seed = 1}, Envs{0});
    while (carriers[0].replies == 0) std::this_thread::sleep_for(1ms);
    envs.pool().close();
    ASSERT_EQ(warnings.size(), 1U);
    EXPECT_NE(std::exchange(warnings, {})[0].find(on_system::kKilled), std::string::npos);
  }
}

TEST(StreamTransport, CloseEndsWhenNoRelayEverAnswers) {
  const Cluster silent{{{{0, 1}, {0, 1}}}, [](uint32_t, auto&&) {}, [](uint32_t) {}};
  const auto transport = on_cluster(silent)(1, 1);
  const auto link = transport->connect(0, {0, 1}, {});
  for (const Op op : {Op::kStart, Op::kClose}) {
    link->new_command({.op = op});
    link->post();
  }
  const os::Time start = os::Clock::now();
  for (auto waited = 0s; waited <= 600s; waited += 10s) {
    EXPECT_FALSE(link->reported_fault(start + waited, {600s}));
  }
  EXPECT_TRUE(mentions(link->reported_fault(start + 601s, {600s}).value().what(),
                       {"env 0:", "node", "silent", "600 s"}));
}

TEST(Relay, RefusesACallerOfAnotherReleaseAndThenAllElse) {
  std::string message;
  const NodeSetup setup{shm::kLayoutVersion + 1, {0, 1}, 1};
  append_frame(message, {.kind = FrameKind::kOpen}, [&] { message += bytes_of(setup); });
  Relay relay({});
  const std::string refusal = relay.exchange(message);
  EXPECT_TRUE(mentions(refusal, {"release", "ringstep"}));
  EXPECT_EQ(relay.exchange({}), refusal);
}

}  // namespace
}  // namespace ringstep::internal
