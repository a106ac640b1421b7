# os/ has one interface, and a folder of sources for each system.
string(TOLOWER "${CMAKE_SYSTEM_NAME}" system)
file(GLOB sources CONFIGURE_DEPENDS *.cpp "os/${system}/*.cpp")
add_library(ringstep_shm STATIC ${sources})
add_library(ringstep::shm ALIAS ringstep_shm)
target_include_directories(ringstep_shm PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_link_libraries(ringstep_shm
  PUBLIC Threads::Threads PRIVATE ${CMAKE_DL_LIBS} $<BUILD_INTERFACE:ringstep_boost>)
