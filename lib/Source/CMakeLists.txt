tilewright_add_library(TilewrightSource
  KernelSource.cpp
  Parameters.cpp
  Screen.cpp
  Text.cpp
  LINK TilewrightIR TilewrightTensor)
