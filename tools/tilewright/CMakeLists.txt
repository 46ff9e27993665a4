tilewright_add_tool(tilewright
  Arguments.cpp
  CBindings.cpp
  CheckCommand.cpp
  CompileCommand.cpp
  EmbedCommand.cpp
  Files.cpp
  GpuCall.cpp
  InspectCommand.cpp
  LaunchOptions.cpp
  Program.cpp
  Reference.cpp
  RunCommand.cpp
  Timing.cpp
  TuneCommand.cpp
  tilewright.cpp
  LINK TilewrightChecker TilewrightJit)
