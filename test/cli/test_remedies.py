"""What people write by habit from other languages gets a remedy, and the remedy works."""

import re

import numpy as np
import pytest

SOURCE = """\
!X = tensor<8xf32>
#H = 4 : index
tile.kernel @k(%x: f32[N], %s: f32, %i: i32, %b: i1) {
  %t = tile.load %x[0] : !X
  %p = arith.cmpf ogt, %t, %t : !X
  LINE
}
"""

REMEDIES = {
    "arith.constant 1e-6 : f32": "write the number '1e-6' as 1.0e-6",
    "arith.constant dense<[1.0, -2E+3]> : tensor<2xf32>": "'-2E+3' as -2.0E+3",
    "arith.constant .5 : f32": "'.5' as 0.5",
    "arith.constant 1.5f : f32": "'1.5f' as 1.5",
    "arith.constant 1_000 : i32": "'1_000' as 1000",
    "arith.constant dense<-inf> : !X": "'-inf' is written as its bits: 0xFF800000 for f32",
    "arith.constant -1 : f32": "a float needs a point; write -1.0",
    "arith.constant dense<0> : !X": "a float needs a point; write 0.0",
    "arith.constant 0.5 : !X": "a tile takes dense<0.5>",
    "arith.constant 7 : tensor<8xi32>": "a tile takes dense<7>",
    "arith.constant dense<1.0> : f32": "write the number alone",
    "arith.constant dense<1.0> : tensor<8xi32>": "numbers with no point",
    "arith.constant dense<#H> : tensor<8xindex>": "arith.constant #H, and tile.broadcast",
    "arith.constant #H : index": "have their own types; leave this out",
    "arith.mulf %t, 2.0 : !X": "'arith.mulf' takes a value here; make one of 2.0 with",
    "tile.load %x[0] pad -inf : !X": "make one of -inf with arith.constant",
    "arith.mulf %t, %s : !X": "%s is 'f32', but 'tensor<8xf32>' is wanted here; repeat it",
    "arith.mulf %t, %s : f32": "give the op the tile's type",
    "arith.sitofp %i : i32 to !X": "across a tile with tile.broadcast",
    "scf.if %b -> !X { scf.yield %s : f32 } else { scf.yield %t : !X }": "with tile.broadcast",
    "tile.reduce sum %s : f32 to f32": "'tile.reduce' takes a tile's type here",
    "tile.load %x[0] : f32": "tile.load_scalar reads one element",
    "tile.load %x[%i + 1] : !X": "is wanted here; convert it with arith.index_cast",
    "tile.view %x along 0 from %i size 8": "convert it with arith.index_cast",
    "tile.load %x[%t] : !X": "tile.gather and tile.scatter take a tile of indices",
    "tile.load %x[%N-1] : !X": "nothing is named '%N-1'; for a difference, put spaces",
    "tile.load %x[#H-1] : !X": "nothing is named 'H-1'",
    "tile.gather %x[%N + 1] : f32 at index": "compute it with arith.addi",
    "arith.addf %s, %i : f32": "convert it with arith.sitofp",
    "arith.addf %s, %s : f16": "convert it with tile.convert",
    "arith.addi %i, %i : i64": "convert it with arith.extsi",
    "arith.addf %t, %t : tensor<1x8xf32>": "change its shape with tile.reshape",
    "arith.addf %x, %t : !X": "read it with tile.load",
    "arith.select %p, %t, %t : !X": "states both types, as in ': tensor<8xi1>, TYPE'",
    "arith.select %p, %s, %s : tensor<8xi1>, f32": "chooses between tiles; make them with",
    "scf.if %p -> !X {}": "choose by element with arith.select",
    "tensor.splat %s : !X": "in place of 'tensor.splat', use tile.broadcast",
    '"tensor.empty"() : () -> !X': "in place of 'tensor.empty', use arith.constant",
    "linalg.matmul": "a kernel has no 'linalg' ops",
}


@pytest.mark.parametrize("op", REMEDIES)
def test_a_remedy_is_given_at_the_line(tool, op):
    said = tool.run_error(tool.write("k.mlir", SOURCE.replace("LINE", f"%c = {op}")))
    first = said.splitlines()[0]
    assert first.startswith("k.mlir:6:") and REMEDIES[op] in first


def test_functions_are_covered(tool):
    function = """func.func @f(%p: tensor<8xi1>, %s: f32) {
      %c = arith.select %p, %s, %s : tensor<8xi1>, f32
      return
    }"""
    said = tool.run_error(tool.write("k.mlir", SOURCE.replace("LINE", "") + function))
    assert "chooses between tiles" in said


PARAMETER = """\
#V = NUMBER : TYPE
tile.kernel @k(out %y: f32[1]) {
  %zero = arith.constant 0 : index
  %v = arith.constant #V
  %wide = tile.convert %v : TYPE to f32
  tile.scatter %y[%zero], %wide : f32 at index
}
"""


@pytest.mark.parametrize("number", ["1e-6", "-.5e3", "3", "-inf", "Infinity", "nan"])
def test_the_spelling_that_is_offered_is_that_number(tool, number):
    def write(spelling, kind):
        return tool.write("k.mlir", PARAMETER.replace("NUMBER", spelling).replace("TYPE", kind))

    said = tool.run_error(write(number, "f32")).splitlines()[0]
    for spelling, kind in re.findall(r"(0x\w+) for (\w+)", said) or [(said.split()[-1], "f32")]:
        tool.run(write(spelling, kind))
        np.testing.assert_array_equal(tool.result("y"), np.float32(number))
