add_subdirectory(env)

file(GLOB sources CONFIGURE_DEPENDS src/*/*.cpp)
list(FILTER sources EXCLUDE REGEX "/main.cpp$")
add_library(ringstep_engine STATIC ${sources})
add_library(ringstep::engine ALIAS ringstep_engine)
target_compile_features(ringstep_engine PUBLIC cxx_std_20)
target_include_directories(ringstep_engine PRIVATE src PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(ringstep_engine
  PUBLIC ringstep_env Threads::Threads $<BUILD_INTERFACE:ringstep_eigen>
  PRIVATE ringstep_shm $<BUILD_INTERFACE:ringstep_concurrentqueue>
          $<BUILD_INTERFACE:ringstep_boost>)

# The engine with its private headers, for the bindings, tests and benchmarks.
add_library(ringstep_internals INTERFACE)
target_include_directories(ringstep_internals INTERFACE src)
target_link_libraries(ringstep_internals INTERFACE ringstep_engine ringstep_shm)

# A step passes through many small functions. GCC's default limit leaves them as calls, which costs
# a tenth of the quickest round trip.
target_compile_options(ringstep_engine PRIVATE
  $<$<CXX_COMPILER_ID:GNU>:--param=max-inline-insns-auto=120>
  $<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=100>)
ringstep_as_one_file(ringstep_engine)

add_executable(ringstep-worker src/plugin/main.cpp)
target_link_libraries(ringstep-worker PRIVATE ringstep_internals)
set_target_properties(ringstep-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${RINGSTEP_RUNTIME_DIR}")
install(TARGETS ringstep-worker RUNTIME DESTINATION lib/ringstep)
