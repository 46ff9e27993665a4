# The application also builds in this tree, so that the linters see it.
include(${PROJECT_SOURCE_DIR}/runtime/cmake/TilewrightAddKernel.cmake)
add_executable(Tilewright::tilewright ALIAS tilewright)
add_library(Tilewright::runtime_static ALIAS tilewright_runtime_static)

add_executable(example-app app/main.c)
target_link_libraries(example-app PRIVATE ${CMAKE_DL_LIBS})
tilewright_add_kernel(example-app ${PROJECT_SOURCE_DIR}/kernels/int_matmul.mlir VARIANTS 1)

# A test builds this against an installed tree. Here it only gives clang-tidy its flags.
tilewright_add_library(example-relu OBJECT EXCLUDE_FROM_ALL mlir/relu-compile.cpp)
