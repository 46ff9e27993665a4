"""Sets up and questions fake_driver.c."""

import ctypes
import json
import os
import struct
from types import SimpleNamespace

from locations import FAKE_DRIVER

#: The stream of the green context, which has 16 SMs. Those from 100 to 199 are of device 1.
GREEN_STREAM = 99
ENVIRONMENT = {
    **os.environ,
    "LD_LIBRARY_PATH": os.pathsep.join(
        filter(None, [str(FAKE_DRIVER), os.environ.get("LD_LIBRARY_PATH")])
    ),
}


class State(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_int)
        for name in (
            "device_count",
            "capability",
            "sm_count",
            "max_shared_bytes",
            "blocks_per_sm",
            "max_clusters",
            "refuse_cubin",
            "refuse_ptx",
            "newest_ptx",
            "fail_call",
            "calls",
            "live_modules",
            "retained_contexts",
            "live_objects",
        )
    )


class Fake:
    def __init__(self):
        self.library = ctypes.CDLL("libcuda.so.1")
        self.library.fake_log.restype = ctypes.c_char_p
        self.library.fake_reset()
        self.state = State.in_dll(self.library, "fake")

    def _log(self):
        return [json.loads(line) for line in self.library.fake_log().splitlines()]

    def calls(self):
        return [entry["call"] for entry in self._log() if "call" in entry]

    def launches(self):
        return [
            SimpleNamespace(**entry | {"params": list(map(bytes.fromhex, entry["params"]))})
            for entry in self._log()
            if "entry" in entry
        ]

    def clear(self):
        self.library.fake_clear_log()

    def leaks(self):
        return self.state.live_modules, self.state.retained_contexts


def tensor_map(param):
    """The arguments that a parameter's map was encoded from."""
    base, *numbers, rank, dtype, swizzle, promotion = struct.unpack_from("<Q5Q4Q5I4I", param)
    return {
        "base": base,
        "sizes": numbers[:rank],
        "strides": numbers[5 : 5 + rank - 1],
        "box": numbers[9 : 9 + rank],
        "type": dtype,
        "swizzle": swizzle,
        "promotion": promotion,
    }
