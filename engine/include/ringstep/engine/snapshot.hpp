#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace ringstep {
namespace internal {
struct SnapshotData;
}

/// The states of some envs; see VectorEnv::snapshot. It never changes, and needs no pool.
///
/// Bytes that are damaged, cut, newer or no snapshot throw Error (kInvalidArgument), and a file
/// that cannot be read or written throws Error (kResource). The states of Python envs are pickles,
/// so restore only those that you trust.
class Snapshot {
 public:
  explicit Snapshot(std::shared_ptr<const internal::SnapshotData> data) : data_(std::move(data)) {}

  static Snapshot load(const std::filesystem::path& path);
  /// If the process is killed meanwhile, the path keeps its old content.
  void save(const std::filesystem::path& path) const;
  /// The content of such a file.
  static Snapshot from_bytes(std::string_view bytes);
  std::string to_bytes() const;

  /// The env that each state came from.
  std::vector<uint32_t> env_ids() const;

  const std::shared_ptr<const internal::SnapshotData>& internals() const { return data_; }

 private:
  std::shared_ptr<const internal::SnapshotData> data_;
};

}  // namespace ringstep
