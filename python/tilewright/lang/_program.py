"""The kernel that is being emitted."""

import contextlib
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from fractions import Fraction
from typing import NamedTuple

from tilewright.lang._code import VALUE, Line, Region, Stack
from tilewright.lang._sizes import SizeLike, names_in, spell
from tilewright.lang._tiles import TileSize
from tilewright.lang._types import DType, Refusal

_current: ContextVar["Program"] = ContextVar("program")


class Rule(NamedTuple):
    """A size that the code is right for only if it is among `allowed`, whatever `-D` sets."""

    size: SizeLike
    allowed: tuple[int, ...]
    why: str
    stack: Stack


class Shortcut(NamedTuple):
    """Better text for a line, to be taken if the sizes, once they are known, keep a rule."""

    line: Line
    text: str
    rule: Rule


class Program:
    def __init__(
        self,
        types: Mapping[str, DType],
        dimensions: Iterable[str],
        sizes: Collection[str],
        schedule: Mapping[str, object],
    ) -> None:
        #: The author's.
        self.schedule = schedule
        #: The dimensions whose sizes are at hand, should the code want to fix them.
        self.sized = sizes
        #: What each type variable stands for, and those on which the code has come to depend.
        self.types, self.pinned = types, set[str]()
        self.hints: dict[str, str] = {}
        self._numbers = itertools.count()
        self._sources: dict[str, frozenset[str]] = {}
        self.dimensions = {name: self.declare(name) for name in dimensions}
        #: The dimensions that set the size of a tile, and so are parameters.
        self.fixed: set[str] = set()
        self.tile_sizes: dict[object, TileSize] = {}
        self.rules: dict[SizeLike, Rule] = {}
        self.shortcuts: list[Shortcut] = []
        #: The tiles that are as they lie in memory, or a transpose or a part of one.
        self.loaded: set[str] = set()
        #: The grid's indices on which the starts of loops depend, and those on which their ends do.
        self.moves_starts: set[str] = set()
        self.moves_ends: set[str] = set()
        self.aliases: dict[str, str] = {}
        self.constants = Region()
        self.body = self.region = Region(known=self.constants.known.new_child())
        #: The index along each axis of the grid that has several points.
        self.grid: list[str] = []
        self.is_past_grid = False
        #: How many statements have been read.
        self.length = 0
        self.stack: Stack = ()

    @contextlib.contextmanager
    def emitting(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def resolve(self, dtype: DType) -> DType:
        """Only a float type stays a parameter, since integers of each width need other ops."""
        if not dtype.is_variable:
            return dtype
        if dtype.name not in self.types:
            raise Refusal(f"the type {dtype.name} is not in the kernel's signature")
        return dtype if self.types[dtype.name].is_float else self.types[dtype.name]

    def held(self, dtype: DType) -> DType:
        """What a type is in this call. Unlike `pin`, this leaves a variable a parameter."""
        return self.types.get(dtype.name, dtype)

    def pin(self, dtype: DType) -> DType:
        """What a type is in this call. If it is a variable, it is then no parameter."""
        if not self.resolve(dtype).is_variable:
            return self.resolve(dtype)
        self.pinned.add(dtype.name)
        return self.types[dtype.name]

    def declare(self, hint: str = "", sources: Iterable[str] = ()) -> str:
        value = f"%{next(self._numbers)}"
        self._sources[value] = frozenset(sources)
        if hint:
            self.hints[value] = hint
        return value

    def declare_grid_index(self, hint: str) -> str:
        self.grid.append(value := self.declare(hint))
        self._sources[value] = frozenset([value])
        return value

    def sources_of(self, text: str) -> frozenset[str]:
        """The grid's indices on which the values in `text` may depend."""
        return frozenset().union(*(self._sources[each] for each in VALUE.findall(text)))

    def add(
        self,
        text: str,
        results: Sequence[str] = (),
        regions: Sequence[tuple[str, Region]] = (),
        has_effects: bool = False,
    ) -> None:
        self.region.lines.append(Line(self.stack, results, text, has_effects, regions))

    def read(self, text: str) -> str:
        """The result of an op that may give another if it runs again."""
        self.add(text, [result := self.declare("", self.sources_of(text))])
        return result

    def compute(self, text: str) -> str:
        if text not in self.region.known:
            self.region.known[text] = self.read(text)
        return str(self.region.known[text])

    def constant(self, attribute: str, hint: str, result: str = "") -> str:
        if attribute not in self.constants.known:
            result = self.constants.known[attribute] = result or self.declare(hint)
            self.constants.lines.append(Line((), [result], f"arith.constant {attribute}"))
        return str(self.constants.known[attribute])

    def open_region(self, control: str = "") -> Region:
        controls = self.region.controls | self.sources_of(control)
        return Region(known=self.region.known.new_child(), controls=controls)

    @contextlib.contextmanager
    def inside(self, region: Region) -> Iterator[None]:
        outer, self.region = self.region, region
        try:
            yield
        finally:
            self.region = outer

    def find_tile_size(self, key: object, stem: str, label: str) -> TileSize:
        """Loops with one key share a size."""
        if key not in self.tile_sizes:
            stem, label = (re.sub(r"[^A-Za-z0-9]", "", text) for text in (stem, label))
            taken = {*self.dimensions, *self.types, *(s.name for s in self.tile_sizes.values())}
            labels = {each.label for each in self.tile_sizes.values()}
            suffixes = itertools.chain([""], map(str, itertools.count(2)))
            free = next(s for s in suffixes if stem + s not in taken and label + s not in labels)
            self.tile_sizes[key] = TileSize(stem + free, label + free)
        return self.tile_sizes[key]

    def fix(self, size: SizeLike) -> None:
        """Makes parameters of the dimensions in `size`."""
        for name in names_in(size) - {each.name for each in self.tile_sizes.values()}:
            self.find_dimension(name)
            self.fixed.add(name)

    def find_dimension(self, name: str) -> str:
        if name not in self.dimensions:
            raise Refusal(f"the dimension {name} is not in the kernel's signature")
        return self.dimensions[name]

    def require(self, size: SizeLike, allowed: tuple[int, ...], why: str) -> None:
        if isinstance(size, int) and size not in allowed:
            raise Refusal(why)
        if not isinstance(size, int):
            self.fix(size)
            self.rules.setdefault(size, Rule(size, allowed, why, self.stack))

    def name_type(self, dtype: DType, sizes: Sequence[tuple[TileSize, Fraction | int]]) -> str:
        """Each size comes with the scale of its axis."""
        if not sizes:
            return str(dtype)
        for (size, _), (other, _) in itertools.permutations(sizes, 2):
            if other not in size.partners:
                size.partners.append(other)
        labels = (size.label + f".{by}".replace("/", "by") * (by != 1) for size, by in sizes)
        alias = "!" + "_".join([dtype.name, *labels]).replace(".", "_x")
        if alias not in self.aliases:
            self.aliases[alias] = spell_tile(dtype, [size.measure(by) for size, by in sizes])
        return alias


def spell_size(size: SizeLike) -> str:
    """Of parameters alone."""
    return spell(size, "#{}".format)


def spell_tile(dtype: DType, widths: Sequence[SizeLike]) -> str:
    return f"!tile.of<{dtype}, {', '.join(map(spell_size, widths))}>"


def current() -> Program:
    if (program := _current.get(None)) is None:
        raise RuntimeError("this function can be called only from within a @tilewright.kernel")
    return program
