"""What a kernel's text depends on, apart from what its function reads from outside."""

from collections.abc import Collection, Mapping
from typing import Any

from tilewright._arrays import type_name, unbox
from tilewright._errors import ArgumentError
from tilewright._native import TYPES
from tilewright.lang._signature import REQUIRED, Signature
from tilewright.lang._sizes import Size
from tilewright.lang._types import DType, TensorType, e4m3, e5m2


def _read_type(what: str, dtype: object) -> DType:
    dtype = {"e4m3": e4m3, "e5m2": e5m2}.get(dtype, dtype) if isinstance(dtype, str) else dtype
    dtype = dtype.name if isinstance(dtype, DType) else dtype
    name = dtype if isinstance(dtype, str) else type_name(dtype)
    if name not in TYPES:
        raise ArgumentError(f"{what} {dtype}, but a kernel takes only {', '.join(TYPES)}")
    return DType(name)


class Settings:
    def __init__(self, signature: Signature, parameters: Mapping[str, object]) -> None:
        self.signature = signature
        self.types: dict[str, DType] = {}
        self.constants = dict(signature.constants)
        #: The optional tensors that are left out.
        self.absent: set[str] = set()
        #: Dimensions and sizes of tiles that are set by name.
        self.numbers: dict[str, int] = {}
        #: The dimensions of a call's tensors, which are symbolic while PyTorch traces.
        self.sizes: dict[str, Any] = {}
        optional = [each.name for each in signature.arguments if each.is_optional]
        for name, given in parameters.items():
            value = unbox(given)
            if name in signature.types:
                self.types[name] = _read_type(f"{name} is", value)
            elif name in signature.constants:
                self.constants[name] = value
            elif name in optional and value is None:
                self.absent.add(name)
            elif type(value) is int and value > 0:
                self.numbers[name] = value
            elif name in signature.dimensions:
                raise ArgumentError(f"{name} must be a whole number, 1 or more, not {value!r}")
            else:
                known = ", ".join([*signature.constants, *signature.types, *signature.dimensions])
                raise ArgumentError(
                    f"there is no argument or parameter '{name}' that can be a "
                    f"{type(value).__name__}; the parameters are {known}, and the sizes of tiles"
                )

    def read_call(self, values: Mapping[str, Any]) -> None:
        """The first tensor gives a type or a size, and the launch holds the others to it."""
        for argument in self.signature.inputs_first:
            name, tensor, value = argument.name, argument.type, values.get(argument.name)
            if value is None and argument.is_optional:
                self.absent.add(name)
            if value is None or not isinstance(tensor, TensorType):
                continue
            if not hasattr(value, "shape"):
                raise ArgumentError(f"{name} must be a tensor, not {type(value).__name__}")
            if (rank := len(value.shape)) != len(tensor.shape):
                raise ArgumentError(f"{name} has rank {rank}, but must have {len(tensor.shape)}")
            variable = tensor.dtype.name
            if tensor.dtype.is_variable and variable not in self.types and hasattr(value, "dtype"):
                self.types[variable] = _read_type(f"{name} holds", value.dtype)
            for size, number in zip(tensor.shape, value.shape, strict=True):
                if isinstance(size, Size) and size.name:
                    self.sizes.setdefault(size.name, number)

    def check_complete(self) -> None:
        if missing := [name for name, value in self.constants.items() if value is REQUIRED]:
            raise ArgumentError(f"missing {', '.join(missing)}, which must be given by name")
        for each in self.signature.arguments:
            name = each.dtype.name
            if each.dtype.is_variable and name not in self.types and each.name not in self.absent:
                raise ArgumentError(f"no tensor says what {name} is; give it, as in {name}='bf16'")

    def identify(self, fixed: Collection[str]) -> str:
        """Equal for settings that give one text, if that depends only on `fixed` dimensions."""

        def spell(constant: object) -> object:
            # By value, 1 would be True and 1.0.
            if type(constant) is tuple:
                return tuple(map(spell, constant))
            return constant if type(constant) in (bool, int, float, str) else [id(constant)]

        sizes = {name: int(size) for name, size in self.sizes.items() if name in fixed}
        constants = spell(tuple(self.constants.values()))
        return repr((self.types, self.numbers, sorted(self.absent), sizes, constants))
