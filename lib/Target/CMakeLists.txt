tilewright_add_library(TilewrightTarget Target.cpp)
tilewright_add_library(TilewrightPtx Assemble.cpp EmitPtx.cpp PtxasFaults.cpp FindPtxas.cpp PtxVersion.cpp
  LINK TilewrightSupport TilewrightTarget)
