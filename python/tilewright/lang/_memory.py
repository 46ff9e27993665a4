"""Indexing a tensor: whole tiles where the indices allow, and otherwise element by element."""

from dataclasses import dataclass, replace

from tilewright.lang._arithmetic import apply
from tilewright.lang._padding import is_inside
from tilewright.lang._program import current, spell_tile
from tilewright.lang._sizes import SizeLike
from tilewright.lang._spans import Span, as_offset, as_scalar, read_slice, whole_axis
from tilewright.lang._tiles import Use
from tilewright.lang._types import DType, Refusal, i1, i32
from tilewright.lang._values import (
    Axis,
    Scalar,
    Shape,
    Value,
    as_value,
    axes_of,
    broadcast,
    common_shape,
    convert,
    describe,
    fit,
    line_up,
    name_type,
)


@dataclass(frozen=True, eq=False)
class Tensor:
    """An argument of the kernel's."""

    name: str
    argument: str
    dtype: DType
    shape: tuple[SizeLike, ...]
    is_written: bool

    def __repr__(self) -> str:
        return f"the tensor {self.argument}, which has to be indexed"


def _read_slice(part: slice, size: SizeLike) -> Span | Scalar:
    """One of length 1 gives its position, and broadcasts."""
    start, count, step = read_slice(part, size)
    if count == 1 and step == 1:
        return start
    if step == 1:
        return Span(whole_axis(count), start)
    return apply("+", apply("*", Span(whole_axis(count)), step), start)


def _read_index(key: object, size: SizeLike) -> Span | Scalar:
    if isinstance(key, slice):
        return _read_slice(key, size)
    if isinstance(key, Span):
        return key
    if not (value := as_value(key)).axes:
        return size + key if type(key) is int and key < 0 else as_scalar(key, "an index")
    if value.dtype.is_float or value.dtype == i1:
        raise Refusal(f"an index must hold integers, not {value!r}; to mask, use where()")
    return value


def _shape_of(part: Span | Scalar) -> Shape:
    return part.shape if isinstance(part, Span | Value) else ()


def _broadcast_indices(parts: list[Span | Scalar]) -> Shape:
    """Their shape if one has two axes, as in NumPy. Otherwise each vector has its own axis."""
    if any(len(_shape_of(part)) == 2 for part in parts):
        return common_shape([_shape_of(part) for part in parts])
    ranges = {part for part in parts if isinstance(part, Span) and part.axis.is_whole}
    if len({each.axis for each in ranges}) < len(ranges):
        raise Refusal(
            "two ranges of one length could mean a square or a diagonal; for the square, make "
            "the first a column with [:, None]"
        )
    return ()


class Place:
    """`tensor[key]`. Indices that share an axis pair up, and others make a matrix."""

    def __init__(self, tensor: Tensor, key: object) -> None:
        keys = key if isinstance(key, tuple) else (key,)
        if len(keys) != len(tensor.shape) or any(each is None or each is ... for each in keys):
            raise Refusal(
                f"{tensor.argument} has {len(tensor.shape)} axes, and takes one index for each, "
                "with no None or '...'"
            )
        self._tensor = tensor
        parts = [_read_index(*each) for each in zip(keys, tensor.shape, strict=True)]
        tiles = [
            p for p, k in zip(parts, keys, strict=True) if _shape_of(p) and type(k) is not slice
        ]
        together = _broadcast_indices(tiles)
        #: The result's shape, which may have axes of size 1.
        self._outer: Shape = ()
        #: Each index, and which of the result's axes it varies along.
        self._indices: list[tuple[Span | Scalar, list[int]]] = []
        found: dict[Axis | None, int] = {}
        for part, each in zip(parts, keys, strict=True):
            shape, count = _shape_of(part), len(axes_of(self._outer))
            if isinstance(each, slice):
                self._outer += shape or (None,)
                at = [count] * len(shape)
            elif shape and together:
                if (first := found.setdefault(None, count)) == count:
                    self._outer += together
                lined = (a for a, b in zip(line_up(shape, together), together, strict=True) if b)
                at = [first + i for i, axis in enumerate(lined) if axis]
            elif shape:
                at = [found.setdefault(shape[0], count)]
                self._outer += shape * (at == [count])
            else:
                at = []
            self._indices.append((part, at))
        self._axes = axes_of(self._outer)
        if len(self._outer) > 2:
            raise Refusal(
                f"this would have the axes {describe(self._outer)}, but a tile has at most two; "
                "take one of them position by position, with range()"
            )
        self._outer = self._outer if self._axes else ()

    def _find_spans(self, may_divide: bool = False) -> list[Span] | None:
        """The last indices, if they give one tile of the tensor, and it has the result's shape."""
        parts = [part for part, _ in self._indices]
        spans = [part for part in parts[len(parts) - len(self._axes) :] if isinstance(part, Span)]
        order = [i for _, at in self._indices for i in at]
        is_tile = spans and order == [*range(len(spans))] and len(spans) == len(self._axes)
        whole = spans[:-1] if may_divide else spans
        if not is_tile or any(span.divisor != 1 for span in whole):
            return None
        inner, dtype = spans[-1].axis.size, self._tensor.dtype
        inner.uses |= Use.INNER
        inner.bits = max(inner.bits, current().held(dtype).bits)
        return spans

    def _spell_offsets(self) -> str:
        starts = (part.start if isinstance(part, Span) else part for part, _ in self._indices)
        offsets = (each if isinstance(each, int) else as_offset(each) for each in starts)
        return f"[{', '.join(map(str, offsets))}]"

    def _spread(self, value: Value, positions: list[int]) -> Value:
        shape = tuple(axis if i in positions else None for i, axis in enumerate(self._axes))
        return broadcast(replace(value, shape=shape), self._axes)

    def _spell_indices(self) -> tuple[str, str]:
        """Each element's own, and their types."""
        values = []
        for part, positions in self._indices:
            value = as_value(part)
            value = convert(value, i32) if value.dtype.bits < 32 else value
            values.append(self._spread(value, positions) if positions else value)
        if inner := self._indices[-1][1]:
            self._axes[inner[-1]].size.uses |= Use.INNER
        return f"[{', '.join(map(str, values))}]", ", ".join(value.type for value in values)

    def load(self) -> Value:
        return replace(self._load(), shape=self._outer)

    def _load(self) -> Value:
        program, tensor = current(), self._tensor
        result = Value("", tensor.dtype, self._axes)
        if not self._axes:
            text = f"tile.load_scalar {tensor.name}{self._spell_offsets()} : {result.type}"
        elif (spans := self._find_spans(may_divide=True)) is None:
            indices, types = self._spell_indices()
            text = f"tile.gather {tensor.name}{indices} : {result.type} at {types}"
        elif spans[-1].divisor != 1:
            return self._load_repeated(spans[-1].divisor)
        else:
            text = f"tile.load {tensor.name}{self._spell_offsets()} : {result.type}"
        program.loaded.add(name := program.read(text))
        outside = self._find_outside()
        others = {axis for i, axis in enumerate(self._axes) if i not in outside}
        return replace(result, name=name, zeros=frozenset(self._axes) - others)

    def _find_outside(self) -> set[int]:
        """Which of the axes have their padding outside the tensor."""
        return {
            positions[0]
            for (part, positions), size in zip(self._indices, self._tensor.shape, strict=True)
            if isinstance(part, Span) and part.divisor == 1 and part.end == size
        }

    def _load_repeated(self, times: int) -> Value:
        program, tensor = current(), self._tensor
        *rows, width = (axis.width for axis in self._axes)
        count = rows[0] * (width // times) if rows else width // times
        packed, flat, repeated = (
            spell_tile(tensor.dtype, shape)
            for shape in ([*rows, width // times], [count], [count, times])
        )
        name = program.read(f"tile.load {tensor.name}{self._spell_offsets()} : {packed}")
        name = program.compute(f"tile.reshape {name} : {packed} to {flat}")
        name = program.compute(f"tile.broadcast {name} by rows : {flat} to {repeated}")
        whole = name_type(tensor.dtype, self._axes)
        name = program.compute(f"tile.reshape {name} : {repeated} to {whole}")
        return Value(name, tensor.dtype, self._axes)

    def _fit(self, thing: object) -> Value:
        tensor = self._tensor
        if not tensor.is_written:
            raise Refusal(f"to write {tensor.argument}, declare it as Out[...] or InOut[...]")
        if not tensor.dtype.is_float and (value := as_value(thing)).dtype.is_float:
            raise Refusal(
                f"{tensor.argument} holds {tensor.dtype!r}, but this is {value!r}; round it, and "
                "convert it with .to()"
            )
        if current().is_past_grid:
            raise Refusal(
                "a kernel's grid holds all its stores; what follows it needs another kernel"
            )
        return fit(thing, tensor.dtype, self._outer)

    def _spell_mask(self) -> str:
        """Keeps padding out of an access that goes element by element."""
        mask, outside = None, self._find_outside()
        for i, axis in enumerate(self._axes):
            if not axis.size.is_exact and i not in outside:
                own = self._spread(is_inside(axis), [i])
                mask = own if mask is None else apply("&", mask, own)
        return f" if {mask}" if mask else ""

    def _refuse_race(self, address: str) -> None:
        program = current()
        sources = program.sources_of(address) | program.region.controls
        if missing := [program.hints[each] for each in program.grid if each not in sources]:
            raise Refusal(
                f"every {missing[0]} of the grid would write these elements of "
                f"{self._tensor.argument}, in any order; use atomic_add, or walk {missing[0]} with "
                "steps() inside the grid"
            )

    def store(self, thing: object) -> None:
        program, tensor, value = current(), self._tensor, self._fit(thing)
        if (spans := self._find_spans()) is None:
            indices, types = self._spell_indices()
            self._refuse_race(indices)
            text = f"{tensor.name}{indices}, {value}{self._spell_mask()} : {value.type} at {types}"
            program.add(f"tile.scatter {text}", has_effects=True)
            return
        offsets, name = self._spell_offsets(), tensor.name
        self._refuse_race(offsets)
        for i, span in enumerate(spans, len(tensor.shape) - len(spans)):
            if not span.axis.size.is_exact and span.end != tensor.shape[i]:
                bounds = f"from {as_offset(0)} size {as_offset(span.end)}"
                name = program.compute(f"tile.view {name} along {i} {bounds}")
        program.add(f"tile.store {name}{offsets}, {value} : {value.type}", has_effects=True)

    def update(self, kind: str, thing: object) -> Value:
        """An atomic, which gives what the elements held before."""
        program, value = current(), self._fit(thing)
        indices, types = self._spell_indices()
        for axis in self._axes if len(self._axes) == 2 else ():
            axis.size.uses |= Use.ATOMIC
        operands = f"{self._tensor.name}{indices}, {value}{self._spell_mask()}"
        result = program.declare("", program.grid)
        text = f"tile.atomic {kind} {operands} : {value.type} at {types}"
        program.add(text, [result], has_effects=True)
        return Value(result, value.dtype, self._outer)
