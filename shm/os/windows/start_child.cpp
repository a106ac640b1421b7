#include "shm/os/windows/start_child.hpp"

#include <algorithm>
#include <array>
#include <cwctype>
#include <filesystem>
#include <map>
#include <mutex>
#include <sstream>

#include "shm/os/path.hpp"
#include "shm/os/windows/job.hpp"

namespace ringstep::os {
namespace {

/// So that the C run time's parser gives the word back. It takes backslashes as they are, except
/// before a quotation mark.
std::wstring quoted(const std::wstring& word) {
  if (!word.empty() && word.find_first_of(L" \t\n\v\"") == std::wstring::npos) return word;
  std::wstring text = L"\"";
  size_t backslashes = 0;
  for (const wchar_t letter : word) {
    if (letter == L'"') text.append(backslashes + 1, L'\\');
    backslashes = letter == L'\\' ? backslashes + 1 : 0;
    text += letter;
  }
  return text.append(backslashes, L'\\') + L'"';
}

std::wstring command_line(const std::vector<std::string>& words) {
  std::wstring line;
  for (const std::string& word : words) line += (line.empty() ? L"" : L" ") + quoted(widen(word));
  return line;
}

/// Each NAME=value by its name in capitals, since case does not count. The last of a name wins.
std::map<std::wstring, std::wstring> by_name(const std::vector<std::string>& variables) {
  std::map<std::wstring, std::wstring> sorted;
  for (const std::string& variable : variables) {
    const std::wstring text = widen(variable);
    std::wstring name = text.substr(0, text.find(L'=', 1));  // A drive's directory starts with one.
    std::ranges::transform(name, name.begin(), [](wchar_t c) { return std::towupper(c); });
    sorted[name] = text;
  }
  return sorted;
}

std::wstring environment_block(const std::vector<std::string>& variables) {
  std::wstring block;
  for (const auto& [name, text] : by_name(variables)) block += text + L'\0';
  return block;
}

/// It does not open the file, as std::filesystem would. The Microsoft Store's Python is an app
/// execution alias, which only CreateProcess can follow.
bool is_file(const std::filesystem::path& path) {
  const DWORD attributes = GetFileAttributesW(path.c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY) == 0;
}

/// An inheritable copy of a standard stream, or the null device.
Handle stream_for_child(HANDLE stream) {
  if (Handle copy = duplicate(stream, true)) return copy;
  SECURITY_ATTRIBUTES inheritable{sizeof inheritable, nullptr, TRUE};
  return own(CreateFileW(L"NUL", GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE,
                         &inheritable, OPEN_EXISTING, 0, nullptr));
}

/// Lets a child inherit these, under the same numbers, for as long as it lives.
class Inheritable {
 public:
  explicit Inheritable(std::span<const RawHandle> handles) : handles_(handles) {
    for (const RawHandle raw : handles_) {
      if (raw >= 0) SetHandleInformation(native(raw), HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    }
  }
  Inheritable(const Inheritable&) = delete;
  ~Inheritable() { std::ranges::for_each(handles_, stop_inheritance); }

 private:
  static inline std::mutex mutex;  // Two pools may pass the same handle.
  std::lock_guard<std::mutex> lock_{mutex};
  std::span<const RawHandle> handles_;
};

/// PROC_THREAD_ATTRIBUTE_JOB_LIST, of Windows 10, which MinGW's headers lack.
constexpr DWORD_PTR kJobList = 0x2000D;

/// Has a new process inherit only `handles`, and be in `job` from its first instruction.
class Attributes {
 public:
  Attributes(std::vector<HANDLE> handles, HANDLE job) : handles_(std::move(handles)), job_(job) {
    SIZE_T bytes = 0;
    InitializeProcThreadAttributeList(nullptr, 2, 0, &bytes);
    memory_.resize(bytes);
    InitializeProcThreadAttributeList(list(), 2, 0, &bytes);
    add(PROC_THREAD_ATTRIBUTE_HANDLE_LIST, handles_);
    add(kJobList, {&job_, 1});
  }
  Attributes(const Attributes&) = delete;
  ~Attributes() { DeleteProcThreadAttributeList(list()); }

  LPPROC_THREAD_ATTRIBUTE_LIST list() {
    return reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(memory_.data());
  }

 private:
  void add(DWORD_PTR attribute, std::span<HANDLE> handles) {
    if (UpdateProcThreadAttribute(list(), 0, attribute, static_cast<void*>(handles.data()),
                                  handles.size_bytes(), nullptr, nullptr) == 0) {
      refuse_for("prepare a worker's start", GetLastError());
    }
  }

  std::vector<HANDLE> handles_;
  HANDLE job_;
  std::vector<std::byte> memory_;
};

}  // namespace

Child start_child(const Program& program, std::span<const RawHandle> inherited) {
  const std::string what = "start the worker " + program.command.front();
  const std::wstring file = widen(program.file.empty() ? find_program(program) : program.file);
  if (file.empty()) refuse_for(what, ERROR_FILE_NOT_FOUND);

  const std::wstring job_name = L"Local\\ringstep-job-" + random_name();
  Handle job = create_job(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, job_name.c_str());
  std::vector<std::string> variables = program.environment;
  variables.push_back(kJobVariable + ('=' + narrow(job_name)));

  const std::array streams{stream_for_child(nullptr),
                           stream_for_child(GetStdHandle(STD_OUTPUT_HANDLE)),
                           stream_for_child(GetStdHandle(STD_ERROR_HANDLE))};
  std::vector<HANDLE> handles{native(streams[0]), native(streams[1]), native(streams[2])};
  for (const RawHandle raw : inherited) {
    if (raw >= 0 && std::ranges::count(handles, native(raw)) == 0) handles.push_back(native(raw));
  }
  STARTUPINFOEXW start{};
  start.StartupInfo.cb = sizeof start;
  start.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
  start.StartupInfo.hStdInput = handles[0];
  start.StartupInfo.hStdOutput = handles[1];
  start.StartupInfo.hStdError = handles[2];
  const Inheritable inheritable(inherited);
  Attributes attributes(std::move(handles), native(job));
  start.lpAttributeList = attributes.list();

  // A new group ignores Ctrl-C. Without a console to share, each child would open a window.
  const DWORD flags = EXTENDED_STARTUPINFO_PRESENT | CREATE_UNICODE_ENVIRONMENT |
                      CREATE_NEW_PROCESS_GROUP | (GetConsoleCP() == 0 ? CREATE_NO_WINDOW : 0);
  std::wstring line = command_line(program.command);
  std::wstring environment = environment_block(variables);
  const std::wstring directory = widen(program.directory);
  PROCESS_INFORMATION started{};
  if (CreateProcessW(file.c_str(), line.data(), nullptr, nullptr, TRUE, flags, environment.data(),
                     directory.empty() ? nullptr : directory.c_str(), &start.StartupInfo,
                     &started) == 0) {
    refuse_for(what, GetLastError());
  }
  CloseHandle(started.hThread);
  return {own(started.hProcess), std::move(job)};
}

std::string find_program(const Program& program) {
  const std::filesystem::path name = widen(program.command.front());
  std::wstring folders = by_name(program.environment)[L"PATH"];
  folders.erase(0, folders.find(L'=') + 1);
  std::erase(folders, L'"');
  // An empty folder is the working directory, from which a name with a folder starts too.
  std::wistringstream list(name.has_parent_path() ? L";" : folders);
  std::error_code ignored;
  for (std::wstring folder; std::getline(list, folder, L';');) {
    const std::filesystem::path path = to_path(program.directory) / folder / name;
    for (const std::filesystem::path& file : {std::filesystem::path(path) += L".exe", path}) {
      if (file.has_extension() && is_file(file)) {
        return to_text(std::filesystem::absolute(file, ignored).make_preferred());
      }
    }
  }
  return {};
}

}  // namespace ringstep::os
