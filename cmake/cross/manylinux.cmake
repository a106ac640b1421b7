# Builds for glibc 2.28 with conda-forge's GCC, which tools.sh installs.
include("${CMAKE_CURRENT_LIST_DIR}/libraries.cmake")
set(CMAKE_C_COMPILER "${tools}/manylinux/bin/x86_64-conda-linux-gnu-gcc")
set(CMAKE_CXX_COMPILER "${tools}/manylinux/bin/x86_64-conda-linux-gnu-g++")
# The platform promises only the C++ library of GCC 8, so each binary has its own, and hides it.
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-static-libstdc++ -Wl,--exclude-libs,ALL,--gc-sections")
endforeach()
