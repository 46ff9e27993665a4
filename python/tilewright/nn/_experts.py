"""A mixture's experts, which transformers stacks in two tensors, as three linear layers each."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import Linear, Module, ModuleDict, Parameter

from tilewright.nn._checkpoint import entry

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


def _cut(stack_name: str, stack: Tensor) -> dict[tuple[int, str], Tensor]:
    """The weight of each layer in a stack, by its expert's number and its own name."""
    names = LAYERS[:2] if stack_name == STACKS[0] else LAYERS[2:]
    return {
        (i, name): weight
        for i, expert in enumerate(stack)
        for name, weight in zip(names, expert.tensor_split(len(names)), strict=True)
    }


def unstack(module: Module) -> dict[str, ModuleDict]:
    """New experts, by their names in the module, whose weights are views of its stacks."""
    experts: dict[str, ModuleDict] = {}
    for stack_name in STACKS:
        stack = module.get_parameter(stack_name)
        for (i, name), weight in _cut(stack_name, stack.detach()).items():
            layer = Linear(weight.shape[1], weight.shape[0], bias=False, device="meta")
            layer.weight = Parameter(weight, stack.requires_grad)
            experts.setdefault(str(i), ModuleDict())[name] = layer.train(module.training)
    return experts


class SeparateExperts(Module):
    """Runs each expert that was chosen, on its own tokens. The counts are read on the host."""

    _apply_gate: Any

    def _experts(self) -> list[Any]:
        return [child for name, child in self._modules.items() if name.isdigit()]

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def forward(self, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
        experts, ids = self._experts(), top_k_index.flatten()
        counts, order = ids.bincount(minlength=len(experts)).tolist(), ids.argsort(stable=True)
        tokens = hidden_states[order // top_k_index.shape[1]]
        results = [tokens[:0]]
        # An id past the last expert adds nothing.
        for expert, rows in zip(experts, tokens.split(counts), strict=False):
            if len(rows):
                both = torch.cat([expert.gate_layer(rows), expert.up_layer(rows)], 1)
                results.append(expert.down_layer(self._apply_gate(both)))
        done = torch.cat(results).float()
        each = done.new_zeros(tokens.shape).index_copy(0, order[: len(done)], done)
        weighted = each.unflatten(0, top_k_index.shape) * top_k_weights[..., None]
        return weighted.sum(1).to(hidden_states.dtype)  # type: ignore[no-any-return]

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
