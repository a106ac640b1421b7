// The real link and the real Worker, on two threads and one mapping, so that ThreadSanitizer sees
// both. Neither side's sleep has a limit that could hide a lost wake-up.
#include "transport/shared_memory_link.hpp"

#include <gtest/gtest.h>

#include <thread>

#include "values/spec_codec.hpp"
#include "worker/worker.hpp"

namespace ringstep::internal {
namespace {

constexpr os::Duration kForever = std::chrono::hours(24);
constexpr uint32_t kEnvs = 3;

/// A call's reply is its request.
struct Echoes final : EnvGroup, EnvStepping, EnvCalls {
  void load(std::string_view, uint32_t, uint32_t) override {}
  void build(uint32_t) override {}
  Spec spec() override { return {}; }
  EnvStepping& stepping() override { return *this; }
  EnvCalls& calls() override { return *this; }
  void reset(uint32_t, const Seed&, std::string_view, std::string&) override {}
  Ending step(uint32_t, const Action&, double*, std::string&) override { return {}; }
  void observe(uint32_t, void* const*, std::string&) override {}
  void call(uint32_t, Verb, const RowArguments& request, std::string& reply) override {
    reply = request.shared;
  }
  void close(uint32_t) override {}
};

struct LinkThreads : testing::Test, Listener {
  LinkThreads() {
    std::string& start = link.new_command({.op = Op::kStart}).payload;
    start = encode(
        Value::Dict{{"first", 0}, {"count", kEnvs}, {"seed_globals", false}, {"restarts", false}});
    Encoder(start).blob(Tag::kBytes, "");
    link.post();
    link.new_command({.op = Op::kAttach}).payload =
        encode(Value::Dict{{"first", 0}, {"count", kEnvs}, {"spec", encode(spec_to_value({}))}});
    link.post();
    thread = std::jthread([this] { serve(); });
  }

  void TearDown() override {
    link.new_command({.op = Op::kClose});
    link.post();
    finish();
    EXPECT_TRUE(link.failures.empty());
    EXPECT_TRUE(replies == requests);
    EXPECT_EQ(finished, requests.size());
  }

  void serve() {
    shm::Control& control = link.control();
    Echoes envs;
    Worker worker(control, shm::Bell(caller_bell), data_file, envs);
    const auto ready = [&] { return worker.can_advance(); };
    for (; !worker.closed(); worker.advance()) {
      while (!ready()) link.worker_bell().sleep(kForever, ready);
    }
  }

  void call(size_t bytes, bool streamed) {
    std::string request(bytes, 0);
    for (size_t i = 0; i < bytes; i += 61) request[i] = static_cast<char>(i + requests.size());
    Pending& pending = link.new_command({.op = Op::kCall});
    pending.command.count = kEnvs;
    pending.command.flags = streamed ? Command::kStream : 0;
    const Arguments arguments{.shared = request};
    const ArgumentWriter writer(pending.payload, arguments);
    link.post();
    requests.insert(requests.end(), kEnvs, request);
  }

  void finish() {
    while (!link.idle()) {
      shm::Bell(caller_bell).sleep(kForever, [&] { return link.has_news(); });
      link.pump(*this);
    }
  }

  void on_record(uint32_t, const Record& record) override {
    if (record.header.kind == RecordKind::kSpec) return;
    EXPECT_EQ(record.header.row, replies.size() % kEnvs);
    replies.emplace_back(record.body);
  }
  void on_finished(uint32_t, const Pending& pending, uint32_t count) override {
    if (pending.command.op == Op::kCall) finished += count;
    EXPECT_GE(replies.size(), finished) << "a row was finished before its record came";
  }
  void on_lost(uint32_t, const Pending&, const Error*) override { FAIL(); }

  os::Handle data_file = os::anonymous_file("test");
  shm::Segment data = shm::Segment::create(data_file, DataLayout(Spec{}, kEnvs).bytes(1));
  shm::BellWords caller_bell{};
  SharedMemoryLink link{0, {0, kEnvs}, os::anonymous_file("test"), {}};
  std::vector<std::string> requests, replies;
  size_t finished = 0;
  std::jthread thread;
};

TEST_F(LinkThreads, CommandsInLockStepAreAllAnswered) {
  for (size_t round = 0; round < 1000; ++round) {
    call(round, round % 2 == 0);
    finish();
  }
}

TEST_F(LinkThreads, MoreCommandsThanCellsKeepTheirOrder) {
  for (size_t round = 0; round < size_t{10} * shm::kCommandCells; ++round) call(round, true);
}

TEST_F(LinkThreads, BothChannelsFullAtOnceDoNotDeadlock) {
  for (size_t round = 0; round < 24; ++round) call(round * shm::kChannelBytes / 8, round % 2 == 0);
}

TEST_F(LinkThreads, RecordsThatJustFillTheChannelAreAllDelivered) {
  for (size_t spare = 0; spare < 2 * sizeof(RecordHeader); ++spare) {
    call(shm::kChannelBytes - spare, true);
    finish();
  }
}

}  // namespace
}  // namespace ringstep::internal
