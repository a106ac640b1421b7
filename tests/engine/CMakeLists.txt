add_library(scripted_env MODULE scripted_env.cpp)
target_link_libraries(scripted_env PRIVATE ringstep::env)

add_executable(engine_test autoreset_test.cpp pool_test.cpp values_test.cpp allocation_test.cpp)
target_compile_definitions(engine_test PRIVATE SCRIPTED_ENV="$<TARGET_FILE:scripted_env>")
target_compile_options(engine_test PRIVATE -O0)
target_link_libraries(engine_test PRIVATE ringstep::engine GTest::gtest_main)
add_dependencies(engine_test scripted_env ringstep-worker ringstep_envs)
gtest_discover_tests(engine_test)
