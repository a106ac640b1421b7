# Builds for 64-bit Windows with conda-forge's MinGW-w64, which uses the same C run time as Python
# does there (UCRT). tools.sh installs it, and puts Wine on the PATH.
include("${CMAKE_CURRENT_LIST_DIR}/libraries.cmake")
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER "${tools}/mingw/bin/x86_64-w64-mingw32-gcc")
set(CMAKE_CXX_COMPILER "${tools}/mingw/bin/x86_64-w64-mingw32-g++")
set(CMAKE_CROSSCOMPILING_EMULATOR wine64)
