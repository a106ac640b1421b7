// The part of machine.hpp that asks OpenMP runtimes what they have done to the calling thread.
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <set>

#include "shm/os/machine.hpp"

namespace ringstep::os {
namespace {

/// Several may be loaded, since wheels bring their own.
std::vector<std::string> openmp_libraries() {
  std::vector<std::string> paths;
  const auto add = [](dl_phdr_info* library, size_t /*size*/, void* found) {
    const std::string_view path = library->dlpi_name;
    const std::string_view name = path.substr(path.rfind('/') + 1);
    if (name.starts_with("libgomp") || name.starts_with("libomp") || name.starts_with("libiomp")) {
      static_cast<std::vector<std::string>*>(found)->emplace_back(path);
    }
    return 0;
  };
  dl_iterate_phdr(add, &paths);
  return paths;
}

/// The sets of cores to which a runtime binds threads. It made them of the mask that it found.
std::vector<std::set<int>> places_of(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return {};
  const auto count = reinterpret_cast<int (*)()>(dlsym(library, "omp_get_num_places"));
  const auto size = reinterpret_cast<int (*)(int)>(dlsym(library, "omp_get_place_num_procs"));
  const auto read = reinterpret_cast<void (*)(int, int*)>(dlsym(library, "omp_get_place_proc_ids"));
  std::vector<std::set<int>> places;
  const int total = count != nullptr && size != nullptr && read != nullptr ? count() : 0;
  for (int place = 0; place < total; ++place) {
    std::vector<int> cores(size(place));
    read(place, cores.data());
    places.emplace_back(cores.begin(), cores.end());
  }
  dlclose(library);
  return places;
}

}  // namespace

std::vector<int> unbound_cores() {
  std::vector<int> allowed = allowed_cores();
  constexpr std::array kBinding{"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"};
  if (std::ranges::none_of(kBinding, [](auto name) { return std::getenv(name) != nullptr; })) {
    return allowed;
  }
  const std::set<int> own(allowed.begin(), allowed.end());
  std::set<int> cores = own;
  for (const std::string& library : openmp_libraries()) {
    const std::vector<std::set<int>> places = places_of(library);
    if (std::ranges::find(places, own) == places.end()) continue;
    for (const std::set<int>& place : places) cores.insert(place.begin(), place.end());
  }
  // LLVM's runtime binds a thread when it is first asked anything.
  if (allowed_cores() != allowed) restrict_to(allowed);
  return {cores.begin(), cores.end()};
}

}  // namespace ringstep::os
