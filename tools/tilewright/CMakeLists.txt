tilewright_add_tool(tilewright
  Arguments.cpp
  CBindings.cpp
  Check.cpp
  CompileCommand.cpp
  Dimensions.cpp
  EmbedCommand.cpp
  Facts.cpp
  Files.cpp
  Gpu.cpp
  GpuLaunch.cpp
  InspectCommand.cpp
  Program.cpp
  RunCommand.cpp
  Timing.cpp
  tilewright.cpp
  LINK TilewrightCompile TilewrightInterpreter TilewrightSource
       tilewright_runtime_static)
