# os/ has one interface, and a folder of sources for each back end.
file(GLOB sources CONFIGURE_DEPENDS *.cpp "os/${RINGSTEP_OS}/*.cpp")
file(GLOB portable CONFIGURE_DEPENDS os/posix/*.cpp)
if(RINGSTEP_OS STREQUAL "linux")
  # Linux takes those of os/posix/ for which it has none of the same name.
  list(TRANSFORM sources REPLACE "/os/linux/([^/]*)$" "/os/posix/\\1" OUTPUT_VARIABLE replaced)
  # Never built: it gives clang-tidy the flags of the others.
  add_library(ringstep_posix_files OBJECT EXCLUDE_FROM_ALL)
  foreach(source IN LISTS portable)
    if(source IN_LIST replaced)
      target_sources(ringstep_posix_files PRIVATE "${source}")
    else()
      list(APPEND sources "${source}")
    endif()
  endforeach()
  target_link_libraries(ringstep_posix_files PRIVATE ringstep_shm)
  set_target_properties(ringstep_posix_files PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
add_library(ringstep_shm STATIC ${sources})
add_library(ringstep::shm ALIAS ringstep_shm)
target_include_directories(ringstep_shm PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_link_libraries(ringstep_shm
  PUBLIC Threads::Threads PRIVATE ${CMAKE_DL_LIBS} $<BUILD_INTERFACE:ringstep_boost>)
if(WIN32)
  target_link_libraries(ringstep_shm PRIVATE synchronization shell32)
elseif(RINGSTEP_OS STREQUAL "posix" AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_link_libraries(ringstep_shm PRIVATE rt)  # shm_open, before glibc 2.34
endif()
ringstep_as_one_file(ringstep_shm)
