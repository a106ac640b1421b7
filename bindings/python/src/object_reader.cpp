#include "object_reader.hpp"

namespace ringstep::python {

using internal::Decoder;
using internal::Tag;
using internal::Token;

namespace {

constexpr size_t kMostKeys = 4096;

nb::object text_of(const Token& token) {
  return own(PyUnicode_DecodeUTF8(token.bytes.data(), std::ssize(token.bytes), "replace"));
}

}  // namespace

ObjectReader::Key ObjectReader::key(std::string_view bytes, int depth) {
  if (const auto found = keys_.find(bytes); found != keys_.end()) return found->second;
  Decoder decoder(bytes);
  Key key{read(decoder, depth)};
  key.mask = nb::str("_{}").format(key.name);
  if (keys_.size() >= kMostKeys) keys_.clear();
  if (PyUnicode_CheckExact(key.name.ptr())) keys_.emplace(bytes, key);
  return key;
}

nb::dict ObjectReader::read_dict(std::string_view bytes) {
  if (bytes.empty()) return {};
  Decoder(bytes).next(Tag::kDict);
  return nb::borrow<nb::dict>(read(bytes));
}

nb::object ObjectReader::read(Decoder& decoder, int depth) {
  internal::check_depth(depth);
  const Token token = decoder.next();
  switch (token.tag) {
    case Tag::kBool:
      return nb::bool_(token.integer != 0);
    case Tag::kInt:
      return own(PyLong_FromLongLong(token.integer));
    case Tag::kFloat:
      return own(PyFloat_FromDouble(token.real));
    case Tag::kString:
      return text_of(token);
    case Tag::kBytes:
      return to_bytes(token.bytes);
    case Tag::kScalar:
      return make_scalar(token.dtype, token.bytes.data());
    case Tag::kArray:
      return copied_array(token.dtype, {token.shape, token.rank}, token.bytes.data());
    case Tag::kList:
    case Tag::kTuple: {
      nb::list list;
      for (int64_t i = 0; i < token.integer; ++i) list.append(read(decoder, depth + 1));
      return token.tag == Tag::kList ? nb::object(list) : own(PyList_AsTuple(list.ptr()));
    }
    case Tag::kDict: {
      nb::dict dict;
      for (int64_t i = 0; i < token.integer; ++i) {
        const nb::object name = key(decoder.skip(depth + 1), depth + 1).name;
        dict[name] = read(decoder, depth + 1);
      }
      return dict;
    }
    case Tag::kInstance:
      return hooks_.attr("rebuild")(text_of(token), read(decoder, depth + 1));
    case Tag::kPickle:
      return hooks_.attr("loads")(to_bytes(token.bytes));
    case Tag::kRemote: {
      const auto id = static_cast<uint64_t>(token.integer);
      return remotes.emplace_back(id, hooks_.attr("remote")(id, text_of(token))).second;
    }
    default:
      return nb::none();
  }
}

}  // namespace ringstep::python
