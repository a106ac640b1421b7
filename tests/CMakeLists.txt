include(GoogleTest)
add_subdirectory(envs)
