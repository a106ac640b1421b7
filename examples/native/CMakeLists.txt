# This directory also builds alone, against an installed ringstep.
cmake_minimum_required(VERSION 3.25)
project(ringstep_examples LANGUAGES C CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(ringstep 0.1 REQUIRED)
endif()

# Plug-ins: libcorridor.so and libspring.so.
add_library(corridor MODULE corridor.c)
add_library(spring MODULE spring.cpp)
target_compile_features(spring PRIVATE cxx_std_20)
target_link_libraries(corridor PRIVATE ringstep::env)
target_link_libraries(spring PRIVATE ringstep::env)

foreach(name caller half_cheetah thermostat)
  add_executable(example_${name} ${name}.c)
  target_link_libraries(example_${name} PRIVATE ringstep::c)
endforeach()

# The Python package does not have the C++ API.
if(TARGET ringstep::engine)
  if(PROJECT_IS_TOP_LEVEL)
    find_package(Eigen3 REQUIRED NO_MODULE)
    set(eigen Eigen3::Eigen)
  endif()
  add_executable(example_tour tour.cpp)
  target_link_libraries(example_tour PRIVATE ringstep::engine ${eigen})
endif()
