"""Tiles put together, and their bits read in other widths."""

import ml_dtypes
import numpy as np
import pytest
from tiles import tile_type
from values import DTYPES, anything, equal, rounded

NIBBLES = np.stack([np.arange(256) % 16, np.arange(256) // 16], 1).astype(np.uint8)
#: What each byte holds, by another library's definitions.
FORMATS = {
    "int4": NIBBLES.view(ml_dtypes.int4),
    "uint4": NIBBLES.view(ml_dtypes.uint4),
    "e2m1": NIBBLES.view(ml_dtypes.float4_e2m1fn),
    "e8m0": np.arange(256, dtype=np.uint8)[:, None].view(ml_dtypes.float8_e8m0fnu),
}
RESULTS = {"int4": "i8 i32 f16 bf16 f32", "uint4": "i8 i64 f16 bf16 f32"}
RESULTS |= {"e2m1": "f16 bf16 f32", "e8m0": "bf16 f32"}


def kernel_of(source, tile, ops):
    """`ops` has the text, the result's type and its shape for each output."""
    formals = [f"out %{name}: {to}{list(shape)}" for name, (_, to, shape) in ops.items()]
    body = "".join(
        f"""
          %{name}_tile = {op} %t : {tile} to {tile_type(to, *shape)}
          tile.store %{name}[0, 0], %{name}_tile : {tile_type(to, *shape)}"""
        for name, (op, to, shape) in ops.items()
    )
    return f"""tile.kernel @cut(%x: {source}, {", ".join(formals)}) {{
          %t = tile.load %x[0, 0] : {tile}{body}
        }}"""


@pytest.mark.parametrize("holder", ["ui8", "i16", "i32"])
@pytest.mark.parametrize("narrow", FORMATS)
def test_unpack_every_byte(check_expansion, kernel_file, narrow, holder):
    """Each byte stands at each place in a word."""
    order = np.add.outer(np.arange(8), np.arange(256)) % 256
    x = order.astype(np.uint8).view(DTYPES.get(holder, np.uint8))
    values = FORMATS[narrow].astype(np.float64)[order].reshape(8, -1)
    results = RESULTS[narrow].split()
    ops = {to: (f"tile.unpack {narrow}", to, values.shape) for to in results}
    text = kernel_of(f"{holder}{list(x.shape)}", tile_type(holder.lstrip("u"), *x.shape), ops)
    expected = {to: equal(values.astype(DTYPES[to]), signed_zeros=True) for to in results}
    check_expansion(kernel_file(text), {"x": x}, expected)


@pytest.mark.parametrize("op", ["sitofp", "uitofp"])
def test_every_byte_as_a_float(check, kernel, op):
    """Neighbours convert in pairs, so each byte meets each other."""
    x = np.stack(np.indices((256, 256)), -1).reshape(256, 512).astype(np.uint8)
    text = f"""
        tile.kernel @widen(%x: ui8[M, N], out %half: f16[M, N], out %brain: bf16[M, N]) {{
          tile.grid (%m, %n) to (%M, %N) step (16, 128) {{
            %t = tile.load %x[%m, %n] : tensor<16x128xi8>
            %h = arith.{op} %t : tensor<16x128xi8> to tensor<16x128xf16>
            %b = arith.{op} %t : tensor<16x128xi8> to tensor<16x128xbf16>
            tile.store %half[%m, %n], %h : tensor<16x128xf16>
            tile.store %brain[%m, %n], %b : tensor<16x128xbf16>
          }}
        }}"""
    values = x.view(np.int8) if op == "sitofp" else x
    expected = {"half": rounded(values, "f16"), "brain": rounded(values, "bf16")}
    check(kernel(text), {"x": x}, {k: equal(v, signed_zeros=True) for k, v in expected.items()})


@pytest.mark.parametrize("element", ["i8", "bf16", "f32", "i64"])
def test_bitcast_is_a_view(check_expansion, kernel_file, rng, element):
    x = anything(rng, element, 5, 48)
    views = {to: x.view(DTYPES[to]) for to in ["i8", "i16", "i32", "i64"]}
    ops = {to: ("tile.bitcast", to, view.shape) for to, view in views.items()}
    text = kernel_of(f"{element}[5, 48]", tile_type(element, 5, 48), ops)
    check_expansion(kernel_file(text), {"x": x}, views)


def test_ui8_is_written_and_gathered(check, kernel):
    text = """
        tile.kernel @look_up(%table: ui8[256], %x: ui8[N], out %y: ui8[N]) {
          tile.grid (%n) to (%N) step (128) {
            %t = tile.load %x[%n] : tensor<128xi8>
            %i = arith.extui %t : tensor<128xi8> to tensor<128xi32>
            %r = tile.gather %table[%i] : tensor<128xi8> at tensor<128xi32>
            tile.store %y[%n], %r : tensor<128xi8>
          }
        }"""
    table, x = np.arange(256, dtype=np.uint8)[::-1], np.arange(300).astype(np.uint8)
    check(kernel(text), {"table": table, "x": x}, {"y": table[x]})


def test_concat_and_interleave(check_tiles, source):
    """A part of 3 columns leaves the next where no layout can follow."""
    x = np.arange(1, np.prod(source.shape) + 1, dtype=np.int32).reshape(source.shape)
    rows, columns = source.rows // 3, source.columns // 2
    part, few = tile_type("i32", rows, columns), tile_type("i32", rows, 3)
    body = f"""
        %p = tile.slice %x[0, 0] : !X to {part}
        %q = tile.slice %x[{rows}, {columns}] : !X to {part}
        %r = tile.slice %x[1, 1] : !X to {few}
        %tall = tile.concat %p, %q along 0 : {part}, {part} to {tile_type("i32", 2 * rows, columns)}
        %odd = tile.concat %r, %q along 1 : {few}, {part} to {tile_type("i32", rows, columns + 3)}
        %woven = tile.interleave %p, %q, %p
            : {part}, {part}, {part} to {tile_type("i32", rows, 3 * columns)}"""
    tiles = source.split(x)
    p, r = tiles[..., :rows, :columns], tiles[..., 1 : rows + 1, 1:4]
    q = tiles[..., rows : 2 * rows, columns : 2 * columns]
    woven = np.stack([p, q, p], -1).reshape(3, 2, rows, -1)
    results = {"tall": np.concatenate([p, q], 2), "odd": np.concatenate([r, q], 3), "woven": woven}
    check_tiles(x, body, results)
