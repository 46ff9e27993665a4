"""Putting a call's arguments in order, and checking and spelling its options."""

from collections.abc import Mapping, Sequence
from typing import Any

from tilewright._arrays import type_name, unbox
from tilewright._errors import ArgumentError


def arrange(
    title: str,
    formals: Sequence[Mapping[str, Any]],
    given: tuple[Any, ...],
    named: Mapping[str, Any],
) -> tuple[Any, ...]:
    """Puts the arguments in order, with its default or None for each that may be absent."""
    names = [formal["name"] for formal in formals]

    def refuse(fault: str) -> ArgumentError:
        return ArgumentError(f"{fault}; {title} takes {', '.join(names) or 'no arguments'}")

    if len(given) > len(names):
        raise refuse(f"the call was given {len(given)} arguments")
    values = [*given, *[formal.get("default") for formal in formals[len(given) :]]]
    for name, value in named.items():
        if name not in names:
            raise refuse(f"there is no argument '{name}'")
        if names.index(name) < len(given):
            raise refuse(f"{name} is given twice")
        values[names.index(name)] = value
    absent = [formal for formal, value in zip(formals, values, strict=True) if value is None]
    if missing := [
        f["name"] for f in absent if not f.get("out") and f.get("default", 0) is not None
    ]:
        raise refuse(f"missing {', '.join(missing)}")
    return tuple(values)


def check_count(name: str, count: int, least: int = 1) -> int:
    if not isinstance(count := unbox(count), int) or count < least:
        raise ArgumentError(f"{name} must be a whole number, {least} or more, not {count!r}")
    return min(count, 2**31)


def check_sizes(sizes: Mapping[str, tuple[int, int]] | None) -> dict[str, tuple[int, int]]:
    if not isinstance(sizes, Mapping | None):
        raise ArgumentError(f"sizes must map dimensions to pairs of numbers, not {sizes!r}")
    checked = {}
    for name, given in (sizes or {}).items():
        ends = [unbox(end) for end in given] if isinstance(given, tuple) else []
        if [type(end) for end in ends] != [int, int] or max(map(abs, ends)) >= 2**63:
            raise ArgumentError(f"sizes must give {name} a pair of whole numbers, not {given!r}")
        checked[str(name)] = ends[0], ends[1]
    return checked


def check_budget(sms: int | None) -> int:
    return 0 if sms is None else check_count("sm_budget", sms)


def spell(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(unbox(value), bool):
        return "true" if value else "false"
    if isinstance(value, list | tuple):
        return f"[{','.join(map(spell, value))}]"
    return type_name(value) or str(value)
