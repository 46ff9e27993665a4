"""Tries one case after another in one process. generate.py starts it, and watches it.

Requests and answers are lines of JSON. With no GPU, a case is compiled for its tensors' strides,
and launched on the fake driver of test/runtime, which computes nothing.
"""

import ctypes
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS), str(TESTS / "e2e")]

import numpy as np  # noqa: E402
from cases import make_case  # noqa: E402
from device_view import DeviceView  # noqa: E402
from layouts import LAYOUTS, Placement  # noqa: E402
from locations import BUILD, FAKE_DRIVER, TILEWRIGHT  # noqa: E402
from values import Expected, equal  # noqa: E402

sys.path.insert(0, str(BUILD / "python"))
import tilewright  # noqa: E402

#: The errors that a valid program may get, since the docs list them.
REFUSALS = {
    r"the tiles do not fit: .* bytes of shared memory": "shared memory runs out",
    r"its accumulators need \d+ registers": "the accumulators do not fit in registers",
    r"one wgmma for its": "one wgmma does not fit in the registers at launch",
    r"warpgroups need each dot's tile": "'warpgroups' does not divide some dot",
    r"'occupancy' (cannot be|asks for)": "'occupancy' is too high",
    r"'chunk' needs an epilogue": "'chunk' has no epilogue to cut",
    r"'(chunk|pingpong)' needs a kernel with a dot": "a setting needs a dot, and each is dead code",
    r"'stages' needs a": "'stages' has no ring",
    r"with 'split', this access may overtake": "'split' cannot order two accesses",
    r"is written, but is the same view as": "one view for two tensors is not proved safe",
    r"'split' needs an scf.for": "'split' has no loop",
    r"'split' needs each value": "'split' cannot combine a carried value",
}
#: A race may show in only some launches.
LAUNCHES = 3


class Fault(Exception):
    def __init__(self, kind, detail):
        self.kind, self.detail = kind, detail


class Device:
    """Goes straight to the driver, since PyTorch takes seconds to start in every worker."""

    def __init__(self, is_fake):
        self.fake = None
        if is_fake:
            ctypes.CDLL(FAKE_DRIVER / "libcuda.so.1")
            from fake import Fake

            self.fake = Fake()
        self.driver = ctypes.CDLL("libcuda.so.1")
        context, self.arena, self.arena_bytes = ctypes.c_void_p(), ctypes.c_uint64(), 0
        major, minor = ctypes.c_int(), ctypes.c_int()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxPushCurrent_v2", context)
        self.call("cuDeviceGetAttribute", ctypes.byref(major), 75, 0)
        self.call("cuDeviceGetAttribute", ctypes.byref(minor), 76, 0)
        self.capability = major.value * 10 + minor.value

    def call(self, name, *arguments):
        if status := getattr(self.driver, name)(*arguments):
            raise Fault("device fault", f"{name} gives CUDA error {status}")

    def adopt(self, target):
        """The target to use in place of one that was drawn."""
        if self.fake:
            self.fake.state.capability = capability_of(target)
            return target
        if target == "sm_90a":
            runs = self.capability == 90
        else:
            runs = capability_of(target) <= self.capability
        return target if runs else "sm_89" if self.capability >= 89 else "sm_80"

    def reserve(self, size):
        if size <= self.arena_bytes:
            return
        if self.arena_bytes:
            self.call("cuMemFree_v2", self.arena)
        self.call("cuMemAlloc_v2", ctypes.byref(self.arena), ctypes.c_size_t(size))
        self.arena_bytes = size

    def run(self, kernel, case, launches):
        """Yields each tensor's argument, placement and buffer, after each launch."""
        placed, size = [], 0
        for each in case.arguments:
            if each.same_as or not each.layout:
                continue
            value, layout = each.value, LAYOUTS[each.layout]
            place = Placement(value.shape, value.dtype, layout, each.column_major, each.is_written)
            place.strides[0] *= not each.repeats
            place.view(place.buffer)[...] = value
            placed.append((each, place, slice(size, size + place.buffer.size)))
            size += -(-place.buffer.size // 256) * 256
        self.reserve(size)
        views = {
            each.name: DeviceView(
                place.view(place.buffer), self.arena.value + span.start + place.start
            )
            for each, place, span in placed
        }
        arguments = [views[a.same_as or a.name] if a.layout else a.value for a in case.arguments]
        before, after = np.zeros(size, np.uint8), np.empty(size, np.uint8)
        for _, place, span in placed:
            before[span] = place.buffer
        size = ctypes.c_size_t(size)
        for _ in range(launches):
            self.call("cuMemcpyHtoD_v2", self.arena, ctypes.c_void_p(before.ctypes.data), size)
            kernel(*arguments, sm_budget=case.sms or None)
            self.call("cuCtxSynchronize")
            self.call("cuMemcpyDtoH_v2", ctypes.c_void_p(after.ctypes.data), self.arena, size)
            yield [(each, place, after[span]) for each, place, span in placed]


def capability_of(target):
    return int(re.search(r"\d+", target)[0])


def expect(result, ulps):
    if not ulps:
        return equal(result)
    low = high = result
    for _ in range(ulps):
        low, high = np.nextafter(low, np.float32(-np.inf)), np.nextafter(high, np.float32(np.inf))
    return Expected(low, high)


def interpret(kernel, case):
    """What each written tensor should hold."""
    copies = {each.name: each.value.copy() for each in case.arguments if each.layout}
    kernel(*(copies[a.same_as or a.name] if a.layout else a.value for a in case.arguments))
    return {a.name: expect(copies[a.name], a.ulps) for a in case.arguments if a.is_written}


def compare(expected, tensors):
    for each, place, buffer in tensors:
        if not each.is_written:
            if not np.array_equal(buffer, place.buffer):
                raise Fault("stray write", f"{each.name} or its guard was changed")
            continue
        try:
            result = place.extract(each.name, buffer)
        except AssertionError as error:
            raise Fault("stray write", str(error)) from error
        if fault := expected[each.name].fault(each.name, result):
            raise Fault("wrong result", fault)


def launch_case(case, device):
    kernel = tilewright.load(case.text, target=case.target, variants=4)
    expected = None
    for tensors in device.run(kernel, case, 1 if device.fake else LAUNCHES):
        if not device.fake:
            expected = expected or interpret(kernel, case)
            compare(expected, tensors)


def check_case(case, seed):
    """Has `tilewright check` run the cta program. Of a layout, it can take only the axes' order."""
    # This needs safetensors, which a GPU's host may lack.
    from command import save_argument

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "case.mlir").write_text(case.text)
        words = [TILEWRIGHT, "check", "case.mlir", "--target", case.target, "--seed", str(seed)]
        for each in case.arguments:
            value = each.value
            if np.ndim(value) > 1 and each.column_major != LAYOUTS[each.layout].swapped:
                value = value.swapaxes(-1, -2)
                words += ["--transpose", each.name]
            words.append(save_argument(folder, each.name, value))
        done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode < 0:
        raise Fault("crash", f"signal {-done.returncode}\n{done.stderr}")
    if done.returncode:
        raise tilewright.Error(done.stderr)


def judge(attempt, *arguments):
    """The outcome, its reason, and the whole message."""
    try:
        attempt(*arguments)
    except Fault as fault:
        return fault.kind, "", fault.detail
    except tilewright.Error as error:
        said = str(error)
        first = said.splitlines()[0].split("error: ")[-1]
        for pattern, reason in REFUSALS.items():
            if re.search(pattern, first):
                return "refused", reason, said
        return "error", re.sub(r"\d+", "N", first)[:64], said
    return "passed", "", ""


def main():
    on, target = sys.argv[1:]
    warnings.simplefilter("ignore")
    os.environ["TILEWRIGHT_CACHE_DIR"] = ""
    device = Device(is_fake=on != "gpu")
    home = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    ptxas = shutil.which("ptxas", path=os.pathsep.join([os.environ["PATH"], f"{home}/bin"]))
    print(json.dumps({"has_ptxas": bool(ptxas)}), flush=True)
    for line in sys.stdin:
        seed, without, assembles = json.loads(line)
        case = make_case(seed, without, lambda drawn: device.adopt(target or drawn))
        # The watcher needs the case even if this process does not survive it.
        print(json.dumps([case.text, case.describe(), case.edits, case.target]), flush=True)
        # A cubin for another generation is of no use, and the driver compiles the PTX.
        is_native = device.fake or capability_of(case.target) // 10 == device.capability // 10
        assembles = ptxas and assembles and is_native
        os.environ["TILEWRIGHT_PTXAS"] = ptxas if assembles else ""
        attempt = (check_case, case, seed) if on == "checker" else (launch_case, case, device)
        print(json.dumps(judge(*attempt)), flush=True)
        if device.fake:
            device.fake.clear()


if __name__ == "__main__":
    main()
