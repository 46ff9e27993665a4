"""A Python function's syntax tree, and what it reads from outside."""

import ast
import bisect
import builtins
import dis
import functools
import inspect
import os
import tokenize
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any

from tilewright.lang._code import Origin
from tilewright.lang._types import Refusal

_MISSING = object()
_TEST = """
def test():
    try:
        return {}
    except (AttributeError, KeyError, ValueError):
        return False
"""
#: These depend on what surrounds a function.
_INCIDENTAL = {"COPY_FREE_VARS", "EXTENDED_ARG", "NOP", "PRECALL", "PUSH_NULL"}


def _outline(code: CodeType) -> Iterator[object]:
    """What a function's code has in common wherever its text is compiled."""
    kept = [each for each in dis.get_instructions(code) if each.opname not in _INCIDENTAL]
    offsets = [each.offset for each in kept]
    for each in kept:
        if each.opcode in dis.hasjrel:
            yield each.opname, bisect.bisect_left(offsets, each.argval)
        else:
            yield "LOAD" if each.opname.startswith("LOAD") else each.opname, repr(each.argval)


class Source:
    """The text of a function that is defined with `def`."""

    def __init__(self, code: CodeType, path: str) -> None:
        name, self._file = code.co_name, os.path.basename(path)
        if name == "<lambda>":
            raise Refusal("a lambda is not supported; define the function with def")
        changed = Refusal(f"{path} has changed since {name} was defined; import it again")
        try:
            self._lines, self._first = inspect.getsourcelines(code)
            # The branch allows any indentation, and leaves strings as they are.
            is_indented = self._lines[0][0].isspace()
            module = ast.parse("if 1:\n" * is_indented + "".join(self._lines))
        except (IndexError, OSError, SyntaxError, tokenize.TokenError):
            absent = Refusal(
                f"Python keeps no source for {name}; define it in a file or a notebook"
            )
            raise changed if os.path.exists(path) else absent from None
        self._skipped = 1 + is_indented
        definition = next((n for n in ast.walk(module) if isinstance(n, ast.FunctionDef)), None)
        if definition is None or definition.name != name:
            is_async = code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR)
            raise Refusal("'async def' is not supported") if is_async else changed
        self.definition = definition
        # pytest rewrites assertions, under names that no program could give.
        if all(each.isidentifier() for each in code.co_varnames) and not self._matches(code):
            raise changed

    def _matches(self, code: CodeType) -> bool:
        # These compile otherwise without their surroundings, and are refused by name later.
        nests = any(isinstance(each, CodeType) for each in code.co_consts)
        if nests or any(isinstance(node, ast.Nonlocal) for node in ast.walk(self.definition)):
            return True
        module = compile(ast.Module([self.definition], []), "", "exec")
        (again,) = (c for c in module.co_consts if getattr(c, "co_name", "") == code.co_name)
        return list(_outline(again)) == list(_outline(code))

    def locate(self, node: ast.stmt | ast.expr) -> Origin:
        i = node.lineno - self._skipped
        return Origin(self._file, self._first + i, self._lines[i].strip())


_read = functools.lru_cache(maxsize=1024)(Source)


def read_source(function: FunctionType) -> Source:
    return _read(function.__code__, function.__code__.co_filename)


class Reads:
    """All that a kernel has read from outside. Its text holds while these are the same objects."""

    def __init__(self) -> None:
        #: By owner and name: the owner, Python's text for a read from it, and what that gave.
        self._reads: dict[tuple[int, str], tuple[object, str, object]] = {}

    def attribute(self, owner: object, name: str) -> Any:
        if (value := getattr(owner, name, _MISSING)) is _MISSING:
            raise Refusal(f"{owner!r} has no attribute '{name}'")
        self._reads[id(owner), name] = owner, f".{name}", value
        return value

    def variable(self, function: FunctionType, name: str) -> Any:
        """One that is not the function's own."""
        if name in (free := function.__code__.co_freevars):
            assert function.__closure__
            return self.attribute(function.__closure__[free.index(name)], "cell_contents")
        scope = function.__globals__
        if name in scope:
            self._reads[id(scope), name] = scope, f"[{name!r}]", scope[name]
            return scope[name]
        self._reads[id(scope), name] = scope, f".__contains__({name!r})", False
        if not hasattr(builtins, name):
            raise Refusal(f"the name '{name}' is not defined")
        return getattr(builtins, name)

    def make_test(self) -> Callable[[], bool]:
        """Every call of the kernel pays for this, so it is one expression and not a loop."""
        scope: dict[str, Any] = {}
        tests = []
        for i, (owner, read, value) in enumerate(self._reads.values()):
            scope |= {f"owner{i}": owner, f"value{i}": value}
            tests.append(f"owner{i}{read} is value{i}")
        exec(_TEST.format(" and ".join(tests)), scope)
        return scope["test"]  # type: ignore[no-any-return]
