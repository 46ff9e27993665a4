# Installs the libraries, their header and the package files, as the component `runtime`.
# Nothing installed names its prefix, so the tree can be moved.

include(CMakePackageConfigHelpers)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Tilewright)
set(here ${CMAKE_CURRENT_BINARY_DIR})

install(TARGETS tilewright_runtime tilewright_runtime_static EXPORT TilewrightRuntime
        COMPONENT runtime INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} COMPONENT runtime)
install(EXPORT TilewrightRuntime NAMESPACE Tilewright:: DESTINATION ${package} COMPONENT runtime)

configure_package_config_file(cmake/TilewrightConfig.cmake.in ${here}/TilewrightConfig.cmake
  INSTALL_DESTINATION ${package} PATH_VARS CMAKE_INSTALL_DATADIR NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(${here}/TilewrightConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion)
install(FILES ${here}/TilewrightConfig.cmake ${here}/TilewrightConfigVersion.cmake
              cmake/TilewrightAddKernel.cmake
        DESTINATION ${package} COMPONENT runtime)

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/tilewright.pc.in ${here}/tilewright.pc @ONLY)
install(FILES ${here}/tilewright.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT runtime)
