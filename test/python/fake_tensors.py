"""For scripts that run on the fake driver: NumPy arrays that claim to be on a GPU."""

import ctypes
import json

import numpy as np
import tilewright

_driver = ctypes.CDLL("libcuda.so.1")
_driver.fake_log.restype = ctypes.c_char_p
_pointer = ctypes.pythonapi.PyCapsule_GetPointer
_pointer.restype, _pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
CUDA = 2


class OnGpu:
    """A library with only the oldest form of DLPack."""

    def __init__(self, array, ordinal=0):
        self.array, self.shape, self.ordinal, self.streams = array, array.shape, ordinal, []

    def __dlpack_device__(self):
        return CUDA, self.ordinal

    def __dlpack__(self, stream):
        self.streams.append(stream)
        capsule = self.array.__dlpack__()
        device = (ctypes.c_int32 * 2).from_address(_pointer(capsule, b"dltensor") + 8)
        device[:] = self.__dlpack_device__()
        return capsule


def matrix(rows, columns, dtype="f4", ordinal=0):
    return OnGpu(np.zeros((rows, columns), dtype), ordinal)


def log(key):
    records = map(json.loads, _driver.fake_log().decode().splitlines())
    return [record for record in records if key in record]


def calls(name):
    return sum(record["call"] == name for record in log("call"))


COPY = """
!X = tensor<8x128xf32>
tile.kernel @copy(%x: f32[M, N], out %y: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (8, 128) {
    %t = tile.load %x[%m, %n] : !X
    tile.store %y[%m, %n], %t : !X
  }
}"""
copy = tilewright.load(COPY)
