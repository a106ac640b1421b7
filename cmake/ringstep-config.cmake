# find_package(ringstep) gives ringstep::c (the C API), ringstep::engine (the C++ API) and
# ringstep::env (the headers that a plug-in needs). The Python package has no ringstep::engine.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/ringstep-targets.cmake")
