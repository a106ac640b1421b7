file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_library(ringstep_c SHARED ${sources})
add_library(ringstep::c ALIAS ringstep_c)
target_include_directories(ringstep_c PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(ringstep_c PUBLIC ringstep_env PRIVATE ringstep_internals)
target_compile_definitions(ringstep_c PRIVATE RINGSTEP_VERSION="${PROJECT_VERSION}")
# Hidden visibility alone would still export the standard library's templates.
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_link_options(ringstep_c PRIVATE "LINKER:--version-script=${exports}")
set_target_properties(ringstep_c PROPERTIES
  OUTPUT_NAME ringstep SOVERSION 1 LINK_DEPENDS "${exports}")
