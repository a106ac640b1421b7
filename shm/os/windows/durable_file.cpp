#include "shm/os/durable_file.hpp"

#include <algorithm>
#include <system_error>

#include "shm/os/windows/win32.hpp"

namespace ringstep::os {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(std::errc error) { throw std::system_error(std::make_error_code(error)); }

/// Callers get the same errno as on other systems.
[[noreturn]] void fail(DWORD error = GetLastError()) {
  switch (error) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
      fail(std::errc::no_such_file_or_directory);
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION:
    case ERROR_WRITE_PROTECT:
      fail(std::errc::permission_denied);
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
      fail(std::errc::no_space_on_device);
    case ERROR_INVALID_NAME:
      fail(std::errc::invalid_argument);
    case ERROR_FILENAME_EXCED_RANGE:
      fail(std::errc::filename_too_long);
    default:
      fail(std::errc::io_error);
  }
}

void write_durably(const Handle& file, std::string_view bytes) {
  while (!bytes.empty()) {
    auto count = static_cast<DWORD>(std::min(bytes.size(), size_t{1} << 30));
    if (WriteFile(native(file), bytes.data(), count, &count, nullptr) == 0) fail();
    bytes.remove_prefix(count);
  }
  if (FlushFileBuffers(native(file)) == 0) fail();
}

/// A reader keeps a file from being replaced, and virus scanners read every new file for a moment.
void move_over(const fs::path& from, const fs::path& to) {
  constexpr DWORD kFlags = MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH;
  for (int attempt = 0; MoveFileExW(from.c_str(), to.c_str(), kFlags) == 0; ++attempt) {
    const DWORD error = GetLastError();
    if (attempt == 40 || (error != ERROR_ACCESS_DENIED && error != ERROR_SHARING_VIOLATION)) {
      fail(error);
    }
    Sleep(50);
  }
}

}  // namespace

void replace_file(const fs::path& path, std::string_view content) {
  const std::wstring linked = path_of(open_to_hold(path.native()));  // A link must stay a link.
  const fs::path target = linked.empty() ? fs::absolute(path) : fs::path(linked);
  if (target.native().starts_with(L"\\\\.\\")) fail(std::errc::invalid_argument);  // a device
  const DWORD old = GetFileAttributesW(target.c_str());
  if (old != INVALID_FILE_ATTRIBUTES) {
    if ((old & FILE_ATTRIBUTE_DIRECTORY) != 0) fail(std::errc::is_a_directory);
    if ((old & FILE_ATTRIBUTE_READONLY) != 0) fail(std::errc::permission_denied);
  }

  const fs::path temporary =
      target.parent_path() / (L".ringstep-" + random_name().substr(20) + L".tmp");
  Handle file = own(CreateFileW(temporary.c_str(), GENERIC_WRITE, 0, nullptr, CREATE_NEW,
                                FILE_ATTRIBUTE_NORMAL, nullptr));
  if (!file) fail();
  try {
    write_durably(std::exchange(file, {}), content);
    move_over(temporary, target);
  } catch (...) {
    DeleteFileW(temporary.c_str());
    throw;
  }
}

}  // namespace ringstep::os
