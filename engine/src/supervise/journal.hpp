#pragma once

#include <map>
#include <memory>

#include "protocol/arguments.hpp"
#include "transport/link.hpp"

namespace ringstep::internal {

/// The settings that a replacement worker must get again: for each env and key, the latest.
class Journal {
 public:
  /// `rows` are those of `arguments`, in its order. If it throws, it has recorded none.
  void record(const Command& command, const std::string& key, std::span<const uint32_t> rows,
              const Arguments& arguments);
  /// Posts those of the link's envs, in the order in which they were made.
  void replay(Link& link) const;

 private:
  struct Entry {
    uint64_t order;
    Command command;
    std::shared_ptr<const std::string> shared;
    std::string own;
  };

  std::map<std::pair<uint32_t, std::string>, Entry> entries_;
  uint64_t count_ = 0;
};

}  // namespace ringstep::internal
