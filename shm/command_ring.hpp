// A ring of commands from one caller to one worker. It has no read index: the barrier tells the
// caller what is finished, and it keeps at most kCommandCells commands unfinished.
#pragma once

#include <cstring>
#include <type_traits>

#include "shm/layout.hpp"

namespace ringstep::shm {

template <class T>
concept FitsCell = std::is_trivially_copyable_v<T> && sizeof(T) <= kCommandBytes;

template <FitsCell Command>
class CommandWriter {
 public:
  explicit CommandWriter(Control& control) : control_(&control) {}

  void push(const Command& command) {
    CommandCell& cell = control_->commands[next_ % kCommandCells];
    std::memcpy(cell.command.data(), &command, sizeof command);
    // Pairs with the acquire in CommandReader::ready, and so publishes the actions too.
    cell.sequence.store(++next_, std::memory_order_release);
  }

  /// Whether the last `count` commands' sequence numbers are intact. A worker would wait for ever
  /// for one that was overwritten.
  bool intact(uint32_t count) const {
    for (uint32_t index = next_ - count; index != next_; ++index) {
      const Word& sequence = control_->commands[index % kCommandCells].sequence;
      if (sequence.load(std::memory_order_relaxed) != index + 1) return false;
    }
    return true;
  }

 private:
  Control* control_;
  uint32_t next_ = kFirstCount;
};

template <FitsCell Command>
class CommandReader {
 public:
  explicit CommandReader(const Control& control) : control_(&control) {}

  bool ready() const { return cell().sequence.load(std::memory_order_acquire) == next_ + 1; }

  /// Requires ready().
  Command pop() {
    Command command;
    std::memcpy(&command, cell().command.data(), sizeof command);
    ++next_;
    return command;
  }

 private:
  const CommandCell& cell() const { return control_->commands[next_ % kCommandCells]; }

  const Control* control_;
  uint32_t next_ = kFirstCount;
};

}  // namespace ringstep::shm
