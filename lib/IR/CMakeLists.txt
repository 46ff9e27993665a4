tilewright_add_library(TilewrightIR
  CtaDialect.cpp
  CtaOps.cpp
  Kernel.cpp
  KernelRules.cpp
  Schedule.cpp
  SizeSyntax.cpp
  TileAccessOps.cpp
  TileComputeOps.cpp
  TileDialect.cpp
  TileOps.cpp
  LINK TilewrightLayout TilewrightTarget)
