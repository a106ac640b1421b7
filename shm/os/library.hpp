// Loading shared libraries.
#pragma once

#include <filesystem>
#include <string>

namespace ringstep::os {

// How the names of a plug-in and of a program end.
#ifdef _WIN32
inline constexpr std::string_view kLibrarySuffix = ".dll", kProgramSuffix = ".exe";
#else
inline constexpr std::string_view kLibrarySuffix = ".so", kProgramSuffix{};
#endif

/// The address of `symbol` in the library at `path`, or null if it has none. The library stays
/// loaded for good. Throws Refused, with the loader's words, if it cannot be loaded.
void* load_symbol(const std::string& path, const char* symbol);

/// The library or program that ringstep is linked into; empty if that is not known.
std::filesystem::path own_binary();

}  // namespace ringstep::os
