"""Loops that load again what an earlier one did, and so find some of it still in their ring."""

import numpy as np
import pytest
from gemms import schedule

WIDTH = 1024
PASSES = """
    !V = tensor<1024xi32>
    tile.kernel @passes(%x: i32[M, N], out %y: i32[M, N]) {
      %c0 = arith.constant 0 : index
      %step = arith.constant 1024 : index
      %zero = arith.constant dense<0> : !V
      tile.grid (%m) to (%M) step (1) {
        %sum = scf.for %n = %c0 to %N step %step iter_args(%sofar = %zero) -> !V {
          %t = tile.load %x[%m, %n] : !V
          %next = arith.addi %sofar, %t : !V
          scf.yield %next : !V
        }
        // Its result depends on the order of its trips.
        %digest = scf.for %n = %c0 to %N step %step iter_args(%sofar = %sum) -> !V {
          %t = tile.load %x[%m, %n] : !V
          %next = arith.subi %t, %sofar : !V
          scf.yield %next : !V
        }
        scf.for %n = %c0 to %N step %step {
          %t = tile.load %x[%m, %n] : !V
          %both = arith.addi %t, %digest : !V
          tile.store %y[%m, %n], %both : !V
        }
      }
    }"""


def three_passes(rng, columns):
    x = rng.integers(-1000, 1000, (5, columns), dtype=np.int32)
    tiles = np.pad(x, [(0, 0), (0, -columns % WIDTH)]).reshape(5, -1, WIDTH)
    digest = tiles.sum(1, dtype=np.int32)
    for i in range(tiles.shape[1]):
        digest = tiles[:, i] - digest
    return {"x": x}, {"y": (tiles + digest[:, None]).reshape(5, -1)[:, :columns]}


@pytest.mark.parametrize("stages", [1, 3])
@pytest.mark.parametrize("columns", [4, 2048, 3072, 3076, 8000])
def test_fewer_trips_than_slots_as_many_and_more(check, kernel_file, rng, stages, columns):
    # Only Hopper fetches such loads ahead unasked.
    asked = PASSES.replace("load %x", "load %d").replace(
        "tile.grid", "%d = tile.descriptor %x : !V\n tile.grid"
    )
    check(kernel_file(asked), *three_passes(rng, columns), schedule(stages=stages), sms=1, runs=2)


def test_stages_go_with_a_variant_that_fetches_nothing_ahead(tool, kernel_file):
    said = tool.ok(
        "compile", kernel_file(PASSES), "-Dschedule.stages=3", "--explain", "-o", "k.twm"
    )
    assert "load x: TMA" in said and "load x: direct" in said


@pytest.mark.parametrize("columns", [2048, 3072, 8000])
def test_the_checker_agrees(tool, kernel_file, columns):
    words = kernel_file(PASSES), "-Dschedule.stages=3"
    assert tool.ok("compile", *words, "--emit", "cta", "-o", "-").count("cta.rewind") == 2
    assert "no race" in tool.ok("check", *words, "--random", f"M=3,N={columns}", "--sms", "1")
