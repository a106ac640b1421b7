// What the kernel tells this process of itself.
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>

#include "shm/os/posix/kernel.hpp"
#include "shm/os/this_process.hpp"

namespace ringstep::os {

std::vector<std::string> arguments() {
  std::vector<std::string> words;
  std::ifstream file("/proc/self/cmdline");
  for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
  return words;
}

uint64_t private_memory() {
  uint64_t size = 0;
  uint64_t resident = 0;
  uint64_t shared = 0;
  std::ifstream("/proc/self/statm") >> size >> resident >> shared;
  return (resident - shared) * getpagesize();
}

// It takes Linux 5.9.
void keep_to_this_thread(RawHandle raw) {
  constexpr long kCloseRange = 436;
  constexpr unsigned kUnshare = 2;
  if (raw > 0 && syscall(kCloseRange, raw + 1, ~0U, kUnshare) == 0) {
    syscall(kCloseRange, 0, raw - 1, 0);
  }
}

std::string link_to(const Handle& file) {
  std::error_code error;
  const std::filesystem::path self = std::filesystem::canonical("/proc/self", error);
  return error ? "" : (self / "fd" / std::to_string(file.get())).string();
}

const char* file_of_loaded(const char* name) {
  return name == program_invocation_name ? "/proc/self/exe" : name;
}

}  // namespace ringstep::os
