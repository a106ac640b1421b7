#include "supervise/journal.hpp"

#include <gtest/gtest.h>

#include "fake_link.hpp"
#include "worker/command_rows.hpp"

namespace ringstep::internal {
namespace {

using Settings = std::vector<std::pair<uint32_t, std::string>>;

struct Journals : testing::Test {
  void set(const std::string& key, const std::vector<uint32_t>& rows,
           const std::vector<std::string>& values) {
    journal.keep(journal.settings_of({.op = Op::kCall}, key, rows, {.shared = key, .own = values}));
  }

  Settings replayed(Range envs) {
    FakeLink link(0, envs);
    journal.replay(link);
    Settings settings;
    for (const Pending& pending : link.posted) {
      CommandRows(pending.command, pending.payload, envs)
          .for_each([&](uint32_t env, const RowArguments& given) {
            settings.emplace_back(envs.first + env, std::string(given.shared).append(given.own));
          });
    }
    return settings;
  }

  Journal journal{4};
};

TEST_F(Journals, ReplayOnlyAWorkersOwnEnvs) {
  set("g", {0, 1, 2, 3}, {"0", "1", "2", "3"});
  EXPECT_EQ(replayed({1, 2}), (Settings{{1, "g1"}, {2, "g2"}}));
}

TEST_F(Journals, KeepTheLatestOfEachKeyInTheOrderThatTheyWereSet) {
  set("a", {0}, {"1"});
  set("b", {0}, {"2"});
  set("a", {0}, {"3"});
  EXPECT_EQ(replayed({0, 1}), (Settings{{0, "b2"}, {0, "a3"}}));
}

TEST_F(Journals, KeepTheEarlierValueOfAnEnvThatTheLaterLeftOut) {
  set("g", {0, 1}, {"1", "1"});
  set("g", {1}, {"3"});
  EXPECT_EQ(replayed({0, 2}), (Settings{{0, "g1"}, {1, "g3"}}));
}

TEST_F(Journals, ReplayAStateBetweenTheSettingsThatCameBeforeAndAfter) {
  using namespace std::string_view_literals;
  set("a", {0}, {"1"});
  const auto states = std::make_shared<StateList>(StateList{.entries = {{3, 0, "\0state"sv}}});
  journal.keep_state(0, Journal::of_states(journal.next_order(), states, "", true), 0);
  set("b", {0}, {"2"});
  EXPECT_EQ(replayed({0, 1}), (Settings{{0, "a1"}, {0, std::string("\0state"sv)}, {0, "b2"}}));
}

TEST_F(Journals, SendAValueThatManyEnvsGotOnce) {
  const std::string large(100'000, 'x');
  const std::vector<std::string_view> values(4, large);
  const std::vector<uint32_t> rows{0, 1, 2, 3};
  journal.keep(journal.settings_of({.op = Op::kCall}, "", rows, {.borrowed = values}));
  EXPECT_EQ(replayed({2, 2}), (Settings{{2, large}, {3, large}}));
  FakeLink link(0, {0, 4});
  journal.replay(link);
  ASSERT_EQ(link.posted.size(), 1);
  EXPECT_LT(link.posted[0].payload.size(), 2 * large.size());
}

TEST_F(Journals, NameLostCallsOnceAndOnlyToTheirWorker) {
  journal.note_lost_call(1, "level_up");
  FakeLink other(0, {0, 1});
  FakeLink own(1, {1, 1});
  EXPECT_TRUE(journal.replay(other).empty());
  EXPECT_EQ(journal.replay(own), std::set<std::string>{"level_up"});
  EXPECT_TRUE(journal.replay(own).empty());
}

}  // namespace
}  // namespace ringstep::internal
