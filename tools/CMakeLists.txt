add_subdirectory(tilewright)
add_subdirectory(tilewright-opt)
