file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_library(ringstep_c SHARED ${sources})
add_library(ringstep::c ALIAS ringstep_c)
target_include_directories(ringstep_c PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(ringstep_c PUBLIC ringstep_env PRIVATE ringstep_internals)
target_compile_definitions(ringstep_c PRIVATE RINGSTEP_VERSION="${PROJECT_VERSION}")
set_target_properties(ringstep_c PROPERTIES OUTPUT_NAME ringstep SOVERSION 1)
if(WIN32)
  # ringstep.dll and ringstep.lib, whichever compiler made them.
  set_target_properties(ringstep_c PROPERTIES PREFIX "" IMPORT_PREFIX "" IMPORT_SUFFIX .lib)
  # The programs in bin/ need it beside them, and the Python package has it in lib/.
  add_custom_command(TARGET ringstep_c POST_BUILD COMMAND "${CMAKE_COMMAND}" -E copy
    $<TARGET_FILE:ringstep_c> $<TARGET_LINKER_FILE:ringstep_c> "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
elseif(NOT APPLE)
  # Hidden visibility alone would still export the standard library's templates.
  set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
  target_link_options(ringstep_c PRIVATE "LINKER:--version-script=${exports}")
  set_target_properties(ringstep_c PROPERTIES LINK_DEPENDS "${exports}")
endif()
ringstep_as_one_file(ringstep_c)
