"""Ops that change the length of an axis: parts of tiles, joins, and numbers of other widths.

A loop's axis becomes a scaled one, whose tiles are in proportion. A whole axis becomes another,
which has padding of its own, so the op's result is cropped to fit it.
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from tilewright.lang import _sizes
from tilewright.lang._bounds import ANY, Bounds
from tilewright.lang._padding import fill_padding
from tilewright.lang._program import Rule, Shortcut, current, spell_size, spell_tile
from tilewright.lang._sizes import SizeLike
from tilewright.lang._spans import read_slice, scale_axis, whole_axis
from tilewright.lang._types import DType, Refusal, bf16, f16, f32, i1, index
from tilewright.lang._values import (
    Axis,
    Value,
    as_value,
    axes_of,
    common_shape,
    common_type,
    describe,
    fit,
    name_type,
)


class _Form(NamedTuple):
    bits: int
    bounds: Bounds
    floats: tuple[DType, ...] = (f16, bf16, f32)


_FORMS = {
    "int4": _Form(4, Bounds(-8, 7, True)),
    "uint4": _Form(4, Bounds(0, 15, True)),
    "e2m1": _Form(4, ANY),
    "e8m0": _Form(8, ANY, (bf16, f32)),
}


class _Edit:
    """Tiles that are shaped as `like` is, but for their width along the axis at `position`."""

    def __init__(self, like: Value, position: int, dtype: DType) -> None:
        self._shape, self._position, self._dtype = like.shape, position % len(like.shape), dtype
        #: The same axis, as an op counts.
        self.along = len(axes_of(like.shape[: self._position]))

    def spell(self, width: SizeLike) -> str:
        widths = [axis.width for axis in axes_of(self._shape)]
        widths[self.along] = width
        return spell_tile(self._dtype, widths)

    def finish(self, name: str, axis: Axis) -> Value:
        shape = (*self._shape[: self._position], axis, *self._shape[self._position + 1 :])
        return Value(name, self._dtype, shape)

    def spell_slice(
        self, name: str, width: SizeLike, kept: SizeLike, start: SizeLike = 0, step: int = 1
    ) -> str:
        def place(own: str, other: str) -> str:
            rank = len(axes_of(self._shape))
            return f"[{', '.join(own if i == self.along else other for i in range(rank))}]"

        steps = f" step {place(str(step), '1')}" * (step > 1)
        types = f"{self.spell(width)} to {self.spell(kept)}"
        return f"tile.slice {name}{place(spell_size(start), '0')}{steps} : {types}"

    def join(self, parts: Sequence[tuple[str, SizeLike]]) -> tuple[str, SizeLike]:
        names, widths = zip(*parts, strict=True)
        types = f"{', '.join(map(self.spell, widths))} to {self.spell(total := sum(widths))}"
        text = f"tile.concat {', '.join(names)} along {self.along} : {types}"
        return current().compute(text), total

    def crop(
        self, name: str, width: SizeLike, axis: Axis, start: SizeLike = 0, step: int = 1
    ) -> Value:
        """Takes a whole axis out of a tile. Its padding may reach past the end of that."""
        program = current()
        direct = self.spell_slice(name, width, axis.width, start, step)
        if axis.size.is_exact:
            return self.finish(program.read(direct), axis)
        more, zero = axis.width * step, "0.0" if self._dtype.is_float else "0"
        filler = program.constant(f"dense<{zero}> : {self.spell(more)}", "filler")
        longer = self.join([(name, width), (filler, more)])
        result = program.read(self.spell_slice(*longer, axis.width, start, step))
        fits = _sizes.apply("ceildiv", start + more - step + 1, width)
        rule = Rule(fits, (1,), "a part's padding must lie within its tile", program.stack)
        program.shortcuts.append(Shortcut(program.region.lines[-1], direct, rule))
        return self.finish(result, axis)


def _align(things: object, name: str) -> tuple[list[Value], DType]:
    if not isinstance(things, tuple) or not things or not all(as_value(t).axes for t in things):
        raise Refusal(f"{name} takes one or more tiles, not {things!r}")
    return [as_value(each) for each in things], common_type(things)


def _rescale(op: str, values: Sequence[Value], dtype: DType, factor: Fraction) -> Value:
    """An op that multiplies the length of the last axis."""
    like = values[0]
    if not like.shape or not (old := like.shape[-1]):
        raise Refusal(f"this works along a tile's last axis, which {like!r} lacks")
    program, edit, new = current(), _Edit(like, -1, dtype), scale_axis(old, factor)
    if (parts := factor.denominator) > 1:
        if old.size.covers is not None:
            why = f"the length of the last axis, {old.name}, must be a multiple of {parts}"
            program.require(_sizes.apply("mod", old.size.covers, parts), (0,), why)
        elif new.scale.denominator > 1:
            values = [fill_padding(replace(like, padding=None), old, 0)]
    text = f"{op} {', '.join(map(str, values))} : {', '.join(each.type for each in values)} to "
    if not old.is_whole:
        return edit.finish(
            program.compute(text + name_type(dtype, edit.finish("", new).shape)), new
        )
    width = old.size.measure(factor)
    return edit.crop(program.compute(text + edit.spell(width)), width, new)


def interleave(things: object) -> Value:
    values, dtype = _align(things, "interleave")
    shape = common_shape([each.shape for each in values])
    values = [fit(each, dtype, shape) for each in values]
    if len(values) == 1:
        return values[0]
    return _rescale("tile.interleave", values, dtype, Fraction(len(values)))


def bitcast(value: Value, dtype: DType) -> Value:
    program = current()
    old, new = program.pin(value.dtype), program.pin(dtype)
    if {old, new} & {i1, index}:
        raise Refusal(f"bitcast cannot take {old!r} to {new!r}; convert with .to() first")
    if old.bits != new.bits:
        return _rescale("tile.bitcast", [value], dtype, Fraction(old.bits, new.bits))
    if str(old) == str(new):
        return Value(value.name, dtype, value.shape)
    text = f"arith.bitcast {value} : {value.type} to {name_type(dtype, value.shape)}"
    return Value(program.compute(text), dtype, value.shape)


def unpack(value: Value, name: object, dtype: DType) -> Value:
    if not isinstance(name, str) or not (form := _FORMS.get(name)):
        raise Refusal(f"unpack takes the format {' or '.join(map(repr, _FORMS))}, not {name!r}")
    if value.dtype.is_float or value.dtype in (i1, index):
        raise Refusal(f"unpack takes a tile of i8, ui8, i16, i32 or i64, not {value!r}")
    held = current().held(dtype)
    is_integer = not held.is_float and held not in (i1, index) and form.bounds.is_whole
    if held not in form.floats and not (is_integer and form.bounds.low >= held.span.start):
        allowed = ", ".join(map(repr, form.floats)) + ", or a signed integer" * form.bounds.is_whole
        raise Refusal(f"{name} unpacks to {allowed}, not {held!r}")
    factor = Fraction(value.dtype.bits, form.bits)
    return replace(_rescale(f"tile.unpack {name}", [value], dtype, factor), known=form.bounds)


def concatenate(things: object, position: object) -> Value:
    values, dtype = _align(things, "concat")
    rank = len(values[0].shape)
    if type(position) is not int or not -rank <= position < rank:
        raise Refusal(f"{values[0]!r} has no axis {position!r}")
    program, edit, at = current(), _Edit(values[0], position, dtype), position % rank
    parts: list[tuple[str, SizeLike]] = []
    length: SizeLike = 0
    for value in values:
        if len(value.shape) != rank or any(
            a is not b
            for i, (a, b) in enumerate(zip(value.shape, values[0].shape, strict=True))
            if i != at
        ):
            raise Refusal(
                f"the axes {describe(values[0].shape)} and {describe(value.shape)} differ"
            )
        if not (axis := value.shape[at]) or (own := axis.size.covers) is None:
            raise Refusal(
                f"concat needs a whole axis, as x[m, :] has, and {value!r} has none there"
            )
        name, width = fit(value, dtype).name, axis.width
        if not axis.size.is_exact and len(parts) + 1 < len(values):
            name, width = program.compute(edit.spell_slice(name, width, own)), own
        parts.append((name, width))
        length += own
    return edit.crop(*edit.join(parts), whole_axis(length))


def _take_along(value: Value, position: int, part: slice) -> Value:
    program, edit, old = current(), _Edit(value, position, value.dtype), value.shape[position]
    if old and old.size.covers is not None:
        start, count, step = read_slice(part, old.size.covers)
        return edit.crop(value.name, old.width, whole_axis(count), start, step)
    start, step = part.start or 0, part.step
    are_numbers = type(start) is int and type(step) is int
    if not old or part.stop is not None or not are_numbers or not 0 <= start < step:
        raise Refusal(
            f"a loop's axis, as in {value!r}, takes only slices such as ::2 and 1::2; for another "
            "part, load it from its tensor"
        )
    new = scale_axis(old, Fraction(1, step))
    if new.scale.denominator > 1:
        value = fill_padding(replace(value, padding=None), old, 0)
    text = edit.spell_slice(value.name, old.width, new.width, start, step)
    return edit.finish(program.compute(text), new)


def take_part(value: Value, parts: Sequence[slice]) -> Value:
    """`value[parts]`."""
    if len(parts) > len(value.shape):
        raise Refusal(f"{value!r} cannot take {len(parts)} slices")
    result = value
    for position, part in enumerate(parts):
        if part != slice(None):
            result = replace(_take_along(result, position, part), known=value.known)
    if value.name in current().loaded:
        current().loaded.add(result.name)
    return result
