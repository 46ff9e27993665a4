"""An int8 weight that looks like the float one it stands for.

Models ask for `layer.weight.dtype` on every call, so the floats are made only when an operation
needs them. Models also write to weights, as when merging a LoRA, so a write to the weight or to any
view of it is applied to the floats, which are then quantised again.
"""

from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from tilewright import ops
from tilewright._errors import ArgumentError
from tilewright.ops._library import FLOATS

#: The floats' type, and whether they are (in_features, out_features).
Form = tuple[torch.dtype, bool]
#: Each is an operator, its other arguments, and which result to take if it has several.
Views = tuple[tuple[Any, Any, Any, int | None], ...]


def quantize(weight: Tensor, transposed: bool) -> tuple[Tensor, Tensor]:
    """The results of `ops.quantize_with_scales`, by output channel."""
    weight = (weight.T if transposed else weight).detach().contiguous()
    if not weight.is_cpu or weight.dtype not in FLOATS or not weight.numel():
        return ops.quantize_with_scales(weight)
    # Models are often converted on the host, where the interpreter would take minutes.
    top = weight.abs().amax(1).float()
    return (weight / top[:, None]).mul_(127).round_().nan_to_num_(0).to(torch.int8), top / 127


def dequantize(int8: Tensor, scale: Tensor, form: Form) -> Tensor:
    """Quantising these floats again gives the same values and scales."""
    dtype, transposed = form
    floats = (int8 * scale[:, None]).to(dtype)
    return floats.T.contiguous() if transposed else floats


def _view(tensor: Tensor, views: Views) -> Tensor:
    for func, args, kwargs, index in views:
        result = func(tensor, *args, **kwargs)
        tensor = result if index is None else result[index]
    return tensor


class Int8Weight(Tensor):
    """The floats that `dequantize` gives, or a view of them."""

    int8: Tensor
    scale: Tensor
    form: Form
    views: Views
    #: The layer whose `weight` this is. A view has none.
    layer: Any = None

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @staticmethod
    def __new__(cls, int8: Tensor, scale: Tensor, form: Form, views: Views = ()) -> "Int8Weight":
        dtype, transposed = form
        shape = int8.shape[::-1] if transposed else int8.shape
        # PyTorch cannot make an inference tensor into a view of an ordinary one.
        with torch.inference_mode(False):
            like = _view(torch.empty(shape, dtype=dtype, device="meta"), views)
            layout = like.shape, like.stride(), like.storage_offset()
            self = Tensor._make_wrapper_subclass(cls, *layout, dtype=like.dtype, device=int8.device)
        self.int8, self.scale, self.form, self.views = int8, scale, form, views
        return self

    def __tensor_flatten__(self) -> tuple[list[str], tuple[Form, Views]]:
        return ["int8", "scale"], (self.form, self.views)

    @staticmethod
    def __tensor_unflatten__(
        inner: dict[str, Tensor], context: Any, outer_size: Any, outer_stride: Any
    ) -> Tensor:
        return Int8Weight(inner["int8"], inner["scale"], *context)

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        kwargs = kwargs or {}
        if func.is_view and isinstance(args[0], cls):
            # In inference mode, `to` and `reshape` arrive whole, though they may be copies.
            result = func.decompose(*args, **kwargs)
            return args[0]._viewed(func, args[1:], kwargs) if result is NotImplemented else result
        if torch.Tag.inplace_view in func.tags:
            raise ArgumentError(f"{func} cannot reshape an int8 weight; use it on weight.clone()")

        wholes: dict[int, Tensor] = {}

        def unwrap(weight: Int8Weight) -> Tensor:
            if id(weight.int8) not in wholes:
                wholes[id(weight.int8)] = dequantize(weight.int8, weight.scale, weight.form)
            return _view(wholes[id(weight.int8)], weight.views)

        result = func(*tree_map_only(cls, unwrap, args), **tree_map_only(cls, unwrap, kwargs))
        for i, formal in enumerate(func._schema.arguments):
            if formal.alias_info and formal.alias_info.is_write:
                for written in tree_leaves(args[i] if i < len(args) else kwargs.get(formal.name)):
                    if isinstance(written, cls):
                        written._store(wholes[id(written.int8)])
        return result

    def _viewed(self, func: Any, args: Any, kwargs: Any) -> Any:
        def view(index: int | None) -> Int8Weight:
            views = (*self.views, (func, args, kwargs, index))
            return Int8Weight(self.int8, self.scale, self.form, views)

        if not isinstance(func._schema.returns[0].type, torch.ListType):
            return view(None)
        count = len(func(torch.empty(self.shape, device="meta"), *args, **kwargs))
        return [view(index) for index in range(count)]

    def _store(self, whole: Tensor) -> None:
        int8, scale = quantize(whole, transposed=self.form[1])
        self.int8.copy_(int8)
        self.scale.copy_(scale)

    @property
    def data(self) -> Tensor:
        return self.detach()

    @data.setter
    def data(self, floats: Tensor) -> None:
        if self.layer is None:
            raise ArgumentError(
                "data cannot be set on a view of an int8 weight, or in compiled code; use copy_"
            )
        self.layer.weight = floats
        vars(self).update(vars(self.layer.weight))

    # These do not go through the dispatcher, and would look for memory that is not there.

    def data_ptr(self) -> int:
        raise ArgumentError("an int8 weight has no floats in memory; use weight.clone()")

    def numpy(self, *, force: bool = False) -> Any:
        return self.clone().numpy(force=force)

    def tolist(self) -> Any:
        return self.clone().tolist()

    def __dlpack__(self, *args: Any, **named: Any) -> Any:
        return self.clone().__dlpack__(*args, **named)

    def __deepcopy__(self, memo: Any) -> Tensor:
        return self.clone()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.clone().__reduce_ex__(protocol)

    def __repr__(self, *, tensor_contents: Any = None) -> str:  # type: ignore[override]
        return f"Int8Weight({self.clone()!r})"


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def as_floats(int8: Tensor, scale: Tensor, form: Form) -> Int8Weight:
    """The constructor, as a function that `torch.compile` can put in a graph."""
    return Int8Weight(int8, scale, form)
