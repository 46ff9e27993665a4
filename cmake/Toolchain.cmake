# Prefers clang, lld and ccache: together they build MLIR code several times
# faster than the defaults. CC, CXX and cache variables still override them.

find_program(TILEWRIGHT_CLANG clang-22)
find_program(TILEWRIGHT_CLANGXX clang++-22)
if(TILEWRIGHT_CLANG AND TILEWRIGHT_CLANGXX
   AND NOT DEFINED CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  set(CMAKE_C_COMPILER ${TILEWRIGHT_CLANG} CACHE FILEPATH "")
  set(CMAKE_CXX_COMPILER ${TILEWRIGHT_CLANGXX} CACHE FILEPATH "")
endif()

find_program(TILEWRIGHT_CCACHE ccache)
if(TILEWRIGHT_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  # ccache ignores files that use a precompiled header unless told otherwise. The other two
  # settings let checkouts share objects, if each builds in a folder of the same name inside it.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
      CCACHE_BASEDIR=${CMAKE_CURRENT_SOURCE_DIR} CCACHE_PCH_EXTSUM=1
      ${TILEWRIGHT_CCACHE})
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "")
endif()
