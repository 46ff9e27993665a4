tilewright_add_library(TilewrightGpu
  Gpu.cpp
  GpuScope.cpp
  LINK TilewrightSupport TilewrightTarget TilewrightTensor tilewright_runtime_static)
# The table of the driver's symbols is the runtime's.
target_include_directories(TilewrightGpu PUBLIC ${PROJECT_SOURCE_DIR})
