tilewright_add_library(TilewrightLowering
  Builder.cpp
  ControlFlow.cpp
  Elementwise.cpp
  Emitter.cpp
  GlobalAccess.cpp
  LowerToNvvm.cpp
  Math.cpp
  Mma.cpp
  Reduce.cpp
  Rings.cpp
  SharedAccess.cpp
  Signature.cpp
  ThreadCopy.cpp
  TensorMap.cpp
  TileLoop.cpp
  Tma.cpp
  LINK TilewrightAnalysis)
