#include "worker/reporter.hpp"

#include "worker/env_group.hpp"

namespace ringstep::internal {

void Reporter::send_failure(uint32_t row, RecordKind kind, uint16_t serial) {
  EnvFailure failure;
  try {
    throw;
  } catch (const EnvRaised& raised) {
    failure = raised.failure;
  } catch (const Error& error) {
    const bool invalid = error.code() == ErrorCode::kInvalidArgument;
    failure = {invalid ? "ValueError" : "RuntimeError", error.what()};
  } catch (const std::exception& error) {
    failure = {"RuntimeError", error.what()};
  }
  send(row, kind, encode_failure(op_, failure), serial);
}

}  // namespace ringstep::internal
