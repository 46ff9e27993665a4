tilewright_add_library(TilewrightTensor
  Compare.cpp
  ElementType.cpp
  HostTensor.cpp
  Npy.cpp
  RawData.cpp
  Safetensors.cpp)
