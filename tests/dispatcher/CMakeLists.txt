add_library(obedient_env MODULE obedient_env.cpp)
target_link_libraries(obedient_env PRIVATE ringstep::env)

# For tests that open it.
add_library(obedient INTERFACE)
target_include_directories(obedient INTERFACE .)
target_compile_definitions(obedient INTERFACE OBEDIENT_ENV="$<TARGET_FILE:obedient_env>")
add_dependencies(obedient obedient_env ringstep-worker)

add_executable(dispatcher_test dispatcher_test.cpp)
target_compile_options(dispatcher_test PRIVATE -O0)
target_link_libraries(dispatcher_test PRIVATE obedient ringstep_engine GTest::gtest_main)
gtest_discover_tests(dispatcher_test)
