# Builds alone (cmake -S runtime) or as part of Tilewright. Needs only a C compiler.
cmake_minimum_required(VERSION 3.20)
include(cmake/Version.cmake)
project(TilewrightRuntime VERSION ${TILEWRIGHT_VERSION} LANGUAGES C)
include(GNUInstallDirs)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
add_compile_definitions(_POSIX_C_SOURCE=200809L)
add_compile_options(-Wall -Wextra -Wshadow)
find_package(Threads REQUIRED)

add_library(tilewright_runtime_objects OBJECT
  src/arena.c
  src/arguments.c
  src/context.c
  src/cost.c
  src/driver.c
  src/dtype.c
  src/error.c
  src/expr.c
  src/fields.c
  src/json.c
  src/kernel.c
  src/launch.c
  src/manifest.c
  src/module.c
  src/overlap.c
  src/select.c
  src/tensor_map.c
)
# Square roots are then single instructions, in any build type.
set_source_files_properties(src/cost.c PROPERTIES COMPILE_OPTIONS "-O2;-fno-math-errno")
target_include_directories(tilewright_runtime_objects PRIVATE include)
set_target_properties(tilewright_runtime_objects PROPERTIES
  C_VISIBILITY_PRESET hidden
  POSITION_INDEPENDENT_CODE ON
)

add_library(tilewright_runtime SHARED $<TARGET_OBJECTS:tilewright_runtime_objects>)
# Compiled again with every symbol hidden. Two libraries that each hold a copy would otherwise
# export it, and one would call into the other's.
get_target_property(sources tilewright_runtime_objects SOURCES)
add_library(tilewright_runtime_static STATIC ${sources})
target_compile_definitions(tilewright_runtime_static PRIVATE TW_API=)
set_target_properties(tilewright_runtime_static PROPERTIES
  C_VISIBILITY_PRESET hidden
  POSITION_INDEPENDENT_CODE ON
)
foreach(library tilewright_runtime tilewright_runtime_static)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${library} PROPERTIES
    ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib
  )
endforeach()
# The C interface only grows, so the library keeps its name.
set_target_properties(tilewright_runtime PROPERTIES
  EXPORT_NAME runtime VERSION ${PROJECT_VERSION} SOVERSION 0)
set_target_properties(tilewright_runtime_static PROPERTIES EXPORT_NAME runtime_static)
include(cmake/Install.cmake)

if(NOT SKBUILD AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/../test/runtime/CMakeLists.txt)
  add_subdirectory(../test/runtime fake-driver)
endif()
