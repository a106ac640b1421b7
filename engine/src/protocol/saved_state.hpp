// The states of envs as bytes. Snapshot files hold these, so what is written here must stay
// readable for good; docs/snapshots.md describes it.
#pragma once

#include <vector>

#include "protocol/arguments.hpp"
#include "protocol/record.hpp"

namespace ringstep::internal {

/// The arguments of an automatic reset.
struct SavedPlan {
  Seed seed;
  std::string_view keywords;
};

/// One env: what Autoreset knows of it, and its own state.
struct SavedRow {
  bool terminated = false;
  bool truncated = false;
  std::optional<SavedPlan> once, standing;
  std::string_view state;
};

/// Writes a list of envs: a worker's reply, or all that a file has.
class StateListWriter {
 public:
  explicit StateListWriter(std::string& out);

  /// Each env's SavedRow is whatever is appended between these two.
  void begin(uint32_t env, std::string_view kind);
  void end();
  /// After the last env.
  void finish();

 private:
  std::string& out_;
  std::vector<std::string> kinds_;
  uint32_t kind_ = 0;
  uint32_t count_ = 0;
  size_t count_at_;
  size_t start_ = 0;
};

/// What StateListWriter has written. It borrows those bytes.
struct StateList {
  struct Entry {
    uint32_t env;
    uint32_t kind;  // in `kinds`
    std::string_view row;
  };

  std::vector<Entry> entries;
  std::vector<std::string_view> kinds;
};

/// Appends all of a row but its state.
void write_row_head(std::string& out, const SavedRow& row);

// These throw Error (kCorrupt).
SavedRow read_saved_row(std::string_view bytes);
StateList read_state_list(std::string_view bytes);

}  // namespace ringstep::internal
