# With TILEWRIGHT_FUZZ each target is a fuzzer. Otherwise it runs the files that it is given.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_library(fuzz-replay OBJECT replay.c)
add_library(fuzz-mutator OBJECT Mutator.cpp sanitizers.c)
target_link_libraries(fuzz-mutator PRIVATE TilewrightMLIR)
target_compile_options(fuzz-mutator PRIVATE -fno-sanitize=all)

add_library(fuzz-module-code OBJECT module.c)
target_include_directories(fuzz-module-code PRIVATE ${PROJECT_SOURCE_DIR}/runtime/src)
target_link_libraries(fuzz-module-code tilewright_runtime_static tilewright_fake_driver ZLIB::ZLIB)
tilewright_add_library(fuzz-settings-code OBJECT Settings.cpp LINK TilewrightSource)
tilewright_add_library(fuzz-syntax-code OBJECT Syntax.cpp LINK TilewrightSource)
tilewright_add_library(fuzz-tensor-code OBJECT Tensor.cpp LINK TilewrightTensor)
tilewright_add_library(fuzz-tuning-code OBJECT Tuning.cpp LINK TilewrightTuning)

add_custom_target(fuzzers)
foreach(name module settings syntax tensor tuning)
  add_executable(fuzz-${name})
  add_dependencies(fuzzers fuzz-${name})
  target_link_libraries(fuzz-${name} PRIVATE fuzz-${name}-code
    "$<IF:$<BOOL:${TILEWRIGHT_FUZZ}>,fuzz-mutator,fuzz-replay>")
  target_link_options(fuzz-${name} PRIVATE $<$<BOOL:${TILEWRIGHT_FUZZ}>:-fsanitize=fuzzer>)
endforeach()
