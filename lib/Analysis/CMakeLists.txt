tilewright_add_library(TilewrightAnalysis Access.cpp Offsets.cpp LINK TilewrightIR)
