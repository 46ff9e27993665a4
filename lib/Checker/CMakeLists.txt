tilewright_add_library(TilewrightChecker
  Accesses.cpp
  Checker.cpp
  Cluster.cpp
  History.cpp
  Reductions.cpp
  Rings.cpp
  Team.cpp
  Validate.cpp
  LINK TilewrightAnalysis TilewrightInterpreter)
