// The caller's way from a worker's channel to its records. The input is the worker's counter, as a
// distance from where it starts, and then the bytes in the ring.
#include <memory>

#include "fuzzer.hpp"
#include "protocol/record.hpp"
#include "shm/channel.hpp"
#include "values/codec.hpp"

void ringstep::fuzz::read(std::string_view bytes) {
  using namespace internal;
  uint32_t count = 0;
  if (bytes.size() < sizeof count) return;
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&count), sizeof count));
  const auto ring = std::make_unique<char[]>(shm::kChannelBytes);
  for (uint32_t i = 0; i < bytes.size(); ++i) {
    ring[(shm::kFirstCount + i) % shm::kChannelBytes] = bytes[i];
  }
  shm::Word written{shm::kFirstCount + count};
  shm::Word taken{shm::kFirstCount};
  shm::ChannelReader reader({&written, &taken, ring.get()});
  reader.fill();
  require(reader.bytes().size() == count);

  std::string_view rest = reader.bytes().substr(0, bytes.size());
  while (const std::optional<Record> record = take_record(rest)) {
    require(record->body.size() == record->header.bytes);
    if (record->header.kind == RecordKind::kFailure) {
      require(decode_failure(record->header.row, record->body).env_index() == record->header.row);
    } else {
      decode(record->body);
    }
  }
}
