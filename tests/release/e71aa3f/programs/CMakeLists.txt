cmake_minimum_required(VERSION 3.25)
project(released_programs LANGUAGES CXX)
find_package(ringstep 0.1 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

add_executable(every_name every_name.cpp)
target_link_libraries(every_name PRIVATE ringstep::engine ringstep::env ringstep::c Eigen3::Eigen)
