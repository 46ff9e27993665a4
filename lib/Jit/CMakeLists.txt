# Objects, since the compiler's library exports from these, and hides what archives hold.
tilewright_add_library(TilewrightJit OBJECT
  Arguments.cpp
  Background.cpp
  Bytecode.cpp
  Cache.cpp
  Facade.cpp
  Facts.cpp
  Kernel.cpp
  Launch.cpp
  Module.cpp
  Outline.cpp
  Testbed.cpp
  Tune.cpp
  LINK TilewrightCompile TilewrightGpu TilewrightInterpreter TilewrightSource
       tilewright_runtime_static)

file(RELATIVE_PATH lib_to_bin ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
set_source_files_properties(Bytecode.cpp PROPERTIES
  COMPILE_DEFINITIONS TILEWRIGHT_LIB_TO_BIN="${lib_to_bin}")
