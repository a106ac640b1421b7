#include "ringstep/engine/error.hpp"
#include "values/cast.hpp"
#include "values/codec.hpp"

namespace ringstep::internal {
namespace {

[[noreturn]] void malformed(const char* what) {
  throw Error(ErrorCode::kCorrupt, std::string("a message in shared memory is damaged: ") + what);
}

Value scalar_value(const Token& token) {
  const double number = element_as_double(token.bytes.data(), token.dtype, 0);
  if (token.dtype == DType::kBool) return number != 0;
  int64_t integer = 0;
  const bool whole = token.dtype < DType::kFloat16 &&
                     !checked_cast(token.bytes.data(), token.dtype, &integer, DType::kInt64, 1);
  return whole ? Value(integer) : Value(number);
}

std::string key_text(const Value& key) {
  if (key.is<std::string>()) return key.as<std::string>();
  if (key.is<int64_t>()) return std::to_string(key.as<int64_t>());
  return key.is<double>() || key.is<bool>() ? format_number(key.number()) : "?";
}

}  // namespace

void check_depth(int depth) {
  if (depth > kMostDepth) malformed("it is nested too deeply");
}

std::string_view Decoder::take(uint64_t count) {
  if (count > rest_.size()) malformed("it ends too soon");
  const std::string_view bytes(rest_.data(), count);
  rest_.remove_prefix(count);
  return bytes;
}

template <class T>
T Decoder::take() {
  T value;
  const std::string_view bytes = take(sizeof value);
  std::memcpy(&value, bytes.data(), bytes.size());
  return value;
}

uint64_t Decoder::length() {
  uint64_t number = 0;
  for (int shift = 0; shift < 63; shift += 7) {
    const auto byte = take<uint8_t>();
    number |= uint64_t{byte & 127U} << shift;
    if (byte < 128) return number;
  }
  malformed("a length is too long");
}

DType Decoder::dtype() {
  const auto code = take<uint8_t>();
  if (code >= kDTypeCount) malformed("unknown element type");
  return static_cast<DType>(code);
}

Token Decoder::next() {
  Token token;
  token.tag = take<Tag>();
  switch (token.tag) {
    case Tag::kNone:
      break;
    case Tag::kBool:
      token.integer = take<uint8_t>() != 0 ? 1 : 0;
      break;
    case Tag::kInt:
      token.integer = take<int64_t>();
      break;
    case Tag::kFloat:
      token.real = take<double>();
      break;
    case Tag::kRemote:
      token.integer = take<int64_t>();
      [[fallthrough]];
    case Tag::kString:
    case Tag::kBytes:
    case Tag::kInstance:
    case Tag::kPickle:
      token.bytes = take(length());
      break;
    case Tag::kScalar:
      token.dtype = dtype();
      token.bytes = take(size_of(token.dtype));
      break;
    case Tag::kArray: {
      token.dtype = dtype();
      token.rank = take<uint8_t>();
      if (token.rank > shape_.size()) malformed("an array has too many axes");
      for (size_t axis = 0; axis < token.rank; ++axis)
        shape_[axis] = static_cast<int64_t>(length());
      token.shape = shape_.data();
      const std::optional<size_t> bytes = array_bytes(token.dtype, {token.shape, token.rank});
      if (!bytes) malformed("an array is too large");
      token.bytes = take(*bytes);
      break;
    }
    case Tag::kList:
    case Tag::kTuple:
    case Tag::kDict:
      token.integer = take<uint32_t>();
      if (std::cmp_greater(token.integer, rest_.size())) malformed("a count is too large");
      break;
    default:
      malformed("unknown tag");
  }
  return token;
}

Token Decoder::next(Tag expected) {
  const Token token = next();
  if (token.tag != expected) malformed("unexpected tag");
  return token;
}

std::string_view Decoder::skip(int depth) {
  check_depth(depth);
  const std::string_view start = rest_;
  const Token token = next();
  int64_t inside = token.tag == Tag::kInstance ? 1 : 0;
  if (token.tag == Tag::kList || token.tag == Tag::kTuple) inside = token.integer;
  if (token.tag == Tag::kDict) inside = 2 * token.integer;
  for (; inside > 0; --inside) skip(depth + 1);
  return start.substr(0, start.size() - rest_.size());
}

Value Decoder::value(int depth) {
  check_depth(depth);
  const Token token = next();
  switch (token.tag) {
    case Tag::kBool:
      return token.integer != 0;
    case Tag::kInt:
      return token.integer;
    case Tag::kFloat:
      return token.real;
    case Tag::kString:
    case Tag::kRemote:
      return std::string(token.bytes);
    case Tag::kBytes:
    case Tag::kPickle:
      return Value::Bytes{std::string(token.bytes)};
    case Tag::kScalar:
      return scalar_value(token);
    case Tag::kArray:
      return Value::Array{
          token.dtype, {token.shape, token.shape + token.rank}, std::string(token.bytes)};
    case Tag::kInstance:
      return value(depth + 1);
    case Tag::kList:
    case Tag::kTuple: {
      Value::List list;
      for (int64_t i = 0; i < token.integer; ++i) list.push_back(value(depth + 1));
      return list;
    }
    case Tag::kDict: {
      Value::Dict dict;
      for (int64_t i = 0; i < token.integer; ++i) {
        std::string key = key_text(value(depth + 1));
        dict.emplace_back(std::move(key), value(depth + 1));
      }
      return dict;
    }
    default:
      return {};
  }
}

}  // namespace ringstep::internal
