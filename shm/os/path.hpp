// Paths as text. That is UTF-8 on Windows, and elsewhere the system's own bytes.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace ringstep::os {

inline std::filesystem::path to_path(std::string_view text) {
  return std::u8string(text.begin(), text.end());
}

inline std::string to_text(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

}  // namespace ringstep::os
