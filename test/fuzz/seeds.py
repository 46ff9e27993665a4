"""Writes each fuzz target's first inputs, most of them made from the project's own files.

python3 test/fuzz/seeds.py FOLDER
"""

import io
import json
import re
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np

sys.path.extend(str(Path(__file__).parents[2] / to) for to in ("test", "bench"))
import twm
from locations import OPT, ROOT, SHIPPED


def without_comments(path):
    return re.sub(r"(?m)^\s*//(?! -----).*\n", "", path.read_text(errors="replace"))


def module():
    ranged = twm.variant(sizes=[{"dim": 0, "min": 1, "max": 64}], choice={"BM": "64"})
    ranged["distinct"] = [{"read": 0, "written": 2}]
    ranged["or_sizes"] = [[{"dim": 0, "min": 128, "max": 256}, {"dim": 1, "min": 8, "max": 8}]]
    names = ["start", "item", "trip", "least", "shared", "kib", "uneven", "held", "cache"]
    terms = dict.fromkeys(names, 9)
    priced = twm.variant(work=["add", "M", ["mod", "N", 7]], cost=terms | {"trips": "K"})
    spacious = twm.variant(
        target="sm_80", workspace={"fixed": 128, "per_block": 256}, params=[{"kind": "workspace"}]
    )
    for description in twm.gemm(), twm.gemm(ranged, spacious), twm.gemm(priced, priced):
        yield twm.image(description)
        manifest, _ = twm.link(description)
        manifest["source"] = {"offset": 0, "size": 0}
        for variant in manifest["variants"]:
            code = {"ptx": {"offset": 0, "size": 5}, "cubin": {"offset": 5, "size": 6}}
            variant |= {"entry": "k", **code}
        yield json.dumps(manifest, indent=0)


def settings():
    yield "schedule.cluster=[2, 1]\nschedule.pingpong=true\nschedule.stages=3\nlayout.x=row_major"
    yield 'S="a b"\nF=1e-3\nI=-7\nU=9\n\n#S = "s"\n#F = 1.5 : f16\n#I = 1 : i8\n#U = 1 : ui4'
    for path in SHIPPED:
        aliases = re.split(r"(?m)^(?:func|tile)\.", without_comments(path))[0]
        defaults = re.findall(r"(?m)^[#!](\w+) *= *(?:#tile\.\w+_of<)?([\w.+-]+) *[,:/\n]", aliases)
        for name, value in defaults[:3]:
            yield f"{name}={value}\n\n{aliases}"


def syntax():
    """The generic form can leave out parts of an op that its own syntax always gives."""
    paths = [*SHIPPED, *sorted(ROOT.glob("test/[A-Z]*/*.mlir"))]
    pieces = [piece for path in paths for piece in without_comments(path).split("// -----")]
    yield from pieces
    generic = "--mlir-print-op-generic"
    for flags in [generic], ["--tile-to-cta"], ["--tile-to-cta", generic]:
        command = [OPT, "--split-input-file", *flags]
        command.append("--mlir-print-local-scope")
        text = "\n// -----\n".join(pieces)
        printed = subprocess.run(command, input=text, capture_output=True, text=True).stdout
        kernels = re.findall(r'(?ms)^  "?tile\.kernel.*?^  }.*?$', printed)
        assert kernels
        yield from (kernel for kernel in kernels if len(kernel) < 6000)


def tensor():
    for code, order, version in ("<f2", "C", 1), (">i4", "F", 2), ("|b1", "C", 3), ("<f8", "C", 1):
        for shape in (), (3,), (2, 0), (2, 1, 3):
            file = io.BytesIO()
            np.lib.format.write_array(file, np.ones(shape, code, order), (version, 0))
            yield file.getvalue()
    w = {"dtype": "BF16", "shape": [2, 3], "data_offsets": [0, 12]}
    v = {"dtype": "F8_E4M3", "shape": [4], "data_offsets": [12, 16]}
    for header in {"w": w}, {"__metadata__": {"format": "pt"}, "w": w, "v": v}:
        text = json.dumps(header).encode()
        yield struct.pack("<Q", len(text)) + text + bytes(range(16))


def tuning():
    result = {
        "kernel": "k",
        "source": "DIGEST",
        "parameters": {"BM": "4"},
        "target": "sm_90a",
        "facts": {"x": {"contiguous_axis": 1, "aligned": True, "whole_rows": False}},
        "sizes": {"M": [1, 64]},
        "choice": {"BM": "8", "schedule.stages": "2"},
    }
    for results in [result], [result | {"source": "0"}, result | {"choice": {}}]:
        text = json.dumps(
            {"format": "tilewright-tuning", "version": 1, "results": results}, indent=0
        )
        yield from (text, text.encode("utf-16"))


TARGETS = {make.__name__: make for make in (module, settings, syntax, tensor, tuning)}


def write(target, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(TARGETS[target]()):
        (folder / f"seed-{number}").write_bytes(seed.encode() if isinstance(seed, str) else seed)


if __name__ == "__main__":
    for target in TARGETS:
        write(target, Path(sys.argv[1]) / target)
