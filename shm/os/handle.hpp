// An owning file descriptor or Windows handle, and the error for a system call that fails.
#pragma once

#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace ringstep::os {

/// The system refused memory, a handle or a process.
struct Refused : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Throws Refused: "cannot <what>: <reason>", with the resource limit that may be the cause.
/// `error` is errno, or on Windows GetLastError().
[[noreturn]] void refuse(const std::string& what, int error);

/// A file descriptor, or a Windows handle, of which only 32 bits count; or -1.
using RawHandle = int;

/// Tells open files apart, except on Windows; 0 for a handle that is not open. A signal handler may
/// call this.
uint64_t identity_of(RawHandle raw);

/// Owns a handle, which is never that of a standard stream.
class Handle {
 public:
  Handle() = default;
  explicit Handle(RawHandle raw);
  Handle(Handle&& other) noexcept
      : raw_(std::exchange(other.raw_, -1)),
        generation_(other.generation_),
        identity_(other.identity_) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(raw_, other.raw_);
    std::swap(generation_, other.generation_);
    std::swap(identity_, other.identity_);
    return *this;
  }
  ~Handle();

  RawHandle get() const { return raw_; }
  explicit operator bool() const { return raw_ >= 0; }

  /// False if it is empty, or if other code has closed it. Its number may then be another file's.
  bool intact() const { return raw_ >= 0 && identity_ != 0 && identity_of(raw_) == identity_; }
  /// As get(), but throws Refused unless it is intact.
  RawHandle checked() const;

 private:
  RawHandle raw_ = -1;
  uint32_t generation_ = 0;  // of the process that opened it
  uint64_t identity_ = 0;
};

/// Throws Refused, for a handle of ours that other code has closed.
[[noreturn]] void refuse_closed(RawHandle raw);

/// In a forked child, closes the parent's Handles, whose destructors then do nothing. Those in
/// `taken` stay open, for new owners.
void close_handles_of_parent(std::span<const RawHandle> taken);

/// Keeps an inherited handle from the programs that this process starts.
void stop_inheritance(RawHandle raw);

/// The handles, other than the standard streams, that a program started now would inherit.
std::vector<RawHandle> inheritable_handles();

}  // namespace ringstep::os
