// What every C function does: check its arguments, and turn exceptions into a status.
#pragma once

#include "ringstep/ringstep.h"
#include "ringstep/ringstep.hpp"

namespace ringstep::c {

/// Keeps the exception in flight as this thread's last error, and returns its status.
int record_error() noexcept;

/// The other envs' results in this thread's last error, until the program takes them.
struct LastResults {
  std::shared_ptr<Batch> batch;
  std::shared_ptr<Rollout> rollout;
};
LastResults& last_results();

template <class Results>
Results take_last(std::shared_ptr<Results>& held, const char* name) {
  if (!held) throw Error(ErrorCode::kNotPending, std::string("the last error has no ") + name);
  return std::move(*std::exchange(held, nullptr));
}

template <class Body>
int guard(Body&& body) noexcept {
  try {
    body();
    return RINGSTEP_OK;
  } catch (...) {
    return record_error();
  }
}

[[noreturn]] void refuse(const char* name, const char* problem);
[[noreturn]] void refuse_size(const char* name, size_t given, size_t expected);

template <class T>
T* given(T* pointer, const char* name) {
  if (pointer == nullptr) refuse(name, "is a null pointer");
  return pointer;
}

/// For a struct that has had one size. One that has grown must take its older sizes too.
template <class T>
T& sized(T* pointer, const char* name) {
  if (given(pointer, name)->size != sizeof(T)) refuse_size(name, pointer->size, sizeof(T));
  return *pointer;
}

template <class T>
std::span<const T> array(const T* items, size_t count, const char* name) {
  if (items == nullptr && count != 0) refuse(name, "is a null pointer, but its count is not 0");
  return {items, count};
}

inline Timeout to_timeout(double seconds) {
  return seconds == RINGSTEP_FOREVER ? Timeout() : Seconds(seconds);
}

const Pool& pool_of(const ringstep_pool* pool);

/// Releases what `out` holds, and gives it `batch`.
void hand_over(Batch batch, ringstep_batch& out);

}  // namespace ringstep::c
