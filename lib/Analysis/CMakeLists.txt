tilewright_add_library(TilewrightAnalysis Access.cpp Constraints.cpp InPlace.cpp Offsets.cpp
  Operands.cpp Scenario.cpp LINK TilewrightIR)
