# If portable code defined one of these functions too, the linker could keep the AVX2 copy for both,
# and only a processor without AVX2 would show it.
execute_process(COMMAND "${NM}" --defined-only --extern-only "${OBJECT}"
                OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " [TW] _Z[^\n]+" functions "${symbols}")
if(NOT functions)
  message(FATAL_ERROR "${OBJECT} defines no functions")
endif()
list(FILTER functions EXCLUDE REGEX "avx2")
if(functions)
  message(FATAL_ERROR "AVX2 code outside its own namespaces: ${functions}")
endif()
