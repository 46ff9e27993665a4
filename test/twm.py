"""Builds modules as docs/module-format.md describes them, with code for the fake driver."""

import contextlib
import copy
import json
import struct
import zlib

import pytest
from capi import Module, Status, TilewrightError, View

SOURCE = "// größe\ntile.kernel @gemm"
WIDTHS = {
    "i1": 1, "i8": 1, "i16": 2, "i32": 4, "i64": 8, "index": 8,
    "f8E4M3FN": 1, "f8E5M2": 1, "f16": 2, "bf16": 2, "f32": 4,
}  # fmt: skip
A, B, C = 1 << 44, 2 << 44, 3 << 44


def tensor(name, dtype, shape, written=False):
    flags = {"column_major": False, "out": False, "read": True, "written": written}
    return {"name": name, "type": dtype, "shape": shape, **flags}


def fact(argument, axis, aligned=True, whole_rows=False):
    return {
        "argument": argument,
        "contiguous_axis": axis,
        "aligned": aligned,
        "whole_rows": whole_rows,
    }


def map_param(argument, axes, box, swizzle=128):
    return {
        "kind": "tensor_map",
        "argument": argument,
        "axes": axes,
        "box": box,
        "swizzle": swizzle,
    }


def variant(**fields):
    shape = {"threads": 128, "shared_bytes": 0, "cluster": 1, "early_launch": False}
    return {"target": "sm_90a", "entry": "general", **shape, "facts": [], "params": [], **fields}


def manifest(arguments, *variants):
    """Takes the dimensions from the shapes."""
    sizes = [size for argument in arguments for size in argument.get("shape", [])]
    return {
        "kernel": "gemm",
        "parameters": {"T": "bf16"},
        "dims": list(dict.fromkeys(size for size in sizes if isinstance(size, str))),
        "arguments": arguments,
        "variants": list(variants) or [variant()],
    }


def gemm(*more_variants):
    arguments = [
        tensor("a", "bf16", ["M", "K"]),
        tensor("b", "bf16", ["K", "N"]),
        tensor("c", "bf16", ["M", "N"], written=True),
        {"name": "alpha", "type": "f32"},
        {"name": "beta", "type": "f32"},
    ]
    fast = variant(
        entry="fast",
        threads=384,
        shared_bytes=229504,
        cluster=2,
        early_launch=True,
        work=["mul", ["ceildiv", "M", 256], ["ceildiv", "N", 256]],
        facts=[fact(0, 1), fact(1, 0), fact(2, 1, whole_rows=True)],
        params=[
            map_param(0, [1, 0], [64, 128]),
            map_param(1, [0, 1], [32, 256], swizzle=64),
            {"kind": "pointer", "argument": 2},
            {"kind": "stride", "argument": 2, "axis": 0},
            {"kind": "dim", "dim": 1},
            {"kind": "scalar", "argument": 3},
        ],
        schedule={"stages": 4},
        registers=168,
    )
    return manifest(arguments, fast, *more_variants)


def gemm_args(m=512, n=512, k=256, **replaced):
    args = {
        "a": View(A, "bf16", (m, k), (k, 1)),
        "b": View(B, "bf16", (k, n), (1, k)),
        "c": View(C, "bf16", (m, n), (n, 1)),
        "alpha": 0.5,
        "beta": 0.0,
    }
    return list((args | replaced).values())


def link(description, cubin=True):
    """The manifest with its blobs filled in, and the payload."""
    linked, payload = copy.deepcopy(description), bytearray()

    def blob(text):
        data = text.encode()
        payload.extend(data)
        return {"offset": len(payload) - len(data), "size": len(data)}

    def size(param):
        if param["kind"] == "scalar":
            return WIDTHS[linked["arguments"][param["argument"]]["type"]]
        return 128 if param["kind"] == "tensor_map" else 8

    linked["source"] = blob(SOURCE)
    for each in linked["variants"]:
        code = " ".join([each["entry"], *(str(size(param)) for param in each["params"])])
        each["ptx"] = blob(f"PTX {code}")
        if cubin:
            each["cubin"] = blob(f"\x7fELF {code}")
    return linked, bytes(payload)


def container(content, payload, version=1):
    text = content if isinstance(content, bytes) else json.dumps(content).encode()
    body = struct.pack("<QQ", len(text), len(payload)) + text + payload
    return b"TWMODULE" + struct.pack("<II", version, zlib.crc32(body)) + body


def image(description, cubin=True):
    return container(*link(description, cubin))


def load(description, device=0, cubin=True):
    return Module.from_bytes(image(description, cubin)).load(device)


@contextlib.contextmanager
def refused(status: Status, message: str):
    with pytest.raises(TilewrightError) as caught:
        yield
    assert message in str(caught.value)
    assert caught.value.status == status
