"""Copying kernels, and the bounds on what is kept of them."""

import copy
import io
import os
import pickle

import numpy as np
import pytest
import tilewright
from locations import ROOT

ADD = ROOT / "examples" / "add.mlir"
LAUNCH = "copy(matrix(8, 64), matrix(8, 64))"


@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_pickle_needs_no_file_and_keeps_the_settings(python, tmp_path, is_compiled):
    (tmp_path / "k.mlir").write_text(ADD.read_text())
    kernel = tilewright.load(tmp_path / "k.mlir", T="f16", schedule={"warpgroups": 2}, variants=1)
    if is_compiled:
        kernel = tilewright.load(kernel.compile())
    (tmp_path / "k.pickle").write_bytes(pickle.dumps(kernel))
    (tmp_path / "k.mlir").unlink()
    python(f"""
        import numpy as np, pickle, warnings
        warnings.simplefilter("error")
        kernel, x = pickle.load(open("k.pickle", "rb")), np.ones(3, "f2")
        assert kernel(x, x).tolist() == [2] * 3
        assert {is_compiled} or "warpgroups=2" in kernel.explain()
    """)


def test_a_module_that_holds_a_kernel_can_be_copied_and_saved(torch, randn):
    module, saved, x = torch.nn.Module(), io.BytesIO(), randn(8)
    module.add = tilewright.load(ADD, T=np.float32)
    torch.save(module, saved)
    saved.seek(0)
    for other in copy.deepcopy(module), torch.load(saved, weights_only=False):
        assert torch.equal(other.add(x, x), 2 * x)


def test_the_cache_drops_what_has_gone_unused_the_longest(on_fake_gpu, tmp_path):
    on_fake_gpu(LAUNCH)
    [used] = (tmp_path / "cache").iterdir()
    names = ["mine.twm", f"a-{'0' * 64}.twm.0123456789ab", f"b-{'1' * 64}.twm", f"c-{'2' * 64}.twm"]
    os.utime(used, (0, 0))
    for age, name in enumerate(names, 1):
        with (tmp_path / "cache" / name).open("w") as file:
            file.truncate(600 << 20)
        os.utime(tmp_path / "cache" / name, (age, age))
    on_fake_gpu(f"{LAUNCH}; copy(matrix(8, 63), matrix(8, 63))")
    left = {path.name for path in (tmp_path / "cache").iterdir()}
    assert left > {used.name, names[0], names[3]} and len(left) == 4


def test_code_is_unloaded_once_nothing_can_launch_it(on_fake_gpu):
    on_fake_gpu("""
        image = copy.compile()
        def launch(number, **options):
            # A module's path makes it another kernel.
            open(f"{number}.twm", "wb").write(image)
            tilewright.load(f"{number}.twm")(matrix(8, 64), matrix(8, 64), **options)
        def loaded():
            return (calls("cuModuleGetFunction") - calls("cuModuleUnload")) // variants
        launch("first")
        variants = calls("cuModuleGetFunction")

        ctypes.c_void_p.in_dll(driver, "fake_capturing").value = 7
        for number in range(200):
            launch(f"captured{number}", stream=7)
        for number in range(200):
            launch(number)
        assert 200 + 128 <= loaded() < 200 + 128 + 32
        driver.fake_drop_graph()
        launch("last")
        assert loaded() < 128 + 32
        names = [each["call"] for each in log("call")]
        assert names.index("cuCtxSynchronize") < names.index("cuModuleUnload")
    """)


@pytest.mark.gpu
def test_a_graph_and_a_late_launch_outlive_their_kernels(tmp_path):
    import torch

    image, x = tilewright.load(ADD, T="f32", variants=1).compile(), torch.ones(4096, device="cuda")

    def load(name):
        (tmp_path / f"{name}.twm").write_bytes(image)
        return tilewright.load(tmp_path / f"{name}.twm")

    graph, results = torch.cuda.CUDAGraph(), []
    load("captured")(x, x)
    with torch.cuda.graph(graph):
        z = load("captured")(x, x)
    for number in range(200):
        kernel = load(number)
        kernel.plan(x, x)
        torch.cuda._sleep(1_000_000)
        results.append(kernel(x, x))
    x.fill_(4)
    graph.replay()
    assert (z == 8).all() and (torch.stack(results) == 2).all()
