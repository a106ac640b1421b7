#include "shm/os/windows/win32.hpp"

#include <algorithm>
#include <array>
#include <random>

namespace ringstep::os {

Handle duplicate(HANDLE handle, bool inheritable) {
  HANDLE self = GetCurrentProcess();
  HANDLE copy = nullptr;
  if (handle == nullptr || handle == INVALID_HANDLE_VALUE) return {};
  DuplicateHandle(self, handle, self, &copy, 0, inheritable ? TRUE : FALSE, DUPLICATE_SAME_ACCESS);
  return own(copy);
}

std::wstring widen(std::string_view text) {
  std::wstring wide(text.size(), 0);
  const auto size = static_cast<int>(text.size());
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  return wide;
}

std::string narrow(std::wstring_view text) {
  std::string bytes(3 * text.size(), 0);
  const auto size = static_cast<int>(text.size());
  bytes.resize(
      WideCharToMultiByte(CP_UTF8, 0, text.data(), size, bytes.data(), 3 * size, nullptr, nullptr));
  return bytes;
}

std::string describe_error(DWORD error) {
  std::array<wchar_t, 512> buffer{};
  const DWORD size = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS,
                                    nullptr, error, 0, buffer.data(), buffer.size(), nullptr);
  std::string text = narrow({buffer.data(), size});
  text.resize(text.find_last_not_of(". \r\n") + 1);
  return text + " (Windows error " + std::to_string(error) + ')';
}

DWORD milliseconds(Duration limit) {
  using namespace std::chrono_literals;
  const Duration bounded = std::clamp<Duration>(limit, 0s, 24h);
  return static_cast<DWORD>(std::chrono::ceil<std::chrono::milliseconds>(bounded).count());
}

std::wstring random_name() {
  std::random_device random;
  std::wstring name(32, 0);
  for (wchar_t& digit : name) digit = L"0123456789abcdef"[random() % 16];
  return name;
}

Handle open_to_hold(const std::wstring& path) {
  return own(CreateFileW(path.c_str(), FILE_READ_ATTRIBUTES,
                         FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                         OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr));
}

std::wstring path_of(const Handle& file) {
  std::wstring path(file ? 32768 : 0, 0);
  if (!file) return path;
  path.resize(GetFinalPathNameByHandleW(native(file), path.data(), 32768, 0) % 32768);
  // Not every program takes the prefix, which only a long path needs.
  if (path.size() >= MAX_PATH) return path;
  if (path.starts_with(LR"(\\?\UNC\)")) return L'\\' + path.substr(7);
  return path.starts_with(LR"(\\?\)") ? path.substr(4) : path;
}

std::shared_ptr<std::byte> map_view(Handle section, DWORD access, size_t bytes) {
  void* view = section ? MapViewOfFile(native(section), access, 0, 0, bytes) : nullptr;
  if (view == nullptr) {
    const DWORD error = GetLastError();
    refuse_for("map " + std::to_string(bytes) + " bytes of shared memory", error);
  }
  const auto unmap = [kept = std::make_shared<Handle>(std::move(section))](std::byte* start) {
    UnmapViewOfFile(start);
  };
  return {static_cast<std::byte*>(view), unmap};
}

}  // namespace ringstep::os
