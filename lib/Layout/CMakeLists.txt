tilewright_add_library(TilewrightLayout Division.cpp Layout.cpp)
