tilewright_add_library(TilewrightSource
  KernelSource.cpp
  Parameters.cpp
  Text.cpp
  LINK TilewrightIR TilewrightTensor)
