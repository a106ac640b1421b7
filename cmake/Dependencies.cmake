# Each dependency comes from the system if it is there, and otherwise from a pinned release.
option(RINGSTEP_FETCH "Download pinned releases of dependencies that are not installed" ON)

include(FetchContent)

# Downloads, verifies and unpacks a release, and adds none of its targets.
# RINGSTEP_<name>_URL names a mirror or a file:// archive, and RINGSTEP_<name>_SHA256 its checksum.
function(ringstep_fetch name package url sha256 out_dir)
  set(remedy "install it; on Debian or Ubuntu: sudo apt-get install ${package}")
  if(NOT RINGSTEP_FETCH)
    message(FATAL_ERROR "${name} is not installed and RINGSTEP_FETCH is off. Please ${remedy}")
  endif()
  if(RINGSTEP_${name}_URL)
    set(url "${RINGSTEP_${name}_URL}")
  endif()
  if(RINGSTEP_${name}_SHA256)
    set(sha256 "${RINGSTEP_${name}_SHA256}")
  endif()
  message(NOTICE "${name} is not installed, so it comes from ${url}. If it is not downloaded ${remedy}")
  FetchContent_Declare(ringstep_${name} URL "${url}" URL_HASH SHA256=${sha256} TLS_VERIFY ON
                       INACTIVITY_TIMEOUT 30 SOURCE_SUBDIR no-such-folder)
  FetchContent_MakeAvailable(ringstep_${name})
  FetchContent_GetProperties(ringstep_${name} SOURCE_DIR directory)
  set(${out_dir} "${directory}" PARENT_SCOPE)
endfunction()

# A header-only library, as the target ringstep_<name>.
function(ringstep_headers name header suffixes package url sha256)
  find_path(RINGSTEP_${name}_INCLUDE_DIR "${header}" PATH_SUFFIXES ${suffixes})
  set(directory "${RINGSTEP_${name}_INCLUDE_DIR}")
  if(NOT directory)
    ringstep_fetch(${name} ${package} "${url}" ${sha256} directory)
  endif()
  add_library(ringstep_${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(ringstep_${name} SYSTEM INTERFACE "${directory}")
endfunction()

# A library with a CMake package of its own.
macro(ringstep_package name package url sha256)
  find_package(${name} CONFIG QUIET)
  if(NOT ${name}_FOUND)
    ringstep_fetch(${name} ${package} "${url}" ${sha256} ringstep_source)
    add_subdirectory("${ringstep_source}" "${CMAKE_BINARY_DIR}/_deps/${name}/build"
                     EXCLUDE_FROM_ALL SYSTEM)
  endif()
endmacro()

find_package(Threads REQUIRED)
ringstep_headers(boost boost/interprocess/mapped_region.hpp "" libboost-dev
  https://archives.boost.io/release/1.83.0/source/boost_1_83_0.tar.bz2
  6478edfe2f3305127cffe8caf73ea0176c53769f4bf1585be237eb30798c3b8e)
ringstep_headers(eigen Eigen/Core eigen3 libeigen3-dev
  https://gitlab.com/libeigen/eigen/-/archive/3.4.0/eigen-3.4.0.tar.gz
  8586084f71f9bde545ee7fa6d00288b264a2b7ac3607b974e54d13e7162c1c72)
ringstep_headers(concurrentqueue concurrentqueue.h
  "concurrentqueue;concurrentqueue/moodycamel;moodycamel" libconcurrentqueue-dev
  https://github.com/cameron314/concurrentqueue/archive/refs/tags/v1.0.4.tar.gz
  87fbc9884d60d0d4bf3462c18f4c0ee0a9311d0519341cac7cbd361c885e5281)

if(RINGSTEP_TESTS)
  set(INSTALL_GTEST OFF)
  ringstep_package(GTest libgtest-dev
    https://github.com/google/googletest/archive/refs/tags/v1.15.2.tar.gz
    7b42b4d6ed48810c5362c265a17faebe90dc2373c885e5216439d37927f02926)
  if(TARGET gtest)
    target_compile_options(gtest PRIVATE $<$<NOT:$<BOOL:${MSVC}>>:-O0>)  # a third of the time
  endif()
endif()
if(RINGSTEP_BENCHMARKS)
  set(BENCHMARK_ENABLE_TESTING OFF)
  set(BENCHMARK_ENABLE_INSTALL OFF)
  ringstep_package(benchmark libbenchmark-dev
    https://github.com/google/benchmark/archive/refs/tags/v1.9.1.tar.gz
    32131c08ee31eeff2c8968d7e874f3cb648034377dfc32a4c377fa8796d84981)
endif()
