find_program(TILEWRIGHT_TBLGEN mlir-tblgen REQUIRED HINTS ${LLVM_TOOLS_BINARY_DIR})
file(GLOB definitions CONFIGURE_DEPENDS *.td */*.td)
list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)

function(generate input output)
  set(path ${PROJECT_BINARY_DIR}/include/tilewright/${output})
  get_filename_component(folder ${path} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${path} DEPENDS ${definitions}
    COMMAND ${TILEWRIGHT_TBLGEN} ${ARGN} ${includes} -I${CMAKE_CURRENT_SOURCE_DIR}
            ${CMAKE_CURRENT_SOURCE_DIR}/${input} --write-if-changed -o ${path})
  set(generated ${generated} ${path} PARENT_SCOPE)
endfunction()

foreach(Name Tile Cta)
  string(TOLOWER ${Name} name)
  set(ops ${Name}/${Name}Ops.td)
  foreach(kind dialect op typedef attrdef enum)
    set(only -dialect=${name} -typedefs-dialect=${name} -attrdefs-dialect=${name})
    # Enums carry no dialect, so they are read from the file that defines them.
    set(input ${ops})
    if(kind STREQUAL enum)
      set(input ${Name}/${Name}Enums.td)
    endif()
    generate(${input} IR/${Name}.${kind}.h.inc -gen-${kind}-decls ${only})
    generate(${input} IR/${Name}.${kind}.cpp.inc -gen-${kind}-defs ${only})
  endforeach()
endforeach()

generate(Tile/TileInterfaces.td IR/Tile.interface.h.inc -gen-op-interface-decls)
generate(Tile/TileInterfaces.td IR/Tile.interface.cpp.inc -gen-op-interface-defs)
generate(Passes.td Transforms/Passes.h.inc -gen-pass-decls -name Tilewright)

add_custom_target(TilewrightTableGen DEPENDS ${generated})
