"""Device memory with any strides, as a tensor that Python can pass to a kernel."""

import ctypes
from dataclasses import dataclass

import numpy as np

CUDA = 2
# DLPack's codes, by the start of a NumPy type's name.
CODES = {"uint": 1, "int": 0, "bfloat": 4, "bool": 6, "float8_e4": 10, "float8_e5": 12, "float": 2}

_pointer = ctypes.pythonapi.PyCapsule_GetPointer
_pointer.restype, _pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]


@dataclass
class DeviceView:
    """It has only the oldest form of DLPack. `like` gives its type, shape and strides."""

    like: np.ndarray
    address: int
    ordinal: int = 0

    def __dlpack_device__(self):
        return CUDA, self.ordinal

    def __dlpack__(self, stream):
        capsule = self.like.view(f"u{self.like.itemsize}").__dlpack__()
        start, name = _pointer(capsule, b"dltensor"), self.like.dtype.name
        ctypes.c_uint64.from_address(start).value = self.address
        (ctypes.c_int32 * 2).from_address(start + 8)[:] = self.__dlpack_device__()
        code = next(code for prefix, code in CODES.items() if name.startswith(prefix))
        ctypes.c_uint8.from_address(start + 20).value = code
        return capsule
