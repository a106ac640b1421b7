// No program takes another's place in a process here, so the process's handle tells all.
#include "shm/os/presence.hpp"

namespace ringstep::os {

std::shared_ptr<void> mark_presence(const Handle& /*file*/) { return nullptr; }

Presence presence_in(const Handle& /*file*/) { return Presence::kUnknown; }

}  // namespace ringstep::os
