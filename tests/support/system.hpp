// What tests do to processes, on each system.
#pragma once

#ifdef _WIN32
#ifndef NOMINMAX
#define NOMINMAX
#endif
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#else
#include <unistd.h>

#include <csignal>
#endif

namespace on_system {

#ifdef _WIN32

/// The fate of a process that kill() has ended.
inline constexpr const char* kKilled = "killed by STATUS_CONTROL_C_EXIT";
inline constexpr const char* kCrashed = "was killed by STATUS_ACCESS_VIOLATION";

inline int own_id() { return static_cast<int>(GetCurrentProcessId()); }

inline void kill(int id) {
  HANDLE process = OpenProcess(PROCESS_TERMINATE, FALSE, id);
  TerminateProcess(process, STATUS_CONTROL_C_EXIT);
  CloseHandle(process);
}

inline bool exists(int id) {
  HANDLE process = OpenProcess(SYNCHRONIZE, FALSE, id);
  const bool running = process != nullptr && WaitForSingleObject(process, 0) == WAIT_TIMEOUT;
  CloseHandle(process);
  return running;
}

#else

inline constexpr const char* kKilled = "killed by SIGKILL";
inline constexpr const char* kCrashed = "was killed by SIGSEGV";

inline int own_id() { return getpid(); }
inline void kill(int id) { ::kill(id, SIGKILL); }
inline bool exists(int id) { return ::kill(id, 0) == 0; }

#endif

}  // namespace on_system
