#include "shm/segment.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <boost/interprocess/mapped_region.hpp>
#include <cerrno>
#include <cstring>

namespace ringstep::shm {
namespace {

namespace ipc = boost::interprocess;

struct Mappable {
  int fd;
  ipc::mapping_handle_t get_mapping_handle() const {
    return ipc::ipcdetail::mapping_handle_from_file_handle(fd);
  }
};

template <class T>
T read(std::span<const std::byte> memory, size_t offset) {
  T value;
  std::memcpy(&value, &memory[offset], sizeof value);
  return value;
}

}  // namespace

Descriptor anonymous_file(const char* label) {
  const int fd = memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (fd < 0) refuse("create shared memory", errno);
  Descriptor file(fd);
  if (fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0) refuse("seal shared memory", errno);
  return file;
}

void check_header(std::span<const std::byte> memory) {
  if (memory.size() < sizeof(Header) || read<uint64_t>(memory, offsetof(Header, magic)) != kMagic) {
    throw Corrupt("a segment's header was overwritten");
  }
  const auto version = read<uint32_t>(memory, offsetof(Header, version));
  if (version != kLayoutVersion) {
    throw Corrupt("a segment has layout version " + std::to_string(version) + ", not " +
                  std::to_string(kLayoutVersion) + ": build both sides with the same ringstep");
  }
  if (read<uint64_t>(memory, offsetof(Header, bytes)) != memory.size()) {
    throw Corrupt("a segment's header states a wrong size");
  }
}

Segment::Segment(const Descriptor& file, size_t bytes) {
  try {
    auto region =
        std::make_shared<ipc::mapped_region>(Mappable{file.get()}, ipc::read_write, 0, bytes);
    memory_ = {static_cast<std::byte*>(region->get_address()), bytes};
    mapping_ = std::move(region);
  } catch (const ipc::interprocess_exception& error) {
    refuse("map " + std::to_string(bytes) + " bytes of shared memory", error.get_native_error());
  }
}

Segment Segment::create(const Descriptor& file, size_t bytes) {
  // Taking the pages now turns a later SIGBUS into an error. A signal undoes a whole call, so
  // pieces keep a profiler's timer from starving us.
  constexpr size_t kPiece = size_t{1} << 20;
  for (size_t done = 0; done < bytes;) {
    const size_t piece = std::min(kPiece, bytes - done);
    if (fallocate(file.get(), 0, static_cast<off_t>(done), static_cast<off_t>(piece)) == 0) {
      done += piece;
    } else if (errno != EINTR) {
      refuse("allocate " + std::to_string(bytes) + " bytes of shared memory", errno);
    }
  }
  Segment segment(file, bytes);
  new (segment.data()) Header{kMagic, kLayoutVersion, 0, bytes};
  return segment;
}

Segment Segment::open(const Descriptor& file) {
  struct stat status{};
  if (fstat(file.get(), &status) != 0) refuse("open shared memory", errno);
  Segment segment(file, static_cast<size_t>(status.st_size));
  segment.check();
  return segment;
}

Control& Segment::control() const {
  if (size() != sizeof(Control)) throw Corrupt("a control segment has the wrong size");
  return *reinterpret_cast<Control*>(data());
}

}  // namespace ringstep::shm
