"""A launch is ordered in its caller's world: that context, those streams, and its allocator."""

import gc
import weakref

import pytest
import tilewright
from locations import ROOT

ADD = ROOT / "examples" / "add.mlir"
SIZE = 1 << 20


@pytest.fixture
def torch():
    import torch

    yield torch
    torch.cuda.synchronize()


@pytest.fixture
def add(torch):
    """Already loaded, since loading waits for the device."""
    kernel, x = tilewright.load(ADD, T="f32"), torch.zeros(SIZE, device="cuda")
    assert not (kernel(x, x).fill_(3) == 2).any()
    return kernel


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


def stall(torch):
    """Keeps the current stream busy for some 50 ms."""
    torch.cuda._sleep(100_000_000)


AS_GIVEN = {"object": lambda stream: stream, "handle": lambda stream: stream.cuda_stream}


@pytest.mark.gpu
@pytest.mark.parametrize("form", AS_GIVEN)
@pytest.mark.parametrize("is_late", [False, True])
def test_a_named_stream_covers_the_inputs_and_the_filling(torch, add, form, is_late):
    x, side = torch.full((SIZE,), 0.0 if is_late else 3.0, device="cuda"), torch.cuda.Stream()
    torch.cuda.synchronize()
    stall(torch)
    if is_late:
        x.fill_(3)
    z = add(x, x, stream=AS_GIVEN[form](side))
    torch.cuda.synchronize()
    assert (z == 6).all()


@pytest.mark.gpu
@pytest.mark.parametrize("form", AS_GIVEN)
def test_an_input_outlives_a_launch_on_a_named_stream(torch, add, form):
    x, side = torch.full((SIZE,), 3.0, device="cuda"), torch.cuda.Stream()
    with torch.cuda.stream(side):
        stall(torch)
    z, gone = add(x, x, stream=AS_GIVEN[form](side)), weakref.ref(x)
    del x
    # Without care, one of these would take the memory of x at once.
    others = [torch.full((SIZE,), 100.0, device="cuda") for _ in range(8)]
    torch.cuda.synchronize()
    gc.collect()
    assert (z == 6).all() and gone() is None and others


@pytest.mark.gpu
def test_two_libraries_on_two_streams(torch, add, cupy):
    with cupy.cuda.Stream(non_blocking=True), torch.cuda.stream(torch.cuda.Stream()):
        x, z = torch.zeros(SIZE, device="cuda"), cupy.zeros(SIZE, "f4")
        assert not z.sum()
        stall(torch)
        add(x.fill_(3), x, z)
        assert z.sum() == 6 * SIZE
        stall(torch)
        assert add(z, x.fill_(5)).sum() == 11 * SIZE


@pytest.mark.gpu
def test_a_named_stream_of_cupys(torch, add, cupy):
    side, x = cupy.cuda.Stream(non_blocking=True), cupy.zeros(SIZE, "f4")
    x.fill(0)
    stall(torch)
    x.fill(3)
    z = add(x, x, stream=side)
    side.synchronize()
    assert (z == 6).all()


@pytest.fixture
def green(torch):
    context = pytest.importorskip("torch.cuda.green_contexts").GreenContext
    torch.zeros(1, device="cuda")
    return context.create(num_sms=16, device_id=0)


@pytest.mark.gpu
@pytest.mark.parametrize("dynamic", [False, True])
def test_a_green_context_keeps_its_stream(torch, green, dynamic):
    add = tilewright.load(ADD, T="f32", schedule={"dynamic": dynamic})
    x, z = torch.zeros(2, SIZE, device="cuda")
    add(x, x, z)
    green.set_context()
    try:
        for value in 1, 5:
            stall(torch)
            add(x.fill_(value), x, z)
            assert (z == 2 * value).all()
    finally:
        green.pop_context()


@pytest.mark.gpu
@pytest.mark.parametrize("rows", [8, 4096])
def test_a_green_context_keeps_its_sms(torch, green, rows):
    gemm = tilewright.load(tilewright.KERNELS / "gemm.mlir")
    a, w = (torch.randint(-4, 5, (n, 4096), device="cuda").bfloat16() for n in (rows, 4096))
    wanted = (a.float() @ w.float().T).bfloat16()
    args = a, w.T, torch.empty_like(wanted), 1.0, 0.0
    green.set_context()
    try:
        inside, stream = gemm.plan(*args).blocks, green.Stream()
        gemm(*args)
        assert torch.equal(args[2], wanted)
    finally:
        green.pop_context()
    assert gemm.plan(*args, stream=stream).blocks == inside <= 32 < gemm.plan(*args).blocks
    args[2].zero_()
    gemm(*args, stream=stream)
    stream.synchronize()
    assert torch.equal(args[2], wanted)


def test_the_current_context_is_followed(on_fake_gpu):
    on_fake_gpu("""
        dynamic = tilewright.load(COPY, schedule={"dynamic": True})
        def launch():
            dynamic(matrix(8000, 128), matrix(8000, 128))
            last = log("entry")[-1]
            return last["green"], last["blocks"], calls("cuModuleGetFunction")
        driver.fake_push_green_context()
        assert launch() == (1, 16, 1)
        driver.fake_push_created_context(1)
        assert launch() == (0, 132, 1)
        # A context of the caller's own does not share the primary one's code.
        driver.fake_push_created_context(0)
        assert launch() == launch() == (0, 132, 2)
        assert driver.fake_context_depth() == 3
    """)


def test_a_stream_of_another_device_is_refused(on_fake_gpu):
    on_fake_gpu("""
        import pytest
        with pytest.raises(tilewright.Error, match="stream is on cuda:1, but the tensors are on"):
            copy(matrix(8, 64), matrix(8, 64), stream=177)
        assert not log("entry")
    """)


def test_arrays_are_held_until_their_launch_ends(on_fake_gpu):
    on_fake_gpu("""
        import gc, weakref
        busy, x = ctypes.c_int.in_dll(driver, "fake_busy"), matrix(8, 64)
        busy.value, gone = 1, weakref.ref(x)
        copy(x, matrix(8, 64), stream=7)
        del x
        gc.collect()
        assert gone()
        busy.value = 0
        gc.collect()
        assert not gone() and calls("cuEventCreate") == calls("cuEventDestroy_v2") == 1
    """)
