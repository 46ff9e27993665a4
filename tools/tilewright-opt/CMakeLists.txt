tilewright_add_tool(tilewright-opt tilewright-opt.cpp LINK TilewrightInitAll)
# linalg adds 5 MiB to the compiler's library. Merging identical functions takes 8 MiB off it.
target_link_options(tilewright-opt-code INTERFACE $<$<CXX_COMPILER_ID:Clang>:LINKER:--icf=all>)
