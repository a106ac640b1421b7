#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace ringstep {

using Seconds = std::chrono::duration<double>;
/// Nothing means no limit.
using Timeout = std::optional<Seconds>;

/// How the caller and the workers wait for each other.
enum class Wait : uint8_t {
  kAdaptive,  // spins, then yields, then sleeps, as far as each pays
  kSpin,      // never sleeps: the lowest latency, for a whole core each
  kSleep,     // sleeps at once: the least load
};

struct PoolOptions {
  /// By default at most one per usable core: the fewest that keep the largest share of envs as
  /// small, or fewer for built-in envs that have little work. Wait::kSpin leaves the caller a core.
  /// Never more than one per env. 0 runs the envs in the caller.
  std::optional<uint32_t> num_workers;
  /// How long one env may take over one operation, its construction included. Without a limit,
  /// on_warning hears of an operation that has taken five minutes.
  Timeout worker_timeout;
  /// How many dead or overdue workers are replaced, in the pool's life.
  uint32_t max_restarts = 0;
  /// Whether a seeded reset of a Python env first seeds that env's global generators.
  bool seed_globals = true;
  /// Hears of restarts, and of workers that close() waits for or kills. By default they go to
  /// stderr.
  std::function<void(const std::string&)> on_warning;
  /// Runs about every 10 ms of a wait. If it throws, the wait ends and the work stays pending.
  std::function<void()> on_wait;
  /// How long one env may take to close, when close() itself is given no timeout. A worker then has
  /// as long again to exit. Programs that its envs have left running get 5 s.
  Timeout close_timeout = Seconds(300);
  Wait wait = Wait::kAdaptive;
};

}  // namespace ringstep
