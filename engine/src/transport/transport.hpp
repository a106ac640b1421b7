#pragma once

#include <functional>

#include "ringstep/engine/spec.hpp"
#include "shm/pool_bell.hpp"
#include "transport/link.hpp"

namespace ringstep::internal {

/// The workers of a pool's other nodes that are on the same machine as one node.
struct Neighbours {
  uint32_t before = 0;
  uint32_t after = 0;
};

/// A share of a pool that has one data segment: usually one machine's.
struct Node {
  Range envs;
  Range workers;
  Neighbours neighbours;
};

/// The way to a pool's workers: it makes their links, and holds what those have in common.
/// It must outlive them.
class Transport {
 public:
  enum class Kind : uint8_t {
    kProcesses,  // on this machine
    kInCaller,   // the worker loop runs in Link::pump
    kRemote,     // on other machines, or at least behind other processes
  };

  /// Throws os::Refused.
  Transport(Kind kind, std::vector<Node> nodes) : kind_(kind), nodes_(std::move(nodes)) {
    bell_.segment.hide_from_forks();
  }
  virtual ~Transport() = default;

  Kind kind() const { return kind_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  /// For the pool's data segment. It stays empty until the envs have been built.
  const os::Handle& data_file() const { return data_file_; }
  /// The caller sleeps on this, so whatever gives a link news must ring it.
  shm::Bell bell() const { return bell_.bell(); }

  /// Throws shm::Corrupt if the bell's segment was overwritten.
  void check_memory() const { bell_.segment.check(); }

  /// Starts a worker, or its replacement. Throws os::Refused.
  virtual std::unique_ptr<Link> connect(uint32_t worker, Range envs, shm::WaitPolicy policy) = 0;

  // For a transport whose workers cannot see the caller's memory, or be seen by its watchdog:
  /// The data segment, which has the actions to send and takes the rows that come back.
  virtual void set_data(const Spec& /*spec*/, const shm::Segment& /*segment*/) {}
  /// The limits from now on.
  virtual void set_time_limits(const TimeLimits& /*limits*/) {}
  /// Must follow a round of posts, which a remote transport sends as one message to each node.
  void flush() {
    if (kind_ == Kind::kRemote) send_messages();  // A local step is spared the virtual call.
  }
  /// Waits briefly for the threads that carry those messages to send them.
  virtual void wait_until_sent() {}

 protected:
  virtual void send_messages() {}
  const os::Handle& bell_file() const { return bell_file_; }
  const shm::PoolBell& pool_bell() const { return bell_; }

 private:
  Kind kind_;
  std::vector<Node> nodes_;
  os::Handle data_file_ = os::anonymous_file("ringstep-data");
  os::Handle bell_file_ = os::anonymous_file("ringstep-bell");
  shm::PoolBell bell_{shm::Segment::create(bell_file_, sizeof(shm::CallerBell)),
                      std::make_shared<os::WakeLine>(os::make_wake_line())};
};

/// What an EnvSource holds: what workers load, and where they run.
struct Launch {
  /// What EnvGroup::load gets in the worker that has these envs.
  std::function<std::string(Range envs)> config;
  /// With 0 `workers`, the envs get no process of their own.
  std::function<std::unique_ptr<Transport>(uint32_t envs, uint32_t workers)> make_transport;
  /// Gets what an EnvGroup sends, while the caller waits. If it throws, the wait ends.
  std::function<void(std::string_view)> on_message = [](std::string_view /*unused*/) {};
  /// About how long one step of one env takes, if that is known beforehand.
  std::optional<Seconds> env_step;
};

}  // namespace ringstep::internal
