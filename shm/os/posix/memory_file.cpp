// The parts of memory_file.hpp and scratch_file.hpp that are the same on every kernel.
#include "shm/os/memory_file.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <boost/interprocess/mapped_region.hpp>
#include <cerrno>

#include "shm/os/posix/kernel.hpp"
#include "shm/os/scratch_file.hpp"

namespace ringstep::os {
namespace {

namespace ipc = boost::interprocess;

/// macOS refuses one of 2 GiB.
constexpr size_t kLargestWrite = size_t{1} << 30;

struct Mappable {
  int fd;
  ipc::mapping_handle_t get_mapping_handle() const {
    return ipc::ipcdetail::mapping_handle_from_file_handle(fd);
  }
};

}  // namespace

void require_size_allowed(size_t bytes) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur) {
    refuse("allocate " + std::to_string(bytes) + " bytes of shared memory", EFBIG);
  }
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

void write_at(const Handle& file, size_t offset, std::span<const std::byte> bytes) {
  const RawHandle raw = file.checked();
  require_size_allowed(offset + bytes.size());
  if (is_sealed(raw)) refuse("write to sealed memory", EPERM);
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = pwrite(raw, &bytes[done], std::min(bytes.size() - done, kLargestWrite),
                                 static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) {
      refuse("copy " + std::to_string(bytes.size()) + " bytes into shared memory", errno);
    }
    done += std::max<ssize_t>(count, 0);
  }
}

std::shared_ptr<std::byte> map_privately(RawHandle file, size_t bytes) {
  struct stat status{};
  if (!is_sealed(file) || fstat(file, &status) != 0 || std::cmp_not_equal(status.st_size, bytes)) {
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
