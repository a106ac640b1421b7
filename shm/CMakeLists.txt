add_library(ringstep_shm STATIC
  src/channel.cpp src/futex.cpp src/host.cpp src/segment.cpp src/slot_ring.cpp src/system.cpp
  src/waiter.cpp)
add_library(ringstep::shm ALIAS ringstep_shm)
target_include_directories(ringstep_shm PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(ringstep_shm PUBLIC Threads::Threads PRIVATE $<BUILD_INTERFACE:ringstep_boost>)
