add_executable(envs_test classic_test.cpp batch_test.cpp config_test.cpp plugin_test.cpp
                         quadrotor_test.cpp test_host.cpp trigonometry_test.cpp)
target_include_directories(envs_test PRIVATE "${PROJECT_SOURCE_DIR}/envs")
target_compile_definitions(envs_test PRIVATE RINGSTEP_ENVS_DIR="${RINGSTEP_RUNTIME_DIR}")
target_compile_options(envs_test PRIVATE -ffp-contract=off -O1 ${ringstep_math_flags})
target_link_libraries(envs_test PRIVATE ringstep::env ringstep_eigen ringstep::shm GTest::gtest_main)
add_dependencies(envs_test ringstep_envs)
ringstep_as_one_file(envs_test)
gtest_discover_tests(envs_test)

if(TARGET ringstep_kernels_avx2)
  add_test(NAME Kernels.Avx2CodeSharesNoSymbolWithPortableCode
           COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}"
                   "-DOBJECT=$<TARGET_OBJECTS:ringstep_kernels_avx2>"
                   -P "${CMAKE_CURRENT_SOURCE_DIR}/check_avx2_symbols.cmake")
endif()
