"""Launches that need a live GPU process: streams, graphs, and tensors too large to copy about."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from gemms import GEMM, INT_MATMUL
from tilewright import ArgumentError

pytestmark = pytest.mark.gpu


@pytest.fixture
def gemm(gpu):
    return gpu.load(GEMM, {})[0]


def operands(torch, m, n, k):
    """Returns a, b and c in the expected layout, and a @ b from the CPU."""
    a, b = torch.randint(-4, 5, (m, k)).float(), torch.randint(-4, 5, (n, k)).float()
    c = torch.full((m, n), torch.nan)
    return a.bfloat16().cuda(), b.bfloat16().cuda().T, c.bfloat16().cuda(), (a @ b.T).bfloat16()


@pytest.mark.parametrize(("m", "n"), [(0, 64), (64, 0)])
def test_empty_output_launches_nothing(torch, gemm, m, n):
    a, b, c, _ = operands(torch, m, n, 64)
    assert gemm.plan(a, b, c, 1.0, 0.0).blocks == 0


def test_expected_layout_takes_an_earlier_variant(torch, gemm):
    a, b, c, _ = operands(torch, 256, 256, 64)
    expected = gemm.plan(a, b, c, 1.0, 0.0).variant
    assert gemm.plan(a[:, 1:], b[1:], c, 1.0, 0.0).variant > expected


def test_host_tensor_is_named(torch, gemm):
    a, b, c, _ = operands(torch, 64, 64, 64)
    with pytest.raises(ArgumentError, match=r"^b is on the host"):
        gemm(a, b.cpu(), c, 1.0, 0.0)


def test_device_that_is_not_current(torch, gemm):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    *tensors, product = operands(torch, 200, 264, 64)
    a, b, c = (tensor.to("cuda:1") for tensor in tensors)
    gemm(a, b, c, 1.0, 0.0)
    assert torch.equal(c.cpu(), product)
    assert torch.cuda.current_device() == 0


def test_side_stream_orders_the_launch(gpu, torch, gemm):
    a, b, c, product = operands(torch, 256, 256, 64)
    late = torch.zeros_like(a)
    stream = torch.cuda.Stream()
    gpu.wait()
    with torch.cuda.stream(stream):
        # A launch on any other stream would run during the sleep, and read zeros.
        torch.cuda._sleep(100_000_000)
        late.copy_(a)
        gemm(late, b, c, 1.0, 0.0, stream=stream.cuda_stream)
    gpu.wait(stream)
    assert torch.equal(c.cpu(), product)


def test_each_launch_sees_the_one_before(gpu, torch, gemm):
    """A kernel that starts early must still wait before it reads."""
    a, _, _, _ = operands(torch, 1024, 256, 256)
    rotate = torch.eye(256).roll(1, 0).bfloat16().cuda().T
    expected = a.cpu().roll(50, 1)
    c = torch.zeros_like(a)
    for _ in range(50):
        gemm(a, rotate, c, 1.0, 0.0)
        a, c = c, a
    gpu.wait()
    assert torch.equal(a.cpu(), expected)


def test_thread_with_no_context(gpu, torch, gemm):
    a, b, c, product = operands(torch, 256, 256, 64)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(gemm, a, b, c, 1.0, 0.0).result()
    gpu.wait()
    assert torch.equal(c.cpu(), product)


def test_graph_replays_after_a_larger_launch(gpu, torch, gemm):
    a, b, c, product = operands(torch, 200, 264, 64)
    *larger, _ = operands(torch, 1024, 1024, 128)
    gemm.plan(a, b, c, 1.0, 0.0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        gemm(a, b, c, 1.0, 0.0, stream=torch.cuda.current_stream().cuda_stream)
    gemm(*larger, 1.0, 0.0)
    gpu.wait()
    assert c.isnan().all()
    larger[2].fill_(7)
    graph.replay()
    gpu.wait()
    assert torch.equal(c.cpu(), product)
    assert (larger[2] == 7).all()


def test_zero_strides(gpu, torch, gemm):
    a, b, c, product = operands(torch, 200, 264, 64)
    gemm(a[:1].expand(200, 64), b, c, 1.0, 0.0)
    gpu.wait()
    assert torch.equal(c.cpu(), product[:1].expand(200, 264))


@pytest.mark.parametrize("offset", [0, 1])
@pytest.mark.parametrize("far", ["a", "c"])
def test_rows_a_gigabyte_apart(gpu, torch, gemm, far, offset):
    a, b, c, product = operands(torch, 5, 128, 128)
    memory = torch.empty(4 * 2**29 + 256, dtype=torch.bfloat16, device="cuda")
    tensors = {"a": a, "c": c}
    tensors[far] = memory.as_strided((5, 128), (2**29, 1), offset).copy_(tensors[far])
    gemm(tensors["a"], b, tensors["c"], 1.0, 0.0)
    gpu.wait()
    assert torch.equal(tensors["c"].contiguous().cpu(), product)


# Rows repeat with a prime period, so an offset that wraps at a power of two finds another row.
PERIOD = 251


@pytest.mark.parametrize("k", [2048, 2049])
def test_input_past_2_to_the_31_elements(gpu, torch, k):
    repeats = 2**31 // (PERIOD * k) + 1
    a, b = (torch.randint(-128, 128, (rows, k), dtype=torch.int8) for rows in (PERIOD, 8))
    product = (a.double() @ b.double().T).int()
    tall, weights = a.cuda().repeat(repeats, 1), b.cuda().T
    c = torch.zeros((repeats * PERIOD, 8), dtype=torch.int32, device="cuda")
    gpu.load(INT_MATMUL, {})[0](tall, weights, c)
    gpu.wait()
    assert torch.equal(c, product.cuda().repeat(repeats, 1))


@pytest.mark.parametrize("n", [2048, 2049])
def test_output_past_2_to_the_31_elements(gpu, torch, gemm, n):
    repeats = 2**31 // (PERIOD * n) + 1
    a, b, c, product = operands(torch, PERIOD, n, 16)
    a, c = a.repeat(repeats, 1), c.repeat(repeats, 1)
    gemm(a, b, c, 1.0, 0.0)
    gpu.wait()
    assert (c.view(repeats, PERIOD, n) == product.cuda()).all()
