"""A quantised weight that looks like the float one it stands for.

Models ask for `layer.weight.dtype` on every call, so the floats are made only when an operation
needs them. Models also write to weights, as when merging a LoRA, so a write to the weight or to any
view of it is applied to the floats, which are then quantised again.
"""

from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from tilewright._errors import ArgumentError
from tilewright.nn._schemes import SCHEMES, Quantized
from tilewright.ops._checks import FLOATS, check_dtype

#: Each is an operator, its other arguments, and which result to take if it has several.
Views = tuple[tuple[Any, Any, Any, int | None], ...]
_alive: "WeakValueDictionary[int, QuantizedWeight]" = WeakValueDictionary()


class Form(NamedTuple):
    """What a quantised weight's tensors do not say of the floats that they stand for."""

    #: A key of `SCHEMES`.
    scheme: str
    #: The layer's `in_features`, which packing rounds up.
    columns: int
    dtype: torch.dtype
    #: Whether the floats are (in_features, out_features).
    transposed: bool
    #: Whether other processes hold the rest of the weight. `columns` then counts only these.
    is_part: bool = False


def quantize(floats: Tensor, form: Form) -> Quantized:
    check_dtype("weight", floats.dtype, FLOATS)
    return SCHEMES[form.scheme].quantize(floats.T if form.transposed else floats)


def dequantize(weight: Quantized, form: Form) -> Tensor:
    floats = SCHEMES[form.scheme].dequantize(weight, form.columns, form.dtype)
    return floats.T.contiguous() if form.transposed else floats


def note_write(weight: Quantized) -> None:
    """Fails a backward pass that has saved these tensors, or any floats that stand for them.

    Autograd sees no write that is made in `__torch_dispatch__`, and does not know that each read of
    a layer's `weight` gives the same data.
    """
    # Unlike `values`, this is a copy, so other threads may go on reading weights.
    alive = [ref() for ref in _alive.valuerefs()]
    floats = [each for each in alive if each is not None and each.stored is weight.values]
    torch.autograd.graph.increment_version([x for x in (*weight, *floats) if x is not None])


def _view(tensor: Tensor, views: Views) -> Tensor:
    for func, args, kwargs, index in views:
        result = func(tensor, *args, **kwargs)
        tensor = result if index is None else result[index]
    return tensor


class QuantizedWeight(Tensor):
    """The floats that `dequantize` gives, or a view of them."""

    # Tensor has a method named `values`.
    stored: Tensor
    scale: Tensor
    zero: Tensor | None
    form: Form
    views: Views
    #: The layer whose `weight` this is. A view has none.
    layer: Any = None

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @staticmethod
    def __new__(cls, weight: Quantized, form: Form, views: Views = ()) -> "QuantizedWeight":
        shape, device = (weight.values.shape[0], form.columns), weight.values.device
        # PyTorch cannot make an inference tensor into a view of an ordinary one.
        with torch.inference_mode(False):
            whole = torch.empty(
                shape[::-1] if form.transposed else shape, dtype=form.dtype, device="meta"
            )
            like = _view(whole, views)
            layout = like.shape, like.stride(), like.storage_offset()
            self = Tensor._make_wrapper_subclass(cls, *layout, dtype=like.dtype, device=device)
        (self.stored, self.scale, self.zero), self.form, self.views = weight, form, views
        _alive[id(self)] = self
        return self

    def _parts(self) -> Quantized:
        return Quantized(self.stored, self.scale, self.zero)

    def __tensor_flatten__(self) -> tuple[list[str], tuple[Form, Views]]:
        names = ["stored", "scale"] if self.zero is None else ["stored", "scale", "zero"]
        return names, (self.form, self.views)

    @staticmethod
    def __tensor_unflatten__(
        inner: dict[str, Tensor], context: Any, outer_size: Any, outer_stride: Any
    ) -> Tensor:
        return QuantizedWeight(
            Quantized(inner["stored"], inner["scale"], inner.get("zero")), *context
        )

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        kwargs = kwargs or {}
        if func.is_view and isinstance(args[0], cls):
            # In inference mode, `to` and `reshape` arrive whole, though they may be copies.
            result = func.decompose(*args, **kwargs)
            return args[0]._viewed(func, args[1:], kwargs) if result is NotImplemented else result
        if torch.Tag.inplace_view in func.tags:
            raise ArgumentError(
                f"{func} cannot reshape a quantised weight; use it on weight.clone()"
            )

        wholes: dict[int, Tensor] = {}

        def unwrap(weight: QuantizedWeight) -> Tensor:
            if id(weight.stored) not in wholes:
                wholes[id(weight.stored)] = dequantize(weight._parts(), weight.form)
            return _view(wholes[id(weight.stored)], weight.views)

        result = func(*tree_map_only(cls, unwrap, args), **tree_map_only(cls, unwrap, kwargs))
        for i, formal in enumerate(func._schema.arguments):
            if formal.alias_info and formal.alias_info.is_write:
                for written in tree_leaves(args[i] if i < len(args) else kwargs.get(formal.name)):
                    if isinstance(written, cls):
                        written._store(wholes[id(written.stored)])
        return result

    def _viewed(self, func: Any, args: Any, kwargs: Any) -> Any:
        def view(index: int | None) -> QuantizedWeight:
            views = (*self.views, (func, args, kwargs, index))
            return QuantizedWeight(self._parts(), self.form, views)

        if not isinstance(func._schema.returns[0].type, torch.ListType):
            return view(None)
        count = len(func(torch.empty(self.shape, device="meta"), *args, **kwargs))
        return [view(index) for index in range(count)]

    def _store(self, whole: Tensor) -> None:
        if self.form.is_part:
            raise ArgumentError("a weight that is split cannot be changed in place; assign to it")
        for old, new in zip(self._parts(), quantize(whole, self.form), strict=True):
            if old is not None and new is not None:
                old.copy_(new)
        note_write(self._parts())

    @property
    def data(self) -> Tensor:
        return self.detach()

    @data.setter
    def data(self, floats: Tensor) -> None:
        if self.layer is None:
            raise ArgumentError(
                "data cannot be set on a view of a quantised weight, or in compiled code; use copy_"
            )
        self.layer.weight = floats
        vars(self).update(vars(self.layer.weight))

    # These do not go through the dispatcher, and would look for memory that is not there.

    def data_ptr(self) -> int:
        raise ArgumentError("a quantised weight has no floats in memory; use weight.clone()")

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
        return f"QuantizedWeight({self.clone()!r})"


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def as_floats(values: Tensor, scale: Tensor, zero: Tensor | None, *form: Any) -> QuantizedWeight:
    """The constructor, as a function that `torch.compile` can put in a graph."""
    return QuantizedWeight(Quantized(values, scale, zero), Form(*form))
