tilewright_add_library(TilewrightGpu
  CudaDriver.cpp
  Gpu.cpp
  LINK TilewrightTarget TilewrightTensor)
