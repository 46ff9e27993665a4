tilewright_add_library(TilewrightTensor
  ElementType.cpp
  HostTensor.cpp
  Npy.cpp
  RawData.cpp
  Safetensors.cpp)
