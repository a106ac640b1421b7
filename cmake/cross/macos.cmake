# Compiles and links for macOS on ARM with Zig's Clang, which tools.sh puts on the PATH.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_C_COMPILER zig-macos-cc)
set(CMAKE_CXX_COMPILER zig-macos-c++)
find_program(CMAKE_AR zig-macos-ar REQUIRED)
find_program(CMAKE_RANLIB zig-macos-ranlib REQUIRED)
find_program(CMAKE_INSTALL_NAME_TOOL true REQUIRED)  # Nothing is installed.
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
include("${CMAKE_CURRENT_LIST_DIR}/libraries.cmake")
