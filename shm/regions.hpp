// Shared memory whose size is not known at the start. It lies in the data segment's file, after the
// segment, so workers need no new handle for it.
#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "shm/os/fork_copy.hpp"
#include "shm/os/memory_file.hpp"

namespace ringstep::shm {

/// Where a region lies in its file.
struct Extent {
  uint64_t offset;
  uint64_t bytes;

  bool operator==(const Extent&) const = default;
};

/// The owner's side. It uses regions again, since fresh pages cost more than filling them does.
class Regions {
  struct Region;

 public:
  /// The use of one region. Any thread may destroy it, even after the Regions.
  class Lease {
   public:
    explicit Lease(std::shared_ptr<Region> region);
    Lease(const Lease&) = delete;
    ~Lease();

    Extent extent() const;
    std::byte* data() const;
    /// Says that the user gets the memory. A child that is forked from now on gets its own copy.
    void lend();

   private:
    std::shared_ptr<Region> region_;
    std::optional<os::ForkCopy> for_forks_;
  };

  /// `start`: the first byte of the file that is not the segment's.
  explicit Regions(size_t start) : start_(start) {}

  /// Whether take() would allocate nothing.
  bool has_free(size_t bytes) const { return find_free(bytes) != nullptr; }
  /// Throws os::Refused.
  std::shared_ptr<Lease> take(const os::Handle& file, size_t bytes);
  /// How many regions are in use.
  size_t taken() const;

 private:
  std::shared_ptr<Region> find_free(size_t bytes) const;

  size_t start_;
  std::vector<std::shared_ptr<Region>> regions_;  // in the order of their offsets
};

/// A worker's side: it keeps the latest few mappings.
class RegionMaps {
 public:
  /// `file` must outlive it.
  explicit RegionMaps(const os::Handle& file) : file_(file) {}

  /// Valid until the next call. Throws os::Refused or Corrupt.
  std::byte* map(Extent extent);

 private:
  const os::Handle& file_;
  std::vector<std::pair<Extent, std::shared_ptr<std::byte>>> maps_;
};

}  // namespace ringstep::shm
