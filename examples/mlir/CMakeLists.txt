# A compiler with a pass of its own, and Tilewright as its back end:
#   cmake -S examples/mlir -B build/relu -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build/relu
cmake_minimum_required(VERSION 3.20)
# LLVM's package needs C too.
project(Relu LANGUAGES C CXX)

find_package(Tilewright 0.2 REQUIRED COMPONENTS mlir)

add_executable(relu-compile relu-compile.cpp)
target_link_libraries(relu-compile PRIVATE Tilewright::driver)
