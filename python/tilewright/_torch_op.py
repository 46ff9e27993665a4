"""A user's kernel as a PyTorch operator.

PyTorch's compilers and their caches know an operator only by its name. So each kernel,
with its backward pass, is registered once, under a name that ends in a hash of the two.
"""

import hashlib
import numbers
import re
import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, Self, TypeGuard

import torch
from torch import Tensor
from torch.autograd import forward_ad

from tilewright._arguments import arrange
from tilewright._arrays import type_name, unbox
from tilewright._backward import Backward
from tilewright._errors import ArgumentError
from tilewright._kernel import Kernel
from tilewright._native import VERSION
from tilewright._outputs import make_outputs
from tilewright._torch import PYTORCH, has_tangent


class Source(Protocol):
    """A `Kernel`, or what makes one once a call's tensors are known."""

    @property
    def name(self) -> str: ...
    @property
    def _formals(self) -> Sequence[Mapping[str, Any]]: ...
    @property
    def _fingerprint(self) -> str: ...
    def _specialize(self, values: Mapping[str, Any]) -> Kernel: ...


def _is_source(value: object) -> TypeGuard[Source]:
    return hasattr(value, "_specialize")


def _convert(formal: Mapping[str, Any], value: Any) -> Any:
    """What the dispatcher takes for `value`. Its own errors would not name the argument."""
    if formal.get("out"):
        wanted = "its shape, or left out, since the op makes it"
        if value is None or (
            isinstance(value, (tuple, list))
            and all(isinstance(size, (numbers.Integral, torch.SymInt)) for size in value)
        ):
            return value
    elif "shape" in formal:
        wanted = "a PyTorch tensor"
        if forward_ad._current_level >= 0 and has_tangent(value):
            raise ArgumentError(f"{formal['name']} has a tangent, and the op has no forward mode")
        if isinstance(value, Tensor):
            return value
    else:
        wanted, value = "a number", unbox(value)
        if isinstance(value, (int, float, torch.SymInt, torch.SymFloat, torch.SymBool)):
            return value
        if isinstance(value, numbers.Real):
            return int(value) if isinstance(value, numbers.Integral) else float(value)
    raise ArgumentError(f"{formal['name']} must be {wanted}, not {type(value).__name__}")


class _Operator:
    """One registration. It takes the inputs, and then a shape or None for each output."""

    def __init__(
        self, name: str, kernel: Source, backward: "_Operator | Callable[..., Any] | None"
    ) -> None:
        self.name, self.kernel = name, kernel
        self.title = kernel.name
        inputs = [formal for formal in kernel._formals if not formal.get("out")]
        outputs = [formal for formal in kernel._formals if formal.get("out")]
        self.formals, self._names = inputs + outputs, [each["name"] for each in inputs + outputs]
        self._written = [formal["name"] for formal in inputs if formal.get("written")]
        if not any("shape" in formal for formal in inputs):
            raise ArgumentError(f"{self.title} takes no tensor to say which device an op runs on")
        gradients = Backward(
            self.title,
            self.formals,
            backward,
            backward.formals if isinstance(backward, _Operator) else None,
        )

        # A kernel's names for its arguments may be reserved words of a schema.
        kinds = [
            f"Tensor(a{i}!)"
            if formal.get("written")
            else "Tensor"
            if "shape" in formal
            else "Scalar"
            for i, formal in enumerate(inputs)
        ] + ["SymInt[]?"] * len(outputs)
        arguments = ", ".join(f"{kind} arg{i}" for i, kind in enumerate(kinds))
        definition = torch.library.custom_op(
            f"tilewright::{name}",
            lambda *args: self._run(args, launches=True),
            mutates_args=[f"arg{self._names.index(each)}" for each in self._written],
            schema=f"({arguments}) -> ({', '.join(['Tensor'] * len(outputs))})",
        )
        definition.register_fake(lambda *args: self._run(args, launches=False))
        if outputs and not self._written:
            definition.register_autograd(gradients.compute, setup_context=gradients.save)

    def _run(self, args: Sequence[Any], launches: bool) -> Any:
        values = dict(zip(self._names, args, strict=True))
        for name, value in values.items():
            if isinstance(value, Tensor) and not type_name(value.dtype):
                raise ArgumentError(f"{name} is {value.dtype}, which no kernel takes")
        kernel = self.kernel._specialize(values)
        made = make_outputs(kernel._formals, values)
        if launches:
            kernel(*map((values | made).get, kernel.arguments))
        results = tuple(made.values())
        return results[0] if len(results) == 1 else results or None

    def __call__(self, /, *given: Any, **named: Any) -> Any:
        values = arrange(self.title, self.formals, given, named)
        args = [_convert(formal, values[i]) for i, formal in enumerate(self.formals)]
        overload = getattr(torch.ops.tilewright, self.name).default
        if not (self._written and torch.is_grad_enabled()) or not any(
            isinstance(x, Tensor) and x.requires_grad for x in args
        ):
            return overload(*args)
        # PyTorch would keep the history of a tensor that an operator overwrites.
        return self._run_tracked(overload, args)

    @torch.compiler.disable(reason="the op writes an input; call it under torch.no_grad()")  # type: ignore[untyped-decorator]
    def _run_tracked(self, overload: Callable[..., Any], args: Sequence[Any]) -> Any:
        tensors = {self._names[i]: x for i, x in enumerate(args) if isinstance(x, Tensor)}
        with PYTORCH.writing(tensors, self._written):
            return overload(*args)


_operators: dict[tuple[str, str, str], _Operator] = {}
_registering = threading.Lock()


def _find(name: str, kernel: Source, backward: Any = None) -> _Operator:
    """The kernel's registration, in whose key `mark` stands for the backward pass."""
    if backward is None:
        mark = ""
    elif _is_source(backward):
        backward = _find(backward.name, backward)
        mark = backward.name
    else:
        # No hash covers all that a function does, so it is never taken for another process's.
        mark = uuid.uuid4().hex
    key = name, kernel._fingerprint, mark
    with _registering:
        if key not in _operators:
            digest = hashlib.sha256(repr((VERSION, key)).encode()).hexdigest()[:16]
            stem = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
            _operators[key] = _Operator(f"{stem}_{digest}", kernel, backward)
    return _operators[key]


class TorchOp:
    """What `torch_op` returns."""

    def __init__(self, kernel: Source, backward: Any, name: str) -> None:
        self._made_from = kernel, backward, name
        self._operator = _find(name, kernel, backward)

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        return self._operator(*args, **named)

    @property
    def overload(self) -> Any:
        """The operator in `torch.ops`. After the inputs, it takes each output's shape, or None."""
        return getattr(torch.ops.tilewright, self._operator.name).default

    def __repr__(self) -> str:
        return f"<tilewright.torch_op {self._made_from[2]}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return torch_op, self._made_from

    def __deepcopy__(self, _: object) -> Self:
        return self


def torch_op(
    kernel: Source, backward: Source | Callable[..., Any] | None = None, name: str | None = None
) -> TorchOp:
    """Makes a kernel a PyTorch operator, which `torch.compile` keeps in its graph.

    The op takes the arguments that are not `out`, and returns the `out` tensors. Where no input
    gives an output its size, pass its shape under its name.

    `backward` takes any of the kernel's inputs and outputs by their names, and the gradient of an
    output `y` as `grad_y`. A kernel gives that of an input `x` as the `out` tensor `grad_x`; a
    function returns a dictionary with such keys. `name` is for graphs and profiles.
    """
    if not _is_source(kernel):
        raise ArgumentError(f"torch_op takes a kernel, not {type(kernel).__name__}")
    if name is not None and not (isinstance(name, str) and name.isidentifier()):
        raise ArgumentError(f"name must be an identifier, not {name!r}")
    return TorchOp(kernel, backward, name or kernel.name)


torch_op.__module__ = "tilewright"
