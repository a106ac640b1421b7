// The C++ API's arguments, in the form that View takes.
#pragma once

#include "pool/view.hpp"
#include "ringstep/engine/reset_request.hpp"

namespace ringstep::internal {

class EncodedReset {
 public:
  explicit EncodedReset(const ResetRequest& request) : request_(request) {
    if (request.options.is_none()) return;
    if (!request.options.is<Value::Dict>()) {
      throw Error(ErrorCode::kInvalidArgument, "a reset's options must be a dict");
    }
    keywords_ = encode(Value::Dict{{"options", request.options}});
  }

  Arguments arguments(std::span<const uint8_t> mask = {}) const {
    return {.seed = request_.seed, .seeds = request_.seeds, .mask = mask, .shared = keywords_};
  }

 private:
  const ResetRequest& request_;
  std::string keywords_;
};

/// To View, a tensor without data goes by value, which only Python's binding can do.
inline StepActions with_data(std::span<const Actions> actions) {
  for (const Actions& tensor : actions) {
    if (tensor.data == nullptr && tensor.count != 0) {
      throw Error(ErrorCode::kInvalidArgument, "an action's data is null");
    }
  }
  return {actions};
}

}  // namespace ringstep::internal
