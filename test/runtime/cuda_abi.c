//===- cuda_abi.c - Print the driver's ABI as one header declares it ------===//
// Built once with -DHEADER='<cuda.h>' and once with the runtime's own header;
// the two must print the same. With cuda.h, declaring each function a second
// time also checks its signature. constants.inc shows each enumerator.

#include HEADER

#include <stddef.h>
#include <stdio.h>

#define CUDA_SYMBOL(name, ...) CUresult name(__VA_ARGS__);
#include "cuda_symbols.def"

#define SHOW(value) printf("%s = %zu\n", #value, (size_t)(value))
#define TYPE(type) (SHOW(sizeof(type)), SHOW(_Alignof(type)))
#define FIELD(type, field)                                                     \
  (SHOW(offsetof(type, field)), SHOW(sizeof(((type *)0)->field)))

int main(void) {
  TYPE(CUresult);
  TYPE(CUdevice);
  TYPE(CUjit_option);
  TYPE(CUtensorMap);
  TYPE(CUlaunchAttribute);
  FIELD(CUlaunchAttribute, id);
  FIELD(CUlaunchAttribute, value.clusterDim.x);
  FIELD(CUlaunchAttribute, value.clusterDim.y);
  FIELD(CUlaunchAttribute, value.clusterDim.z);
  FIELD(CUlaunchAttribute, value.programmaticStreamSerializationAllowed);
  TYPE(CUlaunchConfig);
  FIELD(CUlaunchConfig, gridDimX);
  FIELD(CUlaunchConfig, gridDimY);
  FIELD(CUlaunchConfig, gridDimZ);
  FIELD(CUlaunchConfig, blockDimX);
  FIELD(CUlaunchConfig, blockDimY);
  FIELD(CUlaunchConfig, blockDimZ);
  FIELD(CUlaunchConfig, sharedMemBytes);
  FIELD(CUlaunchConfig, hStream);
  FIELD(CUlaunchConfig, attrs);
  FIELD(CUlaunchConfig, numAttrs);
  TYPE(CUdeviceptr);
  TYPE(CUdevResource);
  FIELD(CUdevResource, sm.smCount);
  TYPE(CUmemPoolProps);
  FIELD(CUmemPoolProps, allocType);
  FIELD(CUmemPoolProps, location.type);
  FIELD(CUmemPoolProps, location.id);
#include "constants.inc"
  return 0;
}
