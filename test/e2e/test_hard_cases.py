"""Inputs that have broken other tile compilers and GEMM libraries."""

import gemms
import numpy as np
import pytest
from command import run, tilewright
from gemms import gemm, int_matmul, schedule
from layouts import Layout
from small_kernels import program
from values import int8s, integers, matmul, rounded, wide


def test_padding_in_a_partial_k_tile_is_not_summed(check):
    inputs = {"a": np.ones((64, 34), np.int8), "b": np.ones((34, 64), np.int8)}
    expected = {"c": np.full((64, 64), 34, np.int32)}
    check(gemms.INT_MATMUL, inputs, expected, layouts={"*": Layout(row_multiple=64)})


@pytest.mark.parametrize("offset", [0, 1])
def test_odd_k(check, rng, offset):
    check(*gemm(rng, 128, 128, 511), layouts={"*": Layout(offset=offset)})


def test_int8_store_stops_at_a_ragged_edge(check, each_way, rng):
    a, b = int8s(rng, 130, 64), int8s(rng, 64, 466)
    c = matmul(a, b).astype(np.int64).astype(np.int8)
    layouts = {"c": Layout(row_multiple=512)}
    check(each_way("int8_output"), {"a": a, "b": b}, {"c": c}, layouts=layouts)


@pytest.mark.parametrize(("m", "n", "k"), [(64 * 2**16, 1, 1), (3, 8 * 2**16, 16)])
def test_65536_tiles_along_an_axis(check, rng, m, n, k):
    check(*int_matmul(rng, m, n, k, BM=64, BN=8, BK=32), layouts={"*": "dense"})


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"])
@pytest.mark.parametrize("setting", [{"dynamic": "true"}, {"persistent": "false"}], ids=str)
def test_65536_tiles_by_other_schedules(check, rng, setting):
    for shape in [(64 * 2**16, 1, 1), (3, 8 * 2**16, 16)]:
        case = int_matmul(rng, *shape, BM=64, BN=8, BK=32, **schedule(**setting))
        check(*case, layouts={"*": "dense"})


def test_widened_operand_is_exact_every_time(check, rng):
    a, b = int8s(rng, 128, 4096), integers(rng, "bf16", 4096, 128)
    check(program("widened"), {"a": a, "b": b}, {"c": rounded(matmul(a, b), "f32")}, runs=100)


@pytest.mark.parametrize("layout", ["aligned", "odd_rows"])
@pytest.mark.parametrize("beta", [0.0, -0.0])
def test_zero_beta_ignores_c(check, rng, beta, layout):
    kernel, inputs, expected, _ = gemm(rng, 200, 264, 96, beta=beta)
    inputs["c"][...] = np.nan
    check(kernel, inputs, expected, layouts={"c": layout})


def test_constant_zero_beta_ignores_c(check, rng):
    a, b = integers(rng, "bf16", 200, 96), integers(rng, "bf16", 96, 264)
    inputs = {"a": a, "b": b, "c": np.full((200, 264), np.nan, np.float32)}
    check(program("constant_beta"), inputs, {"c": rounded(matmul(a, b), "f32")})


def test_sums_past_the_f16_range(check, rng):
    a, b = (rng.integers(100, 128, shape, dtype=np.int8) for shape in [(70, 256), (256, 72)])
    scale = rounded(rng.uniform(1e-5, 1e-3, 70), "f16")
    c = rounded(matmul(a, b) * wide(scale)[:, None], "f16")
    assert matmul(a, b).min() > 65504 and np.isfinite(c).all()
    check(gemms.INT_SCALED_MATMUL, {"a": a, "b": b, "scale": scale}, {"c": c}, {"T": "f16"})


@pytest.fixture
def untidy_kernel(tmp_path):
    text = "// Résumé\n" + gemms.INT_MATMUL.read_text().replace("  ", "\t")
    path = tmp_path / "my kernels" / "int matmul.mlir"
    path.parent.mkdir()
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    return path


def test_untidy_source_runs(check, rng, untidy_kernel):
    check(untidy_kernel, *int_matmul(rng, 70, 72, 80)[1:])


def test_untidy_source_gives_the_same_code(tmp_path, untidy_kernel):
    for kernel, name in [(gemms.INT_MATMUL, "clean.ptx"), (untidy_kernel, "untidy.ptx")]:
        tilewright("compile", kernel, "--emit", "ptx", "-o", tmp_path / name)
    assert (tmp_path / "clean.ptx").read_text() == (tmp_path / "untidy.ptx").read_text()


def test_npy_dialects(device, rng, tmp_path):
    kernel, inputs, expected, _ = gemm(rng, 70, 72, 80, "f16")
    np.save(tmp_path / "a.npy", np.asfortranarray(inputs.pop("a")))
    np.save(tmp_path / "b.npy", inputs.pop("b").astype(">f2"))
    with (tmp_path / "c.npy").open("wb") as file:
        np.lib.format.write_array(file, inputs.pop("c"), version=(2, 0))
    files = [f"{name}={tmp_path / name}.npy" for name in "abc"]
    results = run(kernel, inputs, tmp_path, "-D", "T=f16", "--device", device, *files)
    np.testing.assert_array_equal(results["c"], expected["c"])


@pytest.mark.parametrize("element", ["i16", "i32"])
def test_a_maximum_of_negations_keeps_every_sign(check, kernel, rng, element):
    """ptxas would drop the signs of some operands, and make the least 16-bit number positive."""
    text = """
        !X = !tile.of<!T, 1, 2048>
        !Top = !tile.of<!T, 1>
        tile.kernel @negations(%x: !T[M, 2048], %floor: !T[2048], out %y: !T[M]) {
          %zeros = arith.constant dense<0> : !X
          tile.grid (%m) to (%M) step (1) {
            %xs = tile.load %x[%m, 0] : !X
            %floors = tile.load %floor[0] : !tile.of<!T, 2048>
            %each = tile.broadcast %floors by columns : !tile.of<!T, 2048> to !X
            %raised = arith.maxsi %xs, %each : !X
            %negated = arith.subi %zeros, %raised : !X
            %top = tile.reduce max %negated by rows : !X to !Top
            tile.store %y[%m], %top : !Top
          }
        }"""
    dtype = np.dtype(f"int{element[1:]}")
    x = rng.integers(1, 30000, (64, 2048)).astype(dtype)
    floor = np.full(2048, np.iinfo(dtype).min, dtype)
    x[::2, 5] = floor[0]
    check(kernel(text, T=element), {"x": x, "floor": floor}, {"y": (-x).max(1)})
