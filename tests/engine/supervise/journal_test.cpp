#include "supervise/journal.hpp"

#include <gtest/gtest.h>

#include "fake_link.hpp"

namespace ringstep::internal {
namespace {

using Settings = std::vector<std::pair<uint32_t, std::string>>;

struct Journals : testing::Test {
  void set(const std::string& key, const std::vector<uint32_t>& rows,
           const std::vector<std::string>& values) {
    journal.record({.op = Op::kCall}, key, rows, {.shared = key, .own = values});
  }

  Settings replayed(Range envs) const {
    FakeLink link(0, envs);
    journal.replay(link);
    Settings settings;
    for (const Pending& pending : link.posted) {
      const RowArguments arguments = ArgumentReader(pending.payload).next(pending.row(0));
      settings.emplace_back(pending.row(0), std::string(arguments.shared).append(arguments.own));
    }
    return settings;
  }

  Journal journal;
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

}  // namespace
}  // namespace ringstep::internal
