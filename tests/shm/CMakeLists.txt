add_executable(shm_test os/machine_test.cpp os/process_test.cpp segment_test.cpp threads_test.cpp words_test.cpp)
target_compile_options(shm_test PRIVATE -O0)
target_link_libraries(shm_test PRIVATE ringstep::shm GTest::gtest_main)
gtest_discover_tests(shm_test)
