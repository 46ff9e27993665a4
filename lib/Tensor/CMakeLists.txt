tilewright_add_library(TilewrightTensor
  Compare.cpp
  ElementType.cpp
  HostTensor.cpp
  Npy.cpp
  RawData.cpp
  Safetensors.cpp)
# The table of element types is the runtime's.
target_include_directories(TilewrightTensor PRIVATE ${PROJECT_SOURCE_DIR})
