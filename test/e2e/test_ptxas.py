"""ptxas has no complaint about any variant of a shipped kernel. Needs no GPU.

It reports a spill or a serialised wgmma and still exits with 0, so only its output tells. It also
stands in for the driver, which has to take whatever was compiled with no ptxas.
"""

import json
import os
import re
import struct
import subprocess

import pytest
from command import compile_once, cuda_tool, tilewright
from locations import ROOT, SHIPPED
from values import DTYPES

# To keep the suite short, these are assembled in one 16-bit type, and for one other target.
SAMPLED = {"moe_down", "moe_sort", "moe_up", "rms_norm_backward", "rope"}
SAMPLED |= {"mxfp4_linear", "w4a16_linear", "w8a16_linear"}
SAMPLED |= {"moe_scaled", "moe_weight_only"}


def settings():
    """Each kernel with each choice, flag, and type on a line like `!T = bf16  // or f16`."""
    for kernel in SHIPPED:
        text = kernel.read_text()
        yield pytest.param(kernel, {}, id=kernel.stem)
        others = [
            (name, word)
            for name, comment in re.findall(r"^!(\w+) .*?// or (.*)", text, re.MULTILINE)
            for word in re.findall(r"\w+", comment)
            if word in DTYPES and not (word == "f16" and kernel.stem in SAMPLED)
        ]
        for name, listed in re.findall(r'#tile\.one_of<#(\w+), ("[^>]*)>', text):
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
def assemble(tmp_path):
    """Gives the exit status of ptxas, and what it said."""
    ptxas = cuda_tool("ptxas")
    if not ptxas:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("ptxas is not installed")

    def assemble(ptx):
        (tmp_path / "kernel.ptx").write_text(ptx)
        target = re.search(r"\.target (\w+)", ptx)[1]
        command = [ptxas, "-v", f"-arch={target}", "kernel.ptx", "-o", "kernel.cubin"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        return done.returncode, done.stdout + done.stderr

    return assemble


@pytest.fixture
def complaints(assemble):
    def complaints(ptx):
        status, log = assemble(ptx)
        assert status == 0 and "bytes spill stores" in log, log
        pattern = r"\b[1-9]\d* bytes (?:stack frame|spill \w+)|C75\d\d.*"
        return re.findall(pattern, log) + re.findall(r"\.local\b", ptx)[:1]

    return complaints


@pytest.mark.parametrize(("kernel", "defines"), list(settings()))
def test_shipped_kernel(complaints, module_cache, kernel, defines):
    # The cost model's many variants are looked at just once.
    if defines and "#BM" in kernel.read_text() and "any_of<128, 16," in kernel.read_text():
        defines = defines | {"BM": 128}
    variants = ptx_of_each_variant(compile_once(kernel, defines, module_cache))
    assert len(variants) > 1
    found = {i: said for i, ptx in enumerate(variants) if (said := complaints(ptx))}
    assert not found, f"by variant: {found}"


@pytest.mark.parametrize(("rows", "columns", "chunk"), [(128, 112, 64), (256, 128, 16)])
def test_two_outputs_and_a_long_epilogue_get_no_warning(tmp_path, rows, columns, chunk):
    flags = flags_of(f"ACT=swiglu HAS_PREACT=true BM={rows} BN={columns} chunk={chunk}")
    kernel = ROOT / "kernels" / "gemm_norm_act.mlir"
    assert tilewright("compile", kernel, *flags, "--emit", "ptx", "-o", tmp_path / "k.ptx") == ""


@pytest.fixture
def without_ptxas(tool):
    """Compiles a kernel, and gives the PTX of each variant."""
    tool.environment["TILEWRIGHT_PTXAS"] = ""

    def without_ptxas(kernel, *flags):
        tool.ok("compile", kernel, *flags, "-o", "k.twm")
        assert b"\x7fELF" not in (tool.folder / "k.twm").read_bytes()
        return ptx_of_each_variant(tool.folder / "k.twm")

    return without_ptxas


def version_of(ptx):
    return re.search(r"^\.version (.*)", ptx, re.MULTILINE)[1]


@pytest.mark.parametrize("kernel", SHIPPED, ids=lambda kernel: kernel.stem)
def test_shipped_kernel_with_no_ptxas(without_ptxas, module_cache, kernel):
    variants = without_ptxas(kernel)
    assert version_of(variants[-1]) == "8.0"
    # ptxas steers nothing, so these are the ones that test_shipped_kernel assembles.
    assert variants == ptx_of_each_variant(compile_once(kernel, {}, module_cache))


def flags_of(words):
    """`NAME=VALUE` sets a parameter, or with a small letter, the schedule."""
    return [
        word if word[0] == "-" else f"-D{'schedule.' if word[0].islower() else ''}{word}"
        for word in words.split()
    ]


@pytest.mark.parametrize(
    ("kernel", "settings", "size", "widest", "next_widest"),
    [
        ("kernels/gemm", "BM=192", "BN", 200, 208),
        ("kernels/gemm", "BM=128 warpgroups=2 occupancy=2", "BN", 104, 112),
        ("kernels/gemm", "BM=64 occupancy=2", "BN", 200, 208),
        ("kernels/gemm", "BM=256 warpgroups=4", "BN", 136, 144),
        ("kernels/gemm", "BM=128 warpgroups=2 pingpong=true", "BN", 136, 144),
        ("kernels/gemm", "BN=192", "BM", 200, 208),
        ("kernels/int_matmul", "BM=192", "BN", 200, 208),
        ("examples/attention", "BM=192 D=16", "BN", 192, 208),
    ],
)
def test_the_widest_wgmma(
    assemble, without_ptxas, tool, kernel, settings, size, widest, next_widest
):
    words = [ROOT / f"{kernel}.mlir", "--variants=1", *flags_of(settings)]
    status, log = assemble(without_ptxas(*words, f"-D{size}={widest}")[0])
    assert status == 0, log
    said = tool.error("compile", *words, f"-D{size}={next_widest}", "-o", "k.twm")
    assert f"one wgmma for its {next_widest} " in said


@pytest.mark.parametrize(
    ("kernel", "settings", "version", "older"),
    [
        ("kernels/gemm", "cluster=2,1 T=f8E4M3FN", "8.0", None),
        ("kernels/gemm", "cluster=2,1 dynamic=true", "8.1", "8.0"),
        ("kernels/grouped_gemm", "", "8.3", "8.2"),
        ("kernels/gemm", "split=2", "8.6", "8.5"),
        ("kernels/gemm", "--target=sm_89", "8.0", None),
        ("kernels/gemm", "--target=sm_89 OUT=f8E4M3FN", "8.1", "8.0"),
        ("kernels/gemm", "--target=sm_89 T=f8E4M3FN", "8.4", "8.3"),
    ],
)
def test_the_ptx_version_is_the_lowest(assemble, without_ptxas, kernel, settings, version, older):
    ptx = without_ptxas(ROOT / f"{kernel}.mlir", "--variants=1", *flags_of(settings))[0]
    assert version_of(ptx) == version
    status, log = assemble(ptx)
    assert status == 0, log
    if older:
        status, log = assemble(ptx.replace(f".version {version}", f".version {older}"))
        assert status != 0 and "requires PTX ISA" in log


def test_many_tensor_maps_need_a_later_version(assemble, without_ptxas, tool):
    loads = "".join(
        f"""%d{i} = tile.descriptor %x{i} : !X
            %t{i} = tile.load %d{i}[%n] : !X
            %s{i + 1} = arith.addf %s{i}, %t{i} : !X
        """
        for i in range(32)
    )
    source = f"""!X = tensor<64xf32>
        tile.kernel @sum({"".join(f"%x{i}: f32[N], " for i in range(32))} out %y: f32[N]) {{
          %s0 = arith.constant dense<0.0> : !X
          tile.grid (%n) to (%N) step (64) {{ {loads} tile.store %y[%n], %s32 : !X }}
        }}"""
    variants = without_ptxas(tool.write("k.mlir", source))
    assert [version_of(ptx) for ptx in variants] == ["8.1", "8.0"]
    assert [assemble(ptx)[0] for ptx in variants] == [0, 0]


def test_inline_ptx_may_be_newer_than_our_own(assemble, without_ptxas, tool):
    source = """tile.kernel @k(out %y: i32[1]) {
        %c0 = arith.constant 0 : index
        %bytes = tile.ptx ["mov.u32 $0, %aggr_smem_size;"] () : () -> i32
        tile.scatter %y[%c0], %bytes : i32 at index
    }"""
    ptx = without_ptxas(tool.write("k.mlir", source))[0]
    assert version_of(ptx) == "8.3" and assemble(ptx)[0] == 0


@pytest.mark.parametrize(
    ("kernel", "target"),
    [
        (kernel, target)
        for kernel in SHIPPED
        for target in ["sm_80", "sm_86", "sm_89", "sm_100", "sm_120"]
        if target == "sm_80" or kernel.stem not in SAMPLED
    ],
    ids=lambda value: getattr(value, "stem", value),
)
def test_other_targets(complaints, tmp_path, kernel, target):
    module = tmp_path / "kernel.twm"
    words = "compile", kernel, "--target", target, "--variants=1", "-o", module
    if kernel.stem.startswith("fp8") and target in {"sm_80", "sm_86"}:
        assert f"{target} has no fp8 arithmetic" in tilewright(*words, succeeds=False)
        return
    assert tilewright(*words) == ""
    variants = ptx_of_each_variant(module)
    assert all(f".target {target}" in ptx for ptx in variants)
    # The compiler has warned of nothing, and here is a second opinion.
    assert complaints(variants[0]) == []


@pytest.mark.parametrize(
    ("kernel", "settings"),
    [
        ("forward", ""),
        ("forward", "PAGED=true PAGE=16 GATHER=true PARTS=true ROWS=16 KEYS=64"),
        ("forward", "PAGED=true PAGE=64 V_IN_K=true D=576 DV=512 ROWS=16"),
        ("forward", "--target=sm_80"),
        ("finish_forward", "PAGED=true PAGE=16 PARTS=true"),
        ("finish_forward", ""),
        ("finish_backward", "ADDS_DQ=true"),
        ("backward_q", ""),
        ("backward_kv", ""),
        ("backward_kv", "D=256"),
    ],
)
def test_flash_attention(complaints, tool, kernel, settings):
    """The variant for aligned tensors, with the tiles that the operators choose."""
    tool.environment["TILEWRIGHT_PTXAS"] = ""
    words = ROOT / "kernels" / "flash_attention.mlir", "--kernel", kernel, *flags_of(settings)
    assert complaints(tool.ok("compile", *words, "--emit", "ptx", "-o", "-")) == []


def test_first_sums_that_are_a_broadcast_draw_no_note(assemble, tool):
    words = ROOT / "kernels" / "flash_attention.mlir", "--kernel=backward_kv", "-DADDS_DQ=true"
    tool.environment["TILEWRIGHT_PTXAS"] = ""
    status, log = assemble(tool.ok("compile", *words, "--emit", "ptx", "-o", "-"))
    assert status == 0 and "C75" not in log, log


def test_attentions_backward_pass_assembles_for_ampere(assemble, tool):
    words = ROOT / "kernels" / "flash_attention.mlir", "--kernel=backward_kv", "--target=sm_80"
    tool.environment["TILEWRIGHT_PTXAS"] = ""
    status, log = assemble(tool.ok("compile", *words, "--emit", "ptx", "-o", "-"))
    assert status == 0, log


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


EXPANDED = {
    "sin": "%s = math.sin %x : !X  %c = math.cos %x : !X  %r = arith.mulf %s, %c : !X",
    "log1p": "%l = math.log1p %x : !X  %r = math.expm1 %l : !X",
    "powf": "%e = arith.negf %x : !X  %r = math.powf %x, %e : !X",
    "random": """%i = arith.bitcast %x : !X to !tile.of<i32, #B, #B>
                 %r = tile.random uniform %seed, %i : !tile.of<i32, #B, #B> to !X""",
    "lines": """%sums = tile.cumsum %x by rows : !X
                %top:2 = tile.top %sums by rows : !X to !tile.of<f32, #B, 8>, !tile.of<i32, #B, 8>
                %at = tile.arg min %top#1 by rows : !tile.of<i32, #B, 8> to !tile.of<i32, #B>
                %all = tile.broadcast %at by rows : !tile.of<i32, #B> to !tile.of<i32, #B, #B>
                %r = arith.sitofp %all : !tile.of<i32, #B, #B> to !X""",
}


def with_expanded(op, size, source):
    return f"""
        #B = {size} : index
        !X = !tile.of<f32, #B, #B>
        tile.kernel @k(%a: f16[M, K], %seed: i64, %y: f32[M, M]) {{
          tile.grid (%m, %n) to (%M, %M) step (#B, #B) {{
            %x = {source} : !X
            {EXPANDED[op]}
            tile.store %y[%m, %n], %r : !X
          }}
        }}"""


@pytest.mark.parametrize("op", EXPANDED)
@pytest.mark.parametrize("target", ["sm_80", "sm_86", "sm_89", "sm_90a", "sm_100", "sm_120"])
def test_expanded_ops_do_not_spill(complaints, tool, kernel_file, op, target):
    size = 64 if target in ("sm_80", "sm_90a") else 8
    kernel = kernel_file(with_expanded(op, size, "tile.load %y[%m, %n]"))
    tool.environment["TILEWRIGHT_PTXAS"] = ""
    flags = "--target", target, "--variants", "1", "--emit", "ptx", "-o", "-"
    assert not complaints(tool.ok("compile", kernel, *flags))


@pytest.mark.parametrize("op", ["sin", "powf", "random"])
def test_expanded_ops_in_an_epilogue_get_no_warning(kernel_file, tmp_path, op):
    kernel = kernel_file(with_expanded(op, 128, "tile.matmul %a[%m, *], %a[%n, *] step 64"))
    flags = "--variants", "1", "--emit", "ptx", "-o", tmp_path / "k.ptx"
    assert tilewright("compile", kernel, *flags) == ""
