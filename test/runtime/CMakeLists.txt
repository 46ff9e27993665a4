# The fake driver has a folder of its own, so that no search path for the
# runtime can find it by accident.
add_library(tilewright_fake_driver SHARED fake_driver.c fake_memory.c fake_streams.c)
target_include_directories(tilewright_fake_driver PRIVATE ../../runtime/src)
target_link_libraries(tilewright_fake_driver PRIVATE Threads::Threads)
set_target_properties(tilewright_fake_driver PROPERTIES
  OUTPUT_NAME cuda
  SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/fake-driver
)
