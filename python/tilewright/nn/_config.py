"""Schemes, as the `quantization_config` of the compressed-tensors format describes them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch.nn import Module

from tilewright._errors import ArgumentError
from tilewright.nn._schemes import SCHEMES, Scheme
from tilewright.ops._checks import E4M3

METHOD = "compressed-tensors"
# These say how a checkpoint was made, and do not change what its tensors mean.
_HISTORY = {"observer", "observer_kwargs", "scale_dtype", "zp_dtype"}
_UNORDERED = (None, False, "static", "weight")
_TOP_LEVEL = {"config_groups", "format", "ignore", "quant_method", "quantization_status"}
_NOTES = {"global_compression_ratio", "version"}
_DEFAULTS: dict[str, Any] = {"type": "int", "num_bits": 8, "dynamic": False, "symmetric": True}
REMEDY = (
    ". To have the compressed-tensors library load the checkpoint as floats, pass "
    "quantization_config=CompressedTensorsConfig(dequantize=True)"
)


def unsupported(what: str) -> ArgumentError:
    return ArgumentError(what + REMEDY)


def _describe(scheme: Scheme) -> dict[str, Any]:
    kind = "float" if scheme.storage == E4M3 else "int"
    common = _DEFAULTS | {"type": kind, "num_bits": scheme.bits}
    by_group: dict[str, Any] = {}
    if scheme.group_size:
        by_group = {"strategy": "group", "group_size": scheme.group_size}
    by_block = {"strategy": "block", "block_structure": [scheme.block_rows, scheme.group_size]}
    weights = by_block if scheme.block_rows > 1 else by_group or {"strategy": "channel"}
    inputs = common | (by_group or {"strategy": "token"}) | {"dynamic": True}
    return {
        "weights": common | weights | {"symmetric": not scheme.zeros},
        "input_activations": inputs if scheme.quantizes_input else None,
        "format": f"{kind}-quantized" if scheme.quantizes_input else "pack-quantized",
    }


def write(targets: Mapping[Scheme, list[str]], ignore: list[str]) -> dict[str, Any]:
    groups = [{"targets": names, **_describe(scheme)} for scheme, names in targets.items()]
    formats = {group["format"] for group in groups}
    return {
        "quant_method": METHOD,
        "quantization_status": "compressed",
        "format": formats.pop() if len(formats) == 1 else "mixed-precision",
        "config_groups": {f"group_{i}": group for i, group in enumerate(groups)},
        "ignore": ignore,
    }


def _fields(group: Mapping[str, Any]) -> dict[str, Any]:
    """A group's settings by their paths, with defaults filled in and the inert ones left out."""
    fields: dict[str, Any] = {}
    for side in "weights", "input_activations":
        if not (given := group.get(side)):
            continue
        args = _DEFAULTS | {key: value for key, value in given.items() if value is not None}
        if args.get("actorder") in _UNORDERED:
            args.pop("actorder", None)
        if args.get("group_size") == -1:
            del args["group_size"]
            args.setdefault("strategy", "channel")
        args.setdefault("strategy", "group" if "group_size" in args else "tensor")
        fields |= {f"{side}.{key}": value for key, value in args.items() if key not in _HISTORY}
    others = group.keys() - {"targets", "weights", "input_activations"}
    return fields | {key: group[key] for key in sorted(others) if group[key]}


def _find_scheme(name: str, group: Any, usual_format: object) -> Scheme:
    if not isinstance(group, Mapping) or not group.get("weights"):
        raise unsupported(f"{name} does not describe its weights")
    given = {"format": usual_format} | _fields(group)
    given["format"] = given.pop("format")
    candidates = {scheme: _fields(_describe(scheme)) for scheme in SCHEMES.values()}
    for field in dict.fromkeys([*given, *(key for each in candidates.values() for key in each)]):
        value, taken = given.get(field), [each.get(field) for each in candidates.values()]
        if field == "format" and value == "naive-quantized":
            continue
        if value not in taken:
            choices = " or ".join(dict.fromkeys(map(repr, taken)))
            raise unsupported(
                f"{name}.{field} is {value!r}, but with its other settings Tilewright takes "
                f"only {choices}"
            )
        candidates = {key: each for key, each in candidates.items() if each.get(field) == value}
    return next(iter(candidates))


def _rank(target: str, names: Iterable[str], layer: Module) -> int | None:
    """How well a target fits a layer, if at all: by name, then by pattern, then by class."""
    if target.startswith("re:"):
        return 1 if any(re.match(target[3:], name) for name in names) else None
    if target in names:
        return 0
    return 2 if any(each.__name__ == target for each in type(layer).__mro__) else None


@dataclass(frozen=True)
class Plan:
    """Which layers a checkpoint says are in which scheme."""

    targets: dict[str, Scheme]
    ignore: list[str]

    def scheme_of(self, layer: Module, names: Sequence[str]) -> Scheme | None:
        """A layer may have one name in the files, and another in the model."""
        if any(_rank(target, names, layer) is not None for target in self.ignore):
            return None
        ranks = [(_rank(target, names, layer), target) for target in self.targets]
        best = min(((rank, target) for rank, target in ranks if rank is not None), default=None)
        return self.targets[best[1]] if best else None


def read(config: Mapping[str, Any]) -> Plan:
    for key in sorted(config.keys() - _TOP_LEVEL - _NOTES):
        value = config[key]
        if value and not (key == "sparsity_config" and value.get("format") == "dense"):
            raise unsupported(f"quantization_config.{key} is set, which Tilewright does not take")
    if (status := config.get("quantization_status")) not in ("compressed", "frozen"):
        raise unsupported(
            f"quantization_config.quantization_status is {status!r}, not 'compressed'"
        )
    if not config.get("config_groups"):
        raise unsupported("quantization_config has no config_groups")
    targets: dict[str, Scheme] = {}
    for name, group in config["config_groups"].items():
        scheme = _find_scheme(f"config_groups.{name}", group, config.get("format"))
        targets |= dict.fromkeys(group.get("targets") or (), scheme)
    ignore = config.get("ignore") or []
    for target in (each for each in [*targets, *ignore] if each.startswith("re:")):
        try:
            re.compile(target[3:])
        except re.error as error:
            raise ArgumentError(
                f"quantization_config has the pattern {target!r}: {error}"
            ) from None
    return Plan(targets, ignore)
