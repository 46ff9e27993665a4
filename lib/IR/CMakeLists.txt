tilewright_add_library(TilewrightIR
  CtaDialect.cpp
  CtaOps.cpp
  Kernel.cpp
  Schedule.cpp
  SizeSyntax.cpp
  TileDialect.cpp
  TileOps.cpp
  LINK TilewrightLayout TilewrightTarget)
