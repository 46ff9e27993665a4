""".npy and .safetensors files, against the libraries that define them."""

import io
import json
import struct

import numpy as np
import pytest
from tool import COPY

ml_dtypes = pytest.importorskip("ml_dtypes")
safetensors = pytest.importorskip("safetensors.numpy")

X = np.arange(-30, 36).reshape(6, 11)
TYPES = {"i1": "?", "i8": "i1", "i16": "i2", "i32": "i4", "i64": "i8", "index": "i8"}
TYPES |= {"f16": "f2", "f32": "f4"}


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def raw_safetensors(header, data=b"\0" * 16):
    text = (header if isinstance(header, str) else json.dumps({"x": header})).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(**changed):
    return {"dtype": "F32", "shape": [2, 2], "data_offsets": [0, 16]} | changed


@pytest.fixture
def copy(tool):
    return tool.write("copy.mlir", COPY)


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize(("order", "endian"), [("C", "<"), ("F", ">")])
def test_npy_types_and_orders(tool, copy, name, order, endian):
    x = X.astype(np.dtype(TYPES[name]).newbyteorder(endian), order=order)
    tool.run(copy, "-D", f"T={name}", *tool.save(x=x))
    np.testing.assert_array_equal(tool.result("y"), X.astype(TYPES[name]), strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_formats(tool, copy, version):
    tool.run(copy, "x=" + tool.write("a b=c.npy", npy(X.astype("f4"), version)))
    np.testing.assert_array_equal(tool.result("y"), X)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 1)])
def test_tiny_tensors(tool, copy, shape):
    tool.run(copy, *tool.save(x=np.ones(shape, "f4")))
    np.testing.assert_array_equal(tool.result("y"), np.ones(shape, "f4"), strict=True)


def test_three_axes_in_fortran_order_are_updated_in_place(tool):
    kernel = """
    tile.kernel @negate(%x: f32[L, M, N]) {
      %c0 = arith.constant 0 : index
      tile.grid (%l) to (%L) step (1) {
        %t = tile.load %x[%l, %c0, %c0] : tensor<8x8xf32>
        %u = arith.negf %t : tensor<8x8xf32>
        tile.store %x[%l, %c0, %c0], %u : tensor<8x8xf32>
      }
    }"""
    x = np.asfortranarray(np.arange(24, dtype="f4").reshape(2, 3, 4))
    tool.run(tool.write("k.mlir", kernel), *tool.save(x=x))
    np.testing.assert_array_equal(tool.result("x"), -x)


@pytest.mark.parametrize("name", TYPES)
def test_safetensors_types(tool, copy, name):
    x = X.astype(TYPES[name])
    tool.write("m.safetensors", safetensors.save({"a": X, "h.0:w": x}, {"format": "pt"}))
    tool.run(copy, "-D", f"T={name}", "x=m.safetensors:h.0:w")
    np.testing.assert_array_equal(tool.result("y"), x, strict=True)


def test_every_bf16_survives_a_transposed_round_trip(tool, copy):
    bits = np.arange(1 << 16, dtype="u2").reshape(128, 512)
    tool.write("x.safetensors", safetensors.save({"only": bits.view(ml_dtypes.bfloat16)}))
    tool.run(copy, "-D", "T=bf16", "x=x.safetensors", "--transpose", "x")
    y = safetensors.load_file(tool.folder / "out" / "y.safetensors")["y"]
    assert y.dtype == ml_dtypes.bfloat16
    np.testing.assert_array_equal(y.view("u2"), bits.T)


GOOD = npy(np.ones((2, 2), "f4"))
BAD_NPY = {
    "not a .npy file": b"1,2\n3,4\n",
    "zip archive": b"PK\3\4",
    "format 9": GOOD[:6] + b"\t" + GOOD[7:],
    "data is cut short: the header's shape and type need 16 bytes, but there are 15": GOOD[:-1],
    "data is too long": GOOD + b"\0",
    "need 4000000000000 bytes": GOOD.replace(b"(2, 2), }" + b" " * 12, b"(1000000, 1000000), }"),
    "impossible shape [-2, 2]": GOOD.replace(b"(2, 2), ", b"(-2, 2),"),
    "not a dictionary": GOOD.replace(b"shape", b"shade"),
    "one plain 'descr'": npy(np.zeros(2, [("a", "f4")])),
    "holds float64": npy(np.ones((2, 2))),
    "holds uint16": npy(np.ones((2, 2), "u2")),
    "holds NumPy's type 'O'": npy(np.array([[None]])),
    "save bf16 and fp8 as .safetensors": npy(np.ones((2, 2), ml_dtypes.bfloat16)),
    "holds f16[2, 2]": npy(np.ones((2, 2), "f2")),
    "holds f32[4]": npy(np.ones(4, "f4")),
}
BAD_SAFETENSORS = {
    "not a .safetensors file": GOOD,
    "header is cut short": struct.pack("<Q", 2**64 - 1) + b"{}",
    "not JSON": raw_safetensors('{"x": '),
    "nested too deeply": raw_safetensors('{"x": ' + "[" * 1_000_000),
    "no tensor 'x'; the file has a, b": safetensors.save({"a": X, "b": X}),
    "malformed": raw_safetensors(entry(shape=[2, "2"])),
    "holds F64": raw_safetensors(entry(dtype="F64")),
    "holds f8E4M3FN[4, 4]": raw_safetensors(entry(dtype="F8_E4M3", shape=[4, 4])),
    "holds f8E5M2[4, 4]": raw_safetensors(entry(dtype="F8_E5M2", shape=[4, 4])),
    "not a start and an end": raw_safetensors(entry(data_offsets=[16, 0])),
    "ends at byte 32 of 16": raw_safetensors(entry(data_offsets=[16, 32])),
    "need 24 bytes, but there are 16": raw_safetensors(entry(shape=[2, 3])),
    "impossible shape": raw_safetensors(entry(shape=[2**62, 2**62])),
}


@pytest.mark.parametrize("cause", BAD_NPY)
def test_a_bad_npy_file_is_explained(tool, copy, cause):
    error = tool.run_error(copy, "x=" + tool.write("bad.npy", BAD_NPY[cause]))
    assert "argument 'x' is f32[M, N]" in error
    assert "bad.npy" in error
    assert cause in error


@pytest.mark.parametrize("cause", BAD_SAFETENSORS)
def test_a_bad_safetensors_file_is_explained(tool, copy, cause):
    tool.write("bad.safetensors", BAD_SAFETENSORS[cause])
    error = tool.run_error(copy, "x=bad.safetensors:x")
    assert "argument 'x' is f32[M, N]" in error
    assert "bad.safetensors" in error
    assert cause in error


@pytest.mark.parametrize(
    ("name", "content"),
    [("x.npy", GOOD), ("x.safetensors", raw_safetensors(entry()))],
    ids=["npy", "safetensors"],
)
def test_a_file_cut_anywhere_says_so(tool, copy, name, content):
    for size in range(0, len(content), 3):
        assert "cut short" in tool.run_error(copy, "x=" + tool.write(name, content[:size]))


def test_a_file_of_several_tensors_needs_a_name(tool, copy):
    tool.write("m.safetensors", safetensors.save({"a": X, "b": X}))
    assert "as FILE:TENSOR; the file has a, b" in tool.run_error(copy, "x=m.safetensors")
