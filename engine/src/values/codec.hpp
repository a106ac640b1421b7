// The one encoding of infos, options, arguments and specs. Each value begins with its tag, and no
// message depends on an earlier one, so a reply that is dropped or a worker that is replaced leaves
// no state to repair. Numbers are little-endian. Snapshot files hold values too, so no tag may
// change.
#pragma once

#include <array>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "ringstep/engine/value.hpp"
#include "ringstep/env.h"

namespace ringstep::internal {

/// The deepest nesting that a value may have. It also stops a cyclic one.
inline constexpr int kMostDepth = 64;

enum class Tag : uint8_t {
  kNone,
  kBool,      // byte
  kInt,       // int64
  kFloat,     // double
  kString,    // length, UTF-8
  kBytes,     // length, bytes
  kScalar,    // dtype, one element
  kArray,     // dtype, rank, a length per axis, elements
  kList,      // uint32 count, values
  kTuple,     // uint32 count, values
  kDict,      // uint32 count, pairs of values
  kInstance,  // length, the class's token, and a value to rebuild it from: an enum member, say
  kPickle,    // length, bytes
  kRemote,    // uint64 id, length, a label for messages
};

/// Appends values to a buffer.
class Encoder {
 public:
  explicit Encoder(std::string& out) : out_(&out) {}

  std::string& buffer() const { return *out_; }

  void none() { put(Tag::kNone); }
  void boolean(bool flag) { put(Tag::kBool, flag); }
  void integer(int64_t number) { put(Tag::kInt, number); }
  void real(double number) { put(Tag::kFloat, number); }
  void string(std::string_view text) { blob(Tag::kString, text); }
  /// For kString, kBytes, kPickle and kInstance.
  void blob(Tag tag, std::string_view bytes);
  void scalar(DType dtype, const void* element);
  void array(DType dtype, std::span<const int64_t> shape, const void* elements);
  /// Begins a list, a tuple or a dict of `count` items.
  void container(Tag tag, size_t count);
  void remote(uint64_t id, std::string_view type);
  /// Throws Error (kInvalidArgument) if it is too deep, or holds an array of the wrong size.
  void value(const Value& value, int depth = 0);

 private:
  template <class... Parts>
  void put(Parts... parts) {
    std::array<char, (sizeof(Parts) + ...)> bytes;
    char* at = bytes.data();
    ((std::memcpy(at, &parts, sizeof parts), at += sizeof parts), ...);
    out_->append(bytes.data(), bytes.size());
  }
  void length(uint64_t number);

  std::string* out_;
};

/// Counts one more item in an encoded dict, which may be an empty buffer so far. The caller then
/// appends the key and the value.
void grow_dict(std::string& dict);

/// The head of one value. A container's items and an instance's value follow it.
struct Token {
  Tag tag = Tag::kNone;
  DType dtype = DType::kBool;
  uint8_t rank = 0;
  int64_t integer = 0;  // also a bool, a remote's id or a container's count
  double real = 0;
  std::string_view bytes;
  const int64_t* shape = nullptr;  // until the decoder's next array
};

/// Reads values, and throws Error (kCorrupt) instead of reading outside its bytes.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  bool done() const { return rest_.empty(); }
  Token next();
  /// The same, if it has this tag.
  Token next(Tag expected);
  /// Passes over one whole value and returns its encoding.
  std::string_view skip(int depth = 0);
  Value value(int depth = 0);

 private:
  std::string_view take(uint64_t count);
  template <class T>
  T take();
  uint64_t length();
  DType dtype();

  std::string_view rest_;
  std::array<int64_t, RINGSTEP_MAX_RANK> shape_;
};

/// Throws Error (kCorrupt) beyond kMostDepth.
void check_depth(int depth);

/// The bytes of an array, or nothing if an axis is negative or the size overflows.
std::optional<size_t> array_bytes(DType dtype, std::span<const int64_t> shape);

std::string encode(const Value& value);
inline Value decode(std::string_view bytes) { return Decoder(bytes).value(); }

}  // namespace ringstep::internal
