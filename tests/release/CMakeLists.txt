# Never built: these give clang-tidy and editors the flags of each file. The check itself builds the
# files against an installation.
file(GLOB releases CONFIGURE_DEPENDS */python.txt)
list(TRANSFORM releases REPLACE ".*/([^/]+)/python.txt" "\\1")
foreach(release IN LISTS releases)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${release}/*.c)
  add_library(release_${release}_c OBJECT EXCLUDE_FROM_ALL ${sources})
  target_include_directories(release_${release}_c PRIVATE ${release}/include)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${release}/*.cpp)
  add_library(release_${release}_cpp OBJECT EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(release_${release}_cpp PRIVATE ringstep::engine ringstep::c ringstep_eigen)
endforeach()
