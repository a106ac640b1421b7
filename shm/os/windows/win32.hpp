// Windows's own types, and ours. Only the sources of this folder include it.
#pragma once

#ifndef NOMINMAX
#define NOMINMAX
#endif
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <memory>
#include <string>
#include <string_view>

#include "shm/os/clock.hpp"
#include "shm/os/handle.hpp"

namespace ringstep::os {

inline HANDLE native(RawHandle raw) { return LongToHandle(raw); }
inline HANDLE native(const Handle& handle) { return native(handle.get()); }

/// Empty for either of the values by which Windows reports a failure. It keeps GetLastError().
inline Handle own(HANDLE handle) { return Handle(handle != nullptr ? HandleToLong(handle) : -1); }

[[noreturn]] inline void refuse_for(const std::string& what, DWORD error) {
  refuse(what, static_cast<int>(error));
}

/// Another handle to the same object, or an empty one.
Handle duplicate(HANDLE handle, bool inheritable = false);

/// To UTF-16 and from it.
std::wstring widen(std::string_view text);
std::string narrow(std::wstring_view text);

/// The system's words for an error, without a full stop.
std::string describe_error(DWORD error);

/// Rounded up, and never INFINITE.
DWORD milliseconds(Duration limit);

/// 32 hexadecimal digits that nobody can guess.
std::wstring random_name();

/// Opens a file or a directory only to hold it, which keeps nobody from anything.
Handle open_to_hold(const std::wstring& path);
/// The path that an open file has now; empty if it has none.
std::wstring path_of(const Handle& file);

/// A mapping of a section, which keeps the section's handle and with that its name.
std::shared_ptr<std::byte> map_view(Handle section, DWORD access, size_t bytes);

// ---- Between a caller and its workers ----

/// The variable with the name of the job object that a spawned process is in.
inline constexpr const char* kJobVariable = "RINGSTEP_JOB";

/// The name of the event at which that process writes its stack.
inline std::wstring stack_event_of(DWORD id) {
  return L"Local\\ringstep-stack-" + std::to_wstring(id);
}
/// The exception by which it does so, and the line with which Python's handler then begins.
inline constexpr DWORD kStackRequest = 0xE0525354;
inline constexpr std::string_view kStackRequestHeading =
    "Windows fatal exception: code 0xe0525354\n\n";

/// The exit code of a process that ringstep has killed: STATUS_PROCESS_IS_TERMINATING.
inline constexpr DWORD kKilled = 0xC000010A;

}  // namespace ringstep::os
