tilewright_add_tool(tilewright-opt tilewright-opt.cpp LINK TilewrightInitAll)
