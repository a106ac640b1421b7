cmake_minimum_required(VERSION 3.25)
project(ringstep VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Steps many environments in worker processes through shared memory")

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "ringstep runs on Linux only (WSL2 included).")
endif()

option(RINGSTEP_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(RINGSTEP_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(RINGSTEP_PYTHON "Build the Python module" OFF)
option(RINGSTEP_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the shape of an installation, so both find the worker program in the same way.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(RINGSTEP_RUNTIME_DIR "${PROJECT_BINARY_DIR}/lib/ringstep")

include(cmake/Dependencies.cmake)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers
                    $<$<BOOL:${RINGSTEP_WERROR}>:-Werror>)

add_subdirectory(shm)
add_subdirectory(engine)
add_subdirectory(envs)
add_subdirectory(bindings/c)
if(RINGSTEP_PYTHON)
  add_subdirectory(bindings/python)
endif()
if(RINGSTEP_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(RINGSTEP_TESTS)
  enable_testing()
  add_subdirectory(examples/native)
  add_subdirectory(tests)
endif()
include(cmake/Install.cmake)
