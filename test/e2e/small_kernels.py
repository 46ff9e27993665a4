"""Finds the kernels in test/e2e/kernels."""

from pathlib import Path


def program(name):
    return Path(__file__).parent / "kernels" / f"{name}.mlir"


def without_descriptors(kernel, folder):
    """Writes a copy that uses each tensor itself. The descriptor of %x must be named %x_tma."""
    lines = kernel.read_text().splitlines(keepends=True)
    kept = [line.replace("_tma", "") for line in lines if "tile.descriptor" not in line]
    assert len(kept) < len(lines)
    copy = folder / kernel.name
    copy.write_text("".join(kept))
    return copy
