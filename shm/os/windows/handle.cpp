#include "shm/os/handle.hpp"

#include "shm/os/windows/win32.hpp"

namespace ringstep::os {

void refuse(const std::string& what, int error) {
  const bool commit = error == ERROR_COMMITMENT_LIMIT || error == ERROR_NOT_ENOUGH_MEMORY;
  throw Refused("cannot " + what + ": " + describe_error(error) +
                (commit ? "; enlarge the paging file, or use fewer envs" : ""));
}

void refuse_closed(RawHandle raw) {
  throw Refused("other code in this process has closed handle " + std::to_string(raw) +
                ", which the pool needs; have it close only the handles that it opened");
}

uint64_t identity_of(RawHandle raw) {
  DWORD flags = 0;
  return raw >= 0 && GetHandleInformation(native(raw), &flags) != 0 ? 1 : 0;
}

Handle::Handle(RawHandle raw) : raw_(raw), identity_(identity_of(raw)) {}

Handle::~Handle() {
  if (raw_ < 0 || identity_ == 0) return;
  const DWORD error = GetLastError();
  CloseHandle(native(raw_));
  SetLastError(error);
}

RawHandle Handle::checked() const {
  if (!intact()) refuse_closed(raw_);
  return raw_;
}

void close_handles_of_parent(std::span<const RawHandle> /*taken*/) {}

void stop_inheritance(RawHandle raw) {
  if (raw >= 0) SetHandleInformation(native(raw), HANDLE_FLAG_INHERIT, 0);
}

// spawn() passes on only the handles that it is given.
std::vector<RawHandle> inheritable_handles() { return {}; }

}  // namespace ringstep::os
