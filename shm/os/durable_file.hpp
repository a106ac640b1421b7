#pragma once

#include <filesystem>
#include <string_view>

namespace ringstep::os {

/// Gives `path` this content, and returns once that is on the disk. Whenever the
/// process or the machine stops, the path has its old content or the new, whole; a file beside it
/// whose name ends in ".tmp" may be left. Throws std::system_error.
void replace_file(const std::filesystem::path& path, std::string_view content);

}  // namespace ringstep::os
