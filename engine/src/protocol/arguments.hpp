// The arguments of a command, as the caller gives them and as each row gets them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "ringstep/engine/error.hpp"
#include "values/codec.hpp"

namespace ringstep::internal {

using Seed = std::optional<uint64_t>;

inline void require(bool condition, const char* problem) {
  if (!condition) throw Error(ErrorCode::kInvalidArgument, problem);
}

/// The spans are empty, or have an item for each env of the request, in its order.
struct Arguments {
  Seed seed;  // env i gets seed + i
  std::span<const Seed> seeds;
  std::span<const uint8_t> mask;  // 0: do not reset this env, but report its observation again
  std::string_view shared;
  std::span<const std::string> own;
  std::span<const std::string_view> borrowed;  // in place of `own`

  bool empty() const { return !seed && shared.empty() && !per_row(); }
  bool per_row() const { return (seeds.size() | mask.size() | own.size() | borrowed.size()) != 0; }
};

/// One row's part of Arguments. Only the env reads the bytes. For a reset they are a dict of
/// keywords, in `own` or else in `shared`.
struct RowArguments {
  Seed seed;
  bool selected = true;
  std::string_view shared;
  std::string_view own;

  std::string_view keywords() const { return own.empty() ? shared : own; }
};

/// Writes what all rows share. Then, if `arguments.per_row()`, each row needs write_row.
void write_shared(std::string& out, const Arguments& arguments, Seed globals_seed);
void write_row(std::string& out, const Arguments& arguments, size_t position);

class ArgumentReader {
 public:
  explicit ArgumentReader(std::string_view bytes);

  /// For the worker's global generators.
  Seed globals_seed() const { return globals_seed_; }
  /// Must be called for each row of the command, in order.
  RowArguments next(uint32_t row);

 private:
  Decoder decoder_;
  Seed seed_;
  Seed globals_seed_;
  std::string_view shared_;
};

}  // namespace ringstep::internal
