// A link and a process that tests move by hand, to try the supervisor's parts without workers.
#pragma once

#include "transport/transport.hpp"
#include "values/codec.hpp"
#include "values/spec_codec.hpp"

namespace ringstep::internal {

struct FakeProcess final : os::Process {
  int id() const override { return 41; }
  bool ended(os::Duration) override { return !end.empty(); }
  std::string fate() const override { return end; }
  os::CoreTimes core_times() const override { return times; }
  void request_stack() override { stack = "line 7, in step"; }
  void kill() override {
    if (end.empty()) end = "was killed by SIGKILL";
  }

  std::string end, stack;
  os::CoreTimes times;
};

/// It answers start-up and close by itself, and other commands once `finishable` allows.
struct FakeLink final : Link {
  using Link::Link;

  bool has_news() const override { return child.end.empty() && !idle() && next_units() > 0; }
  void pump(Listener& listener) override {
    while (has_news()) {
      const uint32_t units = next_units();
      if (pending()[0].command.count != 0) finishable -= units;
      if (pending()[0].command.op == Op::kStart) spec = encode(spec_to_value({}));
      pass_finished(units, listener);
    }
  }
  Activity activity() const override { return doing; }
  Load load() const override { return busy; }
  void check_memory() const override {
    if (damaged) throw shm::Corrupt("scribbled on");
  }
  std::string take_stack() override { return std::exchange(child.stack, {}); }
  os::Process* process() const override { return &child; }

  void post_rows(Command command, Range rows) {
    command.first = rows.first;
    command.count = rows.count;
    new_command(command);
    post();
  }

  mutable FakeProcess child;
  Activity doing;
  Load busy;
  bool damaged = false;
  uint32_t finishable = 0;      // rows
  std::vector<Pending> posted;  // all that it was ever sent

 private:
  void send() override {
    for (; sent_ < pending().size(); ++sent_) posted.push_back(pending()[sent_]);
  }
  uint32_t next_units() const {
    const Command& oldest = pending()[0].command;
    return oldest.count == 0 ? 1 : std::min(finishable, oldest.units());
  }
};

struct FakeTransport final : Transport {
  FakeTransport(uint32_t envs, uint32_t workers)
      : Transport(Kind::kRemote, {{{0, envs}, {0, workers}}}) {}

  std::unique_ptr<Link> connect(uint32_t worker, Range envs, shm::WaitPolicy) override {
    if (refuses) throw os::Refused("no more processes");
    return std::make_unique<FakeLink>(worker, envs);
  }

  bool refuses = false;
};

/// Keeps what it hears.
struct Recorder : Listener {
  void on_record(uint32_t, const Record&) override {}
  void on_finished(uint32_t, const Pending& pending, uint32_t count) override {
    for (uint32_t i = 0; pending.command.count != 0 && i < count; ++i) {
      finished.push_back(pending.row(pending.command.skip + i));
    }
  }
  void on_lost(uint32_t, const Pending& pending, const Error* crash) override {
    lost.emplace_back(pending.command.op, crash != nullptr);
  }

  std::vector<uint32_t> finished;
  std::vector<std::pair<Op, bool>> lost;
};

}  // namespace ringstep::internal
