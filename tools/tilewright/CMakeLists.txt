tilewright_add_tool(tilewright
  Arguments.cpp
  Dimensions.cpp
  Files.cpp
  InspectCommand.cpp
  Program.cpp
  RunCommand.cpp
  Timing.cpp
  tilewright.cpp
  LINK TilewrightInterpreter TilewrightSource
       tilewright_runtime_static)
