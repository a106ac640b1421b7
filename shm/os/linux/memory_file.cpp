#include "shm/os/memory_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <boost/interprocess/mapped_region.hpp>
#include <cerrno>

namespace ringstep::os {
namespace {

namespace ipc = boost::interprocess;

struct Mappable {
  int fd;
  ipc::mapping_handle_t get_mapping_handle() const {
    return ipc::ipcdetail::mapping_handle_from_file_handle(fd);
  }
};

/// The kernel answers a write past `ulimit -f` with SIGXFSZ, which would kill this process.
void require_size_allowed(size_t bytes) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur) {
    refuse("allocate " + std::to_string(bytes) + " bytes of shared memory", EFBIG);
  }
}

}  // namespace

Handle anonymous_file(const char* label) {
  const int fd = memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (fd < 0) refuse("create shared memory", errno);
  Handle file(fd);
  if (fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0) refuse("seal shared memory", errno);
  return file;
}

void allocate(const Handle& file, size_t bytes, size_t offset) {
  const RawHandle raw = file.checked();
  require_size_allowed(offset + bytes);
  // A signal undoes a whole call of fallocate. Under a profiler's timer a large one would never
  // finish, so allocate in pieces.
  constexpr size_t kPiece = size_t{1} << 20;
  for (size_t done = 0; done < bytes;) {
    const size_t piece = std::min(kPiece, bytes - done);
    if (fallocate(raw, 0, static_cast<off_t>(offset + done), static_cast<off_t>(piece)) == 0) {
      done += piece;
    } else if (errno != EINTR) {
      refuse("allocate " + std::to_string(bytes) + " bytes of shared memory", errno);
    }
  }
}

void deallocate(std::span<std::byte> mapping) {
  madvise(mapping.data(), mapping.size(), MADV_REMOVE);
}

size_t size_of_file(const Handle& file) {
  struct stat status{};
  if (fstat(file.checked(), &status) != 0) refuse("open shared memory", errno);
  return static_cast<size_t>(status.st_size);
}

std::shared_ptr<std::byte> map(const Handle& file, size_t bytes, size_t offset) {
  try {
    const auto region = std::make_shared<ipc::mapped_region>(
        Mappable{file.checked()}, ipc::read_write, static_cast<ipc::offset_t>(offset), bytes);
    return {region, static_cast<std::byte*>(region->get_address())};
  } catch (const ipc::interprocess_exception& error) {
    refuse("map " + std::to_string(bytes) + " bytes of shared memory", error.get_native_error());
  }
}

FileAnchor::FileAnchor(const Handle& file) {
  const auto page = static_cast<size_t>(getpagesize());
  void* start = mmap(nullptr, page, PROT_READ | PROT_WRITE, MAP_SHARED, file.checked(), 0);
  if (start == MAP_FAILED) refuse("map shared memory", errno);
  const auto unmap = [](std::span<std::byte>* mapping) {
    munmap(mapping->data(), mapping->size());
    delete mapping;
  };
  mapping_ = {new std::span(static_cast<std::byte*>(start), page), unmap};
}

std::shared_ptr<std::byte> FileAnchor::map(size_t bytes) {
  void* start = mremap(mapping_->data(), mapping_->size(), bytes, MREMAP_MAYMOVE);
  if (start == MAP_FAILED)
    refuse("map " + std::to_string(bytes) + " bytes of shared memory", errno);
  *mapping_ = {static_cast<std::byte*>(start), bytes};
  return {mapping_, mapping_->data()};
}

void hide_from_forks(std::span<std::byte> mapping) {
  madvise(mapping.data(), mapping.size(), MADV_DONTFORK);
}

void write_at(const Handle& file, size_t offset, std::span<const std::byte> bytes) {
  const RawHandle raw = file.checked();
  require_size_allowed(offset + bytes.size());
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        pwrite(raw, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) {
      refuse("copy " + std::to_string(bytes.size()) + " bytes into shared memory", errno);
    }
    done += std::max<ssize_t>(count, 0);
  }
}

void seal(const Handle& file) {
  if (fcntl(file.checked(), F_ADD_SEALS, F_SEAL_GROW | F_SEAL_WRITE) != 0) {
    refuse("seal shared memory", errno);
  }
}

std::shared_ptr<std::byte> map_privately(RawHandle file, size_t bytes) {
  struct stat status{};
  const int seals = fcntl(file, F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_WRITE) == 0 || fstat(file, &status) != 0 ||
      std::cmp_not_equal(status.st_size, bytes)) {
    refuse_closed(file);
  }
  try {
    // Without MAP_NORESERVE, each mapping would be counted as if all of it were to be written.
    const auto region = std::make_shared<ipc::mapped_region>(Mappable{file}, ipc::copy_on_write, 0,
                                                             bytes, nullptr, MAP_NORESERVE);
    return {region, static_cast<std::byte*>(region->get_address())};
  } catch (const ipc::interprocess_exception& error) {
    refuse("map " + std::to_string(bytes) + " bytes of shared memory", error.get_native_error());
  }
}

std::string read_new_text(const Handle& file, size_t& offset) {
  if (!file.intact()) return {};
  const size_t end = size_of_file(file);
  std::string text(std::min<size_t>(end - std::exchange(offset, end), 16384), 0);
  const auto start = static_cast<off_t>(end - text.size());
  text.resize(std::max<ssize_t>(pread(file.get(), text.data(), text.size(), start), 0));
  return text;
}

}  // namespace ringstep::os
