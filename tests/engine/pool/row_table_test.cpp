#include "pool/row_table.hpp"

#include <gtest/gtest.h>

#include "scripted.hpp"

namespace ringstep::internal {
namespace {

using Envs = std::vector<uint32_t>;
using test::code_of;

/// Four envs that view 1 drives.
struct RowTables : testing::Test {
  RowTables() {
    for (uint32_t row = 0; row < 4; ++row) table.set_driver(row, 1);
  }

  void start(const Envs& envs, Delivery delivery) { table.start({envs}, delivery); }
  auto refusal_of(const Envs& envs) {
    return code_of([&] { table.require_idle({envs}); });
  }
  void record(uint32_t row, RecordKind kind, std::string_view body) {
    table.add_record({{body.size(), row, kind}, body});
  }
  Envs take(size_t most) {
    Envs taken;
    table.list_ready(most, taken);
    batch = {.env_ids = taken};
    table.copy_records({taken}, batch);
    table.retire({taken});
    return taken;
  }

  RowTable table{4};
  BatchData batch;
};

TEST_F(RowTables, RefuseABusyRepeatedOrUnknownEnvAndChangeNothing) {
  start({2}, Delivery::kQueue);
  EXPECT_EQ(refusal_of({0, 2}), ErrorCode::kPending);
  EXPECT_EQ(refusal_of({0, 1, 0}), ErrorCode::kInvalidArgument);
  EXPECT_EQ(refusal_of({0, 4}), ErrorCode::kInvalidArgument);
  EXPECT_EQ(refusal_of({0, 1, 3}), std::nullopt);
  EXPECT_EQ(code_of([&] { table.require_idle(Rows::all(4)); }), ErrorCode::kPending);
}

TEST_F(RowTables, NameTheFirstEnvThatIsWrongInARun) {
  const auto env_refused_in = [&](const Envs& envs) -> std::optional<uint32_t> {
    try {
      table.require_idle({envs});
    } catch (const Error& error) {
      return error.env_index();
    }
    return std::nullopt;
  };
  EXPECT_EQ(env_refused_in({2, 3, 0, 1, 2}), 2U);
  start({3}, Delivery::kQueue);
  EXPECT_EQ(env_refused_in({0, 1, 2, 3}), 3U);
  EXPECT_EQ(env_refused_in({2, 0, 1}), std::nullopt);
  EXPECT_EQ(refusal_of({UINT32_MAX, 0}), ErrorCode::kInvalidArgument);
}

TEST_F(RowTables, GiveARunInPartsAndItsFailedRowAlone) {
  start({0, 1, 2, 3}, Delivery::kQueue);
  record(3, RecordKind::kFailure, "why");
  record(2, RecordKind::kInfo, "of env 2");
  table.finish({0, 4}, Delivery::kQueue);
  EXPECT_EQ(take(4), (Envs{3}));
  EXPECT_EQ(take(1), (Envs{0}));
  EXPECT_EQ(table.ready(), 2U);
  EXPECT_EQ(take(4), (Envs{1, 2}));
  EXPECT_EQ(batch.find(1, RecordKind::kInfo), "of env 2");
  EXPECT_FALSE(table.has_records());
}

TEST_F(RowTables, NoticeThatAnotherViewHasTakenOneEnv) {
  const auto step = [&] { table.require_driver(Rows::all(4), 1); };
  EXPECT_EQ(code_of(step), std::nullopt);
  table.set_driver(3, 2);
  EXPECT_EQ(code_of(step), ErrorCode::kNeedsReset);
}

TEST_F(RowTables, GiveTheLongestFinishedFirstAndLeaveHeldRows) {
  start({0, 1, 2}, Delivery::kQueue);
  start({3}, Delivery::kHeld);
  table.finish({3, 1}, Delivery::kHeld);
  for (const uint32_t row : {2, 0, 1}) table.finish({row, 1}, Delivery::kQueue);
  EXPECT_EQ(take(2), (Envs{2, 0}));
  EXPECT_EQ(take(2), (Envs{1}));
  EXPECT_EQ(table.queued(), 0U);
  EXPECT_EQ(table.busy_rows(), 1U);
  EXPECT_TRUE(table.held(3) && !table.in_flight(3));
}

TEST_F(RowTables, GiveAFailedRowAloneAndRequireItsReset) {
  start({0, 1}, Delivery::kQueue);
  table.finish({0, 1}, Delivery::kQueue);
  record(1, RecordKind::kFailure, "why");
  table.finish({1, 1}, Delivery::kQueue);
  EXPECT_EQ(take(4), (Envs{1}));
  EXPECT_TRUE(batch.failed);
  EXPECT_EQ(take(4), (Envs{0}));
  EXPECT_EQ(code_of([&] { table.require_driver(1, 1); }), ErrorCode::kNeedsReset);
}

TEST_F(RowTables, DeliverEachRecordWithItsRowUnlessItsWorkerWasLost) {
  start({1, 3}, Delivery::kQueue);
  record(1, RecordKind::kInfo, "of the lost worker");
  record(3, RecordKind::kInfo, "kept");
  table.forget_records(1);
  for (const uint32_t row : {1, 3}) table.finish({row, 1}, Delivery::kQueue);
  take(2);
  EXPECT_EQ(batch.find(0, RecordKind::kInfo), std::nullopt);
  EXPECT_EQ(batch.find(1, RecordKind::kInfo), "kept");
}

}  // namespace
}  // namespace ringstep::internal
