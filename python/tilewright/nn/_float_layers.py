"""Telling which float layers are linear ones, without importing transformers."""

from torch.nn import Linear, Module


def _has_forward_of(layer: Module, name: str) -> bool:
    forward = type(layer).forward
    is_theirs = getattr(forward, "__module__", "").startswith("transformers")
    return is_theirs and getattr(forward, "__qualname__", "") == f"{name}.forward"


def is_conv1d(layer: Module) -> bool:
    """Whether it is a linear layer whose weight is (in_features, out_features)."""
    return _has_forward_of(layer, "Conv1D")


def is_plain_linear(layer: Module) -> bool:
    """Whether the layer's class does nothing but multiply and add."""
    if isinstance(layer, Linear):
        return type(layer).forward is Linear.forward or _has_forward_of(layer, "FalconLinear")
    return is_conv1d(layer)
