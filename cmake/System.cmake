# Which folder of shm/os/ is built, and the flags that differ between systems and compilers.
if(WIN32)
  set(back_ends windows)
elseif(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  set(back_ends linux posix)
else()
  set(back_ends posix)
endif()
list(GET back_ends 0 best)
set(RINGSTEP_OS ${best} CACHE STRING "The back end: linux, posix or windows")
if(NOT RINGSTEP_OS IN_LIST back_ends)
  list(JOIN back_ends " or " back_ends)
  message(FATAL_ERROR "RINGSTEP_OS is ${RINGSTEP_OS}; on ${CMAKE_SYSTEM_NAME} it can be ${back_ends}")
endif()
if(NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(FATAL_ERROR "ringstep needs a 64-bit system and compiler")
endif()

if(MSVC)
  # 5030: an attribute of another compiler.
  add_compile_options(/W3 /wd5030 /utf-8 /bigobj /Zc:preprocessor /Zc:__cplusplus)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS NOMINMAX)
else()
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers
                      $<$<BOOL:${RINGSTEP_WERROR}>:-Werror>)
endif()
# An env's step makes many short calls into Python and the C library. This saves each a jump.
add_compile_options($<$<PLATFORM_ID:Linux>:-fno-plt>)
if(MINGW)
  # Windows has no copy of GCC's libraries, and a worker would not find one beside the package.
  add_link_options(-static)
endif()
