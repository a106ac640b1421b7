// Letting a child in a process group of its own use the terminal.
#pragma once

#include <sys/types.h>

namespace ringstep::os {

/// Whether the kernel has stopped the child because it, or another in its group, read the terminal
/// or changed its settings from the background.
bool waits_for_terminal(pid_t child);

/// Continues that child's group with the terminal, and takes the terminal back a moment later.
/// The kernel checks only at the start of a read, so one that has begun goes on waiting for its
/// line. False if this process is in the background itself.
bool lend_terminal(pid_t child);

}  // namespace ringstep::os
