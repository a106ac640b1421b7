# The headers and libraries of an installation. The worker program and the built-in envs install
# themselves, in lib/ringstep, where the libraries look for them.
install(DIRECTORY bindings/c/include/ engine/env/include/ DESTINATION include)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(ringstep-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT ringstep NAMESPACE ringstep:: FILE ringstep-targets.cmake
        DESTINATION lib/cmake/ringstep)
install(FILES cmake/ringstep-config.cmake "${PROJECT_BINARY_DIR}/ringstep-config-version.cmake"
        DESTINATION lib/cmake/ringstep)

foreach(name c engine env shm)
  set_target_properties(ringstep_${name} PROPERTIES EXPORT_NAME ${name})
endforeach()

if(SKBUILD)
  # A wheel cannot hold a link, so it has the library only under its soname. It has no C++ API.
  install(TARGETS ringstep_c ringstep_env EXPORT ringstep LIBRARY DESTINATION lib NAMELINK_SKIP
          RUNTIME DESTINATION lib ARCHIVE DESTINATION lib)
  return()
endif()

install(DIRECTORY engine/include/ DESTINATION include)
install(TARGETS ringstep_c ringstep_engine ringstep_env ringstep_shm EXPORT ringstep
        LIBRARY DESTINATION lib ARCHIVE DESTINATION lib)

# The engine is static, so a program that links it may lie anywhere. Our own programs find the
# worker program beside them, and are kept free of the build's path.
target_compile_definitions(ringstep_engine INTERFACE
  $<INSTALL_INTERFACE:RINGSTEP_DEFAULT_RUNTIME_DIR="$<INSTALL_PREFIX>/lib/ringstep">)
if(NOT PROJECT_IS_TOP_LEVEL)
  target_compile_definitions(ringstep_engine INTERFACE
    $<BUILD_INTERFACE:RINGSTEP_DEFAULT_RUNTIME_DIR="${RINGSTEP_RUNTIME_DIR}">)
endif()

configure_file(cmake/ringstep.pc.in ringstep.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/ringstep.pc" DESTINATION lib/pkgconfig)
