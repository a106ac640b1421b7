// The arguments of a command, as the caller gives them and as each row gets them.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/range.hpp"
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
  /// Only with all envs. 0: do not reset this env, but report its observation again.
  std::span<const uint8_t> mask;
  std::string_view shared;
  std::span<const std::string> own;
  std::span<const std::string_view> borrowed;               // in place of `own`
  std::span<const std::vector<std::string_view>> attached;  // further bytes, with `borrowed`

  bool empty() const { return !seed && mask.empty() && shared.empty() && !per_row(); }
  bool per_row() const { return (seeds.size() | own.size() | borrowed.size()) != 0; }
};

/// One row's part of Arguments. Only the env reads the bytes. For a reset they are a dict of
/// keywords, in `own` or else in `shared`.
struct RowArguments {
  Seed seed;
  bool selected = true;
  std::string_view shared;
  std::string_view own;
  std::span<const std::string_view> attached;  // valid until the next row is read

  std::string_view keywords() const { return own.empty() ? shared : own; }
};

/// Writes one command's arguments. Where several of its rows borrow the very same bytes, those are
/// written once.
class ArgumentWriter {
 public:
  /// Writes what all rows share, and the mask's part for the `worker_envs`. Then, if
  /// `arguments.per_row()`, each row needs row().
  ArgumentWriter(std::string& out, const Arguments& arguments, Range worker_envs = {},
                 Seed globals_seed = {});

  void row(size_t position);

 private:
  void borrowed(std::string_view bytes);

  Encoder encoder_;
  const Arguments& arguments_;
  std::map<std::pair<const char*, size_t>, int64_t> numbers_;  // of the bytes that may repeat
};

class ArgumentReader {
 public:
  explicit ArgumentReader(std::string_view bytes);

  /// For the worker's global generators.
  Seed globals_seed() const { return globals_seed_; }
  /// Must be called for each row of the command, in order.
  RowArguments next(uint32_t row) {
    RowArguments arguments{.seed = seed_ ? Seed(*seed_ + row) : std::nullopt, .shared = shared_};
    if (!mask_.empty()) {
      arguments.selected = mask_.front() != 0;
      mask_.remove_prefix(1);
    }
    if (!decoder_.done()) read_own(arguments);
    return arguments;
  }

 private:
  void read_own(RowArguments& arguments);
  std::string_view bytes_for(const Token& token);

  Decoder decoder_;
  Seed seed_;
  Seed globals_seed_;
  std::string_view shared_, mask_;
  std::vector<std::string_view> repeatable_, attached_;
};

}  // namespace ringstep::internal
