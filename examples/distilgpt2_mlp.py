"""Runs the first MLP layer of distilbert/distilgpt2, in f16 and in int8, and checks it.

    python examples/distilgpt2_mlp.py prepare layer [--model model.safetensors]
    python examples/distilgpt2_mlp.py run layer [--device cpu|cuda]

`prepare` fetches the model from huggingface.co unless it is given the file. `run` needs only the
folder that `prepare` wrote.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

Array = NDArray[Any]

ROOT = Path(__file__).resolve().parents[1]
TILEWRIGHT = Path(os.environ.get("TILEWRIGHT_BUILD") or ROOT / "build") / "bin" / "tilewright"
LAYER_FILE = "c_fc.safetensors"
# Not a whole number of tiles, as a real batch seldom is.
TOKENS = 200
# Rounding to 255 levels costs about 1% on this layer; a wrong scale costs far more.
QUANTISATION_LIMIT = 0.02


def quantise_rows(x: Array) -> tuple[Array, Array]:
    """Returns int8 values, and for each row the factor that restores them."""
    scale = np.abs(x).max(axis=1) / 127
    return np.rint(x / scale[:, None]).astype(np.int8), scale


def prepare(folder: Path, model: Path | None) -> None:
    if model is None:
        from huggingface_hub import hf_hub_download

        model = Path(hf_hub_download("distilbert/distilgpt2", "model.safetensors"))
    with safe_open(model, framework="numpy") as file:

        def read(name: str) -> Array:
            return np.asarray(file.get_tensor(f"transformer.{name}"))

        # The layer's input, but for attention: embeddings, through the norm that precedes it.
        x = read("wte.weight")[256 : 256 + TOKENS] + read("wpe.weight")[:TOKENS]
        x = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
        x = x * read("h.0.ln_2.weight") + read("h.0.ln_2.bias")
        # GPT-2 stores [K, N]. Tensor cores want int8 contiguous along K, which is [N, K].
        w = np.ascontiguousarray(read("h.0.mlp.c_fc.weight").T)
        bias = read("h.0.mlp.c_fc.bias")

    tensors = {"x_f16": x, "w_f16": w, "bias_f16": bias}
    tensors = {name: value.astype(np.float16) for name, value in tensors.items()}
    tensors["x_i8"], tensors["x_scale"] = quantise_rows(x)
    tensors["w_i8"], tensors["w_scale"] = quantise_rows(w)
    folder.mkdir(parents=True, exist_ok=True)
    save_file(tensors, folder / LAYER_FILE)
    print(f"wrote {folder / LAYER_FILE}: {TOKENS} tokens, and a {w.shape[0]}x{w.shape[1]} weight")


def launch(kernel: str, device: str | None, scratch: Path, *words: str) -> Array:
    """Returns c. The weight is stored as [N, K], so the kernel sees it transposed."""
    command = [str(TILEWRIGHT), "run", str(ROOT / "kernels" / kernel), "--transpose", "b", *words]
    command += ["--device", device] if device else []
    if subprocess.run([*command, "--out", str(scratch / kernel)], check=False).returncode:
        sys.exit(f"error: {kernel} did not run")
    return np.asarray(np.load(scratch / kernel / "c.npy"))


def run_f16(layer: Path, device: str | None, scratch: Path) -> Array:
    tensors = load_file(layer)
    x, w, bias = (tensors[f"{name}_f16"].astype(np.float64) for name in ("x", "w", "bias"))
    # With beta = 1, the bias is what c starts as.
    np.save(scratch / "c.npy", np.tile(tensors["bias_f16"], (len(x), 1)))
    inputs = [f"a={layer}:x_f16", f"b={layer}:w_f16", f"c={scratch / 'c.npy'}", "alpha=1", "beta=1"]
    y = launch("gemm.mlir", device, scratch, "-D", "T=f16", *inputs)

    exact = x @ w.T + bias
    # Each of the K + 1 sums may lose an f32 ulp, and then the result is rounded to f16.
    slack = (x.shape[1] + 1) * 2.0**-23 * (np.abs(x) @ np.abs(w.T) + np.abs(bias))
    right = ((exact - slack).astype(np.float16) <= y) & (y <= (exact + slack).astype(np.float16))
    if not right.all():
        sys.exit(f"error: f16 differs from NumPy in {np.sum(~right)} of {y.size} values")
    print(f"f16 agrees with NumPy; the largest error is {np.abs(y - exact).max():.2g}")
    return y


def run_int8(layer: Path, device: str | None, scratch: Path) -> Array:
    tensors = load_file(layer)
    inputs = [f"a={layer}:x_i8", f"b={layer}:w_i8", f"scale={layer}:x_scale"]
    y = launch("int_scaled_matmul.mlir", device, scratch, "-D", "T=f32", *inputs)

    sums = tensors["x_i8"].astype(np.float64) @ tensors["w_i8"].astype(np.float64).T
    right = y == sums.astype(np.float32) * tensors["x_scale"][:, None]
    if not right.all():
        sys.exit(f"error: int8 differs from NumPy in {np.sum(~right)} of {y.size} values")
    print("int8 agrees with NumPy exactly")
    # The kernel scales rows, which leaves each output channel's factor and the bias.
    return np.asarray(y * tensors["w_scale"] + tensors["bias_f16"])


def run(folder: Path, device: str | None) -> None:
    layer = folder / LAYER_FILE
    if not layer.exists():
        sys.exit(f"error: there is no {layer}; the 'prepare' command writes it")
    with tempfile.TemporaryDirectory() as scratch:
        half = run_f16(layer, device, Path(scratch)).astype(np.float32)
        quantised = run_int8(layer, device, Path(scratch))
    distance = np.linalg.norm(quantised - half) / np.linalg.norm(half)
    print(f"int8 is {distance:.1%} from f16, in the 2-norm")
    if not distance < QUANTISATION_LIMIT:
        sys.exit(f"error: int8 is too far from f16; the limit is {QUANTISATION_LIMIT:.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    preparing = commands.add_parser("prepare", help="save the layer and its input")
    preparing.add_argument("folder", type=Path)
    preparing.add_argument("--model", type=Path, help="the model's model.safetensors")
    running = commands.add_parser("run", help="run the saved layer and compare with NumPy")
    running.add_argument("folder", type=Path)
    running.add_argument("--device", choices=["cpu", "cuda"])
    options = parser.parse_args()
    if options.command == "prepare":
        prepare(options.folder, options.model)
    else:
        run(options.folder, options.device)


if __name__ == "__main__":
    main()
