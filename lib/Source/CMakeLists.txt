tilewright_add_library(TilewrightSource
  Hazards.cpp
  KernelSource.cpp
  Kernels.cpp
  Origins.cpp
  Overrides.cpp
  Parameters.cpp
  Remedies.cpp
  Screen.cpp
  Settings.cpp
  Text.cpp
  Tokens.cpp
  LINK TilewrightIR TilewrightTensor)
