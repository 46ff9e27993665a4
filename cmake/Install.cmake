# Installs the tools and the kernels beside the runtime, as the component `compiler`.

install(TARGETS tilewright EXPORT TilewrightCompiler COMPONENT compiler)
install(TARGETS tilewright_compiler tilewright-lsp tilewright-opt COMPONENT compiler)
install(EXPORT TilewrightCompiler NAMESPACE Tilewright::
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/Tilewright COMPONENT compiler)
install(DIRECTORY kernels DESTINATION ${CMAKE_INSTALL_DATADIR}/tilewright COMPONENT compiler)
