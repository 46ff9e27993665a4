"""What reaches the driver: the variant, the grid and the parameters."""

import ctypes
import struct

import pytest
import twm
from capi import Plan, RawOptions, Status, View, check, library
from fake import tensor_map
from twm import A, B, C, fact, gemm, gemm_args, load, manifest, map_param, refused, tensor, variant

pytestmark = pytest.mark.usefixtures("driver")


def test_everything_that_is_passed(driver):
    load(gemm()).launch(*gemm_args(m=300, n=520, k=80), stream=0x1234_5678_9ABC)
    [launch] = driver.launches()
    assert (launch.entry, launch.blocks, launch.threads) == ("fast", 2 * 2 * 3, 384)
    assert (launch.shared_bytes, launch.stream, launch.early) == (229504, 0x1234_5678_9ABC, True)
    a, b, *rest = launch.params
    common = {"strides": [160], "type": 1}
    wide, narrow = {"swizzle": 3, "promotion": 3} | common, {"swizzle": 2, "promotion": 2} | common
    assert tensor_map(a) == {"base": A, "sizes": [80, 300], "box": [64, 128]} | wide
    assert tensor_map(b) == {"base": B, "sizes": [80, 520], "box": [32, 256]} | narrow
    assert b"".join(rest) == struct.pack("<Qqqf", C, 520, 80, 0.5)


def test_general_variant_takes_any_strides(driver):
    general = variant(params=[{"kind": "stride", "argument": 0, "axis": 1}])
    load(gemm(general)).launch(*gemm_args(a=View(A, "bf16", (512, 256), (1, -512))))
    [launch] = driver.launches()
    assert (launch.entry, launch.early) == ("general", False)
    assert launch.params == [struct.pack("<q", -512)]


def a_with(data=A, strides=(256, 1)):
    return {"a": View(data, "bf16", (512, 256), strides)}


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        (
            a_with(strides=(1, 512)),
            "a must be contiguous along axis 1, but its stride there is 512",
        ),
        (a_with(data=A + 2), "a must be aligned to 16 bytes, but is at 0x100000000002"),
        (a_with(strides=(257, 1)), "multiple of 16 bytes under 2^40, but it is 514 bytes"),
        (a_with(strides=(0, 1)), "but it is 0 bytes"),
        (a_with(strides=(-256, 1)), "but it is -512 bytes"),
        (a_with(data=1 << 50, strides=(2**39, 1)), f"but it is {2**40} bytes"),
        ({"m": 2**31}, "a must have sizes under 2^31, but axis 0 has 2147483648"),
        (
            {"n": 517, "c": View(C, "bf16", (512, 517), (528, 1))},
            "c must be a multiple of 16 bytes long on axis 1, but is 1034 bytes",
        ),
    ],
)
def test_fact_that_fails(changes, reason):
    with refused(Status.UNSUPPORTED, reason):
        load(gemm()).launch(*gemm_args(**changes))
    assert load(gemm(variant())).plan(*gemm_args(**changes)).variant == 1


def test_each_variant_gives_its_reason():
    kernel = load(gemm(variant(target="sm_100a"), variant(facts=[fact(1, 1, aligned=False)])))
    message = (
        "no variant of gemm takes this launch\n"
        "  variant 0: its clusters of 2 blocks exceed the SM budget of 1\n"
        "  variant 1: it is compiled for sm_100a, but the device needs sm_90a\n"
        "  variant 2: b must be contiguous along axis 1, but its stride there is 256"
    )
    with refused(Status.UNSUPPORTED, message):
        kernel.launch(*gemm_args(), sm_budget=1)


@pytest.mark.parametrize(
    ("work", "budget", "entry", "blocks"),
    [
        (1, 0, "fast", 2),
        (63, 0, "fast", 126),
        (64, 0, "fast", 128),
        (65, 0, "fast", 128),
        (65536, 0, "fast", 128),
        (1000, 133, "fast", 128),
        (1000, 7, "fast", 6),
        (2, 7, "fast", 4),
        (1000, 1, "general", 1),
    ],
)
def test_grid(driver, work, budget, entry, blocks):
    driver.state.max_clusters = 64
    kernel, args = load(gemm(variant())), gemm_args(m=256 * work, n=256)
    kernel.launch(*args, sm_budget=budget)
    assert [(x.entry, x.blocks) for x in driver.launches()] == [(entry, blocks)]
    assert kernel.plan(*args, sm_budget=budget).blocks == blocks


def test_unknown_work_fills_the_device_or_the_budget(driver):
    driver.state.blocks_per_sm = 3
    kernel = load(manifest([]))
    assert [kernel.plan(sm_budget=budget).blocks for budget in (0, 50)] == [3 * 132, 50]


@pytest.mark.parametrize(
    ("work", "budget", "blocks"),
    [(3, 0, 6), (1000, 0, 2000), (1000, 7, 6), (2**31 - 1, 0, 2**31 - 2)],
)
def test_plain_grid(work, budget, blocks):
    kernel = load(manifest([], variant(work=work, cluster=2, persistent=False)))
    assert kernel.plan(sm_budget=budget).blocks == blocks


def test_a_budget_turns_off_early_launch(driver):
    kernel = load(gemm())
    for budget in 0, 64:
        kernel.launch(*gemm_args(), sm_budget=budget)
    assert [launch.early for launch in driver.launches()] == [True, False]


def with_workspace(work=5):
    """The second variant needs none, but must not stand in."""
    sizes = {"fixed": 128, "per_block": 256}
    first = variant(work=work, cluster=2, workspace=sizes, params=[{"kind": "workspace"}])
    return load(manifest([], first, variant()))


@pytest.mark.parametrize("workspace", [(A, 2688), (A, 2**40)])
def test_workspace_is_sized_and_passed(driver, workspace):
    kernel = with_workspace()
    assert [kernel.plan(sm_budget=n).workspace_bytes for n in (0, 4, 1)] == [2688, 1152, 0]
    kernel.launch(workspace=workspace)
    assert [launch.params for launch in driver.launches()] == [[struct.pack("<Q", A)]]


@pytest.mark.parametrize(
    ("workspace", "message"),
    [
        (None, "gemm needs a workspace of 2688 bytes, but none was given"),
        ((A, 2687), "of 2688 bytes, but the one given has 2687"),
        ((A + 64, 2688), "of 2688 bytes, but the one given is at 0x100000000040, which is not"),
    ],
)
def test_bad_workspace(driver, workspace, message):
    with refused(Status.INVALID_ARGUMENT, message):
        with_workspace().launch(workspace=workspace)
    assert driver.launches() == []


def test_no_work_needs_no_workspace():
    kernel = with_workspace(work=0)
    kernel.launch()
    assert kernel.plan().workspace_bytes == 0


@pytest.mark.parametrize("work", [-1, 2**31])
def test_work_out_of_range(work):
    with refused(Status.INVALID_ARGUMENT, f"gemm would have {work} work items"):
        load(manifest([], variant(work=work))).launch()


@pytest.mark.parametrize("empty", ["m", "n"])
def test_no_work_launches_nothing(driver, empty):
    kernel, args = load(gemm()), gemm_args(**{empty: 0})
    driver.clear()
    kernel.launch(*args)
    assert driver.launches() == []
    assert kernel.plan(*args).blocks == 0


def test_empty_operands_still_launch(driver):
    a, b = View(0, "bf16", (512, 0), (0, 0)), View(B + 1, "bf16", (0, 512), (-3, 7))
    load(gemm()).launch(*gemm_args(a=a, b=b))
    [launch] = driver.launches()
    assert tensor_map(launch.params[0])["sizes"] == [1, 1]
    assert launch.params[4] == bytes(8)


def launch_with_a_map_of(driver, x, other):
    params = [map_param(0, [0], [8], 0), {"kind": "pointer", "argument": 0}]
    arguments = [tensor("x", "f32", ["M"]), tensor("other", "f32", ["N"])]
    kernel = load(manifest(arguments, variant(facts=[fact(0, 0)], params=params)))
    kernel.launch(x, other)
    assert bool(kernel.plan(x, other).blocks) == bool(driver.launches())
    return driver.launches()


@pytest.mark.parametrize("address", [0, A + 2])
def test_an_empty_tensor_borrows_a_readable_base(driver, address):
    x, other = View(address, "f32", [0], [1]), View(B + 20, "f32", [1], [1])
    [launch] = launch_with_a_map_of(driver, x, other)
    assert tensor_map(launch.params[0])["base"] == B + 16
    assert launch.params[1] == (B + 16).to_bytes(8, "little")


def test_no_map_is_made_if_every_tensor_is_empty(driver):
    assert launch_with_a_map_of(driver, *[View(0, "f32", [0], [1])] * 2) == []


def mapped(driver, view, axes, swizzle=0):
    """The map that a kernel with one argument receives."""
    box = [32 // twm.WIDTHS[view.dtype]] + [1] * (len(axes) - 1)
    only = variant(facts=[fact(0, axes[0])], params=[map_param(0, axes, box, swizzle)])
    load(manifest([tensor("x", view.dtype, list(view.sizes))], only)).launch(view)
    return tensor_map(driver.launches()[-1].params[0])


@pytest.mark.parametrize(("dtype", "code"), [("f8E5M2", 0), ("f16", 1), ("f32", 2), ("index", 4)])
def test_map_types(driver, dtype, code):
    encoded = mapped(driver, View(A, dtype, [100], [1]), [0], swizzle=32)
    assert (encoded["type"], encoded["swizzle"], encoded["strides"]) == (code, 1, [])


@pytest.mark.parametrize(
    ("sizes", "strides", "axes", "encoded"),
    [
        ((1, 34), (34, 1), [1, 0], [48]),
        ((5, 1), (32, -9), [1, 0], [32]),
        ((1, 2, 16), (-1, 2**39, 1), [2, 1, 0], [2**39, 2**39]),
        ((2, 3, 1, 16, 4), (1024, 64, 0, 1, 16), [3, 4, 2, 1, 0], [16, 64, 64, 1024]),
    ],
)
def test_strides_of_size_one_axes_are_made_up(driver, sizes, strides, axes, encoded):
    result = mapped(driver, View(A, "i8", sizes, strides), axes)
    assert (result["sizes"], result["strides"]) == ([sizes[axis] for axis in axes], encoded)


def test_structs_can_grow(driver):
    class LaterOptions(RawOptions):
        _fields_ = (("later", ctypes.c_void_p),)

    class LaterPlan(Plan):
        _fields_ = (("later", ctypes.c_uint64),)

    kernel, runtime = load(manifest([])), library()
    options = LaterOptions(ctypes.sizeof(LaterOptions), 5)
    for given in None, options:
        check(runtime.tw_kernel_launch(kernel.handle, None, 0, given))
    assert [launch.blocks for launch in driver.launches()] == [132, 5]

    plan = LaterPlan(ctypes.sizeof(LaterPlan), later=99)
    check(runtime.tw_kernel_plan(kernel.handle, None, 0, options, plan))
    assert (plan.blocks, plan.later) == (5, 0)

    options.later = A
    with refused(Status.UNSUPPORTED, "newer than this runtime"):
        check(runtime.tw_kernel_launch(kernel.handle, None, 0, options))
    with refused(Status.INVALID_ARGUMENT, "must be sizeof(tw_launch_options)"):
        check(runtime.tw_kernel_launch(kernel.handle, None, 0, RawOptions()))
    with refused(Status.INVALID_ARGUMENT, "must be sizeof(tw_launch_plan)"):
        check(runtime.tw_kernel_plan(kernel.handle, None, 0, None, Plan()))


def test_a_workspace_inside_an_argument_is_refused(driver):
    needs = variant(workspace={"fixed": 128, "per_block": 0}, params=[{"kind": "workspace"}])
    kernel = load(gemm() | {"variants": [needs]})
    with refused(Status.INVALID_ARGUMENT, "but the one given overlaps c"):
        kernel.launch(*gemm_args(), workspace=(C + 1024, 128))
    kernel.launch(*gemm_args(), workspace=(C - 128, 128))
    assert len(driver.launches()) == 1
