tilewright_add_tool(tilewright-lsp tilewright-lsp.cpp LINK TilewrightIR)
