#include "protocol/failure.hpp"

#include "values/codec.hpp"

namespace ringstep::internal {
namespace {

const char* type_name_of(FailureKind kind) {
  switch (kind) {  // clang-format off
    case FailureKind::kValueError: return "ValueError";
    case FailureKind::kTypeError: return "TypeError";
    case FailureKind::kAttributeError: return "AttributeError";
    case FailureKind::kMemoryError: return "MemoryError";
    default: return "RuntimeError";
  }  // clang-format on
}

}  // namespace

EnvRaised::EnvRaised(FailureKind failure_kind, std::string message)
    : kind(failure_kind), failure{type_name_of(failure_kind), std::move(message)} {}

std::string encode_failure(Op op, const EnvRaised& raised) {
  const EnvFailure& failure = raised.failure;
  return encode(Value::List{name_of(op), static_cast<int>(raised.kind), failure.type,
                            failure.message, failure.traceback, Value::Bytes{failure.exception}});
}

EnvError decode_failure(uint32_t row, std::string_view bytes) {
  Decoder decoder(bytes);
  decoder.next(Tag::kList);
  const auto take = [&](Tag tag) { return std::string(decoder.next(tag).bytes); };
  std::string operation = take(Tag::kString);
  const int64_t kind = decoder.next(Tag::kInt).integer;
  if (kind < 0 || kind >= static_cast<int64_t>(FailureKind::kCount)) {
    throw Error(ErrorCode::kCorrupt, "a worker has reported an unknown kind of failure");
  }
  return {row,
          std::move(operation),
          {take(Tag::kString), take(Tag::kString), take(Tag::kString), take(Tag::kBytes)},
          static_cast<FailureKind>(kind)};
}

}  // namespace ringstep::internal
