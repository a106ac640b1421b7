#include "shm/channel.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace ringstep::shm {
namespace {

uint32_t bytes_in_ring(uint32_t written, uint32_t read) {
  if (written - read > kChannelBytes) throw Corrupt("a channel's counter is out of range");
  return written - read;
}

}  // namespace

size_t RingWriter::write(std::string_view bytes) {
  // The reader's word is a cache miss, so look only when the room last seen is too small.
  if (bytes.size() > kChannelBytes - (written_ - read_)) {
    read_ = words_.read->load(std::memory_order_acquire);
  }
  const size_t count =
      std::min<size_t>(bytes.size(), kChannelBytes - bytes_in_ring(written_, read_));
  if (count == 0) return 0;

  const size_t at = written_ % kChannelBytes;
  const size_t before_end = std::min(count, kChannelBytes - at);
  std::memcpy(words_.ring + at, bytes.data(), before_end);
  std::memcpy(words_.ring, bytes.data() + before_end, count - before_end);
  written_ += static_cast<uint32_t>(count);
  words_.written->store(written_, std::memory_order_release);  // Pairs with the load in fill.
  return count;
}

bool ChannelWriter::flush() {
  if (idle()) return false;
  const size_t count = ring_.write(std::string_view(backlog_).substr(sent_));
  sent_ += count;
  if (sent_ == backlog_.size()) {
    recycle(backlog_);
    sent_ = 0;
  } else if (sent_ > backlog_.size() / 2) {
    backlog_.erase(0, std::exchange(sent_, 0));  // A busy writer may never get it empty.
  }
  return count != 0;
}

bool ChannelReader::fill() {
  const size_t count = bytes_in_ring(words_.written->load(std::memory_order_acquire), read_);
  if (count == 0) return false;
  received_.erase(0, std::exchange(consumed_, 0));
  make_room(received_, count);

  const size_t at = read_ % kChannelBytes;
  const size_t before_end = std::min(count, kChannelBytes - at);
  received_.append(words_.ring + at, before_end).append(words_.ring, count - before_end);
  read_ += static_cast<uint32_t>(count);
  words_.read->store(read_, std::memory_order_release);  // Pairs with the load in write.
  return true;
}

void ChannelReader::consume(size_t count) {
  consumed_ += count;
  if (consumed_ == received_.size()) {
    recycle(received_);
    consumed_ = 0;
  }
}

}  // namespace ringstep::shm
