"""For scripts that run on the fake driver: NumPy arrays that claim to be on a GPU."""

import ctypes
import json

import numpy as np
import tilewright
from device_view import DeviceView

driver = ctypes.CDLL("libcuda.so.1")
driver.fake_log.restype = ctypes.c_char_p


class OnGpu(DeviceView):
    def __init__(self, array, ordinal=0):
        super().__init__(array, array.ctypes.data, ordinal)
        self.streams = []

    def __dlpack__(self, stream):
        self.streams.append(stream)
        return super().__dlpack__(stream)


def matrix(rows, columns, dtype="f4", ordinal=0):
    return OnGpu(np.zeros((rows, columns), dtype), ordinal)


def log(key):
    records = map(json.loads, driver.fake_log().decode().splitlines())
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
