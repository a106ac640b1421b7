// A job object holds a process and all that it starts.
#pragma once

#include "shm/os/windows/win32.hpp"

namespace ringstep::os {

/// With JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE its processes end with its
/// last handle, and so with whoever holds that.
inline void set_limits(const Handle& job, DWORD flags) {
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  // A crash must end the process, and not wait behind a dialog. A program that asks to may leave.
  limits.BasicLimitInformation.LimitFlags =
      flags | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
  SetInformationJobObject(native(job), JobObjectExtendedLimitInformation, &limits, sizeof limits);
}

/// Throws Refused.
inline Handle create_job(DWORD flags, const wchar_t* name = nullptr) {
  Handle job = own(CreateJobObjectW(nullptr, name));
  if (!job) refuse_for("create a job object", GetLastError());
  set_limits(job, flags);
  return job;
}

}  // namespace ringstep::os
