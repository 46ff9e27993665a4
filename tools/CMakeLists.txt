add_subdirectory(tilewright)
add_subdirectory(tilewright-opt)
add_subdirectory(tilewright-lsp)
