# A fused multiply-add rounds differently, and episodes must not depend on the processor.
if(MSVC)
  add_compile_options(/fp:precise)
  link_libraries(ringstep_boost)  # for 128-bit integers
else()
  add_compile_options(-ffp-contract=off -ffunction-sections)
endif()
if(MINGW)
  # GCC would join the two into MinGW's own sincos, which is wrong for large angles.
  set(ringstep_math_flags -fno-builtin-sin -fno-builtin-cos CACHE INTERNAL "")
  add_compile_options(${ringstep_math_flags})
endif()
include_directories(.)
link_libraries(ringstep::env)

add_library(ringstep_envs_common STATIC common/random.cpp common/values.cpp)
add_library(ringstep_envs_classic OBJECT classic/entry.cpp classic/group.cpp)

# The kernels of all classic envs share one file, so that Eigen is parsed once per instruction set.
# They are optimized in every build type: that inlines all they use, leaving no shared symbols.
function(ringstep_kernels isa)
  add_library(ringstep_kernels_${isa} OBJECT classic/kernels.cpp)
  target_link_libraries(ringstep_kernels_${isa} PRIVATE ringstep_eigen)
  target_compile_definitions(ringstep_kernels_${isa} PRIVATE RINGSTEP_ISA=${isa} Eigen=eigen_${isa})
  target_compile_options(ringstep_kernels_${isa} PRIVATE "$<$<NOT:$<BOOL:${MSVC}>>:-O3;-g1>" ${ARGN})
  if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
    # Checking each inlined temporary takes minutes to compile. Accesses to arrays stay checked.
    target_compile_options(ringstep_kernels_${isa} PRIVATE
      -O2 -fno-sanitize=undefined -fno-sanitize-address-use-after-scope)
  endif()
  target_sources(ringstep_envs_classic INTERFACE $<TARGET_OBJECTS:ringstep_kernels_${isa}>)
endfunction()

ringstep_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$" AND NOT MSVC)
  # On Windows GCC aligns the stack to 16 bytes only, and would still use moves that need 32.
  ringstep_kernels(avx2 -mavx2 $<$<AND:$<BOOL:${MINGW}>,$<CXX_COMPILER_ID:GNU>>:-Wa$<COMMA>-muse-unaligned-vector-move>)
  target_compile_definitions(ringstep_envs_classic PUBLIC RINGSTEP_HAS_AVX2_KERNELS)
endif()

add_custom_target(ringstep_envs)

# The plug-in <id>.so or <id>.dll, from one source file and the libraries that follow it.
function(ringstep_builtin_env id source)
  set(target ringstep_env_${id})
  add_library(${target} MODULE ${source})
  target_link_libraries(${target} PRIVATE ${ARGN} ringstep_envs_common)
  if(NOT APPLE AND NOT MSVC)
    target_link_options(${target} PRIVATE LINKER:--gc-sections)
  endif()
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME ${id} LIBRARY_OUTPUT_DIRECTORY "${RINGSTEP_RUNTIME_DIR}")
  install(TARGETS ${target} LIBRARY DESTINATION lib/ringstep)
  add_dependencies(ringstep_envs ${target})
endfunction()

ringstep_builtin_env(Probe-v0 probe.cpp)
ringstep_builtin_env(Quadrotor-v0 quadrotor.cpp ringstep_eigen)
ringstep_builtin_env(Acrobot-v1 classic/acrobot.cpp ringstep_envs_classic)
ringstep_builtin_env(CartPole-v1 classic/cartpole.cpp ringstep_envs_classic)
ringstep_builtin_env(MountainCar-v0 classic/mountain_car.cpp ringstep_envs_classic)
ringstep_builtin_env(MountainCarContinuous-v0 classic/mountain_car_continuous.cpp
                     ringstep_envs_classic)
ringstep_builtin_env(Pendulum-v1 classic/pendulum.cpp ringstep_envs_classic)

add_library(ringstep_envs_mujoco STATIC mujoco/locomotion.cpp mujoco/physics.cpp)
ringstep_builtin_env(Ant-v5 mujoco/ant.cpp ringstep_envs_mujoco)
ringstep_builtin_env(HalfCheetah-v5 mujoco/half_cheetah.cpp ringstep_envs_mujoco)
ringstep_builtin_env(Hopper-v5 mujoco/hopper.cpp ringstep_envs_mujoco)
ringstep_builtin_env(Humanoid-v5 mujoco/humanoid.cpp ringstep_envs_mujoco)
ringstep_builtin_env(Walker2d-v5 mujoco/walker2d.cpp ringstep_envs_mujoco)
