"""A C program's workspace: launches stay inside it, and leave it fit for the next one."""

import capi
import pytest
from command import compile_once
from gemms import GEMM, schedule
from locations import ROOT
from workspace import Workspace

pytestmark = pytest.mark.gpu

NAMES = {"bfloat16": "bf16", "float16": "f16", "int8": "i8", "int32": "i32"}


@pytest.fixture
def share(gpu, torch, module_cache):
    """Launches each call many times, eagerly and from a graph, all on one workspace."""

    def view(x):
        if isinstance(x, float):
            return x
        return capi.View(x.data_ptr(), NAMES[str(x.dtype).split(".")[1]], x.shape, x.stride())

    def share(path, defines, *calls):
        kernel = capi.Module.open(compile_once(path, defines, module_cache)).load()
        launches = [([*map(view, args)], sms) for args, *_ in calls for sms in (0, 5)]
        sizes = [kernel.plan(*args, sm_budget=sms).workspace_bytes for args, sms in launches]
        if not any(sizes):
            pytest.skip("this target needs no workspace for it")
        workspace, graph = Workspace(torch, max(sizes)), torch.cuda.CUDAGraph()

        def launch_all():
            stream = torch.cuda.current_stream().cuda_stream
            for args, sms in launches:
                kernel.launch(*args, stream=stream, sm_budget=sms, workspace=workspace.span)

        with torch.cuda.graph(graph):
            launch_all()
        for run in [launch_all, graph.replay] * 3:
            for _, result, _ in calls:
                result.fill_(torch.nan)
            run()
            gpu.wait()
            assert all(torch.equal(result, wanted) for _, result, wanted in calls)
            workspace.check()

    return share


def whole(torch, *shape):
    return torch.randint(-4, 5, shape, device="cuda").bfloat16()


@pytest.mark.parametrize("pingpong", ["true", "false"])
@pytest.mark.parametrize("cluster", ["1,1", "2,1", "2,2"])
def test_the_counter_of_a_dynamic_schedule(share, torch, cluster, pingpong):
    calls = []
    for m, n, k in [(100, 104, 64), (2048, 2048, 64), (384, 640, 0), (520, 301, 75)]:
        a, w, c = whole(torch, m, k), whole(torch, n, k), whole(torch, m, n)
        calls.append(((a, w.T, c, 1.0, 0.0), c, (a.float() @ w.float().T).bfloat16()))
    share(GEMM, schedule(dynamic="true", cluster=cluster, pingpong=pingpong), *calls)


def test_the_counter_of_a_split_kernel(share, torch):
    x = torch.randn(4096, 4096, device="cuda").half()
    q, absmax = torch.empty_like(x, dtype=torch.int8), torch.empty_like(x[0])
    call = (x, q, absmax), absmax, x.abs().amax(0)
    share(ROOT / "kernels" / "quantize_transpose.mlir", schedule(dynamic="true"), call)


@pytest.mark.parametrize("defines", [{}, schedule(dynamic="true")])
def test_the_descriptors_of_views(share, torch, defines):
    sizes = [700, 0, 5, 1343]
    a, b, c = whole(torch, 2048, 64), whole(torch, 4, 2048, 64), whole(torch, 2048, 2048)
    wanted = torch.cat([x.float() @ w.float().T for x, w in zip(a.split(sizes), b, strict=True)])
    args = a, b, torch.tensor(sizes, dtype=torch.int32, device="cuda"), c
    share(ROOT / "kernels" / "grouped_gemm.mlir", defines, (args, c, wanted.bfloat16()))
