# Another system's compiler must not see /usr/include. It gets the libraries that are only headers
# through the links that tools.sh makes, and GoogleTest as Debian's source.
cmake_path(SET tools NORMALIZE "${CMAKE_CURRENT_LIST_DIR}/../../build-tools")
foreach(name boost eigen concurrentqueue)
  set(RINGSTEP_${name}_INCLUDE_DIR "${tools}/headers" CACHE PATH "")
endforeach()
set(CMAKE_DISABLE_FIND_PACKAGE_GTest ON)
set(FETCHCONTENT_SOURCE_DIR_RINGSTEP_GTEST /usr/src/googletest CACHE PATH "")
