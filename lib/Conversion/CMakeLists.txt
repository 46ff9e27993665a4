tilewright_add_library(TilewrightConversion
  Fusion.cpp
  KernelText.cpp
  LinalgToTile.cpp
  LoopNest.cpp
  Names.cpp
  ReadLinalg.cpp
  Tiling.cpp
  WriteKernel.cpp
  LINK TilewrightIR TilewrightSupport)
