tilewright_add_tool(tilewright
  Arguments.cpp
  CBindings.cpp
  CheckCommand.cpp
  CompileCommand.cpp
  Dimensions.cpp
  EmbedCommand.cpp
  Files.cpp
  GpuLaunch.cpp
  InspectCommand.cpp
  LaunchOptions.cpp
  Program.cpp
  Reference.cpp
  RunCommand.cpp
  Timing.cpp
  TuneCommand.cpp
  tilewright.cpp
  LINK TilewrightChecker TilewrightJit)
