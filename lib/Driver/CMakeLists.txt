tilewright_add_library(TilewrightCompile
  Compile.cpp
  Explain.cpp
  WriteModule.cpp
  LINK TilewrightLowering TilewrightPtx TilewrightTransforms)
