#pragma once

#include <memory>

#include "shm/bell.hpp"
#include "shm/segment.hpp"

namespace ringstep::shm {

/// Keeps what the caller's bell consists of. Copies share it.
struct PoolBell {
  Segment segment;  // a CallerBell
  std::shared_ptr<const os::WakeLine> line;

  Bell bell() const { return Bell(segment.as<CallerBell>().words, line.get()); }
};

}  // namespace ringstep::shm
