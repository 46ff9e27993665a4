tilewright_add_library(plugin-code OBJECT Plugin.cpp)
add_library(TilewrightPlugin MODULE $<TARGET_OBJECTS:plugin-code>)
target_link_libraries(TilewrightPlugin PRIVATE tilewright_dialect)
target_link_options(TilewrightPlugin PRIVATE
  LINKER:--gc-sections,--no-undefined $<$<CXX_COMPILER_ID:Clang>:-fuse-ld=lld>)
set_target_properties(TilewrightPlugin PROPERTIES PREFIX "")
