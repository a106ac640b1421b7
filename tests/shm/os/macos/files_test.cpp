// The portable back end's files, on Linux with a mock of the two commands that macOS adds to fcntl.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdarg>
#include <fstream>

#define F_PREALLOCATE 42
#define F_FULLFSYNC 51
#define F_ALLOCATEALL 4
#define F_PEOFPOSMODE 3

struct fstore_t {  // NOLINT(readability-identifier-naming)
  unsigned flags;
  int position_mode;
  off_t offset, length, allocated;
};

// NOLINTBEGIN(bugprone-suspicious-include)
#include "shm/os/posix/durable_file.cpp"
#include "shm/os/posix/fork.cpp"
#include "shm/os/posix/handle.cpp"
#include "shm/os/posix/memory_backing.cpp"
#include "shm/os/posix/memory_file.cpp"
// NOLINTEND(bugprone-suspicious-include)

namespace {

struct Disk {
  int error = 0;  // of both commands
  off_t free = 0;
  std::string flushed;  // 'f' for a file, and 'd' for a directory
} disk;

}  // namespace

// Takes the place of the C library's.
extern "C" int fcntl(int file, int command, ...) {
  va_list rest;
  va_start(rest, command);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  if (command != F_PREALLOCATE && command != F_FULLFSYNC) {
    return static_cast<int>(syscall(SYS_fcntl, file, command, argument));
  }
  errno = disk.error;
  if (disk.error != 0) return -1;
  if (command == F_FULLFSYNC) {
    struct stat status{};
    fstat(file, &status);
    disk.flushed += S_ISDIR(status.st_mode) ? 'd' : 'f';
    return 0;
  }
  const off_t more = static_cast<fstore_t*>(argument)->length;
  errno = ENOSPC;
  if (more > disk.free) return -1;
  disk.free -= more;
  return 0;
}

namespace ringstep::os {
namespace {

constexpr off_t kMib = 1 << 20;

struct LinuxAsMacos : testing::Test {
  LinuxAsMacos() { disk = {}; }
  ~LinuxAsMacos() override { std::filesystem::remove(path); }

  std::string content() const {
    std::string word;
    std::ifstream(path) >> word;
    return word;
  }

  std::string path = testing::TempDir() + "ringstep-macos-" + std::to_string(getpid());
};

TEST_F(LinuxAsMacos, FlushesASavedFileAndItsDirectoryPastTheDrivesCache) {
  replace_file(path, "new");
  EXPECT_EQ(disk.flushed, "fd");
  EXPECT_EQ(content(), "new");
}

TEST_F(LinuxAsMacos, KeepsTheOldFileIfTheFlushFailsButNotIfThereIsNoSuchFlush) {
  disk.error = ENOTSUP;
  replace_file(path, "old");
  disk.error = EIO;
  EXPECT_THROW(replace_file(path, "new"), std::system_error);
  EXPECT_EQ(content(), "old");
}

TEST_F(LinuxAsMacos, ReservesEachByteOfSharedMemoryOnceOrRefuses) {
  disk.free = 10 * kMib;
  const Handle file = anonymous_file("test");
  allocate(file, 3 * kMib + 5);
  allocate(file, 2 * kMib, 4 * kMib);
  allocate(file, kMib, 4 * kMib);
  EXPECT_EQ(size_of_file(file), size_t{6} * kMib);
  EXPECT_EQ(disk.free, 4 * kMib);
  EXPECT_THROW(allocate(file, 5 * kMib, 6 * kMib), Refused);
}

TEST_F(LinuxAsMacos, LeavesNoHoleWhereAFileSystemCannotReserve) {
  disk.error = ENOTSUP;
  const Handle file = anonymous_file("test");
  allocate(file, 2 * kMib, kMib);
  EXPECT_EQ(size_of_file(file), size_t{3} * kMib);
  EXPECT_EQ(lseek(file.get(), 0, SEEK_HOLE), 3 * kMib);
}

}  // namespace
}  // namespace ringstep::os
