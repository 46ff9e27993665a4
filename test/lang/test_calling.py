"""Which kernel a call gets, as its arguments and its surroundings change."""

import concurrent.futures
import copy
import importlib
import linecache
import pickle
import sys
import types

import linears
import numpy as np
import pytest
import rows
import tilewright
from numpy.testing import assert_array_equal
from tilewright import CompileError

X = np.arange(1, 6, dtype="f4")
SCALE = """
@kernel
def scale(x: T[N], y: Out[T[N]]):
    for n in grid(N):
        y[n] = {}
"""


def test_a_kernel_is_emitted_once_for_each_type_and_each_size_that_it_holds_whole():
    x = np.ones((3, 50), "f4")
    first = rows.softmax.specialize(x)
    assert rows.softmax.specialize(np.ones((900, 50), "f4")) is first
    assert rows.softmax.specialize(x[:, :20]) is not first
    for _ in range(2):
        for each in (x, x[:, :20], x.astype("f2"), x[:1, :10]):
            y = rows.softmax(each)
            assert y.dtype == each.dtype and y == pytest.approx(1 / each.shape[1], rel=1e-3)
    assert first.parameters["N"] == "50"


def test_a_changed_global_is_seen(define):
    module = define("FACTOR = 2\n" + SCALE.format("1 / (x[n] * FACTOR)"))
    for module.FACTOR in (2, 4, 0.0, -0.0, np.float32(8)):
        for _ in range(2):
            with np.errstate(divide="ignore"):
                assert_array_equal(module.scale(X), 1 / (X * module.FACTOR))


def test_a_changed_attribute_is_seen(define):
    module = define(SCALE.format("x[n] * config.layer.factor"))
    module.config = types.SimpleNamespace(layer=types.SimpleNamespace(factor=2))
    assert_array_equal(module.scale(X), 2 * X)
    module.config.layer.factor = 3
    assert_array_equal(module.scale(X), 3 * X)
    module.config.layer = types.SimpleNamespace(factor=4)
    assert_array_equal(module.scale(X), 4 * X)


def test_a_changed_closure_is_seen(define):
    module = define("""
        def make(factor):
            @kernel
            def scale(x: T[N], y: Out[T[N]]):
                for n in grid(N):
                    y[n] = x[n] * factor
            def change(to):
                nonlocal factor
                factor = to
            return scale, change
    """)
    (first, change), (second, _) = module.make(2), module.make(5)
    assert_array_equal([first(X), second(X)], [2 * X, 5 * X])
    change(3)
    assert_array_equal([first(X), second(X)], [3 * X, 5 * X])


def test_a_builtin_that_is_shadowed_later_is_seen(define):
    module = define("def minus(v): return -v\n" + SCALE.format("abs(x[n])"))
    assert_array_equal(module.scale(X), X)
    module.abs = module.minus
    assert_array_equal(module.scale(X), -X)


def test_a_helper_in_another_file_is_followed_as_it_changes(define, tmp_path, monkeypatch):
    def save(text):
        (tmp_path / "activations.py").write_text(text)
        importlib.invalidate_caches()

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.delitem(sys.modules, "activations", raising=False)
    save("BIAS = 1\ndef act(v, by=2):\n    return v * by + BIAS\n")
    module = define("import activations\n" + SCALE.format("activations.act(x[n])"))
    helpers = module.activations
    assert_array_equal(module.scale(X), 2 * X + 1)
    helpers.BIAS = 5
    assert_array_equal(module.scale(X), 2 * X + 5)
    helpers.act.__defaults__ = (3,)
    assert_array_equal(module.scale(X), 3 * X + 5)
    save("\n\ndef act(v):\n    return -v\n")
    importlib.reload(helpers)
    assert_array_equal(module.scale(X), -X)


@pytest.mark.parametrize(
    "new",
    [
        "def act(v):\n    return v - 1 or v",
        "def act(v):\n    return v + 1 and v",
        "\n\ndef other(): pass",
        "(",
        "",
    ],
)
def test_text_that_is_not_the_functions_is_refused(define, tmp_path, new):
    module = define(SCALE.format("act(x[n])"))
    module.act = define("def act(v):\n    return v + 1 or v", "helpers").act
    (tmp_path / "helpers.py").write_text("\n" + new)
    with pytest.raises(CompileError, match=r"helpers\.py has changed since act was defined"):
        module.scale(X)


def test_a_notebooks_cells(monkeypatch):
    """IPython and Jupyter compile each cell under a name that only `linecache` knows."""
    scope = {"__name__": "__main__"}

    def run_cell(name, text):
        monkeypatch.setitem(linecache.cache, name, (len(text), None, text.splitlines(True), name))
        exec(compile(text, name, "exec"), scope)

    run_cell("<cell 1>", "from tilewright import kernel\nfrom tilewright.lang import *\n")
    run_cell("<cell 2>", "def act(v):\n    return v + 1\n" + SCALE.format("act(x[n])"))
    assert_array_equal(scope["scale"](X), X + 1)
    run_cell("<cell 3>", "def act(v):\n    return v * 7\n")
    assert_array_equal(scope["scale"](X), X * 7)
    run_cell("<cell 4>", "def act(v):\n    return v % 7\n")
    with pytest.raises(CompileError, match=r"^<cell 4>:2: error: "):
        scope["scale"](X)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("    ", "\t").encode(),
        lambda text: ("# coding: latin-1\n" + text).encode("latin-1"),
        lambda text: ("from __future__ import annotations\n" + text).encode(),
    ],
)
def test_a_file_as_editors_save_it(tmp_path, save):
    text = "from tilewright import kernel\nfrom tilewright.lang import *\n" + SCALE.format(
        "größe = x[n] * 2  # naïve \f %1 }"
    )
    path = tmp_path / "my kernels: é.py"
    path.write_bytes(save(text))
    scope = {}
    exec(compile(path.read_bytes(), path, "exec"), scope)
    assert_array_equal(scope["scale"](X), 2 * X)
    assert str(tmp_path) not in scope["scale"].emit(T="f32")


def test_the_text_keeps_the_authors_names_and_leaves_the_tiles_open():
    text = linears.moe_up.emit(T="f16")
    assert all(name in text for name in ["%gate", "%up", "%tokens", "%rows", "!T = f16"])
    assert all(f"#{name} = #tile.any_of<" in text for name in ["BP", "BN", "BK"])
    assert "#BN = 64 : index" in linears.moe_up.emit(T="f16", BN=64)
    assert len(tilewright.load(text, T="bf16", BN=64, variants=1).compile()) > 0


def test_the_cost_model_chooses_among_the_tiles():
    said = tilewright.load(linears.bias_gelu.emit(T="bf16"), variants=2).explain()
    assert "chosen: " in said and "BM=" in said


def test_a_schedule_ships_with_the_text(define):
    text = SCALE.format("x[n]").replace("@kernel", "@kernel(schedule={'warpgroups': 2})")
    assert "warpgroups=2" in define(text).scale.specialize(X).explain()
    with pytest.raises(CompileError, match="schedule's stages takes whole numbers"):
        define(text.replace("'warpgroups': 2", "'stages': '1} {'"))


def test_copies_and_threads():
    fixed = rows.softmax.partial(BM=2)
    assert (
        copy.deepcopy(fixed) is fixed and pickle.loads(pickle.dumps(rows.softmax)) is rows.softmax
    )
    assert pickle.loads(pickle.dumps(fixed)).specialize(X[None]).parameters["BM"] == "2"
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda n: fixed(np.ones((2, n), "f4")), [*range(1, 9)] * 3)
    assert all(y == pytest.approx(1 / y.shape[1]) for y in results)


def test_under_torch_compile(define, device):
    import torch

    module = define("FACTOR = 2\n" + SCALE.format("x[n] * FACTOR"))
    x = torch.arange(6.0, device=device)
    plain = torch.compile(lambda x: module.scale(x + 1) + 1, backend="aot_eager")
    for _ in range(2):
        assert plain(x).tolist() == (2 * x + 3).tolist()

    op = tilewright.torch_op(rows.route.partial(K=2))
    whole = torch.compile(lambda x: op(x)[1] + 1, fullgraph=True, dynamic=True, backend="aot_eager")
    for width in (6, 3):
        assert whole(x.reshape(-1, width)).tolist() == [[width, width - 1]] * (6 // width)


def test_numpys_scalars_are_numbers_though_they_may_have_dlpack(define):
    class Single(np.float32):
        __dlpack__ = np.ndarray.__dlpack__

    module = define(SCALE.format("x[n] * by + BIAS").replace("x: T[N],", "x: T[N], by: float,"))
    module.BIAS = Single(1)
    assert_array_equal(module.scale(X, Single(2)), 2 * X + 1)
