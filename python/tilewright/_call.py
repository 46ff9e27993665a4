"""One call, in order with the work of each library that owns one of its arrays."""

import collections
import contextlib
import gc
from typing import Any

from tilewright import _native
from tilewright._arrays import library_of, stream_handle
from tilewright._errors import ArgumentError

#: Arrays that a launch may still be using, each with a mark behind that launch.
_held: collections.deque[tuple[int, object]] = collections.deque()


def _let_go(*_: object) -> None:
    with contextlib.suppress(IndexError):
        while _native.passed((entry := _held.popleft())[0]):
            pass
        _held.append(entry)


def _hold(device: int, stream: int, arrays: object) -> None:
    if _let_go not in gc.callbacks:
        gc.callbacks.append(_let_go)
    _let_go()
    if mark := _native.mark(device, stream):
        _held.append((mark, arrays))


class Call:
    """Exports a call's tensors, makes those that are None, and readies all for one stream."""

    def __init__(
        self,
        kernel: _native.Kernel,
        formals: list[dict[str, Any]],
        args: tuple[Any, ...],
        stream: object,
        budget: int,
    ) -> None:
        self._kernel, self._formals, self._args = kernel, formals, list(args)
        self._stream, self._budget = stream, budget
        self._libraries = {
            i: library_of(formal["name"], args[i])
            for i, formal in enumerate(self._formals)
            if "shape" in formal and args[i] is not None
        }
        self._streams = {i: own.current_stream(args[i]) for i, own in self._libraries.items()}
        usual = next(iter(self._streams.values()), None) or 0
        self._handle = usual if stream is None else stream_handle(stream)
        self._exported = list(args)
        for i, library in self._libraries.items():
            if library.is_immutable and self._formals[i]["written"]:
                raise ArgumentError(
                    f"{self._formals[i]['name']} is a JAX array, which cannot change, but the "
                    "kernel writes it; leave out an `out` argument to get a new array"
                )
            self._export(i)
        self._device, shapes = self.read().complete()
        self._others = {own for own in self._streams.values() if own not in (None, self._handle)}
        for other in self._others:
            _native.order(self._device, other or 0, self._handle)
        for i, shape in enumerate(shapes):
            if args[i] is None:
                self._make(i, shape)

    def read(self) -> _native.Call:
        return _native.Call(self._kernel, tuple(self._exported), self._handle, self._budget)

    def _export(self, i: int) -> None:
        try:
            self._exported[i] = self._libraries[i].export(self._args[i], self._handle)
        except (AttributeError, BufferError, RuntimeError, TypeError, ValueError) as error:
            name, cause = self._formals[i]["name"], str(error).partition("\n")[0]
            raise ArgumentError(f"{name} has no memory that a kernel can use: {cause}") from error

    def _make(self, i: int, shape: list[int]) -> None:
        formal, first = self._formals[i], next(iter(self._libraries), None)
        if first is None:
            raise ArgumentError(
                f"{formal['name']} has to be passed: no tensor says where to make it"
            )
        library = self._libraries[i] = self._libraries[first]
        self._streams[i] = self._streams[first]
        is_turned = formal["column_major"] and not library.is_immutable
        if is_turned:
            shape[-2:] = shape[-1], shape[-2]
        dtype = _native.TYPES[formal["type"]]
        try:
            made = library.zeros(self._args[first], shape, dtype, self._stream)
        except TypeError as error:
            raise ArgumentError(f"{formal['name']} has to be passed: {error}") from error
        self._args[i] = made.swapaxes(-1, -2) if is_turned else made
        self._export(i)

    def run(self) -> Any:
        """Returns what calling the kernel does."""
        with contextlib.ExitStack() as stack:
            for library in set(self._libraries.values()):
                own = [i for i, each in self._libraries.items() if each is library]
                arrays = {self._formals[i]["name"]: self._args[i] for i in own}
                written = [self._formals[i]["name"] for i in own if self._formals[i]["written"]]
                stack.enter_context(library.writing(arrays, written))
            self.read().run()
        outs = [i for i, formal in enumerate(self._formals) if formal.get("out")]
        if self._device >= 0 and any(self._libraries[i].is_immutable for i in outs):
            _native.synchronize(self._device, self._handle)
        elif self._device >= 0:
            self._hand_back()
        return self._args[outs[0]] if len(outs) == 1 else tuple(self._args[i] for i in outs) or None

    def _hand_back(self) -> None:
        """A caller who names a stream waits for it, but may free the arrays before that."""
        for other in self._others if self._stream is None else ():
            _native.order(self._device, self._handle, other or 0)
        ordered = {self._handle, *(self._others if self._stream is None else ())}
        if exposed := [
            (self._args[i], self._exported[i])
            for i, library in self._libraries.items()
            if self._streams[i] not in ordered and not library.keep(self._args[i], self._stream)
        ]:
            _hold(self._device, self._handle, exposed)
