"""What a loop counts, and what its variable then holds."""

from tilewright.lang._arithmetic import apply
from tilewright.lang._library import Range, Steps, cdiv
from tilewright.lang._program import current
from tilewright.lang._spans import Span, add, as_offset, subtract
from tilewright.lang._tiles import Use
from tilewright.lang._types import index
from tilewright.lang._values import Axis, Scalar, Value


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
            step = Value(program.constant(self.step, self._size.name.lower()), index)
            stop = stop if over.until is None else apply("minimum", stop, over.until)
        elif isinstance(over.step, int) and over.step > 0:
            self.step, step = str(over.step), as_offset(over.step)
        else:
            self._offset, self._scale, self.step, step = start, over.step, "1", as_offset(1)
            start, stop = 0, cdiv(subtract(stop, start), over.step)
        if is_grid and start != 0:
            self._offset, start, stop = start, 0, subtract(stop, start)
        self.is_single = isinstance(over, Range) and (start, stop) == (0, 1)
        self.bounds = as_offset(start), as_offset(stop), step

    def enter(self, counter: str) -> Span | Scalar:
        position = Value(counter, index, is_natural=self.bounds[0].is_natural)
        position = position if self._scale == 1 else apply("*", position, self._scale)
        if isinstance(over := self._over, Range):
            return add(position, self._offset)
        axis = Axis(self.name, self._size, add(position, self._offset), over.stop, over.start == 0)
        current().region.known[axis] = True
        return Span(axis)
