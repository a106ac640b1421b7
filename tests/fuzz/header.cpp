// A segment's header is accepted only if it is the one that we would have written.
#include <cstring>

#include "fuzzer.hpp"
#include "shm/segment.hpp"

void ringstep::fuzz::read(std::string_view bytes) {
  shm::check_header(std::as_bytes(std::span(bytes)));
  shm::Header header{};
  require(bytes.size() >= sizeof header);
  std::memcpy(&header, bytes.data(), sizeof header);
  require(header.magic == shm::kMagic && header.version == shm::kLayoutVersion &&
          header.bytes == bytes.size());
}
