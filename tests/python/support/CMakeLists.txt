# For the Python tests of faults, and for the soak.
add_library(ringstep_faulty_env MODULE faults/faulty_env.c)
target_link_libraries(ringstep_faulty_env PRIVATE ringstep::env)
target_compile_definitions(ringstep_faulty_env PRIVATE _POSIX_C_SOURCE=200809L)
set_target_properties(ringstep_faulty_env PROPERTIES
  PREFIX "" OUTPUT_NAME faulty_env LIBRARY_OUTPUT_DIRECTORY "$<1:${CMAKE_CURRENT_BINARY_DIR}>")

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_library(ringstep_mock_system MODULE faults/mock_system.c)
  target_link_libraries(ringstep_mock_system PRIVATE ${CMAKE_DL_LIBS})
  target_compile_definitions(ringstep_mock_system PRIVATE _GNU_SOURCE)
  set_target_properties(ringstep_mock_system PROPERTIES C_VISIBILITY_PRESET default
    PREFIX "" OUTPUT_NAME mock_system LIBRARY_OUTPUT_DIRECTORY "$<1:${CMAKE_CURRENT_BINARY_DIR}>")
endif()
