cmake_minimum_required(VERSION 3.25)
project(released_programs LANGUAGES CXX)
find_package(ringstep 0.1 REQUIRED)

add_executable(new_names new_names.cpp)
target_link_libraries(new_names PRIVATE ringstep::engine ringstep::env ringstep::c)
