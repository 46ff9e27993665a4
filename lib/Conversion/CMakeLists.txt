tilewright_add_library(TilewrightConversion
  Formula.cpp
  LinalgToTile.cpp
  ReadLinalg.cpp
  Tiling.cpp
  WriteKernel.cpp
  LINK TilewrightIR TilewrightSupport)
