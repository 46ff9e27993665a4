"""PyTorch's tensors: which have plain memory, their streams, and what autograd has to know."""

import contextlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad

from tilewright import _native
from tilewright._arrays import Library, stream_handle
from tilewright._errors import ArgumentError, CompileError

_AUTOGRAD = torch._C.DispatchKey.AutogradFunctionality


class _NoBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, written: Tensor, *inputs: Tensor) -> Tensor:
        ctx.mark_dirty(written)
        return written

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> None:
        raise RuntimeError(
            "a tensor was made, or modified by an inplace operation, in a Tilewright kernel that "
            "has no backward pass; detach its inputs or its results, or see tilewright.torch_op"
        )


def forbid_gradient(written: Any, tracked: Sequence[Any]) -> Any:
    """Makes it an error to differentiate `written`, which was computed from `tracked`."""
    return _NoBackward.apply(written, *[x for x in tracked if x is not written])  # type: ignore[no-untyped-call]


def zeros(like: Tensor, shape: Sequence[int], dtype: str, column_major: bool = False) -> Tensor:
    if column_major:
        return zeros(like, (*shape[:-2], shape[-1], shape[-2]), dtype).mT
    return like.new_zeros(shape, dtype=getattr(torch, dtype))


def has_tangent(value: object) -> bool:
    """Inside an operator, where tangents cannot be seen, they are that operator's concern."""
    return (
        forward_ad._current_level >= 0
        and isinstance(value, Tensor)
        and not torch._C._dispatch_tls_is_dispatch_key_excluded(_AUTOGRAD)
        and forward_ad.unpack_dual(value).tangent is not None
    )


def _find_obstacle(tensor: Tensor) -> str | None:
    """Why the tensor's value is not simply what its memory holds."""
    is_traced = isinstance(tensor, FakeTensor | FunctionalTensor) or torch._C._is_tracing()
    if is_traced or torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return "PyTorch cannot trace or transform a kernel; wrap it in tilewright.torch_op"
    if type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__:
        way = next((f", such as its {m}()" for m in ("to_local", "wait") if hasattr(tensor, m)), "")
        return f"it is a {type(tensor).__name__}; pass a plain tensor{way}"
    if tensor.is_neg() or tensor.is_conj():
        return "it is a negated or conjugated view; pass its resolve_conj().resolve_neg()"
    if has_tangent(tensor):
        return "it has a tangent, and a kernel has no derivative; pass its detach()"
    return None


class _PyTorch(Library):
    def current_stream(self, array: Tensor) -> int | None:
        return torch.cuda.current_stream(array.device).cuda_stream if array.is_cuda else None

    def export(self, array: Tensor, stream: int) -> tuple[object, int]:
        if obstacle := _find_obstacle(array):
            raise TypeError(obstacle)
        return torch._C._to_dlpack(array.detach()), 0

    def zeros(self, like: Any, shape: Sequence[int], dtype: str, stream: object) -> Any:
        if stream is None or not like.is_cuda:
            return zeros(like, shape, dtype)
        if not isinstance(stream, torch.cuda.Stream):
            cuda, on, handle = torch.cuda, like.device, stream_handle(stream)
            stream = cuda.ExternalStream(handle, on) if handle > 1 else cuda.default_stream(on)
        with torch.cuda.stream(stream):
            return zeros(like, shape, dtype)

    def keep(self, array: Tensor, stream: object) -> bool:
        # The allocator would use the stream when the tensor is freed, and only its own last.
        if type(stream) is torch.cuda.Stream:
            array.record_stream(stream)
        return type(stream) is torch.cuda.Stream

    @contextlib.contextmanager
    def writing(self, arrays: Mapping[str, Tensor], written: Sequence[str]) -> Iterator[None]:
        tracked = [x for x in arrays.values() if x.requires_grad and torch.is_grad_enabled()]
        results = []
        for name in written if tracked else ():
            tensor = arrays[name]
            base = tensor if tensor._base is None else tensor._base
            if not (base.is_leaf and base.requires_grad and tensor.requires_grad):
                results += [tensor] if tensor.is_floating_point() else []
            elif any(x is not tensor for x in tracked):
                raise ArgumentError(
                    f"{name} is a leaf that requires a gradient, and is written from tensors that "
                    "do too; call the kernel under torch.no_grad()"
                )
        changed = [arrays[name] for name in written]
        try:
            yield
        except (ArgumentError, CompileError):
            changed = results = []
            raise
        finally:
            torch.autograd.graph.increment_version(changed)
            for tensor in results:
                forbid_gradient(tensor, tracked)


PYTORCH = _PyTorch()
_native.enable_pytorch(sys.modules[__name__])
