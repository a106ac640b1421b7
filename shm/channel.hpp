// A stream of bytes through a ring in shared memory. Neither end ever blocks: what does not fit
// waits in a private buffer, and each side moves bytes whenever it waits. So a message may have any
// size, and the two directions cannot deadlock.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "shm/layout.hpp"
#include "shm/os/machine.hpp"

namespace ringstep::shm {

struct ChannelWords {
  Word* written;
  Word* read;
  char* ring;
};

inline ChannelWords to_worker(Control& c) { return {&c.down_written, &c.down_read, c.down.data()}; }
inline ChannelWords to_caller(Control& c) { return {&c.up_written, &c.up_read, c.up.data()}; }

/// Frees a large buffer that is no longer needed, and keeps a small one for the next step.
inline void recycle(std::string& buffer) {
  constexpr size_t kKept = size_t{16} << 20;
  buffer.clear();
  if (buffer.capacity() > kKept) buffer.shrink_to_fit();
}

/// Makes sure that appending so many bytes will not throw.
inline void make_room(std::string& buffer, size_t more) {
  const size_t needed = buffer.size() + more;
  if (needed > buffer.capacity()) buffer.reserve(std::max(needed, 2 * buffer.size()));
}

/// The writing end, for one who keeps what does not fit.
class RingWriter {
 public:
  explicit RingWriter(ChannelWords words) : words_(words) {}

  bool has_room() const {
    return written_ - words_.read->load(std::memory_order_relaxed) != kChannelBytes;
  }
  /// Copies as much of the front of `bytes` as fits, and says how much. Throws Corrupt.
  size_t write(std::string_view bytes);

 private:
  ChannelWords words_;
  uint32_t written_ = kFirstCount;
  uint32_t read_ = kFirstCount;
};

/// The writing end, with a buffer for what does not fit.
class ChannelWriter {
 public:
  explicit ChannelWriter(ChannelWords words) : ring_(words) {}

  /// Appends both parts, or throws and appends neither.
  void append(std::string_view head, std::string_view body = {}) {
    make_room(backlog_, head.size() + body.size());
    backlog_.append(head).append(body);
  }
  bool idle() const { return backlog_.empty(); }
  bool can_flush() const { return !idle() && ring_.has_room(); }

  /// Moves what fits into the ring, and says whether anything did. Throws Corrupt.
  bool flush();

 private:
  RingWriter ring_;
  std::string backlog_;
  size_t sent_ = 0;
};

class ChannelReader {
 public:
  explicit ChannelReader(ChannelWords words) : words_(words) {}

  bool can_fill() const { return words_.written->load(std::memory_order_relaxed) != read_; }

  /// Empties the ring into private memory, where the writer cannot change what has been checked,
  /// and says whether anything came. If it throws Corrupt or std::bad_alloc, nothing has moved.
  bool fill();

  /// Makes room for a message of this size, so that no buffer is copied as it arrives.
  void expect(size_t count) { os::reserve_large(received_, count + kChannelBytes); }

  /// What has come and is not consumed; valid until the next fill or consume.
  std::string_view bytes() const { return std::string_view(received_).substr(consumed_); }
  void consume(size_t count);

 private:
  ChannelWords words_;
  uint32_t read_ = kFirstCount;
  std::string received_;
  size_t consumed_ = 0;
};

}  // namespace ringstep::shm
