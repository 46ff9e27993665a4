# Finds MLIR 22 and defines tilewright_add_library.

find_package(MLIR 22.1 QUIET CONFIG
             HINTS /usr/lib/llvm-22/lib/cmake/mlir $ENV{CONDA_PREFIX}/lib/cmake/mlir)
if(NOT MLIR_FOUND)
  message(FATAL_ERROR "LLVM and MLIR 22 were not found. On Debian, run scripts/install-packages.sh.\n"
    "Elsewhere, install conda-forge's mlir=22, or set MLIR_DIR.")
endif()
find_package(ZLIB REQUIRED)
find_package(Threads REQUIRED)
find_library(TILEWRIGHT_ZSTD zstd REQUIRED)

# A wheel cannot count on a system's zstd. Not every system's archive suits a shared library.
find_library(TILEWRIGHT_ZSTD_ARCHIVE libzstd.a)
if(TILEWRIGHT_ZSTD_ARCHIVE)
  execute_process(
    COMMAND ${CMAKE_C_COMPILER} -shared -Wl,-u,ZSTD_compress2,--exclude-libs=ALL,-z,text
            ${TILEWRIGHT_ZSTD_ARCHIVE} -o ${PROJECT_BINARY_DIR}/CMakeFiles/zstd.so
    RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(status EQUAL 0)
    set(TILEWRIGHT_ZSTD ${TILEWRIGHT_ZSTD_ARCHIVE})
  endif()
endif()

# The packaged CMake targets all link the shared libLLVM. Naming the archives
# instead gives tools that run on a host without LLVM. The linker takes only the
# members that are used, so NVPTX is the only back end that goes in.
file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
list(FILTER archives EXCLUDE REGEX "Test|CAPI|TableGen|Tblgen|Fuzz")

set(BUILD_SHARED_LIBS OFF)
add_library(TilewrightMLIR INTERFACE)
target_include_directories(TilewrightMLIR SYSTEM INTERFACE
  ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/include)
target_include_directories(TilewrightMLIR INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(TilewrightMLIR INTERFACE
  LLVM_BUILD_STATIC TILEWRIGHT_VERSION="${PROJECT_VERSION}")
target_compile_options(TilewrightMLIR INTERFACE
  -Wall -Wextra -Wno-unused-parameter -Wno-deprecated-declarations -fno-exceptions -fvisibility=hidden
  # Nearly all compile time is spent inside LLVM's own, optimised, libraries.
  $<$<CONFIG:Release>:-O1>
  $<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>)
target_link_libraries(TilewrightMLIR INTERFACE
  -Wl,--start-group ${archives} -Wl,--end-group
  ZLIB::ZLIB ${TILEWRIGHT_ZSTD} Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(TilewrightMLIR INTERFACE
  -Wl,--gc-sections $<$<CXX_COMPILER_ID:Clang>:-fuse-ld=lld>
  # The sanitizers are archives too, and have to export their malloc.
  $<$<NOT:$<BOOL:${TILEWRIGHT_FUZZ}>>:LINKER:--exclude-libs=ALL>)

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  # CMake would also name the header's source, by a path that ccache leaves absolute.
  set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -Xclang -include-pch -Xclang <PCH_FILE>)
endif()

function(tilewright_precompile name)
  set(headers ${ARGN}
    <mlir/Dialect/Arith/IR/Arith.h>
    <mlir/Dialect/Func/IR/FuncOps.h>
    <mlir/Dialect/Math/IR/Math.h>
    <mlir/Dialect/SCF/IR/SCF.h>
    <mlir/IR/BuiltinOps.h>
    <mlir/IR/DialectImplementation.h>
    <mlir/IR/IRMapping.h>
    <mlir/Pass/PassManager.h>
    <mlir/Pass/Pass.h>
    <llvm/ADT/TypeSwitch.h>
    <llvm/Support/FormatVariadic.h>
    <llvm/Support/JSON.h>)
  add_library(${name} OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
  target_link_libraries(${name} PRIVATE TilewrightMLIR)
  target_precompile_headers(${name} PRIVATE ${headers})
  # A precompiled header holds absolute paths, so checkouts cannot share it. ccache hashes the
  # .sum file in its place, which says what it is made from.
  set_target_properties(${name} PROPERTIES CXX_COMPILER_LAUNCHER "")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/CMakeFiles/${name}.dir/cmake_pch.hxx.pch.sum
       CONTENT "${LLVM_PACKAGE_VERSION} ${LLVM_INCLUDE_DIRS} ${headers}")
endfunction()

# clang-tidy reads all of a precompiled header for each file, and NVVM is over half of one.
tilewright_precompile(TilewrightPrecompiled)
tilewright_precompile(TilewrightPrecompiledNvvm <mlir/Dialect/LLVMIR/NVVMDialect.h>)
set(TILEWRIGHT_NVVM_USERS TilewrightInitAll TilewrightLowering TilewrightPtx)

# tilewright_add_library(NAME [OBJECT] SOURCE... [LINK LIBRARY...])
function(tilewright_add_library name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_library(${name} ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC ${ARG_LINK} TilewrightMLIR)
  if(name IN_LIST TILEWRIGHT_NVVM_USERS)
    target_precompile_headers(${name} REUSE_FROM TilewrightPrecompiledNvvm)
  else()
    target_precompile_headers(${name} REUSE_FROM TilewrightPrecompiled)
  endif()
  add_dependencies(${name} TilewrightTableGen)
endfunction()
