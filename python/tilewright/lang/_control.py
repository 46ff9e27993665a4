"""Branches and loops, which pass on the variables that their bodies assign."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from tilewright.lang._bounds import ANY, LOWEST_FLOAT, Bounds
from tilewright.lang._code import Region
from tilewright.lang._program import current
from tilewright.lang._types import Refusal, f32, i1
from tilewright.lang._values import (
    Value,
    as_operand,
    as_value,
    common_shape,
    common_type,
    convert,
    fit,
    is_numeric,
    stays_weak,
)

Variables = dict[str, object]


@dataclass(frozen=True)
class Unbound:
    """A variable that has no one value here. That is a fault only if it is read."""

    reason: str


def read_condition(thing: object) -> bool | Value:
    if isinstance(thing, int | float) or not is_numeric(thing):
        if not isinstance(thing, int | float | str | tuple | None):
            raise Refusal(f"a condition cannot be {thing!r}; test it with 'is None'")
        return bool(thing)
    value = as_value(thing)
    if value.axes:
        raise Refusal(
            f"a condition must be one value, not {value!r}; use where(), '&', '|' or '~' for each "
            "element, or .any() or .all()"
        )
    return replace(convert(value, i1), shape=())


def _flatten(thing: object) -> list[object]:
    return [leaf for each in thing for leaf in _flatten(each)] if type(thing) is tuple else [thing]


def _rebuild(like: object, leaves: Iterator[object]) -> object:
    return tuple(_rebuild(each, leaves) for each in like) if type(like) is tuple else next(leaves)


def _have_one_form(a: object, b: object) -> bool:
    return _rebuild(a, iter(lambda: 0, 1)) == _rebuild(b, iter(lambda: 0, 1))


def _is_same(a: object, b: object) -> bool:
    return a is b or (type(a) is type(b) and a == b and repr(a) == repr(b))


def _join(a: object, b: object) -> Value | Unbound:
    """A nameless value of a type that holds either. It emits nothing that stays."""
    program = current()
    for each in (a, b):
        if isinstance(each, Unbound):
            return each
    if not is_numeric(a) or not is_numeric(b):
        return Unbound(f"may be {a!r} or {b!r}, and only numbers and tiles can differ at run time")
    visible = program.region.known
    with program.inside(program.open_region()):
        x, y = as_operand(a), as_operand(b)
        try:
            shape = common_shape([x.shape, y.shape])
        except Refusal:
            return Unbound(f"may be {x!r} or {y!r}, which have different axes")
        walked = (axis.parent or axis for axis in shape if axis and not axis.is_whole)
        if inner := [axis for axis in walked if axis not in visible]:
            return Unbound(
                f"has the axis {inner[0].name}, and cannot leave that loop; reduce it there"
            )
        dtype = common_type([a, b])
        # To keep only this lets a loop's types settle at once.
        has_floor = dtype == f32 and min(x.bounds.low, y.bounds.low) > -math.inf
        known = Bounds(LOWEST_FLOAT) if has_floor else ANY
        return Value("", dtype, shape, is_weak=stays_weak([a, b]), known=known)


def _declare(name: str, like: Value) -> Value:
    """Nothing is known of what it depends on."""
    return replace(like, name=current().declare(name, current().grid))


def _spell_types(values: Iterable[Value]) -> str:
    return ", ".join(value.type for value in values)


def _spell_operands(things: Sequence[object], like: Sequence[Value]) -> str:
    names = [str(fit(a, b.dtype, b.shape)) for a, b in zip(things, like, strict=True)]
    return f" {', '.join(names)} : {_spell_types(like)}" if like else ""


def _end(region: Region, word: str, things: Sequence[object], like: Sequence[Value]) -> None:
    with current().inside(region):
        region.end = word + _spell_operands(things, like)


def branch(test: object, yes: Callable[[], Variables], no: Callable[[], Variables]) -> Variables:
    """Each arm gives the variables as it leaves them."""
    condition, program = read_condition(test), current()
    if isinstance(condition, bool):
        return yes() if condition else no()
    regions, ends = [program.open_region(condition.name) for _ in range(2)], []
    for region, arm in zip(regions, (yes, no), strict=True):
        with program.inside(region):
            ends.append(arm())
    merged: Variables = {}
    passed: list[tuple[object, object, Value]] = []
    absent = Unbound("is assigned in only one arm of an 'if'; give it a value before that")
    for name in ends[0] | ends[1]:
        a, b = (end.get(name, absent) for end in ends)
        pairs = zip(_flatten(a), _flatten(b), strict=True) if _have_one_form(a, b) else [(a, b)]
        leaves = []
        for x, y in pairs:
            leaf = x if _is_same(x, y) else _join(x, y)
            if isinstance(leaf, Value) and not leaf.name:
                passed.append((x, y, leaf := _declare(name, leaf)))
            leaves.append(leaf)
        faults = [leaf for leaf in leaves if isinstance(leaf, Unbound)]
        merged[name] = faults[0] if faults else _rebuild(a, iter(leaves))
    results = [result for *_, result in passed]
    for i, region in enumerate(regions if results else ()):
        _end(region, "scf.yield", [each[i] for each in passed], results)
    arms = [("", regions[0]), ("else", regions[1])][: 2 if results or regions[1].lines else 1]
    types = f" -> ({_spell_types(results)})" if results else ""
    program.add(f"scf.if {condition}{types}", [result.name for result in results], arms)
    return merged


class Carried:
    """The variables that a loop's body assigns.

    The body is read until their types stop growing, so `total = 0` may become a vector of floats.
    """

    def __init__(self, variables: Variables, assigned: Sequence[str]) -> None:
        self._before = variables
        self._lost: Variables = {}
        self._kinds: dict[str, list[Value]] = {}
        for name in assigned:
            if isinstance(old := variables.get(name, Unbound("")), Unbound):
                self._lost[name] = Unbound(
                    "is assigned in a loop, and has no value before it; give it one there"
                )
            else:
                leaves = [as_value(x) if isinstance(x, int | float) else x for x in _flatten(old)]
                self._widen(name, leaves, leaves)

    def _widen(self, name: str, olds: Sequence[object], news: Sequence[object]) -> None:
        kinds = [_join(old, new) for old, new in zip(olds, news, strict=True)]
        if faults := [kind for kind in kinds if isinstance(kind, Unbound)]:
            self._kinds.pop(name, None)
            self._lost[name] = faults[0]
        else:
            self._kinds[name] = [kind for kind in kinds if isinstance(kind, Value)]

    def bind(self) -> tuple[Variables, list[Value]]:
        """The variables in a region of the loop's, or after it, and its new values among them."""
        variables, values = self._before | self._lost, []
        for name, kinds in self._kinds.items():
            values += (own := [_declare(name, kind) for kind in kinds])
            variables[name] = _rebuild(self._before[name], iter(own))
        return variables, values

    def _gather(self, variables: Variables) -> list[object]:
        return [leaf for name in self._kinds for leaf in _flatten(variables[name])]

    def read_body(
        self, body: Callable[[Variables], Variables], control: str
    ) -> tuple[Region, list[Value]]:
        """The body's region, and its arguments."""
        program = current()
        while True:
            region, (variables, arguments) = program.open_region(control), self.bind()
            with program.inside(region):
                after = body(dict(variables))
            kinds = dict(self._kinds)
            for name in kinds:
                old, new = variables[name], after[name]
                alike = _have_one_form(old, new)
                self._widen(name, *map(_flatten, (old, new)) if alike else ([old], [new]))
            if kinds == self._kinds:
                # What has met no other type is one of Python's own numbers.
                self._kinds = {
                    n: [replace(k, is_weak=False) for k in own] for n, own in kinds.items()
                }
            if kinds == self._kinds:
                if arguments:
                    _end(region, "scf.yield", self._gather(after), arguments)
                return region, arguments

    def spell_starts(self, arguments: Sequence[Value]) -> str:
        starts = zip(arguments, self._gather(self._before), strict=True)
        return ", ".join(f"{each} = {fit(start, each.dtype, each.shape)}" for each, start in starts)


def loop_for(
    counter: str, bounds: Sequence[Value], carried: Carried, body: Callable[[Variables], Variables]
) -> Variables:
    start, stop, step = bounds
    region, arguments = carried.read_body(body, f"{start} {stop} {step}")
    text = f"scf.for {counter} = {start} to {stop} step {step}"
    if arguments:
        text += f" iter_args({carried.spell_starts(arguments)}) -> ({_spell_types(arguments)})"
    variables, results = carried.bind()
    current().add(text, [result.name for result in results], [("", region)])
    return variables


def loop_while(
    carried: Carried, test: Callable[[Variables], object], body: Callable[[Variables], Variables]
) -> Variables:
    program = current()
    after, inner = carried.read_body(body, " ".join(program.grid))
    before, (variables, outer) = program.open_region(), carried.bind()
    with program.inside(before):
        if (condition := read_condition(test(variables))) is True:
            raise Refusal("this loop would never end")
        _end(before, f"scf.condition({as_value(condition)})", outer, outer)
    types = _spell_types(outer)
    after.label = ", ".join(f"{each}: {each.type}" for each in inner)
    after.end = after.end or "scf.yield"
    text = f"scf.while ({carried.spell_starts(outer)}) : ({types}) -> ({types})"
    variables, results = carried.bind()
    program.add(text, [result.name for result in results], [("", before), ("do", after)])
    return variables
