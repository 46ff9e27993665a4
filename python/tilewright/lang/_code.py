"""Lines of a kernel's body, in regions, and their text.

A value is known by a number, as in `%7`, until the text is written. It then takes the author's name
for it, and what nothing needs is left out.
"""

import re
from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

VALUE = re.compile(r"%\d+")


class Origin(NamedTuple):
    """A line of the author's."""

    file: str
    number: int
    text: str

    def __str__(self) -> str:
        line = f"{self.file}:{self.number}: {self.text}"
        return "".join(each if each.isprintable() else " " for each in line)


#: The outermost call comes first.
Stack = tuple[Origin, ...]


@dataclass
class Region:
    lines: list["Line"] = field(default_factory=list)
    #: What has been computed here or further out, and need not be again.
    known: ChainMap[object, Any] = field(default_factory=ChainMap)
    #: The grid's indices on which it depends whether this runs.
    controls: frozenset[str] = frozenset()
    #: Its arguments and its terminator, where those have to be written.
    label: str = ""
    end: str = ""


@dataclass
class Line:
    stack: Stack
    results: Sequence[str]
    text: str
    has_effects: bool = False
    #: Each with the word that stands before it, such as `else`.
    regions: Sequence[tuple[str, Region]] = ()

    def is_needed(self, used: set[str]) -> bool:
        return (
            self.has_effects
            or not used.isdisjoint(self.results)
            or any(line.is_needed(set()) for _, region in self.regions for line in region.lines)
        )


def quote(text: str) -> str:
    """A string of the dialect's, in which nothing looks like a value or an alias."""
    plain = re.compile(rb"[\w .,:;=+*/()-]")
    parts = (chr(b) if plain.match(bytes([b])) else f"\\{b:02X}" for b in text.encode())
    return f'"{"".join(parts)}"'


def prune(region: Region, used: set[str]) -> None:
    """Drops the lines that have no effect and whose results are not `used`, and adds to that."""
    kept = []
    used.update(VALUE.findall(region.end))
    for line in reversed(region.lines):
        if line.is_needed(used):
            for _, inner in line.regions:
                prune(inner, used)
            used.update(VALUE.findall(line.text))
            kept.append(line)
    region.lines = kept[::-1]


class Writer:
    """Gives each value its name, and says above each run of lines where it came from."""

    def __init__(self, hints: dict[str, str]) -> None:
        self._hints = hints
        self._names: dict[str, str] = {}
        self._taken: set[str] = set()
        self._unnamed = 0
        self._stack: Stack = ()

    def name(self, value: str) -> str:
        if value not in self._names:
            hint = name = re.sub(r"[^\w.]", "_", self._hints.get(value, ""), flags=re.ASCII)
            if not hint:
                name, self._unnamed = str(self._unnamed), self._unnamed + 1
            copies = 0
            while name in self._taken:
                name = f"{hint}.{(copies := copies + 1)}"
            self._taken.add(name)
            self._names[value] = f"%{name}"
        return self._names[value]

    def cite(self, stack: Stack, indent: str = "") -> Iterator[str]:
        if stack != self._stack:
            self._stack = stack
            yield from (f"{indent}//> {origin}" for origin in stack)

    def fill_in(self, text: str) -> str:
        return VALUE.sub(lambda found: self.name(found[0]), text)

    def write(self, region: Region, indent: str) -> Iterator[str]:
        if region.label:
            yield f"{indent[2:]}^start({self.fill_in(region.label)}):"
        for line in region.lines:
            yield from self.cite(line.stack, indent)
            results = f"{', '.join(line.results)} = " if line.results else ""
            text = indent + self.fill_in(results + line.text)
            for word, inner in line.regions:
                yield f"{text} {word} {{" if word else f"{text} {{"
                yield from self.write(inner, indent + "  ")
                text = indent + "}"
            yield text
        if region.end:
            yield indent + self.fill_in(region.end)
