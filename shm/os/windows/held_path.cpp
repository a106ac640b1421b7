#include "shm/os/held_path.hpp"

#include "shm/os/windows/win32.hpp"

namespace ringstep::os {
namespace {

BY_HANDLE_FILE_INFORMATION status_of(const Handle& file) {
  BY_HANDLE_FILE_INFORMATION status{};
  if (file) GetFileInformationByHandle(native(file), &status);
  return status;
}

int64_t join(DWORD high, DWORD low) { return static_cast<int64_t>(uint64_t{high} << 32 | low); }

std::pair<int64_t, int64_t> version_of(const Handle& file) {
  const BY_HANDLE_FILE_INFORMATION status = status_of(file);
  return {join(status.nFileSizeHigh, status.nFileSizeLow),
          join(status.ftLastWriteTime.dwHighDateTime, status.ftLastWriteTime.dwLowDateTime)};
}

bool names(const std::string& path, const Handle& file) {
  const Handle other = open_to_hold(widen(path));
  const BY_HANDLE_FILE_INFORMATION held = status_of(file);
  const BY_HANDLE_FILE_INFORMATION named = status_of(other);
  return other && named.dwVolumeSerialNumber == held.dwVolumeSerialNumber &&
         named.nFileIndexHigh == held.nFileIndexHigh && named.nFileIndexLow == held.nFileIndexLow;
}

}  // namespace

HeldPath::HeldPath(std::string path)
    : original_(std::move(path)),
      handle_(open_to_hold(widen(original_))),
      version_(version_of(handle_)) {}

std::string HeldPath::locate() const {
  if (!handle_.intact() || names(original_, handle_)) return original_;
  const std::string renamed = narrow(path_of(handle_));
  return names(renamed, handle_) ? renamed : original_;
}

bool HeldPath::out_of_reach() const { return handle_.intact() && !names(locate(), handle_); }

bool HeldPath::removed() const { return out_of_reach(); }

bool HeldPath::rewritten() const { return handle_.intact() && version_of(handle_) != version_; }

}  // namespace ringstep::os
