#pragma once

#include "shm/barrier.hpp"
#include "shm/channel.hpp"
#include "shm/command_ring.hpp"
#include "shm/segment.hpp"
#include "transport/link.hpp"

namespace ringstep::internal {

/// A link through a control segment. Whoever runs a Worker on that segment is the other end.
class SharedMemoryLink : public Link {
 public:
  /// Makes the segment in `control_file`, which must be empty. Throws os::Refused.
  SharedMemoryLink(uint32_t worker, Range envs, const os::Handle& control_file,
                   shm::WaitPolicy wait_policy);

  shm::Control& control() const { return control_; }
  shm::Bell worker_bell() const { return shm::Bell(control_.worker_bell, &line_); }

  bool has_news() const override { return has_progress() || records_.can_fill(); }
  bool has_progress() const override {
    return barrier_.has_news() || cut_short_ || (unsent_ != 0 && payloads_.has_room());
  }
  void pump(Listener& listener) override;
  void wake_after(uint32_t rows) final { barrier_.want(rows); }
  Activity activity() const final;
  Load load() const final;
  void check_memory() const final;

 protected:
  /// For a worker in another process: the end of the bell's line that it sleeps on.
  os::Handle take_sleepers_end() { return std::move(line_.sleeper); }

 private:
  void send() final;
  void send_halt(uint32_t serial) final {
    control_.halted.store(serial, std::memory_order_relaxed);
  }
  bool write_payload(const Pending& pending);
  void receive(Listener& listener);

  shm::Segment segment_;
  shm::Control& control_;
  os::WakeLine line_ = os::make_wake_line();
  shm::CommandWriter<Command> commands_;
  shm::Barrier barrier_;
  shm::RingWriter payloads_;
  shm::ChannelReader records_;
  size_t unsent_ = 0;       // bytes, at the end of the payload of the last command that was sent
  uint32_t collected_ = 0;  // finished rows, whose records must be passed on first
  bool cut_short_ = false;  // pump() has run out of memory
};

}  // namespace ringstep::internal
