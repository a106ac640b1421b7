# The env interface: all that a plug-in sees.
add_library(ringstep_env INTERFACE)
add_library(ringstep::env ALIAS ringstep_env)
target_include_directories(ringstep_env INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
