"""What a loop counts, what its variable then holds, and the order that suits a grid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tilewright._arguments import spell
from tilewright._arrays import unbox
from tilewright.lang._arithmetic import apply, cdiv
from tilewright.lang._code import Region
from tilewright.lang._program import current
from tilewright.lang._spans import Span, add, as_offset, as_scalar, subtract
from tilewright.lang._tiles import Use
from tilewright.lang._types import Refusal, check_name, index
from tilewright.lang._values import Axis, Scalar, Value

_TALLEST_BAND = 1024


@dataclass(frozen=True)
class Steps:
    start: Scalar
    stop: Scalar
    size: int | None
    until: Scalar | None


@dataclass(frozen=True)
class Range:
    start: Scalar
    stop: Scalar
    step: Scalar


@dataclass(frozen=True)
class Grid:
    axes: tuple[Steps | Range, ...]


def read_bounds(bounds: tuple[object, ...], most: int) -> list[Scalar]:
    if not 1 <= len(bounds) <= most:
        raise Refusal(f"this takes 1 to {most} bounds, not {len(bounds)}")
    return [0] * (len(bounds) == 1) + [as_scalar(each, "a bound") for each in bounds]


def steps(*bounds: Any, size: int | None = None, until: Any = None) -> Any:
    """Tiles from 0 to `steps(stop)`, or `steps(start, stop)`, one after another.

    The compiler chooses their size, unless it is given. Those that start at or past `until` are
    left out, and the others are not cut short by it.
    """
    if size is not None and (type(size) is not int or size < 1):
        raise Refusal(f"a tile's size must be a positive constant, not {size!r}")
    start, stop = read_bounds(bounds, 2)
    return Steps(start, stop, size, None if until is None else as_scalar(until, "until"))


def make_range(*bounds: object) -> Range:
    start, stop, step, *_ = *read_bounds(bounds, 3), 1
    if step == 0:
        raise Refusal("a range's step cannot be zero")
    return Range(start, stop, step)


def grid(*axes: Any) -> Any:
    """Tiles that are worked on in any order, and at once. Each axis is a bound, or steps(...).

    One that is range(...) takes single positions, as a batch or a head does.
    """
    if not 1 <= len(axes) <= 3:
        raise Refusal(f"a grid has 1 to 3 axes, not {len(axes)}")
    return Grid(tuple(each if isinstance(each, Steps | Range) else steps(each) for each in axes))


class Walk:
    """One loop, or one axis of the grid, which counts from zero and by a constant."""

    def __init__(self, over: Steps | Range, name: str, is_grid: bool) -> None:
        self.name, self._over = name, over
        program, start, stop = current(), over.start, over.stop
        #: The variable is `_offset + counter * _scale`.
        self._offset: Scalar = 0
        self._scale: Scalar = 1
        if isinstance(over, Steps):
            bound = None if isinstance(stop, Value) else stop
            key = name, bound, over.size, is_grid
            self._size = program.find_tile_size(key, f"B{name.upper()}", name)
            self._size.given = over.size
            self._size.uses |= Use.NONE if is_grid else Use.LOOP
            self.step = f"#{self._size.name}"
            step = Value(
                program.constant(self.step, self._size.name.lower()), index, is_natural=True
            )
            stop = stop if over.until is None else apply("minimum", stop, over.until)
        elif isinstance(over.step, int) and over.step > 0:
            self.step, step = str(over.step), as_offset(over.step)
        else:
            self._offset, self._scale, self.step, step = start, over.step, "1", as_offset(1)
            start, stop = 0, cdiv(subtract(stop, start), over.step)
        if is_grid and start != 0:
            self._offset, start, stop = start, 0, subtract(stop, start)
        self.is_batch = isinstance(over, Range)
        self.is_single = isinstance(over, Range) and (start, stop) == (0, 1)
        self.bounds = as_offset(start), as_offset(stop), step
        if not is_grid:
            program.moves_starts |= program.sources_of(self.bounds[0].name)
            program.moves_ends |= program.sources_of(self.bounds[1].name)

    def enter(self, counter: str) -> Span | Scalar:
        position = Value(counter, index, is_natural=self.bounds[0].is_natural)
        position = position if self._scale == 1 else apply("*", position, self._scale)
        if isinstance(over := self._over, Range):
            return add(position, self._offset)
        axis = Axis(self.name, self._size, add(position, self._offset), over.stop, over.start == 0)
        current().region.known[axis] = current().region
        return Span(axis)

    def reverse(self, counter: str, body: Region) -> str:
        """A new counter for this axis of the grid, from which `counter` runs backwards."""
        program, (_, stop, step) = current(), self.bounds
        turn = Value(program.declare(f"{self.name}.turn"), index)
        last = apply("*", apply("//", replace(apply("-", stop, 1), is_natural=True), step), step)
        with program.inside(head := program.open_region()):
            # The maximum changes nothing, but TMA stores only where the compiler can see so.
            program.add(f"arith.maxsi {apply('-', last, turn)}, {as_offset(0)} : index", [counter])
        body.lines[:0] = head.lines
        return turn.name


def spell_schedule(schedule: Mapping[str, object]) -> str:
    for key, value in schedule.items():
        numbers = value if isinstance(value, list | tuple) else [value]
        if not all(isinstance(unbox(each), int) for each in numbers):
            raise Refusal(f"the schedule's {key} takes whole numbers, True or False, not {value!r}")
    entries = [f"{check_name(key)} = {spell(value)}" for key, value in schedule.items()]
    return f" schedule {{{', '.join(entries)}}}" if entries else ""


def close_grid(walks: Sequence[Walk], counters: Sequence[str], body: Region) -> None:
    """Adds the grid, in an order that suits its body wherever the author's schedule leaves one."""
    program, counters = current(), list(counters)
    starts, ends = program.moves_starts, program.moves_ends
    schedule: dict[str, object] = {}
    if len(walks) > 1 and walks[-2].is_batch:
        # The points of one batch share their operands, and those of two do not.
        schedule["swizzle"] = 1
    has_dots = any(size.uses & Use.DOT for size in program.tile_sizes.values())
    if has_dots and (starts or ends) and program.schedule.get("persistent", True):
        # Points differ in length. They finish together if the longest start first, in all batches.
        schedule["dynamic"] = True
        if "swizzle" in schedule and counters[-1] in starts ^ ends:
            schedule["swizzle"] = _TALLEST_BAND
        for i, walk in enumerate(walks):
            if counters[i] in ends - starts and not walk.is_batch:
                counters[i] = walk.reverse(counters[i], body)
    bounds = ", ".join(str(walk.bounds[1]) for walk in walks)
    steps = ", ".join(walk.step for walk in walks)
    text = f"tile.grid ({', '.join(counters)}) to ({bounds}) step ({steps})"
    text += spell_schedule({**schedule, **program.schedule})
    program.add(text, regions=[("", body)], has_effects=True)
