#include "boundary.hpp"

#include "plugin/native_group.hpp"
#include "worker/worker_process.hpp"

namespace ringstep::c {
namespace {

thread_local std::string last_message;
thread_local int64_t last_env = -1;
thread_local LastResults results;

constexpr int status_of(ErrorCode code) { return static_cast<int>(code) + 1; }

static_assert(status_of(ErrorCode::kInvalidArgument) == RINGSTEP_ERROR_INVALID_ARGUMENT &&
              status_of(ErrorCode::kNeedsReset) == RINGSTEP_ERROR_NEEDS_RESET &&
              status_of(ErrorCode::kPending) == RINGSTEP_ERROR_PENDING &&
              status_of(ErrorCode::kNotPending) == RINGSTEP_ERROR_NOT_PENDING &&
              status_of(ErrorCode::kClosed) == RINGSTEP_ERROR_CLOSED &&
              status_of(ErrorCode::kConcurrent) == RINGSTEP_ERROR_CONCURRENT &&
              status_of(ErrorCode::kEnv) == RINGSTEP_ERROR_ENV &&
              status_of(ErrorCode::kWorkerDied) == RINGSTEP_ERROR_WORKER_DIED &&
              status_of(ErrorCode::kTimeout) == RINGSTEP_ERROR_TIMEOUT &&
              status_of(ErrorCode::kCorrupt) == RINGSTEP_ERROR_CORRUPT &&
              status_of(ErrorCode::kResource) == RINGSTEP_ERROR_RESOURCE);

int keep(int status, const char* message, std::optional<uint32_t> env = {},
         std::string_view traceback = {}) noexcept {
  results = {};
  last_env = env ? int64_t{*env} : -1;
  try {
    last_message = message;
    if (!traceback.empty()) last_message.append("\n").append(traceback);
  } catch (const std::bad_alloc&) {
    last_message = "out of memory";  // Short enough to need none.
  }
  return status;
}

}  // namespace

LastResults& last_results() { return results; }

int record_error() noexcept {
  try {
    throw;
  } catch (const EnvError& error) {
    keep(RINGSTEP_ERROR_ENV, error.what(), error.env_index(), error.failure().traceback);
    results = {error.batch(), error.rollout()};
    return RINGSTEP_ERROR_ENV;
  } catch (const Error& error) {
    return keep(status_of(error.code()), error.what(), error.env_index());
  } catch (const shm::Corrupt& error) {
    return keep(RINGSTEP_ERROR_CORRUPT, error.what());
  } catch (const os::Refused& error) {
    return keep(RINGSTEP_ERROR_RESOURCE, error.what());
  } catch (const std::bad_alloc&) {
    return keep(RINGSTEP_ERROR_RESOURCE, "out of memory");
  } catch (const std::exception& error) {
    return keep(RINGSTEP_ERROR_INTERNAL, error.what());
  } catch (...) {
    return keep(RINGSTEP_ERROR_INTERNAL, "something other than a std::exception was thrown");
  }
}

void refuse(const char* name, const char* problem) {
  throw Error(ErrorCode::kInvalidArgument, std::string(name) + ' ' + problem);
}

void refuse_size(const char* name, size_t given, size_t expected) {
  throw Error(ErrorCode::kInvalidArgument,
              std::string(name) + " has the size field " + std::to_string(given) +
                  "; set it to the struct's sizeof, which is " + std::to_string(expected) +
                  " in ringstep " RINGSTEP_VERSION);
}

}  // namespace ringstep::c

const char* ringstep_error_message(void) { return ringstep::c::last_message.c_str(); }
int64_t ringstep_error_env(void) { return ringstep::c::last_env; }

int ringstep_error_batch(ringstep_batch* batch) {
  using namespace ringstep::c;
  return guard([&] {
    ringstep_batch& out = sized(batch, "batch");
    hand_over(take_last(last_results().batch, "batch"), out);
  });
}

const char* ringstep_version(void) { return RINGSTEP_VERSION; }

int ringstep_serve(const ringstep_env* env) {
  return ringstep::c::guard([&] {
    // `env` is checked in the worker loop, so that an error reaches the pool's caller.
    ringstep::internal::WorkerProcess process;
    process.serve(*ringstep::internal::make_native_group(env));
  });
}
