"""The GPU path of `tilewright run`, against the fake driver, whose launches compute nothing."""

import ctypes
import itertools
import json
import re
import struct

import numpy as np
import pytest
import twm
from locations import ROOT
from tool import ACCUMULATE, COPY, GEMM

DOT = """
tile.kernel @dot(%a: f16[1, K], %b: f16[K, 1], out %c: f32[1, 1]) {
  %c0 = arith.constant 0 : index
  %x = tile.load %a[%c0, %c0] : tensor<1x1024xf16>
  %y = tile.load %b[%c0, %c0] : tensor<1024x1xf16>
  %zero = arith.constant dense<0.0> : tensor<1x1xf32>
  %sum = tile.dot %x, %y, %zero : tensor<1x1024xf16>, tensor<1024x1xf16>, tensor<1x1xf32>
  tile.store %c[%c0, %c0], %sum : tensor<1x1xf32>
}"""


class FakeGpu:
    def __init__(self, tool, log, monkeypatch):
        self.tool, self.log, self.monkeypatch = tool, log, monkeypatch
        tool.use_fake_driver()
        self.set(log=log)

    def set(self, **settings):
        for name, value in settings.items():
            self.tool.environment[f"FAKE_{name.upper()}"] = str(value)

    def give(self, array):
        self.set(result=self.tool.write("result.bin", array.tobytes()))

    def module(self, source, arguments, settings=None, **fields):
        self.monkeypatch.setattr(twm, "SOURCE", source)
        manifest = twm.manifest(arguments, twm.variant(**fields)) | {"parameters": settings or {}}
        manifest["kernel"] = re.search(r"tile\.kernel @(\w+)", source)[1]
        return self.tool.write("k.twm", twm.image(manifest))

    def records(self, key):
        return [each for each in map(json.loads, self.log.read_text().splitlines()) if key in each]

    def calls(self):
        return [each["call"] for each in self.records("call")]


@pytest.fixture
def gpu(tool, tmp_path_factory, monkeypatch):
    return FakeGpu(tool, tmp_path_factory.mktemp("driver") / "log", monkeypatch)


@pytest.fixture
def accumulate(tool, gpu):
    arguments = [twm.tensor("x", "i32", ["N"], written=True), {"name": "by", "type": "i32"}]
    params = [{"kind": "dim", "dim": 0}, {"kind": "scalar", "argument": 1}]
    module = gpu.module(ACCUMULATE, arguments, work="N", params=params)
    return ["run", module, *tool.save(x=np.arange(20, dtype="i4")), "by=-3"]


def copy(tool, gpu, x, **fields):
    name = {"float16": "f16", "float32": "f32"}[x.dtype.name]
    arguments = [twm.tensor(each, name, ["M", "N"], written=each == "y") for each in "xy"]
    return ["run", gpu.module(COPY, arguments, {"T": name}, **fields), *tool.save(x=x)]


def test_a_run_launches_once_and_saves_what_comes_back(tool, gpu, accumulate):
    gpu.give(np.full(20, 9, "i4"))
    output = tool.ok(*accumulate, "--sms", "7", "--explain", "--out", "out")
    assert output.startswith("device: cuda (Fake GPU)\nlaunch: variant 0, 7 blocks")
    [launch] = gpu.records("entry")
    assert launch["blocks"] == 7
    assert launch["params"] == [struct.pack("<q", 20).hex(), struct.pack("<i", -3).hex()]
    assert tool.result("x").tolist() == [9] * 20


def test_tensors_keep_the_strides_of_their_files(tool, gpu):
    params = [{"kind": "stride", "argument": i, "axis": axis} for i in (0, 1) for axis in (0, 1)]
    tool.ok(*copy(tool, gpu, np.ones((3, 5), "f4", order="F"), params=params), "--out", "out")
    [launch] = gpu.records("entry")
    assert struct.unpack("<4q", bytes.fromhex("".join(launch["params"]))) == (1, 3, 5, 1)


def test_a_workspace_is_zeroed_and_shown(tool, gpu):
    fields = {"workspace": {"fixed": 128, "per_block": 256}, "params": [{"kind": "workspace"}]}
    words = copy(tool, gpu, np.ones((3, 5), "f4"), work="M", persistent=False, **fields)
    assert "workspace: 896 bytes" in tool.ok(*words, "--explain", "--out", "out")
    calls = gpu.calls()
    assert calls.count("cuMemsetD8Async") == 1
    assert calls.index("cuMemsetD8Async") < calls.index("cuLaunchKernelEx")
    shown = tool.ok("inspect", words[1])
    assert "workspace: 128 bytes, and 256 for each block" in shown
    assert "grid: one cluster for each work item" in shown


def test_empty_tensors_take_no_memory(tool, gpu):
    tool.ok(*copy(tool, gpu, np.ones((0, 5), "f4"), work="M"), "--check", "--time", "--out", "out")
    assert "cuMemAlloc_v2" not in gpu.calls()
    assert tool.result("y").shape == (0, 5)


def test_the_result_is_fetched_before_timing(tool, gpu, accumulate):
    assert "time:" in tool.ok(*accumulate, "--time")
    calls = gpu.log.read_text()
    before, after = calls.split("cuMemcpyDtoH_v2")
    assert before.count("cuLaunchKernelEx") == 1
    assert after.count("cuLaunchKernelEx") > 1


def test_check_compares_integers_exactly(tool, gpu, accumulate):
    right = np.arange(20, dtype="i4") - 3
    gpu.give(right)
    assert "check: x matches the interpreter exactly" in tool.ok(*accumulate, "--check")
    right[[4, 9]] += 1
    gpu.give(right)
    error = tool.error(*accumulate, "--check", "--out", "out")
    assert "2 of the 20 elements of x" in error
    assert "x[4] is 2 on the GPU and 1 in the interpreter" in error


@pytest.mark.parametrize(
    ("wanted", "got", "agrees"),
    [
        (1, 1 + 2**-10, True),
        (1, 1 + 2**-9, False),
        (0, -0.0, True),
        (0, 2**-14, False),
        (np.nan, -np.nan, True),
        (np.nan, 1, False),
        (1, np.nan, False),
        (np.inf, np.inf, True),
        (np.inf, -np.inf, False),
    ],
)
def test_check_allows_one_step_of_a_float(tool, gpu, wanted, got, agrees):
    gpu.give(np.array([[1, got]], "f2"))
    done = tool.start(*copy(tool, gpu, np.array([[1, wanted]], "f2")), "--check")
    assert done.returncode == (0 if agrees else 1)
    assert "y matches" in done.stdout if agrees else "y[0, 1] is" in done.stderr


@pytest.mark.parametrize(("steps", "status"), [(73, 0), (74, 1)])
def test_check_allows_for_the_length_of_a_sum(tool, gpu, steps, status):
    arguments = [
        twm.tensor("a", "f16", [1, "K"]),
        twm.tensor("b", "f16", ["K", 1]),
        twm.tensor("c", "f32", [1, 1], written=True),
    ]
    inputs = tool.save(a=np.ones((1, 1024), "f2"), b=np.ones((1024, 1), "f2"))
    gpu.give(np.float32(1024 * (1 + steps * 2**-23)))
    assert tool.start("run", gpu.module(DOT, arguments), *inputs, "--check").returncode == status


FP8 = """
#FAST = false
!A = tensor<1x32xf8E4M3FN>
!B = tensor<32x1xf8E4M3FN>
!C = tensor<1x1xf32>
tile.kernel @fp8(out %c: f32[1, 1]) {
  %c0 = arith.constant 0 : index
  %a = arith.constant dense<1.125> : !A
  %b = arith.constant dense<1.0> : !B
  %acc = arith.constant dense<2048.0> : !C
  %sum = tile.dot %a, %b, %acc {fast = #FAST} : !A, !B, !C
  tile.store %c[%c0, %c0], %sum : !C
}"""


# Under 2048, 13 bits reach down to 1/4, so a fast sum gives 2080 in place of 2084.
@pytest.mark.parametrize(
    ("fast", "got", "status"),
    [
        ("false", 2084.25, 0),
        ("false", 2083.5, 1),
        ("true", 2080, 0),
        ("true", 2072, 0),
        ("true", 2071.5, 1),
        ("true", 2092.5, 1),
    ],
)
def test_check_allows_for_what_fp8_sums_lose(tool, gpu, fast, got, status):
    module = gpu.module(FP8, [twm.tensor("c", "f32", [1, 1], written=True)], {"FAST": fast})
    gpu.give(np.float32(got))
    done = tool.start("run", module, "--check")
    assert done.returncode == status
    assert "with fp8 sums in f32, or truncated" in done.stdout + done.stderr


def attend(q, k, v, scale=1.0):
    """examples/attention.mlir on one block of keys, with other last bits before each rounding."""
    scores = np.float64(q) @ np.float64(k).swapaxes(1, 2) * scale / np.sqrt(q.shape[-1])
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return (np.float64(weights.astype("f2")) @ v / weights.sum(-1, keepdims=True)).astype("f2")


def test_check_lets_the_weights_of_attention_round_either_way(tool, gpu):
    tool.environment["TILEWRIGHT_PTXAS"] = ""
    q, k, v = np.random.default_rng(0).standard_normal((3, 4, 128, 64)).astype("f2")
    words = "run", ROOT / "examples" / "attention.mlir", "-DT=f16", "-DD=64", "-DBM=128", "--check"
    words += tuple(tool.save(q=q, k=k, v=v))
    gpu.give(right := attend(q, k, v))
    assert "with roundings either way" in tool.ok(*words)
    one_off = right.copy()
    one_off[3, 5, 7] += 0.002
    for wrong in one_off, attend(q, k, v, scale=1.002), attend(q, k[:, :-1], v[:, :-1]):
        gpu.give(wrong)
        assert "do not match" in tool.error(*words)


# The first sum is 1 + 2^-8 + 2^-23. It rounds up, though one bit less would round down. The second
# is far from any tie.
NEAR_A_TIE = """
!V = tensor<2xf32>
!H = tensor<2xbf16>
!M = tensor<2x2xf32>
tile.kernel @tie(out %y: f32[2]) {
  %terms = arith.constant dense<[[1.0, 0.0039063692], [1.0, 0.5]]> : !M
  %sums = tile.reduce sum %terms by rows : !M to !V
  %h = arith.truncf %sums : !V to !H
  %x = arith.extf %h : !H to !V
  %one = arith.constant dense<1.0> : !V
  CODE
  tile.store %y[0], %r : !V
}"""


@pytest.mark.parametrize(
    ("code", "function"),
    [
        ("%r = arith.subf %one, %x : !V", lambda x: 1 - x),
        ("%r = arith.divf %one, %x : !V", lambda x: 1 / x),
        ("%r = math.cos %x : !V", np.cos),
        ("%r = tile.cumsum %x : !V", np.cumsum),
        (
            """%r = tile.scan %x : !V {
            ^pair(%a: f32, %b: f32):
              %product = arith.mulf %a, %b : f32
              tile.yield %product : f32
            }""",
            np.cumprod,
        ),
        ("%n = arith.negf %x : !V\n%r = math.absf %n : !V", np.abs),
        (
            "%is = arith.cmpf ogt, %x, %one : !V\n%r = arith.uitofp %is : tensor<2xi1> to !V",
            lambda x: x > 1,
        ),
    ],
)
def test_check_follows_a_rounding_only_near_a_tie(tool, gpu, code, function):
    module = gpu.module(
        NEAR_A_TIE.replace("CODE", code), [twm.tensor("y", "f32", [2], written=True)]
    )

    def status(*rounded):
        gpu.give(np.float32(function(np.array(rounded))))
        return tool.start("run", module, "--check").returncode

    assert status(1 + 2**-7, 1.5) == status(1, 1.5) == 0
    assert status(1, 1) == 1
    if "cmpf" not in code:
        assert status(1 + 2**-6, 1.5) == status(1, 1.5 - 2**-7) == 1


@pytest.mark.parametrize(
    ("fast", "share", "status"), [(1, 2**-11, 0), (1, 2**-10, 1), (0, 2**-11, 1)]
)
def test_check_allows_for_the_fast_tanh(tool, gpu, fast, share, status):
    code = f"%r = math.tanh %one {{fast = {str(bool(fast)).lower()}}} : !V"
    module = gpu.module(
        NEAR_A_TIE.replace("CODE", code), [twm.tensor("y", "f32", [2], written=True)]
    )
    gpu.give(np.full(2, np.tanh(1) * (1 + share), "f4"))
    assert tool.start("run", module, "--check").returncode == status


@pytest.mark.parametrize(
    "setting", ["cluster=2,2", "split=3", "stages=1", "pingpong=true", "dynamic=true", "chunk=8"]
)
def test_a_schedule_runs_on_inputs_that_tma_and_clusters_cannot_use(tool, gpu, setting):
    words = ["--random", "M=131,N=67,K=33", "--sms", "1", "--device", "cuda", "--out", "out"]
    tool.ok("run", GEMM, "-D", f"schedule.{setting}", *words)
    assert [launch["blocks"] for launch in gpu.records("entry")] == [1]


def fail_call(tool, gpu, words, number):
    """Returns the exit status, unless the call gives something back: that may fail in silence."""
    gpu.set(fail_call=number)
    done = tool.start(*words)
    calls = gpu.calls()
    assert done.returncode in (0, 1), done.stderr
    # How many launches a tuner makes depends on how long they take.
    if number > len(calls):
        return None
    name = calls[number - 1]
    if re.search("Free|Destroy|Unload|Release|Pop", name):
        return None
    if (name, calls[number:][:1]) == ("cuCtxPushCurrent_v2", ["cuModuleUnload"]):
        return None
    assert gpu.records("held") == [{"held": [0, 0, 0, 0]}], name
    assert re.search(f"{name} failed.*out of memory", done.stdout + done.stderr), name
    return done.returncode


def test_each_driver_failure_in_a_run_is_reported_and_leaks_nothing(tool, gpu):
    fields = {"workspace": {"fixed": 128, "per_block": 0}, "params": [{"kind": "workspace"}]}
    words = [*copy(tool, gpu, np.ones((3, 5), "f4"), **fields), "--device", "cuda", "--out", "out"]
    tool.ok(*words)
    result, count = tool.folder / "out" / "y.npy", len(gpu.calls())
    assert gpu.records("held") == [{"held": [0, 0, 0, 0]}]
    statuses = []
    for number in range(1, count + 1):
        result.unlink(missing_ok=True)
        statuses.append(fail_call(tool, gpu, words, number))
        assert statuses[-1] is None or not result.exists()
    assert set(statuses) == {1, None} and statuses.count(1) > 30


def test_each_driver_failure_in_tuning_is_reported_and_leaks_nothing(tool, gpu):
    """It makes thousands of calls, so this fails the first of each that follows each other one."""
    words = ["tune", tool.write("k.mlir", COPY), "--random", "M=8,N=8", "--repeats", "1"]
    words += ["--warmup", "0", "--only", "schedule.warpgroups=1", "-D", "schedule.dynamic=true"]
    tool.ok(*words)
    pairs = list(itertools.pairwise(["", *gpu.calls()]))
    statuses = [fail_call(tool, gpu, words, pairs.index(pair) + 1) for pair in dict.fromkeys(pairs)]
    assert statuses.count(1) > 30


@pytest.mark.parametrize(
    ("settings", "cause", "explained"),
    [
        ({"capability": 75}, "Fake GPU has compute capability 7.5", True),
        ({"device_count": 0}, "found no usable GPU", False),
    ],
)
def test_the_cpu_stands_in_unless_the_gpu_was_asked_for(
    tool, gpu, accumulate, settings, cause, explained
):
    gpu.set(**settings)
    output = tool.ok(*accumulate, "--out", "out")
    assert output.startswith("device: cpu")
    assert (cause in output) == explained
    assert tool.result("x").tolist() == list(range(-3, 17))
    assert cause in tool.error(*accumulate, "--device", "cuda", "--out", "out")
    assert cause in tool.error(*accumulate, "--check")


def has_driver():
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


@pytest.mark.skipif(has_driver(), reason="a CUDA driver is installed")
def test_a_missing_driver_is_named(tool):
    words = ["run", tool.write("k.mlir", COPY), "--random", "M=1,N=1", "--out", "out"]
    assert "libcuda.so.1" in tool.error(*words, "--device", "cuda")
    assert "--check needs a GPU" in tool.error(*words, "--check")
    assert tool.ok(*words).startswith("device: cpu\n")
