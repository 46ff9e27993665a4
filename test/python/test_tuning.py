"""Kernel.tune."""

import pytest
import tilewright

# Adds BY to x in place, which is no mere choice of speed unless it is 1.
STEP = """
#BN = #tile.any_of<128, 256>
#BY = #tile.any_of<1, 2>
!X = !tile.of<index, #BN>
tile.kernel @step(%x: index[N]) {
  %by = arith.constant #BY
  tile.grid (%n) to (%N) step (#BN) {
    %t = tile.load %x[%n] : !X
    %all = tile.broadcast %by : index to !X
    %sum = arith.addi %t, %all : !X
    tile.store %x[%n], %sum : !X
  }
}"""


def test_the_filter_progress_and_the_file(on_fake_gpu, tmp_path):
    (tmp_path / "step.mlir").write_text(STEP)
    on_fake_gpu("""
        x, shown = OnGpu(np.zeros(4096, "i8")), []
        kernel = tilewright.load("step.mlir", BY=1)
        wide = lambda values: values["BN"] == 256 and values["schedule.warpgroups"] == 1
        trials = kernel.tune(x, filter=wide, progress=lambda *seen: shown.append(seen), repeats=1)
        assert [trial.choice for trial in trials] == [{"BN": 256}] and trials[0].microseconds > 0
        assert [(number, count) for _, number, count in shown] == [(1, 1)]
        kernel(x)
        assert log("entry")[-1]["blocks"] == 4096 // 256
    """)
    on_fake_gpu("""
        for size, width in [(4096, 256), (8192, 128)]:
            tilewright.load("step.mlir", BY=1)(OnGpu(np.zeros(size, "i8")))
            assert log("entry")[-1]["blocks"] == size // width
    """)


def test_only_a_call_is_given_the_callers_memory(on_fake_gpu):
    on_fake_gpu(f"""
        x, kernel = OnGpu(np.zeros(4096, "i8")), tilewright.load({STEP!r}, BY=1)
        address = x.address.to_bytes(8, "little").hex()
        kernel.tune(x, progress=None, warmup=0, repeats=1, candidates=2)
        kernel(x)
        *trials, call = (address in launch["params"] for launch in log("entry"))
        assert trials and not any(trials) and call
    """)


def test_an_exception_in_a_callback_stops_it_and_saves_nothing(on_fake_gpu, tmp_path):
    (tmp_path / "step.mlir").write_text(STEP)
    on_fake_gpu("""
        import pytest
        x = OnGpu(np.zeros(8, "i8"))
        for name in "filter", "progress":
            with pytest.raises(ZeroDivisionError):
                tilewright.load("step.mlir").tune(x, **{name: lambda *_: 1 / 0})
    """)
    assert not (tmp_path / "step.tuning.json").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, "on a GPU"), ({"repeats": 0}, "repeats"), ({"sizes": {"N": 5}}, "sizes must give N")],
)
def test_bad_arguments(options, message):
    import numpy as np

    with pytest.raises(tilewright.ArgumentError, match=message):
        tilewright.load(STEP).tune(np.zeros(8, "i8"), **options)


@pytest.mark.gpu
def test_wrong_results_lose_and_the_callers_data_is_left_alone():
    import torch

    x, kernel = torch.arange(100_000, device="cuda"), tilewright.load(STEP)
    trials = kernel.tune(x, progress=None)
    assert all((trial.choice.get("BY") == 2) == bool(trial.fault) for trial in trials)
    assert "x[0] is 2, but 1 with the defaults" in {trial.fault for trial in trials}
    kernel(x)
    assert torch.equal(x, torch.arange(1, 100_001, device="cuda"))


@pytest.mark.gpu
def test_a_gemm_in_place(tmp_path):
    import torch

    a, w, c = (
        torch.randn(shape).bfloat16().cuda() for shape in [(24, 2048), (512, 2048), (24, 512)]
    )
    wanted = a.float() @ w.float().T + c
    (tmp_path / "t.json").touch()
    gemm = tilewright.load(tilewright.KERNELS / "gemm.mlir", tuning=tmp_path / "t.json", variants=1)
    trials = gemm.tune(a, w.T, c, 1.0, 1.0, candidates=4, progress=None)
    assert trials[0].microseconds and not any("with the defaults" in str(t) for t in trials)
    gemm(a, w.T, c, 1.0, 1.0)
    torch.testing.assert_close(c.float(), wanted, rtol=2**-8, atol=0.01)
    assert "tuned: " in gemm.explain()
