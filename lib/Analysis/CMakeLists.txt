tilewright_add_library(TilewrightAnalysis Access.cpp Constraints.cpp Dependents.cpp Finished.cpp
  Indices.cpp InPlace.cpp Offsets.cpp Operands.cpp Registers.cpp Scenario.cpp LINK TilewrightIR)
