tilewright_add_tool(tilewright
  Arguments.cpp
  CBindings.cpp
  Call.cpp
  CheckCommand.cpp
  CompileCommand.cpp
  EmbedCommand.cpp
  Files.cpp
  InspectCommand.cpp
  Reference.cpp
  RunCommand.cpp
  Timing.cpp
  TuneCommand.cpp
  tilewright.cpp
  LINK TilewrightChecker TilewrightJit)
