#include "shm/os/library.hpp"

#include <dlfcn.h>

#include <cerrno>

#include "shm/os/handle.hpp"

namespace ringstep::os {

void* load_symbol(const std::string& path, const char* symbol) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw Refused(dlerror());
  return dlsym(library, symbol);
}

std::filesystem::path own_binary() {
  static const char kInThisBinary = 0;
  Dl_info self{};
  if (dladdr(&kInThisBinary, &self) == 0 || self.dli_fname == nullptr) return {};
  // For the program itself that name is argv[0], which need not be its path.
  const char* file = self.dli_fname == program_invocation_name ? "/proc/self/exe" : self.dli_fname;
  std::error_code ignored;
  return std::filesystem::weakly_canonical(file, ignored);
}

}  // namespace ringstep::os
