find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
if(NOT nanobind_DIR)
  execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(nanobind CONFIG REQUIRED)

# NumPy's distributions, as a static library. It lies in the same package as the headers, which in a
# cross build is the other system's. MinGW's linker warns of a "corrupt .drectve" in it: that
# section holds flags for Microsoft's linker, and is not needed.
find_library(npyrandom npyrandom PATHS "${Python_NumPy_INCLUDE_DIRS}/../../random/lib"
             REQUIRED NO_CACHE NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(_core NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_core PRIVATE ringstep_internals Python::NumPy "${npyrandom}")
target_link_options(_core PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs=libnpyrandom.a>)
target_compile_definitions(_core PRIVATE RINGSTEP_VERSION="${PROJECT_VERSION}")
# NumPy's API is a table of object pointers that it casts to functions.
target_compile_options(_core PRIVATE $<$<NOT:$<BOOL:${MSVC}>>:-Wno-pedantic>)
# This file has the step of each Python env. At GCC's default limit, even a Py_DECREF stays a call.
set_source_files_properties(src/gymnasium_group.cpp PROPERTIES COMPILE_OPTIONS
  $<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=200>)
# It alone defines NumPy's table.
set_source_files_properties(src/module.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
ringstep_as_one_file(_core)
if(TARGET nanobind-static)
  set_target_properties(nanobind-static PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(nanobind-static PRIVATE -w)
endif()

# <build>/python is the package as a wheel has it, made of links, for use without installing.
set(package "${PROJECT_BINARY_DIR}/python/ringstep")
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY "$<1:${package}>")
if(WIN32 AND CMAKE_CROSSCOMPILING)  # The interpreter that CMake has asked is another system's.
  set_target_properties(_core PROPERTIES
    SUFFIX .cp${Python_VERSION_MAJOR}${Python_VERSION_MINOR}-win_amd64.pyd)
endif()
# The stub comes from importing the module. One for another system takes that of a local build.
set(RINGSTEP_STUB "" CACHE FILEPATH "The _core.pyi to install, in place of a new one")
if(NOT RINGSTEP_STUB AND NOT CMAKE_CROSSCOMPILING)
  set(RINGSTEP_STUB "${package}/_core.pyi")
  nanobind_add_stub(_core_stub MODULE _core OUTPUT "${RINGSTEP_STUB}" PYTHON_PATH "${package}"
                    PATTERN_FILE "${CMAKE_CURRENT_SOURCE_DIR}/stub_patterns.txt" DEPENDS _core)
endif()

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION .)
  install(FILES ${RINGSTEP_STUB} DESTINATION .)
  return()
endif()

file(GLOB stale "${package}/*.py" "${package}/*.pyi")
file(REMOVE ${stale} "${package}/lib")
# lib/ must exist before its link does, or Windows makes a link to a file, which no path leads through.
file(MAKE_DIRECTORY "${package}/include/ringstep" "${PROJECT_BINARY_DIR}/lib")
file(GLOB modules CONFIGURE_DEPENDS ringstep/*.py ringstep/py.typed)
file(GLOB packages CONFIGURE_DEPENDS ringstep/*/__init__.py)
list(TRANSFORM packages REPLACE "/__init__.py$" "")
file(GLOB headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/engine/env/include/ringstep/*"
     "${PROJECT_SOURCE_DIR}/bindings/c/include/ringstep/*")
function(link_into directory)
  foreach(path IN LISTS ARGN)
    cmake_path(GET path FILENAME name)
    file(CREATE_LINK "${path}" "${directory}/${name}" SYMBOLIC)
  endforeach()
endfunction()
link_into("${package}" ${modules} ${packages} "${PROJECT_BINARY_DIR}/lib")
link_into("${package}/include/ringstep" ${headers})
