"""Drives the `tilewright` command."""

import fcntl
import hashlib
import os
import shutil
import subprocess

import numpy as np
import safetensors
import safetensors.numpy
from locations import OPT, TILEWRIGHT
from tool import call
from values import DTYPES

# The types that .npy cannot hold, by their names in .safetensors.
SAFETENSORS = {"BF16": DTYPES["bf16"], "F8_E4M3": DTYPES["f8E4M3FN"], "F8_E5M2": DTYPES["f8E5M2"]}


def tilewright(*words, succeeds=True):
    return call(TILEWRIGHT, *words, succeeds=succeeds, timeout=120)


def cuda_tool(name):
    """The path of a program from the CUDA toolkit, or None."""
    folders = [os.environ["PATH"], os.environ.get("CUDA_HOME", "/usr/local/cuda") + "/bin"]
    return shutil.which(name, path=os.pathsep.join(folders))


def define_flags(defines):
    return [word for name, value in defines.items() for word in ("-D", f"{name}={value}")]


def compile_once(kernel, defines, cache):
    """Returns the module's path. Several processes may share `cache`."""
    flags = define_flags(dict(sorted(defines.items())))
    # A case that sets a tile or a schedule is about that one, and no other may stand in.
    if any(name in {"BM", "BN", "BK"} or name.startswith("schedule.") for name in defines):
        flags += ["--variants", "1"]
    key = hashlib.sha256(kernel.read_bytes() + " ".join(flags).encode()).hexdigest()[:16]
    module = cache / f"{kernel.stem}-{key}.twm"
    with module.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not module.exists():
            tilewright("compile", kernel, *flags, "-o", module)
    return module


def expand(kernel, folder):
    """Returns the path of what `tile-expand` makes of a kernel."""
    expanded = folder / f"{kernel.stem}.expanded.mlir"
    text = subprocess.check_output(
        [OPT, kernel, "--tile-inline", "--tile-expand"], text=True, timeout=120
    )
    expanded.write_text(text)
    return expanded


def save_argument(folder, name, value):
    """Returns the word that passes `value` to `tilewright run`."""
    if not isinstance(value, np.ndarray):
        return f"{name}={value}"
    value = np.ascontiguousarray(value)
    if value.dtype in SAFETENSORS.values():
        safetensors.numpy.save_file({name: value}, folder / f"{name}.safetensors")
        return f"{name}={folder / name}.safetensors:{name}"
    np.save(folder / f"{name}.npy", value)
    return f"{name}={folder / name}.npy"


def load_results(folder):
    results = {path.stem: np.load(path) for path in folder.glob("*.npy")}
    for path in folder.glob("*.safetensors"):
        saved = dict(safetensors.deserialize(path.read_bytes()))[path.stem]
        flat = np.frombuffer(saved["data"], SAFETENSORS[saved["dtype"]])
        results[path.stem] = flat.reshape(saved["shape"])
    return results


def run(kernel, inputs, folder, *flags, transposed=()):
    """Returns the tensors written. Those named in `transposed` are passed column-major."""
    words = []
    for name, value in inputs.items():
        if name in transposed:
            words += ["--transpose", name, save_argument(folder, name, value.swapaxes(-1, -2))]
        else:
            words.append(save_argument(folder, name, value))
    tilewright("run", kernel, *flags, *words, "--out", folder / "out")
    return load_results(folder / "out")
