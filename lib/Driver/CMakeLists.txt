# Apart, so that its fuzzer needs none of the passes.
tilewright_add_library(TilewrightTuning TuningFile.cpp LINK TilewrightSource TilewrightSupport
  TilewrightTarget)
# The cost model shares its formula with the runtime.
target_include_directories(TilewrightTuning PUBLIC ${PROJECT_SOURCE_DIR})

tilewright_add_library(TilewrightCompile
  Build.cpp
  Choices.cpp
  Compile.cpp
  Cost.cpp
  Explain.cpp
  WriteModule.cpp
  LINK TilewrightLowering TilewrightPtx TilewrightSource TilewrightTransforms
       TilewrightTuning tilewright_runtime_static)
