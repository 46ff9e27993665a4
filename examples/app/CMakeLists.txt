# An application with a kernel inside it. It needs no CUDA toolkit to build, and only a driver to run:
#   cmake -S examples/app -B build/app -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build/app
cmake_minimum_required(VERSION 3.20)
project(App LANGUAGES C)

find_package(Tilewright 0.2 REQUIRED COMPONENTS compiler)

add_executable(app main.c)
target_link_libraries(app PRIVATE ${CMAKE_DL_LIBS})
tilewright_add_kernel(app ${Tilewright_KERNELS_DIR}/int_matmul.mlir DEFINES BN=256)
