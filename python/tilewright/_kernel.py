"""Loading a kernel, and calling it."""

import functools
import hashlib
import os
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

from tilewright import _arrays, _background, _native
from tilewright._arguments import arrange, check_budget, check_count, check_sizes, spell
from tilewright._call import Call
from tilewright._errors import ArgumentError, CompileError, CompileWarning
from tilewright._locations import cache_folder, package_folders, tuning_path
from tilewright._tuning import Trial, read_values, show_progress

_Settings = tuple[tuple[str, str], ...]
#: The target, the cache, the tuning results, the number of variants, their sizes, and the kernel.
_Options = tuple[str, str, str, int, tuple[tuple[str, tuple[int, int]], ...], str]


class Plan(NamedTuple):
    """What a call would launch."""

    variant: int
    blocks: int
    workspace_bytes: int


class Kernel(_native.Kernel):
    """A tile program with its parameters set. `load` makes one. Any thread may call it.

    `kernel(*args, stream=None, sm_budget=None, **named)` runs on the GPU that holds the tensors, or
    in the interpreter if the host does. An `out` tensor that is left out, or None, is made, filled
    with zeros. The result is the `out` tensor, a tuple if there are several, or None.

    A launch goes on `stream`, or else on the current stream of the first tensor's library, and
    takes at most `sm_budget` of the GPU's SMs. Either way it follows the work that each tensor's
    library has enqueued.
    """

    def __init__(
        self, name: str, content: bytes, settings: _Settings, options: _Options, changed: int
    ) -> None:
        """`changed` is when the tuning results last did, or zero if there are none."""
        _native.set_package_folders(package_folders())
        target, cache, results, variants, sizes, chosen = options
        definitions = ["=".join(each) for each in settings]
        threads = _background.count_threads()
        super().__init__(
            name,
            content,
            definitions,
            target,
            cache,
            results,
            variants,
            dict(sizes),
            chosen,
            threads,
        )
        self._manifest = self._read_manifest()
        self._formals: list[dict[str, Any]] = self._manifest["arguments"]
        self.name: str = self._manifest["kernel"]
        #: The names of the arguments, in order.
        self.arguments: tuple[str, ...] = tuple(formal["name"] for formal in self._formals)
        tuning = results if changed and not self._manifest["variants"] else None
        keywords: dict[str, Any] = dict(settings, target=target, variants=variants or None)
        keywords["sizes"] = dict(sizes)
        # Pickles then name nothing but `load`.
        self._reload = functools.partial(load, content, self.name, tuning=tuning, **keywords)
        identity = repr((self.name, keywords, tuning)).encode()
        self._fingerprint = hashlib.sha256(identity + content).hexdigest()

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
            args = arrange(self.name, self._formals, args, named)
        handle = None if stream is None else _arrays.stream_handle(stream)
        # torch.compile drops `self` from a bound method of the extension's.
        result = _native.Kernel._run_plain(self, args, handle, check_budget(sm_budget))
        if result is not NotImplemented:
            return result
        # torch.compile would follow a call into the code that handles streams, and fail there.
        return _arrays.outside_dynamo(Kernel._run)(self, args, stream, sm_budget)

    def _run(self, args: tuple[Any, ...], stream: object, sms: int | None) -> Any:
        return self._begin(args, {}, stream, sms).run()

    def _begin(
        self, args: tuple[Any, ...], named: Mapping[str, Any], stream: object, sms: int | None
    ) -> Call:
        return Call(
            self,
            self._formals,
            arrange(self.name, self._formals, args, named),
            stream,
            check_budget(sms),
        )

    def _specialize(self, values: Mapping[str, Any]) -> Self:
        """For `torch_op`. Its types are already set."""
        return self

    def plan(
        self, /, *args: Any, stream: object = None, sm_budget: int | None = None, **named: Any
    ) -> Plan:
        """What a call on a GPU would launch."""
        return Plan(*self._begin(args, named, stream, sm_budget).read().plan())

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
        ranges = check_sizes(sizes)
        trials = (
            self._begin(args, named, None, sm_budget)
            .read()
            .tune(
                lambda values: filter is None or bool(filter(read_values(values))),
                lambda trial, *position: progress and progress(Trial.of(trial), *position),
                check_count("candidates", candidates),
                check_count("warmup", warmup, least=0),
                check_count("repeats", repeats),
                ranges,
            )
        )
        return [Trial.of(trial) for trial in trials]

    def compile(self) -> bytes:
        """The module that `tilewright compile` would write. Needs no GPU."""
        return self._compile()[0]

    def explain(self) -> str:
        """What the compiler chooses for that module, and why."""
        return self._compile()[1]


_open = functools.lru_cache(maxsize=128)(Kernel)


def load(
    source: str | bytes | os.PathLike[str],
    kernel_name: str = "",
    /,
    *,
    schedule: Mapping[str, object] | None = None,
    layout: Mapping[str, str] | None = None,
    target: str | None = None,
    variants: int | None = None,
    sizes: Mapping[str, tuple[int, int]] | None = None,
    tuning: str | os.PathLike[str] | None = None,
    **parameters: object,
) -> Kernel:
    """Reads a kernel, given the path or the contents of a .mlir file, bytecode or a module.

    `kernel_name` chooses among a file's kernels. It goes by position, so that any other keyword can
    be a parameter.

    `parameters`, `schedule` and `layout` are what `-D` sets. A type may be a dtype of PyTorch's or
    NumPy's. `target`, `variants`, `sizes` and `tuning` are the options of `tilewright compile`; a
    dimension's sizes are (least, most). The kernel is checked now, and compiled when it is first
    called on a GPU.
    """
    if not isinstance(kernel_name, str):
        raise ArgumentError(f"a kernel's name must be a string, not {kernel_name!r}")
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
    settings = tuple(sorted((key, spell(value)) for key, value in parameters.items()))
    printable = name.encode(errors="replace").decode()
    results = tuning_path(path, tuning)
    count = 0 if variants is None else check_count("variants", variants)
    changed = os.stat(results).st_mtime_ns if os.path.exists(results) else 0
    options = (
        target or "",
        cache_folder(),
        results,
        count,
        tuple(sorted(check_sizes(sizes).items())),
        kernel_name,
    )
    kernel = _open(printable, content, settings, options, changed)
    if tuning and kernel._manifest["variants"]:
        raise CompileError(f"{printable} is already compiled, so it takes no tuning results")
    if tuning and not os.path.exists(results):
        message = f"{results} does not exist, so the kernel has no tuning results until it is tuned"
        warnings.warn(message, CompileWarning, stacklevel=2)
    return kernel


load.__module__ = "tilewright"
