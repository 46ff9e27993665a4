add_subdirectory(tilewright-opt)
