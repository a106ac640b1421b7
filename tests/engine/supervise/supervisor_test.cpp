#include "supervise/supervisor.hpp"

#include <gtest/gtest.h>

#include "facts.hpp"
#include "fake_link.hpp"

namespace ringstep::internal {
namespace {

using namespace std::chrono_literals;
using Envs = std::vector<uint32_t>;

/// Two workers with three envs each, and one restart.
struct Supervisors : testing::Test {
  Supervisors() {
    supervisor.finish_starting([](const Spec&, const os::Handle&) { return shm::Segment(); });
  }

  FakeLink& link(uint32_t worker) { return static_cast<FakeLink&>(workers.link(worker)); }
  void wait_for_warning() {
    workers.wait([&] { return !warnings.empty(); }, os::Time::max(), Wake::kOnAny);
  }
  bool wait_briefly() {
    return workers.wait([&] { return workers.all_idle(); }, os::Clock::now() + 30ms, Wake::kOnAll);
  }
  std::string error_of_wait() {
    try {
      workers.wait([] { return false; }, os::Time::max(), Wake::kOnAny);
    } catch (const Error& error) {
      return error.what();
    }
    return {};
  }
  void die_in_step(uint32_t worker) {
    link(worker).post_rows({.op = Op::kStep}, link(worker).envs());
    link(worker).child.end = "exited with code 3";
  }
  static std::vector<Op> ops(const FakeLink& link) {
    std::vector<Op> posted(link.posted.size());
    std::ranges::transform(link.posted, posted.begin(), [](auto& each) { return each.command.op; });
    return posted;
  }

  Recorder heard;
  std::vector<std::string> warnings;
  Supervisor supervisor{
      std::make_shared<Launch>(Launch{[](Range) { return ""; },
                                      [](uint32_t envs, uint32_t count) {
                                        return std::make_unique<FakeTransport>(envs, count);
                                      }}),
      6,
      {.num_workers = 2,
       .max_restarts = 1,
       .on_warning = [this](const std::string& text) { warnings.push_back(text); }},
      heard};
  WorkerSet& workers = supervisor.workers();
};

TEST_F(Supervisors, WaitUntilEveryWorkerHasFinishedOrTheDeadline) {
  for (const uint32_t worker : {0, 1})
    link(worker).post_rows({.op = Op::kStep}, link(worker).envs());
  link(1).finishable = 3;
  EXPECT_FALSE(wait_briefly());
  link(0).finishable = 3;
  EXPECT_TRUE(wait_briefly());
  EXPECT_EQ(heard.finished, (Envs{3, 4, 5, 0, 1, 2}));
}

TEST_F(Supervisors, GiveAReplacementTheSettingsAndThenOnlyTheUnfinishedEnvs) {
  Journal& journal = supervisor.journal();
  journal.keep(journal.settings_of({.op = Op::kSetAutoreset}, "", Envs{0, 4}, {.seed = 7}));
  link(1).post_rows({.op = Op::kStep}, {3, 3});
  link(1).finishable = 1;
  wait_briefly();
  link(1).child.end = "exited with code 3";
  wait_for_warning();

  EXPECT_TRUE(mentions(warnings[0], {"restart", "1 of 1", "envs 3-5:", "pid 41", "code 3"}));
  EXPECT_EQ(ops(link(1)), (std::vector{Op::kStart, Op::kAttach, Op::kSetAutoreset, Op::kStep}));
  EXPECT_EQ(ops(link(0)), (std::vector{Op::kStart, Op::kAttach}));
  link(1).finishable = 3;
  EXPECT_TRUE(wait_briefly());
  EXPECT_EQ(heard.finished, (Envs{3, 4, 4, 5}));  // The first 4 is of kSetAutoreset.
}

TEST_F(Supervisors, DoNotRepeatTheCallThatKilledAWorker) {
  Command call{.op = Op::kCall};
  for (call.call = {1}; call.call.serial <= 2; ++call.call.serial) link(0).post_rows(call, {0, 1});
  link(0).doing = {0, Op::kCall};
  link(0).child.end = "was killed by SIGSEGV";
  wait_for_warning();
  EXPECT_EQ(heard.lost, (decltype(heard.lost){{Op::kCall, true}, {Op::kCall, false}}));
  ASSERT_EQ(ops(link(0)), (std::vector{Op::kStart, Op::kAttach, Op::kCall}));
  EXPECT_EQ(link(0).posted.back().command.call.serial, 2);
}

TEST_F(Supervisors, BreakThePoolWhenTheRestartsAreUsedUpAndKeepTheDeadWorkersTime) {
  link(0).busy.busy_ns = 2'000'000'000;
  die_in_step(0);
  wait_for_warning();
  EXPECT_NO_THROW(supervisor.throw_if_broken());
  die_in_step(1);
  EXPECT_TRUE(mentions(error_of_wait(), {"code 3", "1 restarts", "max_restarts"}));
  EXPECT_THROW(supervisor.throw_if_broken(), Error);

  Stats stats{.elapsed = 8};
  supervisor.add_stats(stats);
  EXPECT_EQ(stats.restarts, 1U);
  EXPECT_EQ(stats.worker_load, (std::vector{0.25, 0.0}));
}

TEST_F(Supervisors, GiveBothReasonsIfNoReplacementCanStart) {
  static_cast<FakeTransport&>(workers.transport()).refuses = true;
  die_in_step(0);
  EXPECT_TRUE(mentions(error_of_wait(), {"code 3", "no more processes"}));
}

TEST_F(Supervisors, ReplaceNoWorkerWhoseMemoryIsDamaged) {
  die_in_step(0);
  link(0).damaged = true;
  EXPECT_TRUE(mentions(error_of_wait(), {"damaged", "shared memory", "scribbled on"}));
  EXPECT_TRUE(warnings.empty());
}

TEST_F(Supervisors, CloseWarnsOnlyOfTheWorkerThatIsStillBusyAtTheTimeout) {
  link(1).post_rows({.op = Op::kStep}, {3, 3});
  supervisor.close(20ms);
  ASSERT_EQ(warnings.size(), 1U);
  EXPECT_TRUE(mentions(warnings[0], {"closing", "envs 3-5", "killing"}));
  EXPECT_TRUE(link(1).idle());
  supervisor.release();
  EXPECT_TRUE(workers.links().empty());
}

}  // namespace
}  // namespace ringstep::internal
