"""Views, products, reductions and fp8, as the interpreter runs them without expanding them."""

import numpy as np
import pytest

VIEWS = """
!X = tensor<4x8xi32>
tile.kernel @views(%x: i32[M, N], %start: index, %size: index, out %read: i32[4, 8],
                   out %inside: i1[4, 8], out %y: i32[M, N], out %facts: index[2]) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %back = arith.constant -1 : index
  %pad = arith.constant -1 : i32
  %rows = tile.view %x along 0 from %start size %size
  %wide = tile.view %rows along 1 from %c1 size %c5
  %box = tile.view %wide along 1 from %c1 size %c5
  %described = tile.descriptor %box : !X
  %t = tile.load %described[%c0, %back] pad %pad : !X
  tile.store %read[%c0, %c0], %t : !X
  %mask = tile.in_bounds %box[%c0, %back] : tensor<4x8xi1>
  tile.store %inside[%c0, %c0], %mask : tensor<4x8xi1>

  %own = tile.view %y along 0 from %start size %size
  %pointer = tile.block_ptr %own[%back, %c0] : !X
  %ones = arith.constant dense<1> : !X
  tile.store %pointer, %ones : !X

  %height = tile.dim %box along 0
  %corner = tile.load_scalar %box[%c0, %c0] : i32
  %number = arith.index_cast %corner : i32 to index
  %first = tile.broadcast %height : index to tensor<1xindex>
  %second = tile.broadcast %number : index to tensor<1xindex>
  tile.store %facts[%c0], %first : tensor<1xindex>
  tile.store %facts[%c1], %second : tensor<1xindex>
}"""


@pytest.mark.parametrize(
    ("start", "size", "height"),
    [(1, 2, 2), (4, 2**63 - 1, 2), (-1, 3, 0), (6, 1, 0), (2, -1, 0), (-(2**63), 2**63 - 1, 0)],
)
@pytest.mark.parametrize("order", "CF")
def test_a_view_bounds_every_access(tool, start, size, height, order):
    x = np.arange(1, 49, dtype="i4").reshape(6, 8).copy(order)
    tool.run(tool.write("k.mlir", VIEWS), *tool.save(x=x), f"start={start}", f"size={size}")
    read, y = np.full((4, 8), -1), np.zeros((6, 8))
    if height:
        read[:height, 1:5] = x[start : start + height, 2:6]
        y[start : start + height] = 1
    np.testing.assert_array_equal(tool.result("read"), read)
    np.testing.assert_array_equal(tool.result("inside"), read != -1)
    np.testing.assert_array_equal(tool.result("y"), y)
    assert tool.result("facts").tolist() == [height, max(read[0, 1], 0)]


def matmul(tool, a, b, left="%c0, %c0, *", right="*, %c0"):
    source = f"""
    tile.kernel @product(%a: f32[L, P, Q], %b: f32[R, S], out %c: f32[4, 6]) {{
      %c0 = arith.constant 0 : index
      %p = tile.matmul %a[{left}], %b[{right}] step 8 : tensor<4x6xf32>
      tile.store %c[%c0, %c0], %p : tensor<4x6xf32>
    }}"""
    tool.run(tool.write("k.mlir", source), *tool.save(a=a[None], b=b))
    return tool.result("c")


@pytest.mark.parametrize("turn_a", [False, True])
@pytest.mark.parametrize("turn_b", [False, True])
def test_a_matmul_sums_the_marked_axes_and_pads_the_shorter(tool, turn_a, turn_b):
    random = np.random.default_rng(0)
    a, b = (random.integers(-9, 9, shape).astype("f4") for shape in [(4, 19), (13, 6)])
    offsets = "%c0, *, %c0" if turn_a else "%c0, %c0, *", "%c0, *" if turn_b else "*, %c0"
    result = matmul(tool, a.T if turn_a else a, b.T if turn_b else b, *offsets)
    np.testing.assert_array_equal(result, a[:, :13] @ b)


def test_f32_operands_keep_every_bit(tool):
    a, b = np.float32([[1 + 2**-9 - 2**-23]]), np.float32([[-2 + 2**-23]])
    assert matmul(tool, a, b)[0, 0] == a * b


REDUCE = """
tile.kernel @reduce(%x: !T[3, 4], out %rows: !T[3, 1], out %columns: !T[4], out %all: !T[1]) {
  %c0 = arith.constant 0 : index
  %t = tile.load %x[%c0, %c0] : !tile.of<!T, 3, 4>
  %r = tile.reduce KIND %t by rows : !tile.of<!T, 3, 4> to !tile.of<!T, 3>
  %c = tile.reduce KIND %t by columns : !tile.of<!T, 3, 4> to !tile.of<!T, 4>
  %s = tile.reduce KIND %c : !tile.of<!T, 4> to !T
  %upright = tile.reshape %r : !tile.of<!T, 3> to !tile.of<!T, 3, 1>
  %one = tile.broadcast %s : !T to !tile.of<!T, 1>
  tile.store %rows[%c0, %c0], %upright : !tile.of<!T, 3, 1>
  tile.store %columns[%c0], %c : !tile.of<!T, 4>
  tile.store %all[%c0], %one : !tile.of<!T, 1>
}"""
# Summed in f16, the first row would stay at 2048.
FLOATS = np.float16([[2048, 1, 1, 2], [-5, -3, -9, -1], [1, np.nan, 4, 2]])
INTEGERS = np.int8([[127, 127, 3, -4], [-5, -3, -128, -1], [1, 0, 4, 2]])
REDUCTIONS = {
    "sum": lambda x, axis: x.sum(axis, dtype="f4" if x.dtype.kind == "f" else x.dtype),
    "max": np.max,
    "min": np.min,
    "absmax": lambda x, axis: abs(x).max(axis),
}


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [*((kind, "f16") for kind in REDUCTIONS), ("sum", "i8"), ("max", "i8"), ("min", "i8")],
)
def test_reductions(tool, kind, dtype):
    x = FLOATS if dtype == "f16" else INTEGERS
    tool.run(tool.write("k.mlir", f"!T = {dtype}" + REDUCE.replace("KIND", kind)), *tool.save(x=x))
    for name, axis in ("rows", 1), ("columns", 0), ("all", None):
        expected = REDUCTIONS[kind](x, axis).astype(x.dtype)
        np.testing.assert_array_equal(tool.result(name).ravel(), expected.ravel())


SQUARES = """
tile.kernel @squares(%columns: index, out %y: f32[2]) {
  %c0 = arith.constant 0 : index
  %line = tile.iota from 3 : tensor<6xi32>
  %square = tile.reshape %line : tensor<6xi32> to tensor<2x3xi32>
  %x = arith.sitofp %square : tensor<2x3xi32> to tensor<2x3xf32>
  %sums = tile.sq_reduce %x, %columns : tensor<2x3xf32> to tensor<2xf32>
  tile.store %y[%c0], %sums : tensor<2xf32>
}"""


@pytest.mark.parametrize(("columns", "sums"), [(-1, [0, 0]), (2, [25, 85]), (2**40, [50, 149])])
def test_only_the_first_columns_are_squared(tool, columns, sums):
    tool.run(tool.write("k.mlir", SQUARES), f"columns={columns}")
    assert tool.result("y").tolist() == sums


NARROW = """
!T = f32
!X = !tile.of<!T, 16>
tile.kernel @narrow(%x: f32[N], %whole: i32[N], out %y: f32[N], out %z: f32[N]) {
  %c0 = arith.constant 0 : index
  %floats = tile.load %x[%c0] : tensor<16xf32>
  %rounded = tile.convert %floats : tensor<16xf32> to !X
  %back = tile.convert %rounded : !X to tensor<16xf32>
  tile.store %y[%c0], %back : tensor<16xf32>
  %integers = tile.load %whole[%c0] : tensor<16xi32>
  %converted = arith.sitofp %integers : tensor<16xi32> to !X
  %doubled = arith.addf %converted, %converted : !X
  %wide = tile.convert %doubled : !X to tensor<16xf32>
  tile.store %z[%c0], %wide : tensor<16xf32>
}"""


@pytest.mark.parametrize(
    ("name", "largest", "step", "least"),
    [("e4m3", 448, 2, 2**-9), ("fp8", 448, 2, 2**-9), ("e5m2", 57344, 4, 2**-16)],
)
def test_fp8_rounds_to_even_and_saturates(tool, name, largest, step, least):
    ties = [16 + step // 2, 16 + 3 * step // 2]
    x = np.float32([*ties, 1e9, -np.inf, np.nan, least / 2, least * 0.51])
    whole = np.int32([*ties, 2**31 - 1, -(2**31), largest, 0, 1])
    tool.run(tool.write("k.mlir", NARROW), f"-DT={name}", *tool.save(x=x, whole=whole))
    even = np.array([16, 16 + 2 * step])
    np.testing.assert_array_equal(tool.result("y"), [*even, largest, -largest, np.nan, 0, least])
    assert tool.result("z").tolist() == [*(2 * even), largest, -largest, largest, 0, 2]


MIXED = """
!A = tensor<1x32xf8E4M3FN>
!B = tensor<32x1xf8E5M2>
!C = tensor<1x1xf32>
tile.kernel @mixed(out %c: f32[1, 1]) {
  %c0 = arith.constant 0 : index
  %a = arith.constant dense<1.125> : !A
  %b = arith.constant dense<0.75> : !B
  %acc = arith.constant dense<65536.0> : !C
  %sum = tile.dot %a, %b, %acc {fast = true} : !A, !B, !C
  tile.store %c[%c0, %c0], %sum : !C
}"""


def test_fp8_types_mix_and_sum_in_f32(tool):
    tool.run(tool.write("k.mlir", MIXED))
    assert tool.result("c") == 65536 + 32 * 1.125 * 0.75
