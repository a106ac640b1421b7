// The reader of snapshot files. Each input is read as it is, and again with checksums that match,
// which chance would never give.
#include <boost/crc.hpp>

#include "fuzzer.hpp"
#include "pool/snapshot_data.hpp"

namespace {

using namespace ringstep::internal;

void read_and_write(const std::string& bytes) {
  SnapshotPointer snapshot;
  try {
    snapshot = snapshot_from_bytes(bytes, "it");
  } catch (const ringstep::Error& error) {
    return ringstep::fuzz::require(error.code() == ringstep::ErrorCode::kInvalidArgument);
  }
  // Whatever is accepted can be saved, and then stays as it is.
  const std::string saved = snapshot_to_bytes(*snapshot);
  try {
    ringstep::fuzz::require(snapshot_to_bytes(*snapshot_from_bytes(saved, "it")) == saved);
  } catch (const ringstep::Error&) {
    std::abort();
  }
}

uint32_t checksum_of(std::string_view bytes) {
  boost::crc_32_type crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return crc.checksum();
}

}  // namespace

void ringstep::fuzz::read(std::string_view bytes) {
  std::string file(bytes);
  read_and_write(file);
  if (file.size() < 32) return;
  file.replace(12, 4, bytes_of(checksum_of(bytes.substr(32))));
  file.replace(16, 8, bytes_of(uint64_t{file.size() - 32}));
  file.replace(28, 4, bytes_of(checksum_of(std::string_view(file).substr(0, 28))));
  read_and_write(file);
}
