"""A mixture's experts, which transformers stacks in two tensors, as three linear layers each."""

from collections.abc import Mapping
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import Linear, Module, ModuleDict, Parameter

from tilewright.nn._checkpoint import entry
from tilewright.nn._grouped import multiply_by_experts, route_to_experts
from tilewright.nn._linear import QuantizedLinear
from tilewright.nn._rows import check_width
from tilewright.nn._stacks import Stacks, are_alike, stack
from tilewright.ops._checks import FLOATS, Sizes
from tilewright.ops._moe import IDS

LAYERS = ("gate_layer", "up_layer", "down_layer")
#: What checkpoints call those. Under these names, transformers would stack the weights again.
SAVED_NAMES = (("gate_proj", "up_proj", "down_proj"), ("w1", "w3", "w2"))
STACKS = ("gate_up_proj", "down_proj")
_USUAL = {
    "has_gate": True,
    "is_concatenated": True,
    "is_transposed": False,
    "has_bias": False,
    "has_post_expert_norm": False,
    "_is_expert_parallel": False,
}


def is_stacked(module: Module) -> bool:
    """Whether the module declares to transformers that it is a mixture of the usual kind."""
    parameters = dict(module.named_parameters()) if hasattr(module, "_apply_gate") else {}
    return (
        parameters.keys() == set(STACKS)
        and all(type(each) is Parameter for each in parameters.values())
        and all(getattr(module, key, value) == value for key, value in _USUAL.items())
    )


def _cut(stack_name: str, floats: Tensor) -> dict[tuple[int, str], Tensor]:
    """The weight of each layer in a stack, by its expert's number and its own name."""
    names = LAYERS[:2] if stack_name == STACKS[0] else LAYERS[2:]
    return {
        (i, name): weight
        for i, expert in enumerate(floats)
        for name, weight in zip(names, expert.tensor_split(len(names)), strict=True)
    }


class Expert(ModuleDict):
    """Tells its mixture when a layer is replaced, as by an adapter's wrapper."""

    _stacks: Stacks | None = None

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if self._stacks and name in LAYERS:
            self._stacks.device = None

    def __setitem__(self, key: str, module: Module) -> None:
        setattr(self, key, module)


def unstack(module: Module) -> dict[str, ModuleDict]:
    """New experts, by their names in the module, whose weights are views of its stacks."""
    experts: dict[str, ModuleDict] = {}
    for stack_name in STACKS:
        floats = module.get_parameter(stack_name)
        for (i, name), weight in _cut(stack_name, floats.detach()).items():
            layer = Linear(weight.shape[1], weight.shape[0], bias=False, device="meta")
            layer.weight = Parameter(weight, floats.requires_grad)
            experts.setdefault(str(i), Expert())[name] = layer.train(module.training)
    return experts


def restack_after_loading(module: Any, _: object) -> None:
    module.restack()


def _is_bare(layer: Module) -> bool:
    return (
        isinstance(layer, QuantizedLinear)
        and layer.bias is None
        and not layer._split
        and not layer.weight_quantized.is_meta
    )


class SeparateExperts(Module):
    """Runs all its experts together if their layers are in one scheme, and otherwise in turn."""

    _apply_gate: Any
    _stacks: Stacks

    def _experts(self) -> list[Any]:
        return [child for name, child in self._modules.items() if name.isdigit()]

    @torch.compiler.disable(reason="a layer of the experts has changed, or they differ in kind")  # type: ignore[untyped-decorator]
    def restack(self) -> None:
        """Brings `_stacks` up to date with the layers."""
        experts, old, new = self._experts(), self._stacks, Stacks()
        ups = [expert[name] for expert in experts for name in LAYERS[:2]]
        downs = [expert[LAYERS[2]] for expert in experts]
        if all(map(_is_bare, ups + downs)) and are_alike(ups) and are_alike(downs):
            kinds = {(each._form.scheme, each.weight_quantized.device) for each in ups + downs}
            if len(kinds) == 1:
                new.up = stack(ups, len(experts), old.up)
                new.down = stack(downs, len(experts), old.down)
                new.scheme, new.device = kinds.pop()
        for each in self.modules():
            if isinstance(each, SeparateExperts | Expert | QuantizedLinear):
                each._stacks = new

    def _apply(self, fn: Any, recurse: bool = True) -> Self:
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        self.restack()
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self.restack()

    def forward(self, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
        sizes = Sizes()
        sizes.check("hidden_states", hidden_states, "MK", FLOATS)
        sizes.check("top_k_index", top_k_index, "MT", IDS)
        sizes.check("top_k_weights", top_k_weights, "MT", FLOATS)
        if self._stacks.device != hidden_states.device:
            self.restack()
        if self._stacks.device == hidden_states.device:
            each = self._run_together(hidden_states, top_k_index, top_k_weights.detach())
        else:
            each = self._run_in_turn(hidden_states, top_k_index)
        weighted = each.unflatten(0, top_k_index.shape) * top_k_weights.float()[..., None]
        return weighted.sum(1).to(hidden_states.dtype)  # type: ignore[no-any-return]

    def _run_together(self, x: Tensor, ids: Tensor, weights: Tensor) -> Tensor:
        """Gives a row for each of the ids. One that names no expert gets zeros."""
        stacks: Any = self._stacks
        check_width(x.shape, stacks.down.values.shape[2])
        count, scheme = stacks.up.values.shape[0], stacks.scheme
        slots, tokens, experts = route_to_experts(ids, weights, count, scheme)
        both = multiply_by_experts(x, stacks.up, scheme, ids, tokens, slots, experts)
        gated = self._apply_gate(both)
        return multiply_by_experts(gated, stacks.down, scheme, ids, slots, slots, experts)

    @torch.compiler.disable(reason="experts that differ in kind count their tokens on the host")  # type: ignore[untyped-decorator]
    def _run_in_turn(self, hidden_states: Tensor, top_k_index: Tensor) -> Tensor:
        experts, ids = self._experts(), top_k_index.flatten()
        ids = ids.where(ids >= 0, len(experts)).clamp(max=len(experts))
        counts, order = ids.bincount(minlength=len(experts)).tolist(), ids.argsort(stable=True)
        tokens = hidden_states[order // top_k_index.shape[1]]
        results = [tokens[:0]]
        for expert, rows in zip(experts, tokens.split(counts), strict=False):
            if len(rows):
                both = torch.cat([expert.gate_layer(rows), expert.up_layer(rows)], 1)
                results.append(expert.down_layer(self._apply_gate(both)))
        done = torch.cat(results).float()
        return done.new_zeros(tokens.shape).index_copy(0, order[: len(done)], done)

    def _without_stacks(self, state: Mapping[str, Any], prefix: str) -> Mapping[str, Any]:
        """A state dictionary of the float model, with this module's weights as its layers' own."""
        experts = self._experts()
        width, hidden = experts[0].up_layer.weight.shape
        for name, shape in zip(STACKS, [(2 * width, hidden), (hidden, width)], strict=True):
            if prefix + name in state:
                weights = _cut(name, entry(state, prefix + name, (len(experts), *shape)))
                state = {key: each for key, each in state.items() if key != prefix + name}
                state |= {f"{prefix}{i}.{layer}.weight": w for (i, layer), w in weights.items()}
        return state

    def _load_from_state_dict(self, state: Any, prefix: str, *rest: Any) -> None:
        # PyTorch gives the children what it finds in this dictionary afterwards.
        separate = dict(self._without_stacks(state, prefix))
        state.clear()
        state.update(separate)
        super()._load_from_state_dict(state, prefix, *rest)
