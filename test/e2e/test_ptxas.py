"""ptxas has no complaint about any variant of a shipped kernel. Needs no GPU.

It reports a spill or a serialised wgmma and still exits with 0, so only its output tells.
"""

import json
import os
import re
import struct
import subprocess

import pytest
from command import compile_once, cuda_tool, tilewright
from locations import SHIPPED
from values import DTYPES


def settings():
    """Each kernel with each choice, flag, and type on a line like `!T = bf16  // or f16`."""
    for kernel in SHIPPED:
        text = kernel.read_text()
        yield pytest.param(kernel, {}, id=kernel.stem)
        others = [
            (name, word)
            for name, comment in re.findall(r"^!(\w+) .*?// or (.*)", text, re.MULTILINE)
            for word in re.findall(r"\w+", comment)
            if word in DTYPES
        ]
        for name, listed in re.findall(r"#tile\.one_of<#(\w+),([^>]*)>", text):
            default = re.search(rf'^#{name} *= "(\w+)"', text, re.MULTILINE)[1]
            others += [(name, word) for word in re.findall(r"\w+", listed) if word != default]
        for name, default in re.findall(r"^#(\w+) *= (true|false)\b", text, re.MULTILINE):
            others.append((name, "true" if default == "false" else "false"))
        for name, value in others:
            yield pytest.param(kernel, {name: value}, id=f"{kernel.stem}-{name}={value}")


def test_settings_reach_every_kind_of_parameter():
    found = {setting.id for setting in settings()}
    assert {"gemm-T=f32", "gemm_norm_act-ACT=glu", "w8a8_linear-SCALE=bf16"} <= found
    assert "attention-CAUSAL=true" in found


def ptx_of_each_variant(module):
    image = module.read_bytes()
    (size,) = struct.unpack_from("<Q", image, 16)
    manifest, payload = json.loads(image[32 : 32 + size]), image[32 + size :]
    blobs = [variant["ptx"] for variant in manifest["variants"]]
    return [payload[blob["offset"] :][: blob["size"]].decode() for blob in blobs]


@pytest.fixture
def complaints(tmp_path):
    ptxas = cuda_tool("ptxas")
    if not ptxas:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("ptxas is not installed")

    def complaints(ptx):
        (tmp_path / "kernel.ptx").write_text(ptx)
        target = re.search(r"\.target (\w+)", ptx)[1]
        command = [ptxas, "-v", f"-arch={target}", "kernel.ptx", "-o", "kernel.cubin"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        log = done.stdout + done.stderr
        assert done.returncode == 0 and "bytes spill stores" in log, log
        pattern = r"\b[1-9]\d* bytes (?:stack frame|spill \w+)|C75\d\d.*"
        return re.findall(pattern, log) + re.findall(r"\.local\b", ptx)[:1]

    return complaints


@pytest.mark.parametrize(("kernel", "defines"), list(settings()))
def test_shipped_kernel(complaints, module_cache, kernel, defines):
    # The cost model keeps only variants that ptxas likes, so they are looked at just once.
    if defines and "#BM" in kernel.read_text() and "any_of<128, 16," in kernel.read_text():
        defines = defines | {"BM": 128}
    variants = ptx_of_each_variant(compile_once(kernel, defines, module_cache))
    assert len(variants) > 1
    found = {i: said for i, ptx in enumerate(variants) if (said := complaints(ptx))}
    assert not found, f"by variant: {found}"


@pytest.mark.parametrize("target", ["sm_80", "sm_86", "sm_89", "sm_100", "sm_120"])
@pytest.mark.parametrize("kernel", SHIPPED, ids=lambda kernel: kernel.stem)
def test_other_targets(complaints, tmp_path, kernel, target):
    module = tmp_path / "kernel.twm"
    assert tilewright("compile", kernel, "--target", target, "--variants=1", "-o", module) == ""
    variants = ptx_of_each_variant(module)
    assert all(f".target {target}" in ptx for ptx in variants)
    # The compiler has warned of nothing, and here is a second opinion.
    assert complaints(variants[0]) == []


def entry(body, limit=""):
    return f"""
        .version 8.0
        .target sm_90a
        .address_size 64
        .entry k(.param .u64 pointer) {limit} {{
          .reg .u64 p, q;
          .reg .u32 r<64>;
          ld.param.u64 p, [pointer];
          {body}
          ret;
        }}"""


def test_a_spill_is_found(complaints):
    loads = "".join(f"ld.volatile.global.u32 r{i}, [p+{4 * i}];" for i in range(64))
    stores = "".join(f"st.volatile.global.u32 [p+{4 * i}], r{i};" for i in range(64))
    assert complaints(entry(loads + stores)) == []
    assert "spill stores" in str(complaints(entry(loads + stores, ".maxnreg 24")))


def test_local_memory_is_found(complaints):
    body = """
        .local .u32 table[64];
        ld.global.u64 q, [p];
        st.local.u32 [table], 1;
        ld.local.u32 r0, [q];
        st.global.u32 [p], r0;"""
    assert complaints(entry(body)) == ["256 bytes stack frame", ".local"]


def test_a_note_is_found(complaints):
    """Without a register count at entry, ptxas ignores setmaxnreg."""
    assert "C75" in str(complaints(entry("setmaxnreg.dec.sync.aligned.u32 40;")))
