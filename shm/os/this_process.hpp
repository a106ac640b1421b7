// What a process knows of itself, and does to itself.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "shm/os/handle.hpp"

namespace ringstep::os {

int process_id();
int parent_id();

/// Each variable as NAME=value.
std::vector<std::string> environment();
/// The words of its command; none where the system does not say.
std::vector<std::string> arguments();
/// One of the words that main() got. On Windows those are not UTF-8, and this is.
std::string argument(char** argv, size_t index);
std::optional<std::string> variable(const char* name);
/// Reads a variable and removes it, so that no child inherits it.
std::optional<std::string> take_variable(const char* name);

/// Lets the process live through Ctrl-C, which is that other process's to handle, and print from
/// the terminal's background.
void leave_interrupts_to(int id);

/// If the process ignores the signals for a failed write, as a Python caller's children do, keeps
/// that from the programs that it starts.
void restore_write_signals_for_children();

/// Lets the process live through a signal that someone sends it, if that other process handles the
/// signal or ignores it. Schedulers send theirs to a whole job. Handlers of its own are kept.
void survive_what_is_handled_by(int id);

/// For handlers of crashes and of stack_signal() that are installed, and write to `file`: skips
/// them if the handle is no longer intact. `file` must last until the process ends.
/// On Windows it has Process::request_stack reach the handler of crashes.
void guard_stack_handlers(const Handle& file);

/// The bytes of memory that this process shares with no other.
uint64_t private_memory();

/// Runs `then` on a thread of its own once that process has ended, or has left the presence that
/// it marked in `file`. Throws Refused.
void when_process_ends(int id, Handle file, std::function<void()> then);

/// Kills this process with all its descendants.
void kill_own_family();

}  // namespace ringstep::os
