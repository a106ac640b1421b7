#include "protocol/saved_state.hpp"

#include <bit>

namespace ringstep::internal {
namespace {

static_assert(std::endian::native == std::endian::little);

enum RowFlag : uint8_t {
  kTerminated = 1,
  kTruncated = 2,
  kHasOnce = 4,
  kHasStanding = 8,
  kLost = 16,
  kAttachments = 32
};

struct EntryHead {
  uint32_t env;
  uint32_t kind;
  uint64_t bytes;
};

void expect_sound(bool condition, const char* problem) {
  if (!condition) throw Error(ErrorCode::kCorrupt, problem);
}

std::string_view take_saved(std::string_view& bytes, uint64_t count) {
  expect_sound(count <= bytes.size(), "a part of a saved state ends too soon");
  return std::exchange(bytes, bytes.substr(count)).substr(0, count);
}

template <class T>
T take_saved(std::string_view& bytes) {
  return item_at<T>(take_saved(bytes, sizeof(T)));
}

void write_reset(std::string& out, const SavedReset& reset) {
  out.append(1, reset.seed ? '\1' : '\0').append(bytes_of(reset.seed.value_or(0)));
  write_text(out, reset.keywords);
}

SavedReset take_reset(std::string_view& bytes) {
  const bool seeded = take_saved<uint8_t>(bytes) != 0;
  const auto seed = take_saved<uint64_t>(bytes);
  return {seeded ? Seed(seed) : std::nullopt, take_text(bytes)};
}

}  // namespace

void write_text(std::string& out, std::string_view text) {
  out.append(bytes_of(uint64_t{text.size()})).append(text);
}

std::string_view take_text(std::string_view& bytes) {
  return take_saved(bytes, take_saved<uint64_t>(bytes));
}

StateListWriter::StateListWriter(std::string& out) : out_(out), count_at_(out.size()) {
  out_.append(bytes_of(count_));
}

void StateListWriter::begin(uint32_t env, std::string_view kind) {
  if (kinds_.empty() || kinds_[kind_] != kind) {
    kind_ = static_cast<uint32_t>(std::ranges::find(kinds_, kind) - kinds_.begin());
    if (kind_ == kinds_.size()) kinds_.emplace_back(kind);
  }
  out_.append(bytes_of(EntryHead{env, kind_, 0}));
  start_ = out_.size();
}

void StateListWriter::end() {
  const uint64_t bytes = out_.size() - start_;
  std::memcpy(&out_[start_ - sizeof bytes], &bytes, sizeof bytes);
  ++count_;
}

void StateListWriter::refer_to(std::span<const Attachment> attachments) {
  if (attachments.empty()) return;
  out_[start_] = static_cast<char>(out_[start_] | kAttachments);
  for (const Attachment& attachment : attachments) out_.append(attachment.key);
  out_.append(bytes_of(static_cast<uint32_t>(attachments.size())));
}

void StateListWriter::finish() {
  std::memcpy(&out_[count_at_], &count_, sizeof count_);
  out_.append(bytes_of(static_cast<uint32_t>(attachments_.size())));
  for (const auto& [key, bytes] : attachments_) write_text(out_.append(key), bytes);
  for (const std::string& kind : kinds_) write_text(out_, kind);
}

void write_row_head(std::string& out, const SavedRow& row) {
  out.push_back(static_cast<char>((row.terminated ? kTerminated : 0) |
                                  (row.truncated ? kTruncated : 0) | (row.once ? kHasOnce : 0) |
                                  (row.standing ? kHasStanding : 0) | (row.lost ? kLost : 0)));
  if (row.once) write_reset(out, *row.once);
  if (row.standing) write_reset(out, *row.standing);
  if (row.lost) write_reset(out, *row.lost);
}

SavedRow read_saved_row(std::string_view bytes) {
  const auto flags = take_saved<uint8_t>(bytes);
  expect_sound(flags < 2 * kAttachments, "a saved state has an unknown flag");
  SavedRow row{(flags & kTerminated) != 0, (flags & kTruncated) != 0};
  if ((flags & kHasOnce) != 0) row.once = take_reset(bytes);
  if ((flags & kHasStanding) != 0) row.standing = take_reset(bytes);
  if ((flags & kLost) != 0) row.lost = take_reset(bytes);
  if ((flags & kAttachments) != 0) {  // Their keys and their count end the row.
    std::string_view tail = bytes.substr(bytes.size() - std::min(bytes.size(), sizeof(uint32_t)));
    const uint64_t size = take_saved<uint32_t>(tail) * uint64_t{Attachment::kKeyBytes};
    bytes.remove_suffix(sizeof(uint32_t));
    expect_sound(size <= bytes.size(), "a saved state counts more attachments than it names");
    row.keys = bytes.substr(bytes.size() - size);
    bytes.remove_suffix(size);
  }
  row.state = bytes;
  return row;
}

std::vector<std::string_view> StateList::attached_to(std::string_view row) const {
  std::vector<std::string_view> attached;
  for (std::string_view keys = read_saved_row(row).keys; !keys.empty();) {
    const auto found = attachments.find(take_saved(keys, Attachment::kKeyBytes));
    expect_sound(found != attachments.end(), "a saved state lacks one of its attachments");
    attached.push_back(found->second);
  }
  return attached;
}

void StateList::write(std::string& out) const {
  StateListWriter list(out);
  for (const Entry& entry : entries) {
    list.begin(entry.env, kinds[entry.kind]);
    out.append(entry.row);
    list.end();
  }
  for (const auto& [key, bytes] : attachments) list.attach({key, bytes});
  list.finish();
}

StateList read_state_list(std::string_view bytes, uint32_t version) {
  const auto count = take_saved<uint32_t>(bytes);
  expect_sound(count <= bytes.size() / sizeof(EntryHead), "it counts more envs than it has");
  StateList list;
  list.entries.resize(count);
  for (StateList::Entry& entry : list.entries) {
    const auto head = take_saved<EntryHead>(bytes);
    entry = {head.env, head.kind, take_saved(bytes, head.bytes)};
  }
  for (uint32_t left = version == 1 ? 0 : take_saved<uint32_t>(bytes); left > 0; --left) {
    const std::string_view key = take_saved(bytes, Attachment::kKeyBytes);
    list.attachments.emplace(key, take_text(bytes));
  }
  while (!bytes.empty()) list.kinds.push_back(take_text(bytes));
  for (const StateList::Entry& entry : list.entries) {
    expect_sound(entry.kind < list.kinds.size(), "a saved state is of no listed kind");
  }
  return list;
}

}  // namespace ringstep::internal
