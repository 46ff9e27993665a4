cmake_minimum_required(VERSION 3.20)
include(cmake/Toolchain.cmake)
project(Tilewright VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_subdirectory(runtime)

include(cmake/MLIR.cmake)
add_subdirectory(dialect)
add_subdirectory(lib)
add_subdirectory(tools)
add_subdirectory(test)
