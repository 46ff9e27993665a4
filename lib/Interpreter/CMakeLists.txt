tilewright_add_library(TilewrightInterpreter
  Elementwise.cpp
  Evaluate.cpp
  Interpreter.cpp
  Tile.cpp
  LINK TilewrightIR TilewrightTensor)

# A run spends its time in these loops. Fusing a multiply with an add would make
# results depend on the host.
set_source_files_properties(Tile.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-ffp-contract=off"
  SKIP_PRECOMPILE_HEADERS ON)
