foreach(name scripted obedient)
  add_library(${name}_env MODULE support/${name}_env.cpp)
  target_link_libraries(${name}_env PRIVATE ringstep::env)

  # For tests that open it.
  string(TOUPPER ${name}_env macro)
  add_library(${name} INTERFACE)
  target_include_directories(${name} INTERFACE support)
  target_compile_definitions(${name} INTERFACE ${macro}="$<TARGET_FILE:${name}_env>")
  add_dependencies(${name} ${name}_env ringstep-worker)
endforeach()

function(ringstep_engine_test name)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE scripted obedient ringstep_internals GTest::gtest_main)
  ringstep_as_one_file(${name})
  gtest_discover_tests(${name})
endfunction()

# The tests that use threads are a program of their own, which ThreadSanitizer builds too.
file(GLOB threaded CONFIGURE_DEPENDS api/dispatcher_test.cpp transport/*_test.cpp
     worker/policy_test.cpp)
file(GLOB others CONFIGURE_DEPENDS */*_test.cpp)
list(REMOVE_ITEM others ${threaded})
if(WIN32)
  list(FILTER others EXCLUDE REGEX "/worker_process_test.cpp$")  # It forks.
endif()
ringstep_engine_test(engine_threads_test ${threaded})
ringstep_engine_test(engine_test ${others})
add_dependencies(engine_test ringstep_envs)
