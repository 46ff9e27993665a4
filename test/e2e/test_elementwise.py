"""Every elementwise op on every type that it takes, with one generated kernel for each type."""

import itertools
import re

import ml_dtypes
import numpy as np
import pytest
from locations import ROOT
from semantics import FLOATS, WIDTHS, Op, expanded_ops, ops_on, wrapped
from values import DTYPES, equal, rounded, wide, within_ulps

RANDOM = 1000


def integer_operands(rng, element):
    width = WIDTHS[element]
    edges = [0, 1, 2, 7, width - 1, width, width + 1, 2 ** (width - 1), 2 ** (width - 1) - 1]
    # Amounts whose low bits are a small shift; ties and near-ties when rounded to a float.
    edges += [256, 2**32 + 1, 257, 2049, 65519, 65520, 2**24 + 1, 2**24 + 2**16 + 1]
    edges += [2**60 + 2**36 + 1, 2**60 + 2**52 + 1]
    edges += [-edge for edge in edges]
    triples = [(x, y, i) for i, (x, y) in enumerate(itertools.product(edges, edges))]
    random = rng.integers(-(2**63), 2**63, (RANDOM, 3)) >> rng.integers(0, 64, (RANDOM, 3))
    return [wrapped(column, element) for column in zip(*triples, *random.tolist(), strict=True)]


def float_operands(rng, element):
    info = ml_dtypes.finfo(DTYPES[element])
    edges = [0, info.smallest_subnormal, info.smallest_normal, info.max, np.inf, 1 + info.eps]
    edges += [0.5, 1, 1.5, 2.5, 3, 127.5, 128, 256, 65520, 2**31, 2**32, 2**63, 2**64, 88, 100, 140]
    edges = [sign * float(edge) for edge in edges for sign in (1, -1)] + [np.nan]
    x, y = np.array(list(itertools.product(edges, edges))).T
    at_edges = np.stack([x, y, rng.choice(edges, x.size)])
    exponents = rng.uniform(info.minexp - info.nmant, info.maxexp, (3, RANDOM))
    any_size = rng.choice([-1, 1], (3, RANDOM)) * 2**exponents
    ordinary = rng.normal(size=(3, 2 * RANDOM)) * rng.choice([0.1, 1, 3, 30], 2 * RANDOM)
    # Near 1 a logarithm is small, and where z cancels x * y an fma shows its single rounding.
    near_one = wide(rounded(1 + rng.normal(size=(3, RANDOM)) / 64, element))
    near_one[2] = -near_one[0] * near_one[1]
    return list(rounded(np.hstack([at_edges, any_size, ordinary, near_one]), element))


def case(rng, element):
    x, y, z = (float_operands if element in FLOATS else integer_operands)(rng, element)
    which = rng.integers(0, 2, x.size).astype(bool)
    chosen = equal(np.where(which, x, y), signed_zeros=True)
    select = Op("arith.select %which, %x, %y : tensor<256xi1>, !T", element, chosen)
    return {"xs": x, "ys": y, "zs": z, "whichs": which}, [*ops_on(element, x, y, z), select]


def write_kernel(path, element, inputs, outputs):
    """`outputs` maps each result's name to its op. A kernel takes up to 64 arguments."""
    types = dict.fromkeys(inputs, element) | {"whichs": "i1"}
    signature = [f"%{name}: {types[name]}[N]" for name in inputs]
    signature += [f"out %{name}: {op.result}[N]" for name, op in outputs.items()]
    body = [f"%{name[:-1]} = tile.load %{name}[%n] : tensor<256x{types[name]}>" for name in inputs]
    if element in FLOATS:
        body.append("%product = arith.mulf %x, %y : !T")
    for i, (name, op) in enumerate(outputs.items()):
        tile = f"tensor<256x{op.result}>"
        body += [f"%{i} = {op.text.replace('!R', tile)}", f"tile.store %{name}[%n], %{i} : {tile}"]
    lines = [f"!T = tensor<256x{element}>", f"tile.kernel @ops({', '.join(signature)}) {{"]
    path.write_text("\n".join([*lines, "tile.grid (%n) to (%N) step (256) {", *body, "}}"]))


@pytest.mark.parametrize("element", DTYPES)
def test_ops(check, rng, tmp_path, element):
    inputs, ops = case(rng, element)
    outputs = {"_".join([*re.findall(r"\w+", op.text.split(":")[0]), op.result]): op for op in ops}
    assert len(outputs) == len(ops)
    for part in (dict(list(outputs.items())[half::2]) for half in (0, 1)):
        write_kernel(tmp_path / "ops.mlir", element, inputs, part)
        check(tmp_path / "ops.mlir", inputs, {name: op.expected for name, op in part.items()})


def hard_operands(rng):
    """For f32: angles next to multiples of pi / 2, and powers that use up the exponent's range."""
    # The first four are the nearest to such a multiple, among floats of their size.
    angles = [16367173 * 2.0**72, 10741887 * 2.0**11, 16573937 * 2.0**-16, 2709675.5, 2.0**21]
    angles = np.r_[angles, np.rint(2 ** rng.uniform(0, 25, RANDOM)) * np.pi / 2].astype(np.float32)
    angles = np.r_[angles, -np.nextafter(angles, np.float32(np.inf))]
    bases = wide(rounded(np.r_[rng.uniform(0.5, 2, RANDOM), rng.normal(1, 1e-5, RANDOM)], "f32"))
    bases = bases[bases != 1]
    powers = rng.uniform(-152, 130, bases.size) / np.log2(bases)
    x = np.r_[angles, bases, -bases, rng.uniform(-20, 90, RANDOM)]
    y = np.r_[np.ones(angles.size), powers, np.rint(powers), rng.uniform(-9, 9, RANDOM)]
    return rounded(x, "f32"), rounded(y, "f32")


@pytest.mark.parametrize("element", FLOATS)
def test_expanded_functions(check_expansion, rng, tmp_path, element):
    x, y, _ = float_operands(rng, element)
    if element == "f32":
        x, y = map(np.concatenate, zip((x, y), hard_operands(rng), strict=True))
    ops = {op.text.split()[0][5:]: op for op in expanded_ops(element, x, y)}
    inputs = {"xs": x, "ys": y}
    write_kernel(tmp_path / "ops.mlir", element, inputs, ops)
    expected = {name: op.expected for name, op in ops.items()}
    check_expansion(tmp_path / "ops.mlir", inputs, expected, in_checker=element == "f32")


def test_a_sine_does_not_depend_on_its_neighbours(check_expansion, kernel_file, rng):
    """A large angle or a NaN sends its whole tile down another path than a scalar's."""
    x = rounded(rng.normal(size=(12, 8)) * 10 ** rng.uniform(0, 5, (12, 8)), "f32")
    x[5, 3], x[9, 0], x[10, 7] = 1e30, np.nan, -3e9
    kernel = kernel_file("""
        tile.kernel @sines(%x: f32[M, 8], out %y: f32[M, 8], out %same: i1[M, 8]) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c4 = arith.constant 4 : index
          %c8 = arith.constant 8 : index
          tile.grid (%m) to (%M) step (4) {
            %angles = tile.load %x[%m, %c0] : tensor<4x8xf32>
            %sines = math.sin %angles : tensor<4x8xf32>
            tile.store %y[%m, %c0], %sines : tensor<4x8xf32>
            %end = arith.addi %m, %c4 : index
            scf.for %i = %m to %end step %c1 {
              scf.for %j = %c0 to %c8 step %c1 {
                %angle = tile.load_scalar %x[%i, %j] : f32
                %alone = math.sin %angle : f32
                %among = tile.load_scalar %y[%i, %j] : f32
                %equal = arith.cmpf ueq, %alone, %among : f32
                tile.scatter %same[%i, %j], %equal : i1 at index, index
              }
            }
          }
        }""")
    expected = {"y": within_ulps(np.sin(wide(x)), 2, "f32"), "same": np.ones(x.shape, bool)}
    check_expansion(kernel, {"x": x}, expected)


def test_every_admitted_op_is_tested_and_documented(rng):
    source = (ROOT / "lib" / "IR" / "OpKinds.cpp").read_text()
    rule = re.search(r"bool isExpandedMath.*?bool tile::isElementwise.*?\n}", source, re.DOTALL)[0]
    admitted = {name.lower() for name in re.findall(r"(\w+)Op\b", rule)}
    tested = {
        op.text.split()[0] for element in ["i32", "f16", "f32"] for op in case(rng, element)[1]
    }
    names = {name.split(".")[1] for name in tested - {"tile.convert"}}
    assert {name.replace("_", "") for name in names} == admitted
    page = (ROOT / "docs" / "arithmetic.md").read_text()
    assert names <= set(re.findall(r"`(?:\w+\.)?(\w+)`", page))
