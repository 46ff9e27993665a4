tilewright_add_library(TilewrightTransforms
  AllocateSmem.cpp
  AssignLayouts.cpp
  BufferLoads.cpp
  ChunkEpilogue.cpp
  Expand.cpp
  IssueMma.cpp
  NamedOps.cpp
  Pipeline.cpp
  Plan.cpp
  ReleaseSlots.cpp
  Rewrite.cpp
  RouteLoads.cpp
  RouteStores.cpp
  ScheduleGrid.cpp
  SpecializeWarps.cpp
  WindowBuilder.cpp
  LINK TilewrightAnalysis)
