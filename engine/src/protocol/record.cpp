#include "protocol/record.hpp"

namespace ringstep::internal {

std::string encode_failure(Op op, const EnvFailure& failure) {
  return encode(Value::List{name_of(op), failure.type, failure.message, failure.traceback,
                            Value::Bytes{failure.exception}});
}

EnvError decode_failure(uint32_t row, std::string_view bytes) {
  Decoder decoder(bytes);
  decoder.next(Tag::kList);
  const auto take = [&](Tag tag) { return std::string(decoder.next(tag).bytes); };
  std::string operation = take(Tag::kString);
  return {row,
          std::move(operation),
          {take(Tag::kString), take(Tag::kString), take(Tag::kString), take(Tag::kBytes)}};
}

}  // namespace ringstep::internal
