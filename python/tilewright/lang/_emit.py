"""From a function and its settings to the text of a kernel file."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from types import FunctionType

from tilewright._errors import CompileError
from tilewright.lang._code import Origin, Stack, Writer, prune
from tilewright.lang._expressions import admit
from tilewright.lang._memory import Tensor
from tilewright.lang._program import Program, spell_size
from tilewright.lang._settings import Settings
from tilewright.lang._signature import Argument
from tilewright.lang._sizes import evaluate, names_in, spell
from tilewright.lang._source import Reads, read_source
from tilewright.lang._statements import Walker
from tilewright.lang._tiles import TileSize
from tilewright.lang._types import DType, Refusal, check_name, ui8
from tilewright.lang._values import Value

#: Python's own faults, as it works out a constant or binds a call.
_FAULTS = (Refusal, CompileError, ArithmeticError, LookupError, NameError, TypeError, ValueError)


def explain(stack: Stack, fault: object) -> CompileError:
    def quote(origin: Origin, text: str) -> str:
        return f"{origin.file}:{origin.number}: {text}\n    {origin.text}"

    notes = (quote(origin, "note: called from here") for origin in reversed(stack[:-1]))
    return CompileError("\n".join([quote(stack[-1], f"error: {fault}"), *notes]))


@contextlib.contextmanager
def blaming(function: FunctionType, program: Program | None = None) -> Iterator[None]:
    """Makes a fault into an error that quotes the program's line, or else the function's first."""
    try:
        source = read_source(function)
    except Refusal as fault:
        raise CompileError(str(fault)) from None
    try:
        yield
    except _FAULTS as fault:
        stack = (program and program.stack) or (source.locate(source.definition),)
        raise explain(stack, fault) from (None if isinstance(fault, Refusal) else fault)


class Emission:
    def __init__(
        self, function: FunctionType, settings: Settings, schedule: Mapping[str, object]
    ) -> None:
        settings.check_complete()
        signature = settings.signature
        self._function, self._settings = function, settings
        self._arguments = [each for each in signature.arguments if each.name not in settings.absent]
        dimensions = sorted({name for each in self._arguments for name in each.dimensions})
        sized = settings.sizes | settings.numbers
        self._program = program = Program(settings.types, dimensions, sized, schedule)
        self._values = {each.name: program.declare(each.name) for each in self._arguments}
        self._writer = Writer(program.hints)
        self.reads = Reads()
        self.reads.attribute(function, "__code__")
        with blaming(function, program), program.emitting():
            variables: dict[str, object] = dict.fromkeys(settings.absent)
            variables |= {name: admit(name, value) for name, value in settings.constants.items()}
            variables |= {each.name: self._bind(each) for each in self._arguments}
            walker = Walker(function, variables, self.reads)
            self._origin = (walker.source.locate(walker.source.definition),)
            if walker.run() is not None:
                raise Refusal("a kernel returns nothing; write its result to an Out argument")
            program.fixed |= settings.numbers.keys() & program.dimensions.keys()
            #: The dimensions whose sizes the text depends on.
            self.fixed = sorted(program.fixed)
            self.text = self._write()

    def _bind(self, argument: Argument) -> object:
        name, dtype = self._values[argument.name], self._program.resolve(argument.dtype)
        if isinstance(argument.type, DType):
            if dtype == ui8:
                raise Refusal(f"{argument.name} is a scalar, which cannot be ui8; make it an int")
            return Value(name, dtype)
        return Tensor(name, argument.name, dtype, argument.type.shape, argument.type.is_written)

    def _spell_name(self, name: str) -> str:
        is_open = name in self._program.dimensions and name not in self._program.fixed
        return name if is_open else f"#{name}"

    def _spell_argument(self, argument: Argument) -> str:
        dtype = self._program.resolve(argument.dtype)
        text = f"%{argument.name}: {dtype if dtype.is_variable else dtype.name}"
        if isinstance(tensor := argument.type, DType):
            return text
        text += f"[{', '.join(spell(size, self._spell_name) for size in tensor.shape)}]"
        return "out " * tensor.is_out + text + " column_major" * tensor.is_column_major

    def _define(self, size: TileSize, numbers: dict[str, int]) -> str:
        """Also adds its default to `numbers`."""
        if size.covers is not None:
            if (length := evaluate(size.covers, numbers)) < 1:
                raise Refusal(f"a tile holds all of {size.covers!r}, which cannot be {length}")
            padded = size.pad(numbers)
            numbers[size.name] = evaluate(padded, numbers)
            is_plain = isinstance(padded, int)
            return f"{padded} : index" if is_plain else f"#tile.index<{spell_size(padded)}>"
        size.given = self._settings.numbers.get(size.name, size.given)
        rules = [rule for rule in self._program.rules.values() if size.name in names_in(rule.size)]

        def allows(value: int) -> bool:
            return all(evaluate(rule.size, {size.name: value}) in rule.allowed for rule in rules)

        choices = size.list_choices(numbers, allows)
        numbers[size.name] = choices[0]
        is_open = len(choices) > 1
        return (
            f"#tile.any_of<{', '.join(map(str, choices))}>" if is_open else f"{choices[0]} : index"
        )

    def _write_parameters(self, numbers: dict[str, int]) -> Iterator[str]:
        program, settings = self._program, self._settings
        sizes = sorted(program.tile_sizes.values(), key=lambda size: size.covers is None)
        known = [*program.dimensions, *(size.name for size in sizes if size.covers is None)]
        if unknown := sorted(settings.numbers.keys() - known):
            names = ", ".join([*program.types, *settings.constants, *known])
            raise Refusal(f"unknown parameter '{unknown[0]}'; the parameters are {names}")
        for name in self.fixed:
            if (number := (settings.sizes | settings.numbers).get(name)) is None:
                raise Refusal(
                    f"a tile's size depends on {name}, so give its value, as in {name}=128"
                )
            numbers[name] = int(number)
            yield f"#{name} = {numbers[name]} : index"
        for size in sizes:
            yield f"#{size.name} = {self._define(size, numbers)}"

    def _write_rules(self, numbers: Mapping[str, int]) -> Iterator[str]:
        rules = [*self._program.rules.values()]
        for line, text, rule in self._program.shortcuts:
            if evaluate(rule.size, numbers) in rule.allowed:
                line.text = text
                rules += [rule] * all(rule.size != each.size for each in rules)
        for i, rule in enumerate(rules, 1):
            if evaluate(rule.size, numbers) not in rule.allowed:
                self._program.stack = rule.stack
                given = ", ".join(
                    f"{name} is {numbers[name]}" for name in sorted(names_in(rule.size))
                )
                raise Refusal(f"{rule.why}; {given}")
            size = spell_size(rule.size)
            allowed = ", ".join(f"{each} : index" for each in rule.allowed)
            yield from self._writer.cite(rule.stack)
            yield f"#Rule_{i} = #tile.one_of<#tile.index<{size}>, {allowed}>"

    def _write(self) -> str:
        program, writer = self._program, self._writer
        for value in [*self._values.values(), *program.dimensions.values()]:
            writer.name(value)
        name = check_name(self._function.__name__.lstrip("_"))
        numbers: dict[str, int] = {}
        head = [f"// Emitted from the Python function {name}.", *writer.cite(self._origin)]
        variables = {
            n: t for n, t in program.types.items() if t.is_float and n not in program.pinned
        }
        head += [f"!{variable} = {dtype}" for variable, dtype in variables.items()]
        head += self._write_parameters(numbers)
        rules = [*self._write_rules(numbers)]

        for each in self.fixed:
            program.constant(f"#{each}", each, program.dimensions[each])
        program.body.lines[:0] = program.constants.lines
        prune(program.body, set())
        arguments = ", ".join(map(self._spell_argument, self._arguments))
        body = [*writer.cite(self._origin), f"tile.kernel @{name}({arguments}) {{"]
        body += [*writer.write(program.body, "  "), "}"]
        used = set(re.findall(r"!\w+", "\n".join(body)))
        aliases = [f"{alias} = {text}" for alias, text in program.aliases.items() if alias in used]

        def pin(line: str) -> str:
            for variable in () if line.lstrip().startswith("//") else program.pinned:
                line = re.sub(rf"!{variable}\b", program.types[variable].name, line)
            return line

        parts = ("\n".join(map(pin, part)) for part in (head, aliases, rules, body) if part)
        return "\n\n".join(parts) + "\n"
