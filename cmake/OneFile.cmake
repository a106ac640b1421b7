# Compiles a target's sources as one translation unit. Reading headers is most of a compiler's work,
# so that takes half the time or less. The files' private names must therefore differ.
# Call it once the target has all its settings.
function(ringstep_as_one_file target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  # Never built: it gives editors the flags of each file.
  add_library(${target}_files OBJECT EXCLUDE_FROM_ALL)
  foreach(property SOURCES INCLUDE_DIRECTORIES COMPILE_DEFINITIONS LINK_LIBRARIES)
    get_target_property(value ${target} ${property})
    if(value)
      set_property(TARGET ${target}_files PROPERTY ${property} "${value}")
    endif()
  endforeach()
endfunction()
