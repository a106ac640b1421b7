// What the kernel tells this process of itself.
#include <sys/resource.h>
#ifdef __APPLE__
#include <crt_externs.h>
#endif

#include "shm/os/posix/kernel.hpp"
#include "shm/os/this_process.hpp"

namespace ringstep::os {
namespace {

#if defined(__APPLE__)
char** main_arguments() { return *_NSGetArgv(); }
#elif defined(__GLIBC__)
// glibc passes main()'s arguments to the functions in this section, even in a library loaded later.
char** kept_arguments = nullptr;
void keep_arguments(int /*count*/, char** words) { kept_arguments = words; }
[[gnu::used, gnu::section(".init_array")]] void (*on_load)(int, char**) = keep_arguments;
char** main_arguments() { return kept_arguments; }
#else
char** main_arguments() { return nullptr; }
#endif

}  // namespace

std::vector<std::string> arguments() {
  std::vector<std::string> words;
  for (char** word = main_arguments(); word != nullptr && *word != nullptr; ++word) {
    words.emplace_back(*word);
  }
  return words;
}

// The nearest that POSIX has: the most that was ever resident.
uint64_t private_memory() {
#ifdef __APPLE__
  constexpr uint64_t kUnit = 1;
#else
  constexpr uint64_t kUnit = 1024;
#endif
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * kUnit;
}

void keep_to_this_thread(RawHandle /*raw*/) {}

std::string link_to(const Handle& /*file*/) { return {}; }

const char* file_of_loaded(const char* name) { return name; }

}  // namespace ringstep::os
