// Values as the C interfaces see them.
#pragma once

#include <deque>

#include "ringstep/env.h"
#include "values/codec.hpp"

namespace ringstep::internal {

/// A Value as a tree of ringstep_value, which lives as long as this does.
class CValue {
 public:
  explicit CValue(Value value) : value_(std::move(value)) { add(value_, nullptr); }
  CValue(const CValue&) = delete;

  const ringstep_value* get() const { return &nodes_.front(); }

 private:
  ringstep_value* add(const Value& value, const char* key);

  Value value_;
  std::deque<ringstep_value> nodes_;
};

/// Throws Error (kInvalidArgument) if the tree is malformed, cyclic or too deep.
void encode_c_value(Encoder& encoder, const ringstep_value* value, int depth = 0);

/// The same; none for a null pointer.
Value from_c_value(const ringstep_value* value);

}  // namespace ringstep::internal
