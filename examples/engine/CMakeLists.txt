# One layer of a Llama with 4-bit weights, on the CUDA runtime API. It needs the toolkit, but no nvcc:
#   cmake -S examples/engine -B build/engine -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build/engine
cmake_minimum_required(VERSION 3.20)
project(Engine LANGUAGES CXX)

set(HEAD_WIDTH 128 CACHE STRING "The model's head_dim")
set(GPU sm_90a CACHE STRING "The targets to compile for")

find_package(Tilewright 0.2 REQUIRED COMPONENTS compiler)
find_package(CUDAToolkit REQUIRED)

add_executable(engine main.cpp)
target_compile_features(engine PRIVATE cxx_std_20)
target_compile_definitions(engine PRIVATE HEAD_WIDTH=${HEAD_WIDTH})
target_link_libraries(engine PRIVATE CUDA::cudart)

function(add_kernel file)
  tilewright_add_kernel(engine ${file} GPU ${GPU} ${ARGN})
endfunction()

set(shipped ${Tilewright_KERNELS_DIR})
add_kernel(${shipped}/rms_norm.mlir DEFINES HAS_RESIDUAL=true)
add_kernel(${shipped}/w4a16_linear.mlir SIZES M=1:1 VARIANTS 3 DEFINES GROUP=128)
add_kernel(${shipped}/rope.mlir DEFINES ROTARY=${HEAD_WIDTH})
foreach(kernel forward finish_forward)
  add_kernel(${shipped}/flash_attention.mlir KERNEL ${kernel} NAME attention_${kernel}
             DEFINES D=${HEAD_WIDTH} BM=16 PARTS=true)
endforeach()
add_kernel(glue.mlir KERNEL append)
add_kernel(glue.mlir KERNEL swiglu)
