"""Loading a kernel, and calling it."""

import functools
import os
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from tilewright import _arrays, _native
from tilewright._call import Call, stream_handle
from tilewright._errors import ArgumentError, CompileError, CompileWarning
from tilewright._locations import cache_folder, tuning_path
from tilewright._tuning import Trial, read_values, show_progress


class Kernel(_native.Callable):
    """A tile program with its parameters set. `load` makes one. Any thread may call it.

    `kernel(*args, stream=None, sm_budget=None, **named)` runs on the GPU that holds the tensors, or
    in the interpreter if the host does. An `out` tensor that is left out, or None, is made, filled
    with zeros. The result is the `out` tensor, a tuple if there are several, or None.

    A launch goes on `stream`, or else on the current stream of the first tensor's library, and
    takes at most `sm_budget` of the GPU's SMs. Either way it follows the work that each tensor's
    library has enqueued.
    """

    def __init__(self, native: _native.Kernel, reload: Callable[[], "Kernel"]) -> None:
        super().__init__(native)
        self._native, self._reload = native, reload
        self._names = tuple(argument["name"] for argument in native.manifest["arguments"])

    @property
    def name(self) -> str:
        return str(self._native.manifest["kernel"])

    @property
    def arguments(self) -> tuple[str, ...]:
        """The names of the arguments, in order."""
        return self._names

    @property
    def parameters(self) -> dict[str, str]:
        """The value of every parameter, whether it was set or not."""
        return self._native.parameters

    def __repr__(self) -> str:
        return f"<tilewright.Kernel {self.name}({', '.join(self.arguments)})>"

    def __reduce__(self) -> tuple[Callable[[], "Kernel"], tuple[()]]:
        return self._reload, ()

    def __deepcopy__(self, _: object = None) -> Self:
        """A kernel is a function, not data, so its copies are itself."""
        return self

    __copy__ = __deepcopy__

    def _call(
        self, /, *args: Any, stream: object = None, sm_budget: int | None = None, **named: Any
    ) -> Any:
        if named:
            args = self._arrange(args, named)
        handle = None if stream is None else stream_handle(stream)
        budget = 0 if sm_budget is None else _check_count("sm_budget", sm_budget)
        result = self._native.run_plain(args, handle, budget)
        if result is NotImplemented:
            return Call(self._native, self._arrange(args, {}), stream).run(budget)
        return result

    def _arrange(self, given: tuple[Any, ...], named: Mapping[str, Any]) -> tuple[Any, ...]:
        """Puts the arguments in order, with None for each `out` tensor that is absent."""
        names = self._names

        def refuse(fault: str) -> ArgumentError:
            return ArgumentError(f"{fault}; {self.name} takes {', '.join(names) or 'no arguments'}")

        if len(given) > len(names):
            raise refuse(f"the call was given {len(given)} arguments")
        values = [*given, *[None] * (len(names) - len(given))]
        for name, value in named.items():
            if name not in names:
                raise refuse(f"there is no argument '{name}'")
            if names.index(name) < len(given):
                raise refuse(f"{name} is given twice")
            values[names.index(name)] = value
        declared = zip(self._native.manifest["arguments"], values, strict=True)
        if missing := [f["name"] for f, value in declared if value is None and not f.get("out")]:
            raise refuse(f"missing {', '.join(missing)}")
        return tuple(values)

    def plan(
        self, /, *args: Any, stream: object = None, sm_budget: int | None = None, **named: Any
    ) -> _native.Plan:
        """The `variant`, `blocks` and `workspace_bytes` that a call on a GPU would launch with."""
        budget = 0 if sm_budget is None else _check_count("sm_budget", sm_budget)
        call = Call(self._native, self._arrange(args, named), stream)
        return self._native.plan(tuple(call.exported), call.handle, budget)

    def tune(
        self,
        /,
        *args: Any,
        filter: Callable[[dict[str, Any]], object] | None = None,
        progress: Callable[[Trial, int, int], object] | None = show_progress,
        candidates: int = 20,
        warmup: int = 1,
        repeats: int = 5,
        sizes: Mapping[str, tuple[int, int]] | None = None,
        sm_budget: int | None = None,
        **named: Any,
    ) -> list[Trial]:
        """Finds the quickest setting for a call, on copies of its tensors. Later calls use it.

        It tries the `candidates` that the cost model likes best among those that `filter` passes,
        and checks their results. The best is saved in the kernel's file of results, for these
        sizes, or for the (least, most) that `sizes` gives. Returns the trials, the best first.
        """

        def report(trial: _native.Trial, number: int, count: int) -> bool:
            if progress:
                progress(Trial.of(trial), number, count)
            return True

        ranges = dict(sizes or {})
        for name, ends in ranges.items():
            if not isinstance(ends, tuple) or [type(end) for end in ends] != [int, int]:
                raise ArgumentError(f"sizes must give {name} a pair of whole numbers, not {ends!r}")
        options = (
            0 if sm_budget is None else _check_count("sm_budget", sm_budget),
            lambda values: filter is None or bool(filter(read_values(values))),
            report,
            _check_count("candidates", candidates),
            _check_count("warmup", warmup, least=0),
            _check_count("repeats", repeats),
            ranges,
        )
        call = Call(self._native, self._arrange(args, named), None)
        trials = self._native.tune(tuple(call.exported), call.handle, *options)
        return [Trial.of(trial) for trial in trials]

    def compile(self) -> bytes:
        """The module that `tilewright compile` would write. Needs no GPU."""
        return self._native.compile()[0]

    def explain(self) -> str:
        """What the compiler chooses for that module, and why."""
        return self._native.compile()[1]


def _check_count(name: str, count: int, least: int = 1) -> int:
    if not isinstance(count, int) or count < least:
        raise ArgumentError(f"{name} must be a whole number, {least} or more, not {count!r}")
    return min(count, 2**31)


def _spell(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_spell, value))}]"
    return _arrays.type_name(value) or str(value)


@functools.lru_cache(maxsize=128)
def _open(
    name: str,
    content: bytes,
    settings: tuple[tuple[str, str], ...],
    options: tuple[str, str, str, int],
    changed: int,
) -> Kernel:
    """`changed` is when the tuning results last did, or zero if there are none."""
    native = _native.Kernel(name, content, ["=".join(each) for each in settings], *options)
    target, _, results, variants = options
    tuning = results if changed and not native.manifest["variants"] else None
    # Pickles then name nothing but `load`.
    keywords: dict[str, Any] = dict(
        settings, target=target, variants=variants or None, tuning=tuning
    )
    return Kernel(native, functools.partial(load, content, **keywords))


def load(
    source: str | bytes | os.PathLike[str],
    /,
    *,
    schedule: Mapping[str, object] | None = None,
    layout: Mapping[str, str] | None = None,
    target: str | None = None,
    variants: int | None = None,
    tuning: str | os.PathLike[str] | None = None,
    **parameters: object,
) -> Kernel:
    """Reads a kernel, given the path or the contents of a .mlir file or of a module.

    `parameters`, `schedule` and `layout` are what `-D` sets. A type may be a dtype of PyTorch's or
    NumPy's. `target`, `variants` and `tuning` are the options of `tilewright compile`. The kernel
    is checked now, and compiled when it is first called on a GPU.
    """
    path = None
    if isinstance(source, bytes):
        name, content = "<bytes>", source
    elif isinstance(source, str) and ("\n" in source or "tile.kernel " in source):
        name, content = "<string>", source.encode()
    else:
        name = path = os.fspath(source)
        content = Path(path).read_bytes()
    parameters |= {f"schedule.{key}": value for key, value in (schedule or {}).items()}
    parameters |= {f"layout.{key}": value for key, value in (layout or {}).items()}
    settings = tuple(sorted((key, _spell(value)) for key, value in parameters.items()))
    printable = name.encode(errors="replace").decode()
    results = tuning_path(path, tuning)
    count = 0 if variants is None else _check_count("variants", variants)
    changed = os.stat(results).st_mtime_ns if os.path.exists(results) else 0
    options = target or "", cache_folder(), results, count
    kernel = _open(printable, content, settings, options, changed)
    if tuning and kernel._native.manifest["variants"]:
        raise CompileError(f"{printable} is already compiled, so it takes no tuning results")
    if tuning and not os.path.exists(results):
        message = f"{results} does not exist, so the kernel has no tuning results until it is tuned"
        warnings.warn(message, CompileWarning, stacklevel=2)
    return kernel


load.__module__ = "tilewright"
