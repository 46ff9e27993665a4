"""The decorator, and the kernel that each kind of call needs."""

import collections
import copy
import functools
import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from types import FunctionType, SimpleNamespace
from typing import Any, Self, overload

from tilewright._arguments import arrange
from tilewright._arrays import outside_dynamo
from tilewright._errors import CompileError
from tilewright._kernel import Kernel, load
from tilewright.lang._emit import Emission, blaming
from tilewright.lang._loops import spell_schedule
from tilewright.lang._settings import Settings
from tilewright.lang._signature import Signature

#: How many kinds of call a function remembers.
_REMEMBERED = 128
_IDENTIFY = """
def identify(args, named):
    try:
        key = {},
    except (AttributeError, IndexError):
        return None
    if named:
        for name in named:
            if (kind := type(value := named[name])) not in plain or name in taken:
                return None
            key = key, name, value, kind
    return key
"""
_copies: dict[str, Iterator[int]] = collections.defaultdict(itertools.count)


@dataclass(frozen=True, slots=True)
class _Entry:
    kernel: Kernel
    is_current: Callable[[], bool]
    #: Its key holds the identity of objects, which this keeps alive.
    constants: object
    #: The defaults that follow a call's positional arguments.
    rest: tuple[object, ...] = ()


def _remember(entries: dict[Any, _Entry], key: object, entry: _Entry) -> None:
    entries[key] = entry
    for old in list(entries)[:-_REMEMBERED]:
        entries.pop(old, None)


class KernelFunction:
    """A kernel that is written in Python. `@tilewright.kernel` makes one.

    It is called as a `Kernel` is. A call's further keywords are those of `emit`.
    """

    def __init__(
        self,
        function: FunctionType,
        schedule: Mapping[str, object],
        tuning: str | os.PathLike[str] | None,
        parameters: Mapping[str, object],
    ) -> None:
        if not isinstance(function, FunctionType):
            raise CompileError(f"a kernel is a function that is defined with def, not {function!r}")
        with blaming(function):
            self._signature = Signature(function)
            spell_schedule(schedule)
        self._schedule = copy.deepcopy(dict(schedule))
        self._function, self._tuning, self._parameters = function, tuning, parameters
        functools.update_wrapper(self, function)
        #: The decorated function, if `partial` made this from one.
        self._whole: KernelFunction | None = None
        self.name = function.__name__.lstrip("_")
        absent = Settings(self._signature, parameters).absent
        self._arguments = [each for each in self._signature.arguments if each.name not in absent]
        self._formals = [each.describe() for each in self._arguments]
        #: The names of the arguments, in order.
        self.arguments = tuple(each.name for each in self._arguments)
        # A compiled graph holds only the signature of an op, which finds its kernel at each call.
        outline = repr((self.name, self._arguments, sorted(map(repr, parameters.items()))))
        self._fingerprint = f"{outline} {next(_copies[outline])}"

        self._loaded: dict[object, _Entry] = {}
        #: The dimensions on which a kernel's text has been seen to depend.
        self._fixed: set[str] = set()
        #: The usual calls, by the types of these arguments and the sizes that are fixed.
        self._quick: dict[object, _Entry] = {}
        self._typed = [self.arguments.index(a) for a in self._signature.list_sources(absent)]
        self._identify = self._identify_by([])

    def __repr__(self) -> str:
        return f"<tilewright.KernelFunction {self.name}({', '.join(self.arguments)})>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        if self._whole:
            return functools.partial(KernelFunction.partial, self._whole, **self._parameters), ()
        return self._function.__qualname__

    def __deepcopy__(self, _: object = None) -> Self:
        return self

    __copy__ = __deepcopy__

    def _identify_by(self, sized: Sequence[tuple[int, int]]) -> Callable[..., object]:
        """Gives the key of a call's arguments, or None if they are not of a usual kind.

        Every call pays for this, so it is one expression and not a loop.
        """
        parts = ["len(args)", *(f"args[{i}].dtype" for i in self._typed)]
        parts += (f"args[{i}].shape[{axis}]" for i, axis in sized)
        optional = (i for i, each in enumerate(self._arguments) if each.is_optional)
        parts += (f"len(args) > {i} and args[{i}] is None" for i in optional)
        scope: dict[str, Any] = {"taken": frozenset(self.arguments), "plain": {bool, int, str}}
        exec(_IDENTIFY.format(", ".join(parts)), scope)
        return scope["identify"]  # type: ignore[no-any-return]

    def __call__(
        self, /, *args: Any, stream: object = None, sm_budget: int | None = None, **named: Any
    ) -> Any:
        entry = self._quick.get(self._identify(args, named))
        if entry and entry.is_current():
            args += entry.rest
        else:
            # torch.compile would follow a call into the reading of the function.
            entry, args = outside_dynamo(KernelFunction._bind_and_remember)(self, args, named)
        if stream is None and sm_budget is None:
            return entry.kernel(*args)
        return entry.kernel(*args, stream=stream, sm_budget=sm_budget)

    def _bind_and_remember(
        self, args: tuple[Any, ...], named: Mapping[str, Any]
    ) -> tuple[_Entry, tuple[Any, ...]]:
        entry, passed = self._bind(args, named)
        is_in_order = entry.kernel.arguments[: len(args)] == self.arguments[: len(args)]
        if is_in_order and (key := self._identify(args, named)) is not None:
            _remember(self._quick, key, replace(entry, rest=passed[len(args) :]))
        return entry, passed

    def _bind(
        self, args: tuple[Any, ...], named: Mapping[str, Any]
    ) -> tuple[_Entry, tuple[Any, ...]]:
        """A call's kernel, and the arguments that it takes."""
        given = {name: value for name, value in named.items() if name in self.arguments}
        others = {name: value for name, value in named.items() if name not in given}
        settings = Settings(self._signature, {**self._parameters, **others})
        values = dict(
            zip(self.arguments, arrange(self.name, self._formals, args, given), strict=True)
        )
        settings.read_call(values)
        return self._find(settings), tuple(v for n, v in values.items() if n not in settings.absent)

    def _specialize(self, values: Mapping[str, Any]) -> Kernel:
        """For `torch_op`, which gives an output as its shape, or None."""
        shapes = {n: SimpleNamespace(shape=v) for n, v in values.items() if isinstance(v, Sequence)}
        return self._bind((), {**values, **shapes})[0].kernel

    def _find(self, settings: Settings) -> _Entry:
        entry = self._loaded.get(settings.identify(self._fixed))
        if entry and entry.is_current():
            return entry
        emission = Emission(self._function, settings, self._schedule)
        if not self._fixed.issuperset(emission.fixed):
            self._fixed = self._fixed.union(emission.fixed)
            places = (
                self._signature.find_dimension(n, self.arguments) for n in sorted(self._fixed)
            )
            self._quick, self._identify = {}, self._identify_by([*filter(None, places)])
        kernel = load(emission.text, tuning=self._tuning)
        entry = _Entry(kernel, emission.reads.make_test(), settings.constants)
        _remember(self._loaded, settings.identify(self._fixed), entry)
        return entry

    def emit(self, **parameters: object) -> str:
        """The text of a kernel file.

        Give each type variable, and each dimension that a tile holds whole. Constants, other
        dimensions and the sizes of tiles may be given too, and None drops an optional tensor.
        """
        settings = Settings(self._signature, {**self._parameters, **parameters})
        return Emission(self._function, settings, self._schedule).text

    def partial(self, **parameters: object) -> "KernelFunction":
        """The same kernel, with some of what `emit` takes already given."""
        given = {**self._parameters, **parameters}
        made = KernelFunction(self._function, self._schedule, self._tuning, given)
        made._whole = self._whole or self
        return made

    def specialize(self, /, *args: Any, **named: Any) -> Kernel:
        """The kernel that this call would run, which can be explained, tuned or compiled."""
        return self._bind(args, named)[0].kernel


@overload
def kernel(function: Callable[..., object], /) -> KernelFunction: ...
@overload
def kernel(
    *, schedule: Mapping[str, object] | None = None, tuning: str | os.PathLike[str] | None = None
) -> Callable[[Callable[..., object]], KernelFunction]: ...
def kernel(function: Any = None, /, *, schedule: Any = None, tuning: Any = None) -> Any:
    """Makes a function into a kernel. `schedule` is its grid's, and `tuning` is as for `load`."""
    make = functools.partial(KernelFunction, schedule=schedule or {}, tuning=tuning, parameters={})
    return make if function is None else make(function)
