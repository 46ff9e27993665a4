# Builds and installs what other MLIR projects use, as the component `mlir`.
#
# The compiler's library holds a hidden MLIR. These hold the same objects and no MLIR, and link the
# shared one: its TypeIDs are addresses, so code that shares IR has to share one copy.

include(CMakePackageConfigHelpers)

# tilewright_add_archive(NAME LIBRARY...), with "Tilewright" left off each library's name
function(tilewright_add_archive name)
  set(target tilewright_${name})
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_OBJECTS:Tilewright\\0>" OUTPUT_VARIABLE objects)
  add_library(${target} STATIC ${objects})
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name} ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  install(TARGETS ${target} EXPORT TilewrightMLIRTargets COMPONENT mlir
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endfunction()

tilewright_add_archive(dialect
  Analysis Conversion IR InitAll Layout Lowering Policy Support Target Transforms)
target_compile_features(tilewright_dialect INTERFACE cxx_std_17)
target_link_libraries(tilewright_dialect INTERFACE MLIR LLVM tilewright_runtime_static)
tilewright_add_archive(driver Checker Compile Interpreter Ptx Source Tensor Tuning)
target_link_libraries(tilewright_driver INTERFACE tilewright_dialect)

add_subdirectory(tools/plugin)
install(TARGETS TilewrightPlugin DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT mlir)

set(headers Analysis Conversion IR Layout Lowering Source Target Transforms)
list(TRANSFORM headers PREPEND include/tilewright/)
set(to DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/tilewright)
install(DIRECTORY ${headers} ${to} COMPONENT mlir)
install(FILES include/tilewright/InitAll.h ${to} COMPONENT mlir)
install(FILES include/tilewright/Driver/Compile.h include/tilewright/Driver/TuningFile.h
        ${to}/Driver COMPONENT mlir)
install(DIRECTORY ${PROJECT_BINARY_DIR}/include/tilewright/ ${to} COMPONENT mlir
        FILES_MATCHING PATTERN *.h.inc)
install(DIRECTORY dialect/ ${to}/dialect COMPONENT mlir FILES_MATCHING PATTERN *.td)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Tilewright)
configure_package_config_file(cmake/TilewrightMLIR.cmake.in TilewrightMLIR.cmake
  INSTALL_DESTINATION ${package} PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR
  NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
install(FILES ${PROJECT_BINARY_DIR}/TilewrightMLIR.cmake DESTINATION ${package} COMPONENT mlir)
install(EXPORT TilewrightMLIRTargets NAMESPACE Tilewright:: DESTINATION ${package} COMPONENT mlir)
