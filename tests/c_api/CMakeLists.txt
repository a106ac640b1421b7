add_executable(c_api_test c_api_test.cpp misuse_test.cpp snapshot_test.cpp)
if(NOT WIN32)
  target_sources(c_api_test PRIVATE allocation_test.cpp)  # A DLL keeps its own operator new.
endif()
target_compile_options(c_api_test PRIVATE -O0)
target_compile_definitions(c_api_test PRIVATE SPRING_ENV="$<TARGET_FILE:spring>"
                           THERMOSTAT="$<TARGET_FILE:example_thermostat>")
target_link_libraries(c_api_test PRIVATE obedient ringstep::c GTest::gtest_main)
add_dependencies(c_api_test spring example_thermostat ringstep_envs)
ringstep_as_one_file(c_api_test)
gtest_discover_tests(c_api_test)

add_executable(c_layout_test layout_test.c)
target_link_libraries(c_layout_test PRIVATE ringstep::c)
add_test(NAME CAbi.LayoutsAndConstantsAreAsPublished COMMAND c_layout_test)
if(NOT APPLE AND NOT MSVC)
  add_test(NAME CAbi.TheSonameAndExportsAreAsPublished COMMAND bash
           "${CMAKE_CURRENT_SOURCE_DIR}/check_exports.sh" $<TARGET_FILE:ringstep_c> "${CMAKE_OBJDUMP}")
endif()
