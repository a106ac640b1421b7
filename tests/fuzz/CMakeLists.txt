# tests/checks/fuzz.sh builds these with Clang. This target gives clang-tidy their flags.
add_library(ringstep_fuzzers OBJECT EXCLUDE_FROM_ALL
            header.cpp record.cpp snapshot.cpp spec.cpp value.cpp)
target_link_libraries(ringstep_fuzzers PRIVATE ringstep_internals ringstep_boost)
