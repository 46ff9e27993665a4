"""Filling a tile's padding, before an op that would see it."""

from dataclasses import replace

from tilewright.lang import _sizes
from tilewright.lang._arithmetic import compare, select
from tilewright.lang._program import current, spell_size
from tilewright.lang._spans import count_of, size_of
from tilewright.lang._tiles import Use
from tilewright.lang._types import i32, index
from tilewright.lang._values import Axis, Value, convert, literal, make, name_type


def is_inside(axis: Axis) -> Value:
    """False where a vector along `axis` is padding."""
    positions = make(f"tile.iota : {name_type(i32, (axis,))}", i32, (axis,))
    return compare("<", positions, convert(count_of(axis), i32))


def _is_filled(value: Value, axis: Axis, filler: float) -> bool:
    is_zero = filler == 0 and axis in value.zeros
    return axis.size.is_exact or is_zero or value.padding == (axis, filler)


def _mask(value: Value, axis: Axis, filler: float) -> Value:
    filled, fillers = value, literal(filler, value.dtype, value.shape)
    for i in (i for i, each in enumerate(value.shape) if each is axis):
        shape = tuple(axis if j == i else None for j in range(len(value.shape)))
        filled = select(replace(is_inside(axis), shape=shape), filled, fillers)
    return filled


def _mask_if(is_ragged: Value, value: Value, axis: Axis, filler: float) -> str:
    program = current()
    ragged, full = program.open_region(), program.open_region()
    with program.inside(ragged):
        ragged.end = f"scf.yield {_mask(value, axis, filler)} : {value.type}"
    full.end = f"scf.yield {value} : {value.type}"
    result = program.declare("padded", program.sources_of(f"{value} {is_ragged} {ragged.end}"))
    program.add(f"scf.if {is_ragged} -> {value.type}", [result], [("", ragged), ("else", full)])
    return result


def fill_depth(operand: Value, depth: Axis) -> Value:
    """An operand of a dot, with zeros in its padding along `depth`.

    One that is computed from loads would leave the registers at a branch. If its depth is the width
    of a tensor, which seldom changes, that is fixed, and a width of whole tiles needs no mask.
    """
    program, end = current(), depth.end
    is_width = Use.INNER in depth.size.uses and depth.is_aligned and not depth.is_whole
    is_loaded = operand.name in program.loaded
    if _is_filled(operand, depth, 0) or is_loaded or not is_width or isinstance(end, Value):
        return fill_padding(operand, depth, 0)
    if not _sizes.names_in(end).issubset(program.sized):
        return _mask(operand, depth, 0)
    program.fix(end)
    rest = program.constant(
        f"#tile.index<{spell_size(_sizes.apply('mod', end, depth.width))}>", "rest"
    )
    is_ragged = compare("!=", Value(rest, index), 0)
    return Value(_mask_if(is_ragged, operand, depth, 0), operand.dtype, operand.shape)


def fill_padding(value: Value, axis: Axis, filler: float) -> Value:
    """`value`, with `filler` in its padding along `axis`. A tile that has none skips the work.

    In a line that is all NaN, the padding may stay NaN.
    """
    if _is_filled(value, axis, filler):
        return value
    if filler == 0 and value.source and value.source.dtype.name == "f32":
        # A sum of the wider value may need the same.
        return convert(fill_padding(value.source, axis, 0), value.dtype)
    program = current()
    key = value.name, axis, filler
    if key not in program.region.known:
        is_ragged = compare("<", count_of(axis), size_of(axis))
        program.region.known[key] = _mask_if(is_ragged, value, axis, filler)
    zeros = value.zeros | {axis} if filler == 0 else frozenset()
    return Value(program.region.known[key], value.dtype, value.shape, zeros)
