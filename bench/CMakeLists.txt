tilewright_add_library(fit-rates-code OBJECT FitRates.cpp LINK TilewrightCompile)
add_executable(fit-rates)
target_link_libraries(fit-rates PRIVATE fit-rates-code)
set_target_properties(fit-rates PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
