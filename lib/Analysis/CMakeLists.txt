tilewright_add_library(TilewrightAnalysis Access.cpp InPlace.cpp Offsets.cpp LINK TilewrightIR)
