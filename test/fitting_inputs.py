"""For the shipped kernels that a GEMM's sizes, or the integers of --random, would hardly test."""

import numpy as np

SIZES = {
    "moe_sort": {"N": 2100, "P": 2560},
    "moe_up": {"N": 72, "K": 144, "P": 300},
    "moe_down": {"N": 72, "K": 144, "P": 300},
    "moe_scaled": {"H": 2, "N": 144, "K": 272, "P": 172, "R": 160},
    "moe_weight_only": {"H": 2, "N": 144, "K": 160, "P": 172, "R": 160},
    # A few rows, each longer than a tile.
    "rms_norm": {"M": 7, "N": 4200},
    "rms_norm_backward": {"M": 7, "N": 4200},
    "softmax": {"M": 7, "N": 4200},
    "rope": {"M": 7, "N": 136},
    # Rows of K / 2 bytes are aligned too.
    **{f"{name}_linear": {"N": 144, "K": 160} for name in ("mxfp4", "w4a16", "w8a16")},
}


def fitting_inputs(kernel, sizes, folder):
    """The sizes for --random, and the arguments that it should not make."""
    # An odd K stands for tensors that are not aligned.
    odd = sizes["K"] % 2
    sizes = sizes | {name: size - odd for name, size in SIZES.get(kernel.stem, {}).items()}
    if kernel.stem == "moe_sort":
        return sizes, ["top=2", "count=3"]
    if kernel.stem == "mxfp4_linear":
        # Most bytes, as exponents, would make the sums overflow.
        shape = -(-sizes["K"] // 32), sizes["N"]
        np.save(folder / "scale.npy", np.random.default_rng(0).integers(124, 130, shape, np.uint8))
        return sizes, [f"scale={folder}/scale.npy"]
    if kernel.stem not in {"moe_up", "moe_down", "moe_scaled", "moe_weight_only"}:
        return sizes, []
    # Some ids are padding, the middle block has no expert, and the last is cut short.
    ids = np.random.default_rng(0).permutation(sizes["P"]) - 5
    np.save(folder / "ids.npy", ids.astype(np.int32))
    np.save(folder / "experts.npy", np.array([2, -1, 0], np.int32))
    names = ["sources", "targets"] if "R" in sizes else ["ids"]
    return sizes, [f"experts={folder}/experts.npy", *(f"{name}={folder}/ids.npy" for name in names)]
