//===- fake_streams.c - The fake driver's streams, events and graphs ------===//
// They hold no work, and a graph runs nothing.

#include "fake_driver.h"

#include <stdlib.h>

/// Tests set these. While the first is set, no event is reached. The second is
/// a stream that is being captured, into a graph that fake_drop_graph ends.
int fake_busy;
CUstream fake_capturing;

struct CUevent_st {
  CUstream stream;
};

struct CUuserObject_st {
  void *pointer;
  CUhostFn destroy;
  CUuserObject next;
};

static struct CUgraph_st {
  CUuserObject objects;
} captured;

void fake_drop_graph(void) {
  for (CUuserObject object; (object = captured.objects); free(object)) {
    captured.objects = object->next;
    object->destroy(object->pointer);
  }
}

#define CREATE(handle)                                                         \
  do {                                                                         \
    ENTER_CONTEXT();                                                           \
    *(handle) = malloc(sizeof(struct CUevent_st));                             \
    fake_count_objects(1);                                                     \
  } while (0)

static CUresult destroy(const char *name, void *handle) {
  free(handle);
  fake_count_objects(-1);
  return fake_enter_context(name);
}

static CUresult use(const char *name, const void *handle) {
  return handle ? fake_enter_context(name) : (CUresult)INVALID_VALUE;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  CREATE(stream);
  return flags == CU_STREAM_NON_BLOCKING ? CUDA_SUCCESS
                                         : (CUresult)INVALID_VALUE;
}

CUresult cuStreamDestroy_v2(CUstream stream) {
  return destroy(__func__, stream);
}

CUresult cuStreamSynchronize(CUstream stream) {
  ENTER_CONTEXT();
  fake_note("synchronize", stream, 0);
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  (void)flags;
  CREATE(event);
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  ENTER_CONTEXT();
  event->stream = stream;
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  return event && fake_busy ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  (void)flags;
  ENTER_CONTEXT();
  fake_note("wait", stream, (size_t)event->stream);
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event) { return destroy(__func__, event); }

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
  (void)mode;
  return use(__func__, stream);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  (void)stream;
  CREATE(graph);
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream,
                                   CUstreamCaptureStatus *status, uint64_t *id,
                                   CUgraph *graph, const CUgraphNode **nodes,
                                   size_t *count) {
  *status = (CUstreamCaptureStatus)(stream == fake_capturing);
  *graph = &captured;
  return id || nodes || count ? (CUresult)INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  return mode ? CUDA_SUCCESS : (CUresult)INVALID_VALUE;
}

CUresult cuUserObjectCreate(CUuserObject *object, void *pointer,
                            CUhostFn destructor, unsigned count,
                            unsigned flags) {
  if (count != 1 || flags != CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)
    return (CUresult)INVALID_VALUE;
  *object = malloc(sizeof **object);
  **object = (struct CUuserObject_st){pointer, destructor, NULL};
  return CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object,
                                 unsigned count, unsigned flags) {
  if (count != 1 || flags != CU_GRAPH_USER_OBJECT_MOVE)
    return (CUresult)INVALID_VALUE;
  object->next = graph->objects;
  graph->objects = object;
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *ready, CUgraph graph,
                                     unsigned long long flags) {
  if (!graph || flags)
    return (CUresult)INVALID_VALUE;
  CREATE(ready);
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) { return destroy(__func__, graph); }

CUresult cuGraphLaunch(CUgraphExec ready, CUstream stream) {
  return use(__func__, stream ? ready : NULL);
}

CUresult cuGraphExecDestroy(CUgraphExec ready) {
  return destroy(__func__, ready);
}
