# Apart, so that its fuzzer needs none of the passes.
tilewright_add_library(TilewrightTuning TuningFile.cpp LINK TilewrightSource TilewrightSupport
  TilewrightTarget)
target_include_directories(TilewrightTuning PUBLIC ${PROJECT_SOURCE_DIR})

tilewright_add_library(TilewrightCompile
  Build.cpp
  Choices.cpp Problems.cpp
  Cliffs.cpp
  Compile.cpp
  Explain.cpp
  Pending.cpp
  WriteModule.cpp
  LINK TilewrightChecker TilewrightLowering TilewrightPtx TilewrightSource
       TilewrightTransforms TilewrightTuning tilewright_runtime_static)
