"""The kernels that PyTorch tests Triton with, in our language. Test ids keep PyTorch's names."""

import re
from pathlib import Path

import numpy as np
import pytest
from command import define_flags, tilewright
from values import Expected, integers, matmul, rounded, wide, within

FOLDER = Path(__file__).parent / "triton"

# Less than a block, and many blocks with a ragged last one.
SIZES = [5, 1000]

# What a tuner would try.
TUNINGS = [
    {"BLOCK": 64, "schedule.warpgroups": 1, "schedule.stages": 4},
    {"BLOCK": 128, "schedule.warpgroups": 2, "schedule.stages": 3},
    {"BLOCK": 1024, "schedule.warpgroups": 4, "schedule.stages": 2},
]


def kernel(name):
    return FOLDER / f"{name}.mlir"


def label(defines):
    return ",".join(f"{name}={value}" for name, value in defines.items())


def operands(rng, *shape, element="f32"):
    return [integers(rng, element, *shape, limit=100) for _ in range(2)]


def only(where, value):
    """An `out` tensor that gets `value` at an index, and keeps what it started with elsewhere."""
    untouched = np.ones(value.shape, bool)
    untouched[where] = False
    return Expected(value, value, untouched=untouched)


def compile_flags(name, defines):
    return ["compile", kernel(name), *define_flags(defines), "--emit", "ptx"]


@pytest.fixture
def explain(tmp_path):
    def explain(name, defines):
        return tilewright(*compile_flags(name, defines), "--explain", "-o", tmp_path / "out.ptx")

    return explain


@pytest.fixture
def check_ptx(check, device):
    """As `check`, for a kernel with inline PTX, which the interpreter has to refuse."""

    def check_ptx(path, inputs, expected):
        if device == "cuda":
            check(path, inputs, expected)
            return
        refusal = rf"(?s)exited with 1:.*{path.name}:\d+:\d+: error: the interpreter cannot run "
        with pytest.raises(AssertionError, match=refusal + "inline PTX; this kernel runs only on"):
            check(path, inputs, expected)

    return check_ptx


# Masks, arguments and parameters


@pytest.mark.parametrize("name", ["add_kernel", "add_kernel_out_of_order_fn2"])
@pytest.mark.parametrize("n", [0, 5, 777, 1000])
def test_first_n(check, rng, name, n):
    x, y = operands(rng, 1000)
    check(kernel(name), {"x": x, "y": y, "n": n}, {"out": only(np.s_[:n], x + y)})


@pytest.mark.parametrize("name", ["add_kernel_with_block_ptr", "add_kernel_with_import"])
@pytest.mark.parametrize("n", SIZES)
def test_whole_tensors(check, rng, name, n):
    x, y = operands(rng, n)
    check(kernel(name), {"x": x, "y": y}, {"out": x + y})


@pytest.mark.parametrize("n", SIZES)
def test_sub_kernel(check, rng, n):
    x, y = operands(rng, n)
    check(kernel("sub_kernel"), {"x": x, "y": y}, {"out": x - y})


@pytest.mark.parametrize("passed", ["one", "two"])
def test_add_kernel_with_optional_param(check, rng, passed):
    x, y = operands(rng, 1000)
    expected = {"out": x + y if passed == "two" else x}
    path = kernel("add_kernel_with_optional_param")
    check(path, {"x": x, "y": y}, expected, {"ARGS_PASSED": passed})


@pytest.mark.parametrize("passed", ["one", "two"])
@pytest.mark.parametrize("stride", [1, 3])
def test_add_kernel_with_none_param_and_equal_to_1_arg(check, rng, passed, stride):
    n = 300
    x, y = operands(rng, 1000)
    inputs, out, spread = {"x": x, "n": n, "stride": stride}, x.copy(), np.arange(n) * stride
    if passed == "two":
        inputs["y"] = y
        out[spread] += y[:n]
    path = kernel("add_kernel_with_none_param_and_equal_to_1_arg")
    check(path, inputs, {"out": only(spread, out)}, {"ARGS_PASSED": passed})


def test_add_kernel_with_scaling(check, rng):
    x, y = operands(rng, 1000)
    for s in [4.0, -0.375]:
        check(kernel("add_kernel_with_scaling"), {"x": x, "y": y, "s": s}, {"out": (x + y) * s})


@pytest.mark.parametrize("element", ["f32", "f16", "bf16"])
def test_mul2_kernel(check, rng, element):
    x = rounded(rng.standard_normal(1000), element)
    check(kernel("mul2_kernel"), {"x": x}, {"out": x + x}, {"T": element})


@pytest.mark.parametrize("n", SIZES)
def test_mul2_inplace_kernel(check, rng, n):
    x, _ = operands(rng, n)
    check(kernel("mul2_inplace_kernel"), {"x": x}, {"x": 2 * x})


def test_double_strided_kernel(check, rng):
    x, _ = operands(rng, 48, 96)
    for of_x, of_out in [("aligned", "dense"), ("dense", "odd_rows"), ("swapped", "aligned")]:
        layouts = {"x": of_x, "out": of_out}
        check(kernel("double_strided_kernel"), {"x": x}, {"out": 2 * x}, layouts=layouts)


@pytest.mark.parametrize("n", SIZES)
def test_kernel_with_block_ptr_2d(check, rng, n):
    x, _ = operands(rng, n, 1)
    for layout in ["aligned", "dense"]:
        check(kernel("kernel_with_block_ptr_2d"), {"x": x}, {"out": x}, layouts={"*": layout})


@pytest.mark.parametrize(
    "name", ["kernel_with_docstring_double_quotes", "kernel_with_docstring_single_quotes"]
)
def test_comments(check, rng, name):
    """-D has to find the real definition, past the quotes."""
    before, _ = operands(rng, 1000)
    for defines in [{}, {"BLOCK": 256}]:
        check(kernel(name), {"out": before}, {"out": np.ones_like(before)}, defines)


# Tuning


@pytest.mark.parametrize(
    ("name", "op"),
    [
        pytest.param("add_kernel_autotuned", np.add, id="add_kernel_autotuned"),
        pytest.param("sub_kernel_autotuned", np.subtract, id="sub_kernel_autotuned"),
    ],
)
@pytest.mark.parametrize("tuning", TUNINGS, ids=label)
def test_tuned(check, rng, name, op, tuning):
    """On one SM each block takes many tiles, so that its ring wraps."""
    x, y = operands(rng, 50_001)
    check(kernel(name), {"x": x, "y": y}, {"out": op(x, y)}, tuning, sms=1)


@pytest.mark.parametrize("tuning", TUNINGS, ids=label)
def test_tuning_takes_effect(explain, tuning):
    said = explain("add_kernel_autotuned", tuning)
    assert f"warpgroups={tuning['schedule.warpgroups']}" in said
    slots, size = map(int, re.search(r"ring: (\d+) x (\d+) bytes", said).groups())
    assert (slots, size) == (tuning["schedule.stages"], 2 * 4 * tuning["BLOCK"])


def test_add_kernel_autotuned_with_unsupported_args(check, rng, tmp_path):
    """The tuner passes over such a setting. The compiler refuses it, and names one that fits."""
    name, greedy = "add_kernel_autotuned", {"BLOCK": 4096, "schedule.stages": 32}
    said = tilewright(*compile_flags(name, greedy), "-o", tmp_path / "out.ptx", succeeds=False)
    stages = int(re.search(r"stages = (\d+) would fit", said)[1])
    x, y = operands(rng, 50_001)
    pruned = greedy | {"schedule.stages": stages}
    check(kernel(name), {"x": x, "y": y}, {"out": x + y}, pruned, sms=1)


@pytest.mark.parametrize(
    "tuning", [{"BLOCK": 64, "KEEP": "false"}, {"BLOCK": 512, "KEEP": "true"}], ids=label
)
def test_add_kernel_autotuned_weird_param_order(check, rng, tuning):
    x, y = operands(rng, 1000)
    inputs = {"x": x, "y": y} | ({"dropped": 7} if tuning["KEEP"] == "true" else {})
    check(kernel("add_kernel_autotuned_weird_param_order"), inputs, {"out": x + y}, tuning)


@pytest.mark.parametrize(
    "tuning",
    [
        {"BLOCK_X": 16, "BLOCK_Y": 16, "schedule.warpgroups": 1},
        {"BLOCK_X": 32, "BLOCK_Y": 64, "schedule.warpgroups": 2},
        {"BLOCK_X": 128, "BLOCK_Y": 32, "schedule.warpgroups": 4},
    ],
    ids=label,
)
def test_add_kernel_2d_autotuned(check, rng, tuning):
    nx, ny = 150, 70
    x, _ = operands(rng, nx * ny + 200)
    i, j = np.indices((nx, ny))
    out = x.copy()
    out[i + nx * j] += x[j + ny * i]
    inputs, expected = {"x": x, "nx": nx, "ny": ny}, {"out": only(np.s_[: nx * ny], out)}
    check(kernel("add_kernel_2d_autotuned"), inputs, expected, tuning)


@pytest.mark.parametrize(
    "tuning", [{"BM": 32, "BK": 16}, {"BM": 128, "BK": 32, "schedule.stages": 3}], ids=label
)
@pytest.mark.parametrize("rows", [0, 150])
def test_strange_config_matmul_kernel(check, rng, tuning, rows):
    a, b = integers(rng, "f16", 4100, 40), integers(rng, "f16", 40, 72)
    height = rows or (4096 if tuning["BM"] > 32 else 0)
    inputs = {"a": a, "b": b, "rows": np.array([rows], np.int64)}
    expected = {"c": only(np.s_[:height], rounded(matmul(a, b), "f16"))}
    for layout in ["aligned", "swapped_odd"]:
        path = kernel("strange_config_matmul_kernel")
        check(path, inputs, expected, tuning, layouts={"*": layout})


def tunable(rng):
    x, y = operands(rng, 150 * 70)
    a, b = integers(rng, "f16", 256, 40), integers(rng, "f16", 40, 72)
    return {
        "add_kernel_autotuned": ([x, y], x + y),
        "sub_kernel_autotuned": ([x, y], x - y),
        "add_kernel_autotuned_weird_param_order": ([x, y], x + y),
        "add_kernel_2d_autotuned": ([x, None, 150, 70], x + x.reshape(150, 70).T.ravel()),
        "strange_config_matmul_kernel": ([a, b, None, np.zeros(1, np.int64)], matmul(a, b)),
    }


@pytest.mark.gpu
@pytest.mark.parametrize("name", tunable(np.random.default_rng(0)))
def test_the_tuner_tries_each_declared_value(torch, rng, name):
    from tilewright import load

    inputs, answer = tunable(rng)[name]
    args = [torch.from_numpy(x).cuda() if isinstance(x, np.ndarray) else x for x in inputs]
    tuned = load(kernel(name).read_text())
    trials = tuned.tune(*args, progress=None, repeats=1)
    declared = {str({k: v for k, v in t.choice.items() if "." not in k}) for t in trials}
    assert len(declared) == (2 if "matmul" in name else 4)
    assert not [t for t in trials if "with the defaults" in (t.fault or "")]
    np.testing.assert_array_equal(tuned(*args).cpu().numpy(), answer)


# TMA. Triton's two APIs are one here: the old ones' kernels take f32, the new ones' any type.

HOST_TMA = [
    pytest.param(
        f"add_kernel_with_tma_{len(shape)}d",
        shape,
        element,
        id=f"add_kernel_with_tma_{len(shape)}d_{api}_api",
    )
    for shape in [(1000,), (70, 200)]
    for api, element in [("old", "f32"), ("new", "f16")]
]
DEVICE_TMA = [
    pytest.param({"T": "f32"}, id="add_kernel_on_device_tma_old_api"),
    pytest.param({"T": "f16", "HAS_UNUSED": "true"}, id="add_kernel_on_device_tma_new_api"),
]


def paths(explanation):
    """How each tensor is accessed, without the reason."""
    return dict(re.findall(r"line \d+, (?:load|store) (\w+): (.*?) \(", explanation))


@pytest.mark.parametrize(("name", "shape", "element"), HOST_TMA)
def test_host_descriptors(check, rng, name, shape, element):
    x, y = operands(rng, *shape, element=element)
    check(kernel(name), {"x": x, "y": y}, {"out": x + y}, {"T": element})


@pytest.mark.parametrize(("name", "shape", "element"), HOST_TMA)
def test_host_descriptors_use_tma(explain, name, shape, element):
    """The sum is stored straight from registers, since staging it would gain nothing."""
    assert paths(explain(name, {"T": element})) == {"x": "TMA", "y": "TMA", "out": "direct"}


@pytest.mark.parametrize("defines", DEVICE_TMA)
@pytest.mark.parametrize(("m", "n"), [(70, 200), (45, 136), (45, 131)])
def test_device_descriptors(check, rng, defines, m, n):
    x, y = operands(rng, 70, 200, element=defines["T"])
    inputs = {"x": x, "y": y, "m": m, "n": n}
    if "HAS_UNUSED" in defines:
        inputs["unused"] = np.zeros(len(x), np.int8)
    expected = {"out": only(np.s_[:m, :n], x + y)}
    check(kernel("add_kernel_on_device_tma"), inputs, expected, defines, runs=2)


@pytest.mark.parametrize("defines", DEVICE_TMA)
def test_device_descriptors_use_tma(explain, defines):
    """A TMA store would write past a row that does not end on a multiple of 16 bytes."""
    on_device = "TMA, by a descriptor made on the device"
    expected = {"x": on_device, "y": on_device, "out": "direct"}
    assert paths(explain("add_kernel_on_device_tma", defines)) == expected


# Functions, control flow and atomics


def test_zero_negs(check, rng):
    x, _ = operands(rng, 1000)
    x[:4] = -0.0, np.nan, np.inf, -np.inf
    out = np.where(x >= 0, x, np.float32(0))
    check(kernel("zero_negs"), {"x": x}, {"out": Expected(out, out, signed_zeros=True)})


@pytest.mark.parametrize("activation", ["mul2_inplace_kernel", "add_kernel", "none"])
def test_indirection_kernel(check, rng, activation):
    x, _ = operands(rng, 1000)
    expected = {"x": 2 * x, "out": 2 * x} if activation == "mul2_inplace_kernel" else {"out": x}
    check(kernel("indirection_kernel"), {"x": x}, expected, {"ACTIVATION": activation})


@pytest.mark.parametrize("n", SIZES)
def test_cond_op_kernel(check, rng, n):
    x, y = operands(rng, n)
    out = np.where(np.arange(n) < 128, x + y, x * y)
    check(kernel("cond_op_kernel"), {"x": x, "y": y}, {"out": out})


@pytest.mark.parametrize("n", [5, 777, 1000])
def test_atomic_add_kernel(check, rng, n):
    (x, y), (before, _) = operands(rng, 1000), operands(rng, 1000)
    out = np.where(np.arange(1000) < n, before + x + y, before)
    check(kernel("atomic_add_kernel"), {"x": x, "y": y, "out": before, "n": n}, {"out": out})


@pytest.mark.parametrize("n", SIZES)
def test_add_4_times_kernel(check, rng, n):
    x, y = operands(rng, n)
    stores = np.full(-(-n // 128), 4, np.int64)
    check(kernel("add_4_times_kernel"), {"x": x, "y": y}, {"out": x + y, "stores": stores})


# Inline PTX


@pytest.mark.parametrize(
    "name", ["inline_asm_kernel_is_pure_true", "inline_asm_kernel_is_pure_false"]
)
@pytest.mark.parametrize("s", [0, 4, 31, 37])
def test_funnel_shift(check_ptx, rng, name, s):
    x, y = rng.integers(0, 2**32, (2, 128), np.uint64)
    out = ((y << np.uint64(32) | x) << np.uint64(s % 32)) >> np.uint64(32)
    x, y, out = (words.astype(np.uint32).view(np.int32) for words in (x, y, out))
    check_ptx(kernel(name), {"x": x, "y": y, "s": s}, {"out": out})


@pytest.mark.parametrize(
    "name", ["kernel_inline_asm_double_quotes", "kernel_inline_asm_single_quotes"]
)
def test_lines_of_ptx(check_ptx, rng, name):
    """Within one turn, cos.approx is off by less than 1e-6; ex2.approx adds two ulp."""
    x = rounded(rng.uniform(-np.pi, np.pi, 1000), "f32")
    check_ptx(kernel(name), {"x": x}, {"out": within(np.exp2(np.cos(wide(x))), 4e-6, "f32")})


# Lowering

# The instruction that a kernel's feature calls for. Any other kernel must at least store.
INSTRUCTIONS = {
    "add_kernel_on_device_tma": "tensormap.replace",
    "add_kernel_with_tma_1d": "cp.async.bulk.tensor.1d",
    "add_kernel_with_tma_2d": "cp.async.bulk.tensor.2d",
    "atomic_add_kernel": "red.relaxed.gpu.global.add.f32",
    "inline_asm_kernel_is_pure_false": "shf.l.wrap.b32",
    "inline_asm_kernel_is_pure_true": "shf.l.wrap.b32",
    "kernel_inline_asm_double_quotes": "cos.approx.f32",
    "kernel_inline_asm_single_quotes": "cos.approx.f32",
    "strange_config_matmul_kernel": "wgmma.mma_async",
}
NAMES = sorted(path.stem for path in FOLDER.glob("*.mlir"))


@pytest.mark.parametrize("name", NAMES)
def test_compiles_to_ptx(name):
    ptx = tilewright(*compile_flags(name, {}), "-o", "-")
    assert ".entry" in ptx
    assert INSTRUCTIONS.get(name, "st.global") in ptx
