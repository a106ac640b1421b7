#include "shm/os/this_process.hpp"

#include "shm/os/windows/job.hpp"
// These need <windows.h> before them.
#include <psapi.h>
#include <shellapi.h>
#include <tlhelp32.h>

#include <cstdlib>
#include <system_error>
#include <thread>

namespace ringstep::os {
namespace {

/// The job that holds this process and its descendants. It is never closed.
HANDLE family = nullptr;

void start_thread(std::function<void()> run) try {
  std::thread(std::move(run)).detach();
} catch (const std::system_error&) {
  refuse_for("start a thread", ERROR_NOT_ENOUGH_MEMORY);
}

LONG WINAPI go_on_after_stack_request(EXCEPTION_POINTERS* exception) {
  return exception->ExceptionRecord->ExceptionCode == kStackRequest ? EXCEPTION_CONTINUE_EXECUTION
                                                                    : EXCEPTION_CONTINUE_SEARCH;
}

BOOL WINAPI ignore_keys(DWORD event) {
  return event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT ? TRUE : FALSE;
}

}  // namespace

int process_id() { return static_cast<int>(GetCurrentProcessId()); }

int parent_id() {
  const Handle all = own(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0));
  PROCESSENTRY32W each{sizeof each};
  for (BOOL more = Process32FirstW(native(all), &each); more != 0;
       more = Process32NextW(native(all), &each)) {
    if (each.th32ProcessID == GetCurrentProcessId())
      return static_cast<int>(each.th32ParentProcessID);
  }
  return 0;
}

std::vector<std::string> environment() {
  std::vector<std::string> variables;
  wchar_t* block = GetEnvironmentStringsW();
  for (const wchar_t* entry = block; *entry != 0; entry += std::wcslen(entry) + 1) {
    variables.push_back(narrow(entry));
  }
  FreeEnvironmentStringsW(block);
  return variables;
}

std::vector<std::string> arguments() {
  int count = 0;
  wchar_t** list = CommandLineToArgvW(GetCommandLineW(), &count);
  std::vector<std::string> words(count);
  for (int i = 0; i < count; ++i) words[i] = narrow(list[i]);
  LocalFree(static_cast<void*>(list));
  return words;
}

std::string argument(char** /*argv*/, size_t index) { return arguments().at(index); }

std::optional<std::string> variable(const char* name) {
  std::wstring value(32768, 0);
  SetLastError(0);
  value.resize(GetEnvironmentVariableW(widen(name).c_str(), value.data(), 32768));
  if (GetLastError() == ERROR_ENVVAR_NOT_FOUND) return std::nullopt;
  return narrow(value);
}

std::optional<std::string> take_variable(const char* name) {
  std::optional<std::string> value = variable(name);
  _putenv_s(name, "");  // This removes it from the C run time's copy too.
  return value;
}

void leave_interrupts_to(int /*id*/) { SetConsoleCtrlHandler(&ignore_keys, TRUE); }

void restore_write_signals_for_children() {}

void survive_what_is_handled_by(int /*id*/) {}

// Python's handler of crashes sees every exception, writes each thread's stack without the
// interpreter's lock, and passes the exception on. So a request is an exception that does no harm.
void guard_stack_handlers(const Handle& /*file*/) {
  HANDLE event = CreateEventW(nullptr, FALSE, FALSE, stack_event_of(GetCurrentProcessId()).c_str());
  if (event == nullptr) return;
  AddVectoredExceptionHandler(0, &go_on_after_stack_request);
  start_thread([event] {
    while (WaitForSingleObject(event, INFINITE) == WAIT_OBJECT_0) {
      RaiseException(kStackRequest, 0, 0, nullptr);
    }
  });
}

uint64_t private_memory() {
  PROCESS_MEMORY_COUNTERS counters{sizeof counters};
  GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
  return counters.PagefileUsage;
}

void when_process_ends(int id, Handle /*file*/, std::function<void()> then) {
  // A crash must end this process, and not wait behind a dialog.
  SetErrorMode(GetErrorMode() | SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
  HANDLE process = OpenProcess(SYNCHRONIZE, FALSE, id);
  if (process == nullptr && GetLastError() != ERROR_INVALID_PARAMETER) {  // That one means gone.
    refuse_for("watch the process that opened the pool", GetLastError());
  }
  start_thread([process, then = std::move(then)] {
    if (process != nullptr) WaitForSingleObject(process, INFINITE);
    then();
  });
  // Until now that process's end would have closed the job, and so killed this one. With a handle
  // of its own, this one has time to close its envs.
  if (const std::optional<std::string> name = take_variable(kJobVariable)) {
    family = OpenJobObjectW(JOB_OBJECT_TERMINATE | JOB_OBJECT_QUERY, FALSE, widen(*name).c_str());
  }
  BOOL inside = FALSE;
  if (family != nullptr && IsProcessInJob(GetCurrentProcess(), family, &inside) != 0 &&
      inside != 0) {
    return;
  }
  if (family != nullptr) CloseHandle(family);
  family = native(*new Handle(create_job(0)));
  AssignProcessToJobObject(family, GetCurrentProcess());
}

void kill_own_family() {
  if (family != nullptr) TerminateJobObject(family, kKilled);
  TerminateProcess(GetCurrentProcess(), kKilled);
}

}  // namespace ringstep::os
