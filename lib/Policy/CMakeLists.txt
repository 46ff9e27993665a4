tilewright_add_library(TilewrightPolicy BlockWork.cpp Cost.cpp Counts.cpp Defaults.cpp Dots.cpp
  MmaRegisters.cpp Overlap.cpp Paces.cpp RegisterBudget.cpp SharedMemory.cpp Space.cpp
  LINK TilewrightAnalysis tilewright_runtime_static)
# The cost model shares its formula with the runtime.
target_include_directories(TilewrightPolicy PUBLIC ${PROJECT_SOURCE_DIR})
