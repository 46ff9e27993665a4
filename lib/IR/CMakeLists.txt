tilewright_add_library(TilewrightIR
  Calls.cpp
  CtaDialect.cpp
  CtaMmaOps.cpp
  CtaOps.cpp
  CtaState.cpp
  Kernel.cpp
  KernelQueries.cpp
  KernelRules.cpp
  OffsetSyntax.cpp
  Schedule.cpp
  SizeSyntax.cpp
  TileAccessOps.cpp
  TileComputeOps.cpp
  TileDialect.cpp
  TilePerElementOps.cpp
  TileOps.cpp
  LINK TilewrightLayout TilewrightTarget)
