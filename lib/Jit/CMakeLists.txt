# Objects, since the compiler's library exports from these, and hides what archives hold.
tilewright_add_library(TilewrightJit OBJECT
  Arguments.cpp
  Cache.cpp
  Facade.cpp
  Facts.cpp
  Kernel.cpp
  Launch.cpp
  Module.cpp
  Testbed.cpp
  Tune.cpp
  LINK TilewrightCompile TilewrightGpu TilewrightInterpreter TilewrightSource
       tilewright_runtime_static)
