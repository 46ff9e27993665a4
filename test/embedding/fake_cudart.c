// The calls of the CUDA runtime that examples/engine makes, on the driver's API
// alone. The real library needs private tables that the fake driver lacks.

#include <cuda.h>
#include <cuda_runtime_api.h>

#define DRIVER(call) ((cudaError_t)(call))

const char *cudaGetErrorString(cudaError_t error) {
  const char *text = NULL;
  cuGetErrorString((CUresult)error, &text);
  return text ? text : "an unknown error";
}

/// The example's first call, so it enters the primary context.
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
  CUcontext context = NULL;
  CUresult result = cuInit(0);
  if (!result)
    result = cuDevicePrimaryCtxRetain(&context, 0);
  if (!result)
    result = cuCtxPushCurrent(context);
  return DRIVER(result ? result : cuStreamCreate(stream, flags));
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return DRIVER(cuStreamDestroy(stream));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return DRIVER(cuStreamSynchronize(stream));
}

cudaError_t cudaMalloc(void **made, size_t size) {
  return DRIVER(cuMemAlloc((CUdeviceptr *)made, size));
}

cudaError_t cudaFree(void *memory) {
  return DRIVER(cuMemFree((CUdeviceptr)memory));
}

cudaError_t cudaMemsetAsync(void *to, int byte, size_t size,
                            cudaStream_t stream) {
  return DRIVER(cuMemsetD8Async((CUdeviceptr)to, byte, size, stream));
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size,
                            enum cudaMemcpyKind kind, cudaStream_t stream) {
  CUresult result = cuStreamSynchronize(stream);
  if (result)
    return DRIVER(result);
  return DRIVER(kind == cudaMemcpyHostToDevice
                    ? cuMemcpyHtoD((CUdeviceptr)to, from, size)
                    : cuMemcpyDtoH(to, (CUdeviceptr)from, size));
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream,
                                   enum cudaStreamCaptureMode mode) {
  return DRIVER(cuStreamBeginCapture(stream, (CUstreamCaptureMode)mode));
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
  return DRIVER(cuStreamEndCapture(stream, graph));
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *ready, cudaGraph_t graph,
                                 unsigned long long flags) {
  return DRIVER(cuGraphInstantiateWithFlags(ready, graph, flags));
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t stream) {
  return DRIVER(cuGraphLaunch(ready, stream));
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return DRIVER(cuGraphDestroy(graph));
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t ready) {
  return DRIVER(cuGraphExecDestroy(ready));
}
