# The Python package. In a full build it is importable from build/python. Configured alone, this
# builds the extension for another Python, against the library that TILEWRIGHT_COMPILER names.
cmake_minimum_required(VERSION 3.20)
include(../runtime/cmake/Version.cmake)
project(TilewrightPython VERSION ${TILEWRIGHT_VERSION} LANGUAGES CXX)
cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH root)
set(package ${CMAKE_CURRENT_BINARY_DIR}/tilewright)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS Development.SABIModule)
if(NOT nanobind_DIR)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(nanobind CONFIG REQUIRED)
# DLPack 1.3 or later. Its makers publish the header in their package apache-tvm-ffi.
execute_process(COMMAND ${Python_EXECUTABLE} -c
  "from importlib.util import find_spec; print(find_spec('tvm_ffi').submodule_search_locations[0])"
  OUTPUT_VARIABLE tvm_ffi OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h HINTS ${tvm_ffi}/include REQUIRED)

nanobind_add_module(_native STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS
  native/Call.cpp native/DlPack.cpp native/Module.cpp native/PyTorch.cpp)
target_include_directories(_native PRIVATE ${root} ${root}/include ${root}/runtime/include)
target_include_directories(_native SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_compile_definitions(_native PRIVATE TILEWRIGHT_VERSION="${PROJECT_VERSION}")
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
if(NOT TARGET tilewright_compiler)
  target_link_libraries(_native PRIVATE ${TILEWRIGHT_COMPILER})
  set_target_properties(_native PROPERTIES
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/../../lib)
  return()
endif()
target_link_libraries(_native PRIVATE tilewright_compiler)

# A wheel's package is also an installed tree, with bin, include, lib and share.
if(SKBUILD)
  set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})
  install(TARGETS _native LIBRARY DESTINATION .)
  return()
endif()
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tilewright tilewright/*)
list(REMOVE_ITEM sources __pycache__)
file(MAKE_DIRECTORY ${package}/share/tilewright)
foreach(source ${sources})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tilewright/${source} ${package}/${source} SYMBOLIC)
endforeach()
file(CREATE_LINK ${root}/kernels ${package}/share/tilewright/kernels SYMBOLIC)
file(CREATE_LINK ../../bin ${package}/bin SYMBOLIC)
