#include <boost/crc.hpp>
#include <fstream>

#include "pool/snapshot_data.hpp"
#include "shm/os/durable_file.hpp"
#include "shm/os/path.hpp"

namespace ringstep::internal {
namespace {

constexpr std::string_view kSnapshotMagic = "\x89RSNAP\r\n";

/// Every later version starts with this too, so that this release can tell it from a damaged file.
struct FileHead {
  std::array<char, kSnapshotMagic.size()> magic;
  uint32_t version;
  uint32_t body_checksum;
  uint64_t body_bytes;
  uint32_t reserved;
  uint32_t head_checksum;  // of the bytes before it
};

/// Starts the body. From version 2 on two texts follow; then comes a StateList.
struct PoolHead {
  uint32_t size;
  uint32_t mode;
};
static_assert(sizeof(FileHead) == 32 && sizeof(PoolHead) == 8);
static_assert(static_cast<int>(AutoresetMode::kNextStep) == 0 &&
              static_cast<int>(AutoresetMode::kSameStep) == 1 &&
              static_cast<int>(AutoresetMode::kDisabled) == 2);

uint32_t checksum(std::string_view bytes) {
  boost::crc_32_type crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return crc.checksum();
}

uint32_t head_checksum(const FileHead& head) {
  return checksum(bytes_of(head).substr(0, offsetof(FileHead, head_checksum)));
}

[[noreturn]] void refuse_file(const std::string& name, const std::string& why) {
  throw Error(ErrorCode::kInvalidArgument, name + ' ' + why);
}

/// `start`: at least the head, if the file has that many bytes.
FileHead checked_head(std::string_view start, uint64_t file_bytes, const std::string& name) {
  if (start.empty()) refuse_file(name, "is empty, and so no snapshot");
  if (!kSnapshotMagic.starts_with(start.substr(0, kSnapshotMagic.size()))) {
    refuse_file(name, "is not a ringstep snapshot");
  }
  if (start.size() < sizeof(FileHead)) refuse_file(name, "is cut short: it ends in its header");
  const auto head = item_at<FileHead>(start);
  if (head.head_checksum != head_checksum(head) || head.version == 0) {
    refuse_file(name, "is damaged: its header does not match its checksum");
  }
  if (head.version > kSnapshotVersion) {
    refuse_file(name, "is of a newer format: it has version " + std::to_string(head.version) +
                          ", and this ringstep reads up to " + std::to_string(kSnapshotVersion) +
                          ". Upgrade ringstep");
  }
  const uint64_t found = file_bytes - sizeof head;
  if (found != head.body_bytes) {
    refuse_file(name, std::string(found < head.body_bytes ? "is cut short" : "is damaged") +
                          ": it has " + std::to_string(found) + " bytes after its header, not " +
                          std::to_string(head.body_bytes));
  }
  return head;
}

std::string recovery_to_text(const std::optional<RecoverySeeds>& recovery) {
  if (!recovery) return {};
  std::string text(bytes_of(recovery->seed));
  for (const uint32_t count : recovery->restarts) text.append(bytes_of(count));
  return text;
}

std::optional<RecoverySeeds> recovery_from_text(std::string_view text) {
  if (text.size() < sizeof(uint64_t)) return std::nullopt;
  RecoverySeeds recovery{item_at<uint64_t>(text)};
  text.remove_prefix(sizeof(uint64_t));
  for (size_t i = 0; i < text.size() / sizeof(uint32_t); ++i) {
    recovery.restarts.push_back(item_at<uint32_t>(text, i));
  }
  return recovery;
}

/// Throws Error (kCorrupt).
SnapshotData read_body(std::string_view body, uint32_t version) {
  const auto pool = body.size() < sizeof(PoolHead) ? PoolHead{} : item_at<PoolHead>(body);
  if (pool.size == 0 || pool.mode > static_cast<uint32_t>(AutoresetMode::kDisabled)) {
    throw Error(ErrorCode::kCorrupt, "it describes no pool");
  }
  body.remove_prefix(sizeof pool);
  const std::string_view recovery = version == 1 ? "" : take_text(body);
  const std::string_view callers_part = version == 1 ? "" : take_text(body);
  StateList states = read_state_list(body, version);
  if (states.entries.empty()) throw Error(ErrorCode::kCorrupt, "it holds no env");
  for (const StateList::Entry& entry : states.entries) {
    if (entry.env >= pool.size) throw Error(ErrorCode::kCorrupt, "an env is outside its pool");
    const SavedRow row = read_saved_row(entry.row);
    if (!row.keys.empty()) states.attached_to(entry.row);
    for (const std::optional<SavedReset>& reset : {row.once, row.standing}) {
      if (reset && !reset->keywords.empty()) Decoder(reset->keywords).skip();
    }
  }
  return {nullptr,
          std::move(states),
          pool.size,
          static_cast<AutoresetMode>(pool.mode),
          recovery_from_text(recovery),
          std::string(callers_part)};
}

}  // namespace

std::string snapshot_to_bytes(const SnapshotData& snapshot) {
  std::string bytes(sizeof(FileHead), '\0');
  bytes.append(bytes_of(PoolHead{snapshot.pool_size, static_cast<uint32_t>(snapshot.mode)}));
  write_text(bytes, recovery_to_text(snapshot.recovery));
  write_text(bytes, snapshot.callers_part);
  snapshot.states.write(bytes);

  const std::string_view body = std::string_view(bytes).substr(sizeof(FileHead));
  FileHead head{{}, kSnapshotVersion, checksum(body), body.size()};
  std::ranges::copy(kSnapshotMagic, head.magic.begin());
  head.head_checksum = head_checksum(head);
  std::memcpy(bytes.data(), &head, sizeof head);
  return bytes;
}

SnapshotPointer snapshot_from_bytes(std::string bytes, const std::string& name) {
  const FileHead head = checked_head(bytes, bytes.size(), name);
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  const std::string_view body = std::string_view(*owner).substr(sizeof head);
  if (checksum(body) != head.body_checksum) {
    refuse_file(name, "is damaged: its content does not match its checksum");
  }
  try {
    SnapshotData snapshot = read_body(body, head.version);
    snapshot.owner = owner;
    return std::make_shared<const SnapshotData>(std::move(snapshot));
  } catch (const Error& error) {
    refuse_file(name, std::string("is damaged: ") + error.what());
  }
}

void save_snapshot(const SnapshotData& snapshot, const std::filesystem::path& path) {
  os::replace_file(path, snapshot_to_bytes(snapshot));
}

SnapshotPointer load_snapshot(const std::filesystem::path& path) {
  // This refuses a directory, and a pipe, whose opening could wait for ever.
  std::ignore = std::filesystem::file_size(path);
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  const auto size = static_cast<size_t>(std::streamoff(file.tellg()));
  const auto read = [&](size_t count) {
    std::string bytes(file ? count : 0, '\0');
    file.seekg(0).read(bytes.data(), std::ssize(bytes));
    if (!file) throw std::system_error(errno != 0 ? errno : EIO, std::generic_category());
    return bytes;
  };
  // A foreign file may be huge, so the head comes first.
  checked_head(read(std::min(size, sizeof(FileHead))), size, os::to_text(path));
  return snapshot_from_bytes(read(size), os::to_text(path));
}

}  // namespace ringstep::internal
