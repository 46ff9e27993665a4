"""The backward pass of a `torch_op`, whose arguments are bound by their names."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, cast

import torch
from torch import Tensor

from tilewright._errors import ArgumentError
from tilewright._native import TYPES

_Formal = Mapping[str, Any]


@torch.library.custom_op("tilewright::no_gradient", mutates_args=())
def _no_gradient(after: Tensor, shape: Sequence[int], dtype: torch.dtype, why: str) -> Tensor:
    """torch.compile traces every backward pass, so only one that runs may raise."""
    raise RuntimeError(why)


_no_gradient.register_fake(lambda after, shape, dtype, why: after.new_empty(shape, dtype=dtype))


def _may_be_float(formal: _Formal) -> bool:
    return "shape" in formal and "float" in TYPES[formal.get("type", "f32")]


def _find_difference(own: _Formal, other: _Formal) -> Sequence[str] | None:
    """How a backward kernel's argument differs from what it stands for, before any call."""
    kinds = [f"of rank {len(f['shape'])}" if "shape" in f else "a scalar" for f in (own, other)]
    if kinds[0] != kinds[1]:
        return kinds
    if "shape" not in own or "type" not in own or "type" not in other:
        return None
    for axis, sizes in enumerate(zip(own["shape"], other["shape"], strict=True)):
        if all(isinstance(size, int) for size in sizes) and sizes[0] != sizes[1]:
            return f"{sizes[0]} long on axis {axis}", f"{sizes[1]} long"
    # Autograd converts a gradient to its input's type.
    converts = own["out"] and _may_be_float(own)
    if not converts and TYPES[own["type"]] != TYPES[other["type"]]:
        return own["type"], other["type"]
    return None


class Backward:
    """`function` is None, a function, or the operator of a kernel whose arguments are `own`."""

    def __init__(
        self, title: str, formals: Sequence[_Formal], function: Any, own: Sequence[_Formal] | None
    ) -> None:
        self._title, self._function, self._is_kernel = title, function, own is not None
        self._names = [formal["name"] for formal in formals]
        self._outputs = [formal["name"] for formal in formals if formal.get("out")]
        floats = {f"grad_{f['name']}": f for f in formals if _may_be_float(f)}
        self._offered = {key: f for key, f in floats.items() if f["out"]}
        self._offered |= {formal["name"]: formal for formal in formals}
        self._wanted = {key: f for key, f in floats.items() if not f["out"]}
        self._takes: list[str] = []
        self._gives: list[str] = []
        if function is None:
            return
        if written := [f["name"] for f in formals if f.get("written") and not f["out"]]:
            raise ArgumentError(
                f"{title} writes its input {written[0]}, so it cannot have a backward pass; make "
                "that an `out` argument"
            )
        if own is None:
            self._bind_function(function)
        else:
            self._bind_kernel(own)
        if not any(f"grad_{name}" in self._takes for name in self._outputs):
            raise self._refuse("takes the gradient of no output", self._offered)

    def _refuse(self, fault: str, names: Mapping[str, _Formal] | None = None) -> ArgumentError:
        remedy = "" if names is None else f"; the names to choose from are {', '.join(names)}"
        return ArgumentError(f"the backward pass of {self._title} {fault}{remedy}")

    def _bind_function(self, function: Any) -> None:
        if not callable(function):
            raise self._refuse(f"must be a kernel or a function, not {type(function).__name__}")
        for each in inspect.signature(function).parameters.values():
            if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
                raise self._refuse(f"must take each argument by its own name, unlike '{each}'")
            if each.name in self._offered:
                self._takes.append(each.name)
            elif each.default is each.empty:
                raise self._refuse(f"takes '{each.name}'", self._offered)

    def _bind_kernel(self, formals: Sequence[_Formal]) -> None:
        for formal in formals:
            name, is_out = formal["name"], formal.get("out")
            known = self._wanted if is_out else self._offered
            if name not in known:
                raise self._refuse(f"{'gives' if is_out else 'takes'} '{name}'", known)
            if formal.get("written") and not is_out:
                raise self._refuse(f"writes {name}, which is not an `out` argument")
            if sides := _find_difference(formal, known[name]):
                raise self._refuse(
                    f"does not match: its {name} is {sides[0]}, but {known[name]['name']} is "
                    f"{sides[1]} in the forward pass"
                )
            (self._gives if is_out else self._takes).append(name)
        if not self._gives:
            raise self._refuse("has no `out` argument", self._wanted)

    def save(self, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        results = output if isinstance(output, tuple) else (output,)
        values = dict(zip(self._names, inputs, strict=True))
        values |= zip(self._outputs, results, strict=True)
        tensors = {name: x for name, x in values.items() if isinstance(x, Tensor)}
        ctx.kinds = {name: (x.shape, x.dtype) for name, x in tensors.items()}
        ctx.scalars = {name: x for name, x in values.items() if name not in tensors}
        ctx.kept = [name for name in self._takes if name in tensors]
        ctx.save_for_backward(*[tensors[name] for name in ctx.kept])
        if self._function is not None:
            unused = [name for name in self._outputs if f"grad_{name}" not in self._takes]
            ctx.mark_non_differentiable(*[tensors[name] for name in unused])

    def _call(self, ctx: Any, grads: Sequence[Tensor]) -> Mapping[str, Tensor | None]:
        values = {f"grad_{name}": grad for name, grad in zip(self._outputs, grads, strict=True)}
        values |= ctx.scalars | dict(zip(ctx.kept, ctx.saved_tensors, strict=True))
        named = {name: values[name] for name in self._takes}
        shapes = {key: ctx.kinds[formal["name"]][0] for key, formal in self._wanted.items()}
        if self._is_kernel:
            made = self._function(**named, **{key: shapes[key] for key in self._gives})
            return dict(zip(self._gives, made if len(self._gives) > 1 else [made], strict=True))
        found = self._function(**named)
        if not isinstance(found, Mapping):
            raise self._refuse(f"returns a {type(found).__name__}, not a dict", self._wanted)
        for key, grad in found.items():
            if key not in self._wanted:
                raise self._refuse(f"gives '{key}'", self._wanted)
            if grad is not None and getattr(grad, "shape", None) != shapes[key]:
                raise self._refuse(f"must give {key} as a tensor of shape {tuple(shapes[key])}")
        return found

    def compute(self, ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        found = {} if self._function is None else self._call(ctx, grads)
        fault = "no backward pass" if self._function is None else "a backward pass that gives none"
        # A refusal has to depend on a gradient, or a compiler could move it to the forward pass.
        after = next(
            grad
            for name, grad in zip(self._outputs, grads, strict=True)
            if ctx.kinds[name][1].is_floating_point
            and (self._function is None or f"grad_{name}" in self._takes)
        )

        def find(name: str) -> Tensor | None:
            if f"grad_{name}" in found:
                return found[f"grad_{name}"]
            why = f"{name} needs a gradient, but {self._title} has {fault}; detach {name}"
            return cast(Tensor, _no_gradient(after, *ctx.kinds[name], why))

        needs = zip(self._names, ctx.needs_input_grad, strict=True)
        return tuple(find(name) if is_needed else None for name, is_needed in needs)
