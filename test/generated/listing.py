"""A program under construction, and its text with some lines simplified."""

import contextlib
import math
import random
import re
from dataclasses import dataclass, field

#: The bound of a float that may be anything: a fraction, an infinity or NaN.
ANY = math.inf
WIDTHS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64, "index": 64}
#: Each float type holds every whole number up to this.
EXACT = {"f32": 2**24, "f16": 2**11, "bf16": 2**8, "f8E4M3FN": 16, "f8E5M2": 8}
FP8 = ["f8E4M3FN", "f8E5M2"]
NAME = re.compile(r"%\w+")


def type_of(element, shape):
    return f"tensor<{'x'.join(map(str, shape))}x{element}>" if shape else element


def fit(bound, element):
    """What bounds a whole number of up to `bound`, once it is wrapped or rounded to `element`."""
    if element in WIDTHS:
        return min(bound, 2 ** (WIDTHS[element] - 1))
    if bound <= EXACT[element]:
        return bound
    if bound > (2**15 if element == "f16" else 2**60):
        return ANY
    return 1 << (bound - 1).bit_length()


def spell(number, element, shape=()):
    """What follows `arith.constant`."""
    if element == "i1":
        text = "true" if number else "false"
    else:
        text = str(float(number) if element in EXACT else number)
    if shape:
        return f"dense<{text}> : {type_of(element, shape)}"
    return text if element == "i1" else f"{text} : {element}"


@dataclass(eq=False)
class Value:
    name: str
    element: str
    shape: tuple
    #: Every element is a whole number of at most this magnitude, which is 1 or more.
    bound: float
    is_used: bool = False

    def __str__(self):
        return self.name

    @property
    def type(self):
        return type_of(self.element, self.shape)

    @property
    def is_float(self):
        return self.element in EXACT


@dataclass(eq=False)
class Line:
    #: Text, and a list of lines for each region.
    parts: list
    results: list
    has_effect: bool
    #: Edit `number` drops the line, or makes its results constants. The next edit puts `like` in
    #: place of its result. None for a line that keeps the program valid.
    number: int | None
    like: Value | None = None


@dataclass
class Axis:
    """A grid index or a loop counter, which goes up by `step` and stays below `extent`."""

    index: Value
    step: int
    extent: int
    #: The dimension that holds `extent`.
    dim: str | None = None

    @property
    def count(self):
        return -(-self.extent // self.step)


@dataclass
class Scope:
    values: list = field(default_factory=list)
    #: The parts of written tensors that belong to this grid point.
    places: list = field(default_factory=list)
    counters: list = field(default_factory=list)
    lines: list = field(default_factory=list)
    #: The most times that the lines run, over the whole grid.
    repeats: int = 1
    depth: int = 0


class Listing:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.scope = Scope()
        self._names = self._edits = 0

    def chance(self, probability):
        return self.random.random() < probability

    def one_of(self, *choices):
        return self.random.choice(choices)

    def weighted(self, weights):
        return self.random.choices(list(weights), list(weights.values()))[0]

    def fresh(self, prefix):
        self._names += 1
        return f"{prefix}{self._names}"

    def value(self, element, shape=(), bound=ANY):
        return Value(self.fresh("%v"), element, tuple(shape), fit(max(bound, 1), element))

    def add(self, *parts, results=(), effect=False, fixed=False, like=None):
        self._edits += 2
        number = None if fixed else self._edits
        self.scope.lines.append(Line(list(parts), list(results), effect, number, like))

    def emit(self, text, element, shape=(), bound=ANY, *, fixed=False, effect=False, like=None):
        result = self.value(element, shape, bound)
        if like and (fixed or like.type != result.type or like.bound > result.bound):
            like = None
        self.add(text, results=[result], effect=effect, fixed=fixed, like=like)
        return result

    def constant(self, number, element="index", shape=()):
        bound = abs(int(number)) if number == int(number) else ANY
        text = f"arith.constant {spell(number, element, shape)}"
        return self.emit(text, element, shape, bound, fixed=True)

    def index(self, op, a, b):
        """Arithmetic on positions, which shrinking leaves alone."""
        b = b if isinstance(b, Value) else self.constant(b, a.element, a.shape)
        return self.emit(f"arith.{op} {a}, {b} : {a.type}", a.element, a.shape, fixed=True)

    def keep(self, value):
        """Offers a value to later steps."""
        self.scope.values.append(value)
        return value

    def pick(self, wanted=lambda value: True):
        """A value in scope, most often one that nothing uses yet. None if there is none."""
        found = [value for value in self.scope.values if wanted(value)]
        if not found:
            return None
        weights = [(1 if v.is_used else 6) * (1 + len(v.shape)) for v in found]
        value = self.random.choices(found, weights)[0]
        value.is_used = True
        return value

    @contextlib.contextmanager
    def region(self, counter=None, trips=1):
        outer = self.scope
        self.scope = Scope(
            list(outer.values),
            list(outer.places),
            outer.counters + [counter] * bool(counter),
            [],
            outer.repeats * max(trips, 1),
            outer.depth + 1,
        )
        yield self.scope.lines
        self.scope = outer


class Printer:
    """Prints the lines that an effect depends on, after the edits in `without`."""

    def __init__(self, without):
        self.without = without
        self.used = set()
        #: The further edits that would change the text.
        self.edits = []
        self._renamed = {}

    def print(self, lines, indent):
        return self.rename("\n".join(self._block(lines, indent)))

    def rename(self, text):
        return NAME.sub(lambda found: self._follow(found[0]), text)

    def _follow(self, name):
        return self._follow(self._renamed[name]) if name in self._renamed else name

    def _has_effect(self, line):
        regions = [part for part in line.parts if isinstance(part, list)]
        return line.number not in self.without and (
            line.has_effect or any(self._has_effect(inner) for each in regions for inner in each)
        )

    def _block(self, lines, indent):
        printed = []
        for line in reversed(lines):
            printed[:0] = self._line(line, indent)
        return printed

    def _line(self, line, indent):
        needed = [value for value in line.results if value.name in self.used]
        if line.number in self.without:
            return [f"{indent}{v} = arith.constant {spell(1, v.element, v.shape)}" for v in needed]
        if not needed and not self._has_effect(line):
            return []
        if line.like and line.number + 1 in self.without:
            self._renamed[line.results[0].name] = line.like.name
            self.used.add(line.like.name)
            return []
        if line.number is not None:
            self.edits += [line.number, line.number + 1][: 1 + bool(line.like)]
        printed = []
        for part in reversed(line.parts):
            if isinstance(part, list):
                printed[:0] = self._block(part, indent + "  ")
            else:
                self.used.update(NAME.findall(part))
                printed.insert(0, indent + part)
        if line.results:
            names = ", ".join(value.name for value in line.results)
            printed[0] = f"{indent}{names} = {printed[0].lstrip()}"
        return printed
