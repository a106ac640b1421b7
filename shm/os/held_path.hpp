// A file or directory that stays within reach when it is renamed or removed.
#pragma once

#include <string>

#include "shm/os/handle.hpp"

namespace ringstep::os {

class HeldPath {
 public:
  /// Holds what the path names now. If that cannot be opened, only the path is kept.
  explicit HeldPath(std::string path);

  const std::string& original() const { return original_; }
  /// A path by which this process and its children reach the very same file now. The original
  /// one, if nothing is held.
  std::string locate() const;
  /// Whether locate() leads to another file or to none, as it can where the system has no links to
  /// open files.
  bool out_of_reach() const;
  /// Whether it has no name left.
  bool removed() const;
  /// Whether the file itself has been written to.
  bool rewritten() const;

 private:
  std::string original_;
  Handle handle_;
  std::pair<int64_t, int64_t> version_;
};

}  // namespace ringstep::os
