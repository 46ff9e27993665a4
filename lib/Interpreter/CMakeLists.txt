tilewright_add_library(TilewrightInterpreter
  Dot.cpp
  Elementwise.cpp
  Environment.cpp
  Evaluate.cpp
  Interpreter.cpp
  Interval.cpp
  Packing.cpp
  PerElement.cpp
  Random.cpp
  Reduce.cpp
  Shadow.cpp
  Tally.cpp
  Tile.cpp
  View.cpp
  LINK TilewrightIR TilewrightTensor)

# A run spends its time in these loops. Fusing a multiply with an add would make
# results depend on the host.
set_source_files_properties(Dot.cpp Tile.cpp View.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-ffp-contract=off"
  SKIP_PRECOMPILE_HEADERS ON)
