tilewright_add_library(TilewrightSupport Locks.cpp ReplaceFile.cpp)
