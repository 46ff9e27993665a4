"""Loading a kernel, and calling it."""

import functools
import os
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tilewright import _arrays, _native
from tilewright._errors import ArgumentError, CompileError, CompileWarning
from tilewright._locations import cache_folder, tuning_path
from tilewright._signature import Signature
from tilewright._tuning import Trial, read_values, show_progress


class Kernel:
    """A tile program with its parameters set. `load` makes one. Any thread may call it."""

    def __init__(self, native: _native.Kernel) -> None:
        self._native = native
        self._signature = Signature(native.manifest["kernel"], native.manifest["arguments"])

    @property
    def name(self) -> str:
        return self._signature.kernel

    @property
    def arguments(self) -> tuple[str, ...]:
        """The names of the arguments, in order."""
        return self._signature.names

    @property
    def parameters(self) -> dict[str, str]:
        """The value of every parameter, whether it was set or not."""
        return self._native.parameters

    def __repr__(self) -> str:
        return f"<tilewright.Kernel {self.name}({', '.join(self.arguments)})>"

    def __call__(
        self, /, *args: Any, stream: object = None, sm_budget: int | None = None, **named: Any
    ) -> Any:
        """Runs on the GPU that holds the tensors, or in the interpreter if the host does.

        An `out` tensor that is left out, or None, is made, filled with zeros. The result is the
        `out` tensor, a tuple if there are several, or None if there are none.

        A launch goes on `stream`, or else on the current stream of the first tensor's library, and
        takes at most `sm_budget` of the GPU's SMs.
        """
        signature = self._signature
        complete = not named and len(args) == len(signature.names)
        for i in signature.outs:
            complete = complete and args[i] is not None
        if not complete:
            args = signature.complete(args, named)
        handle = None if stream is None else _arrays.stream_handle(stream)
        budget = 0 if sm_budget is None else _check_count("sm_budget", sm_budget)
        if not self._native.run(args, handle, budget):
            self._run_exported(args, handle, budget)
        if len(signature.outs) == 1:
            return args[signature.outs[0]]
        return tuple(args[i] for i in signature.outs) if signature.outs else None

    def _run_exported(self, args: tuple[Any, ...], stream: int | None, budget: int) -> None:
        if stream is None:
            stream = _arrays.current_stream(args[self._signature.tensors[0]])
        self._native.run(self._export(args, stream), stream, budget)

    def _export(self, args: tuple[Any, ...], stream: int) -> tuple[Any, ...]:
        return tuple(
            _arrays.export(self.arguments[i], arg, stream) if i in self._signature.tensors else arg
            for i, arg in enumerate(args)
        )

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
        args = self._signature.complete(args, named)
        trials = self._native.tune(args, *options)
        if trials is None:
            trials = self._native.tune(self._export(args, 0), *options)
        return [Trial.of(trial) for trial in trials or ()]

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


# A kernel is never unloaded, since a launch or a captured graph may still need its code.
@functools.cache
def _open(
    name: str, content: bytes, settings: tuple[str, ...], options: tuple[str, str, str, int], _: int
) -> Kernel:
    """The last argument changes when the tuning results do."""
    return Kernel(_native.Kernel(name, content, list(settings), *options))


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
    settings = tuple(sorted(f"{key}={_spell(value)}" for key, value in parameters.items()))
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
