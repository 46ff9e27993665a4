# The whole compiler, with the tools' code and LLVM, is one library.
add_library(tilewright_compiler SHARED arc4random.c)
target_link_libraries(tilewright_compiler PRIVATE TilewrightJit)
target_include_directories(tilewright_compiler INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/runtime/include)
# The cache of compiled kernels tells compilers apart by their build IDs.
target_link_options(tilewright_compiler PRIVATE
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map -Wl,--build-id -Wl,--no-undefined)
# Merging identical functions takes 8 MiB off it.
target_link_options(tilewright_compiler PRIVATE $<$<CXX_COMPILER_ID:Clang>:LINKER:--icf=all>)
set_target_properties(tilewright_compiler PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# tilewright_add_tool(NAME SOURCE... [LINK LIBRARY...])
function(tilewright_add_tool name)
  tilewright_add_library(${name}-code OBJECT ${ARGN})
  target_link_libraries(tilewright_compiler PRIVATE ${name}-code)
  add_executable(${name} ${PROJECT_SOURCE_DIR}/tools/main.c)
  string(REPLACE "-" "_" function ${name}_main)
  target_compile_definitions(${name} PRIVATE TOOL_MAIN=${function})
  target_link_libraries(${name} PRIVATE tilewright_compiler)
endfunction()

add_subdirectory(tilewright)
add_subdirectory(tilewright-opt)
add_subdirectory(tilewright-lsp)
