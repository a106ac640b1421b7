#include "shm/os/library.hpp"

#include <dlfcn.h>

#include "shm/os/posix/kernel.hpp"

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
  std::error_code ignored;
  return std::filesystem::weakly_canonical(file_of_loaded(self.dli_fname), ignored);
}

}  // namespace ringstep::os
