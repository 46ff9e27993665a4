tilewright_add_library(TilewrightIR
  Kernel.cpp
  Schedule.cpp
  SizeSyntax.cpp
  TileDialect.cpp
  TileOps.cpp)
