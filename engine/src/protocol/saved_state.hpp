// The states of envs as bytes. Snapshot files hold these, so what is written here must stay
// readable for good; docs/snapshots.md describes it.
#pragma once

#include <map>
#include <vector>

#include "protocol/arguments.hpp"
#include "protocol/record.hpp"

namespace ringstep::internal {

inline constexpr uint32_t kSnapshotVersion = 2;

/// The arguments of an automatic reset.
struct SavedReset {
  Seed seed;
  std::string_view keywords;
};

/// Bytes that several states may need, and that are stored once. Equal keys mean equal bytes.
struct Attachment {
  static constexpr size_t kKeyBytes = 32;

  std::string_view key;
  std::string_view bytes;
};

/// One env: what Autoreset knows of it, and its own state.
struct SavedRow {
  bool terminated = false;
  bool truncated = false;
  std::optional<SavedReset> once;      // for the next automatic reset only
  std::optional<SavedReset> standing;  // for all others
  /// Set if its episode was lost with a worker. It has the seed of the next reset, if any.
  std::optional<SavedReset> lost;
  std::string_view state;
  std::string_view keys;  // of its attachments, one after another
};

/// Writes a list of envs: a worker's reply, or all that a file has.
class StateListWriter {
 public:
  explicit StateListWriter(std::string& out);

  /// Each env's SavedRow is whatever is appended between these two.
  void begin(uint32_t env, std::string_view kind);
  void end();
  /// For the current row, once its state is written.
  void refer_to(std::span<const Attachment> attachments);
  /// Its bytes must last until finish().
  void attach(const Attachment& attachment) { attachments_.push_back(attachment); }
  /// After the last env.
  void finish();

 private:
  std::string& out_;
  std::vector<std::string> kinds_;
  std::vector<Attachment> attachments_;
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

  /// The attachments of a SavedRow, in its order. Throws Error (kCorrupt) if one is missing.
  std::vector<std::string_view> attached_to(std::string_view row) const;
  void write(std::string& out) const;

  std::vector<Entry> entries;
  std::vector<std::string_view> kinds;
  std::map<std::string_view, std::string_view> attachments;  // by key
};

/// Appends all of a row that comes before its state.
void write_row_head(std::string& out, const SavedRow& row);
/// Appends a size, and then the bytes.
void write_text(std::string& out, std::string_view text);

// These throw Error (kCorrupt).
/// Takes what write_text has written off the front of `bytes`.
std::string_view take_text(std::string_view& bytes);
SavedRow read_saved_row(std::string_view bytes);
StateList read_state_list(std::string_view bytes, uint32_t version = kSnapshotVersion);

}  // namespace ringstep::internal
