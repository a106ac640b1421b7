#include "shm/os/process.hpp"

#include <map>
#include <sstream>

#include "shm/os/windows/job.hpp"
#include "shm/os/windows/start_child.hpp"

namespace ringstep::os {
namespace {

using namespace std::chrono_literals;

std::string describe_status(DWORD code) {
  static const std::map<DWORD, const char*> names = {
      {0x80000002, "STATUS_DATATYPE_MISALIGNMENT"},
      {0x80000003, "STATUS_BREAKPOINT"},
      {0xC0000005, "STATUS_ACCESS_VIOLATION"},
      {0xC0000006, "STATUS_IN_PAGE_ERROR"},
      {0xC0000017, "STATUS_NO_MEMORY"},
      {0xC000001D, "STATUS_ILLEGAL_INSTRUCTION"},
      {0xC000007B, "STATUS_INVALID_IMAGE_FORMAT"},
      {0xC000008E, "STATUS_FLOAT_DIVIDE_BY_ZERO"},
      {0xC0000090, "STATUS_FLOAT_INVALID_OPERATION"},
      {0xC0000094, "STATUS_INTEGER_DIVIDE_BY_ZERO"},
      {0xC0000095, "STATUS_INTEGER_OVERFLOW"},
      {0xC0000096, "STATUS_PRIVILEGED_INSTRUCTION"},
      {0xC00000FD, "STATUS_STACK_OVERFLOW"},
      {0xC0000135, "STATUS_DLL_NOT_FOUND"},
      {0xC0000139, "STATUS_ENTRYPOINT_NOT_FOUND"},
      {0xC000013A, "STATUS_CONTROL_C_EXIT"},
      {0xC0000142, "STATUS_DLL_INIT_FAILED"},
      {0xC0000374, "STATUS_HEAP_CORRUPTION"},
      {0xC0000409, "STATUS_STACK_BUFFER_OVERRUN, which abort() raises too"},
      {0xE06D7363, "a C++ exception that nothing caught"}};
  if (code == kKilled) return "was killed";
  if (const auto found = names.find(code); found != names.end()) {
    return std::string("was killed by ") + found->second;
  }
  // The small negative numbers are programs' own.
  if (code < 0x80000000 || code >= 0xFFFF0000) {
    return "exited with code " + std::to_string(static_cast<int32_t>(code));
  }
  return (std::ostringstream() << "was killed by exception 0x" << std::hex << code).str();
}

class WindowsProcess final : public Process {
 public:
  /// `collect` is empty for a child that spawn() started.
  WindowsProcess(int id, Child child, CollectStatus collect, std::string note = {})
      : id_(id), child_(std::move(child)), collect_(std::move(collect)), note_(std::move(note)) {}
  ~WindowsProcess() override { kill(); }

  int id() const override { return id_; }
  std::string fate() const override { return fate_ + note_; }

  bool ended(Duration limit) override {
    if (!fate_.empty()) return true;
    HANDLE process = native(child_.process);
    if (child_.process && WaitForSingleObject(process, milliseconds(limit)) == WAIT_TIMEOUT) {
      return false;
    }
    DWORD code = 0;
    const bool known = child_.process && GetExitCodeProcess(process, &code) != 0;
    fate_ = known ? describe_status(code) : "ended (other code took its exit status)";
    return true;
  }

  bool has_left_children() override {
    if (collect_ || !child_.job || fate_ != describe_status(0)) return false;
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION counts{};
    QueryInformationJobObject(native(child_.job), JobObjectBasicAccountingInformation, &counts,
                              sizeof counts, nullptr);
    return counts.ActiveProcesses != 0;
  }

  CoreTimes core_times() const override {
    FILETIME unused{};
    FILETIME kernel{};
    FILETIME user{};
    GetProcessTimes(native(child_.process), &unused, &unused, &kernel, &user);
    const auto duration = [](FILETIME time) {
      return (int64_t{time.dwHighDateTime} << 32 | time.dwLowDateTime) * 100ns;
    };
    return {duration(kernel) + duration(user)};
  }

  void request_stack() override {
    const Handle event = own(OpenEventW(EVENT_MODIFY_STATE, FALSE, stack_event_of(id_).c_str()));
    if (event) SetEvent(native(event));
  }

  void kill() override {
    const bool running = !ended(0s);
    // What an adopted process has left behind is for whoever started it.
    if (child_.job && (running || !collect_)) TerminateJobObject(native(child_.job), kKilled);
    if (running) {
      TerminateProcess(native(child_.process), kKilled);
      if (!ended(2s)) fate_ = describe_status(kKilled);  // It is stuck in a driver.
    }
    if (collect_) collect_();
    child_.job = {};
  }

 private:
  int id_;
  Child child_;
  CollectStatus collect_;
  std::string fate_, note_;
};

}  // namespace

std::unique_ptr<Process> spawn(const Program& program, std::span<const RawHandle> inherited) {
  Child child = start_child(program, inherited);
  const auto id = static_cast<int>(GetProcessId(native(child.process)));
  return std::make_unique<WindowsProcess>(id, std::move(child), nullptr, program.note);
}

std::unique_ptr<Process> adopt(int id, CollectStatus collect) {
  constexpr DWORD kRights =
      SYNCHRONIZE | PROCESS_TERMINATE | PROCESS_SET_QUOTA | PROCESS_QUERY_INFORMATION;
  Child child{own(OpenProcess(kRights, FALSE, id)), create_job(0)};
  if (child.process) AssignProcessToJobObject(native(child.job), native(child.process));
  return std::make_unique<WindowsProcess>(id, std::move(child), std::move(collect));
}

int stack_signal() { return 0; }

}  // namespace ringstep::os
