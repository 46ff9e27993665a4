"""The host's time to launch one small GEMM, by each route.

    PYTHONPATH=$TILEWRIGHT_BUILD/python python3 bench/launch_cost.py

A batch is too short to fill the driver's queue, so no launch waits for the GPU.
"""

import ctypes
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import tilewright
import torch
import triton_peers
from paths import BUILD, ROOT

SIZE, BATCH, ROUNDS = 256, 200, 25


def repeated(launch: Callable[[], object]) -> Callable[[], None]:
    def batch() -> None:
        for _ in range(BATCH):
            launch()

    return batch


def from_c(module: bytes, *tensors: torch.Tensor) -> Callable[[], None]:
    libraries = BUILD / "lib"
    flags = [f"-I{ROOT}/runtime/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}"]
    with tempfile.TemporaryDirectory() as folder:
        source, built = ROOT / "bench" / "launch_cost.c", Path(folder) / "loop.so"
        command = ["cc", "-O2", "-shared", "-fPIC", str(source), "-o", str(built)]
        subprocess.run([*command, *flags, "-ltilewright_runtime"], check=True)
        loop = ctypes.CDLL(str(built))
    loop.load_gemm.restype = loop.launch_gemms.restype = ctypes.c_char_p
    if error := loop.load_gemm(module, ctypes.c_size_t(len(module)), tensors[0].device.index):
        raise RuntimeError(error.decode())
    pointers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in tensors]

    def batch() -> None:
        if error := loop.launch_gemms(*pointers, ctypes.c_int64(SIZE), BATCH):
            raise RuntimeError(error.decode())

    return batch


def main() -> None:
    a, w, c = (torch.randn(SIZE, SIZE, device="cuda", dtype=torch.bfloat16) for _ in range(3))
    b, gemm, tile = w.T, tilewright.load(tilewright.KERNELS / "gemm.mlir"), triton_peers.TILES[0]
    routes = {
        "C": from_c(gemm.compile(), a, w, c),
        "tilewright.load": repeated(lambda: gemm(a, b, c, 1.0, 0.0)),
        "tilewright.ops": repeated(lambda: tilewright.ops.gemm(a, b, c)),
        "Triton": repeated(lambda: triton_peers.gemm(tile, "plain", a, w, c)),
        "torch.mm": repeated(lambda: torch.mm(a, b, out=c)),
    }
    for batch in routes.values():
        batch()
    tilewright.finish_compiling()
    samples: dict[str, list[float]] = {name: [] for name in routes}
    for _ in range(ROUNDS):
        for name, batch in routes.items():
            c.zero_()
            torch.cuda.synchronize()
            start = time.perf_counter()
            batch()
            samples[name].append((time.perf_counter() - start) / BATCH * 1e6)
            torch.testing.assert_close(c, a @ b, rtol=0.02, atol=0.02)
    print(torch.cuda.get_device_name())
    for name, times in samples.items():
        print(f"{name}: {statistics.median(times):.2f} µs")


if __name__ == "__main__":
    main()
