include(GoogleTest)
add_subdirectory(envs)
add_subdirectory(engine)
add_subdirectory(dispatcher)
