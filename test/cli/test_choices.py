"""#tile.any_of, and what the cost model makes of it. Launches go to the fake driver."""

import re

import pytest
from capi import Module
from locations import ROOT

MATMUL = """\
#BM = #tile.any_of<128, 16>
#BN = #tile.any_of<128, 64, 20>
!C = !tile.of<f32, #BM, #BN>
tile.kernel @matmul(%a: f16[M, K], %b: f16[N, K], out %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (#BM, #BN) {
    %acc = tile.matmul %a[%m, *], %b[%n, *] step 64 : !C
    tile.store %c[%m, %n], %acc : !C
  }
}
"""


@pytest.fixture
def choices(tool):
    """The settings of each variant that the cost model made, which ptxas has no say in."""
    tool.environment["TILEWRIGHT_PTXAS"] = ""

    def choices(*flags, source=MATMUL):
        tool.ok("compile", tool.write("k.mlir", source), *flags, "-o", "k.twm")
        variants = Module.open(tool.folder / "k.twm").manifest["variants"]
        return [each.get("choice", {}) for each in variants if "cost" in each]

    return choices


def test_the_defaults_come_first_and_only_legal_values_follow(choices):
    first, *others = choices()
    assert first == {}
    assert {"BM": "16", "BN": "64"} in [{k: c.get(k) for k in ("BM", "BN")} for c in others]
    assert all(choice.get("BN") != "20" for choice in others)


COMPUTED = """\
    %c0 = arith.constant 0 : index
    %c64 = arith.constant 64 : index
    %zero = arith.constant dense<0.0> : !C
    %acc = scf.for %k = %c0 to %K step %c64 iter_args(%sum = %zero) -> !C {
      %w = tile.load %b[%n, %k] : !tile.of<f16, #BN, 64>
      %wt = tile.transpose %w : !tile.of<f16, #BN, 64> to !tile.of<f16, 64, #BN>
      %x = tile.load %a[%m, %k] : !tile.of<f16, #BM, 64>
      %y = arith.addf %x, %x : !tile.of<f16, #BM, 64>
      %more = tile.dot %y, %wt, %sum : !tile.of<f16, #BM, 64>, !tile.of<f16, 64, #BN>, !C
      scf.yield %more : !C
    }
"""


@pytest.mark.parametrize("is_computed", [False, True])
def test_the_order_of_the_arguments_and_of_the_grid_plays_no_part(choices, is_computed):
    source = re.sub(r" +%acc = .*\n", COMPUTED, MATMUL) if is_computed else MATMUL
    wanted = choices("--variants=4", source=source)
    assert "16" in {each.get("BM") for each in wanted}
    source = source.replace("%a: f16[M, K], %b: f16[N, K]", "%b: f16[N, K], %a: f16[M, K]")
    assert choices("--variants=4", source=source) == wanted
    source = source.replace(
        "(%m, %n) to (%M, %N) step (#BM, #BN)", "(%n, %m) to (%N, %M) step (#BN, #BM)"
    )
    assert "16" in {each.get("BM") for each in choices("--variants=4", source=source)}


def test_a_dot_that_was_swapped_by_hand_keeps_its_tokens(choices):
    source = MATMUL.replace(
        "%a[%m, *], %b[%n, *] step 64 : !C",
        "%b[%n, *], %a[%m, *] step 64 : !D\n    %t = tile.transpose %acc : !D to !C",
    )
    source = source.replace("%acc : !C", "%t : !C").replace(
        "!C = ", "!D = !tile.of<f32, #BN, #BM>\n!C = "
    )
    assert "16" in {each.get("BM") for each in choices("--variants=3", source=source)}


def test_with_no_dot_the_order_plays_no_part_either(choices):
    source = (ROOT / "kernels" / "quantize_transpose.mlir").read_text()
    turned = re.sub(r"\((%x: .*?\]), (out %q: .*?\])", r"(\2, \1", source)
    assert turned != source
    assert choices("--variants=3", source=turned) == choices("--variants=3", source=source) != []


def test_an_operand_in_narrow_panels_costs_more(tool):
    """208 columns suit these sizes, but along N they would lie in panels of 32 bytes."""
    flags = ["--variants=1", "-DBM=128", "--sizes", "M=4096:4096,N=4096:4096,K=4096:4096"]

    def width(*more):
        source = ROOT / "kernels" / "gemm.mlir"
        said = tool.ok("compile", source, *flags, *more, "--explain", "-o", "k.twm")
        return int(re.search(r"chosen: .*BN=(\d+)", said)[1])

    assert width() == 208
    assert width("-Dlayout.b=row_major") % 64 == 0


def test_a_loop_in_a_branch_leaves_the_choices_open(choices):
    rare = """
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %is_first = arith.cmpi eq, %m, %c0 : index
    scf.if %is_first {
      scf.for %i = %c0 to %K step %c1 {
        %row = tile.load %b[%i, %c0] : tensor<64xf16>
        tile.store %d[%i, %n], %row : tensor<64xf16>
      }
    }
    tile.store %c"""
    source = MATMUL.replace("[M, N])", "[M, N], out %d: f16[K, N])")
    assert "16" in {
        c.get("BM") for c in choices(source=source.replace("\n    tile.store %c", rare))
    }


@pytest.mark.parametrize(("rows", "tiles"), [(64, {16, 32}), (16384, {128})])
def test_a_grid_that_only_the_kernel_can_count_is_priced(tool, choices, rows, tiles):
    tool.use_fake_driver()
    chosen = choices(source=(ROOT / "kernels" / "grouped_gemm.mlir").read_text())
    said = tool.ok("run", "k.twm", "--random", f"M={rows},G=8,N=1024,K=512", "--explain", "--out=o")
    assert int(chosen[int(re.search(r"launch: variant (\d+)", said)[1])].get("BM", 128)) in tiles


def choose(tool, path, *words):
    """The values that win at one shape."""
    said = tool.ok("compile", ROOT / path, *words, "--variants=1", "--explain", "-o", "k.twm")
    chosen = re.search(r"  chosen: (.*)", said)
    return dict(re.findall(r"(\S+)=(\S+)", chosen[1] if chosen else ""))


def only(**sizes):
    return "--sizes=" + ",".join(f"{name}={size}:{size}" for name, size in sizes.items())


@pytest.mark.parametrize("path", ["kernels/rms_norm.mlir", "examples/softmax.mlir"])
@pytest.mark.parametrize("width", [1024, 2048, 8192, 16384])
def test_a_row_that_one_tile_can_hold_is_read_once(tool, path, width):
    assert choose(tool, path, only(M=8192, N=width))["BN"] == str(width)


@pytest.mark.parametrize("name", ["quantize_rowwise", "fp8_quantize_rowwise", "absmax"])
def test_with_no_dot_the_tile_follows_the_shape(tool, name):
    few = choose(tool, f"kernels/{name}.mlir", only(M=1, N=14336))
    short = choose(tool, f"kernels/{name}.mlir", only(M=65536, N=128))
    assert int(few["BM"]) == 1 and int(few["BN"]) >= 4096
    assert int(short["BM"]) >= 8 and int(short["BN"]) <= 256


@pytest.mark.parametrize(("heads", "rows"), [(4, 64), (256, 128)])
def test_attention_takes_smaller_tiles_to_fill_the_sms(tool, heads, rows):
    sizes = only(B=1, P=1, Z=1, H=heads, G=heads, M=1024, N=1024)
    chosen = choose(tool, "kernels/flash_attention.mlir", "--kernel=forward", sizes)
    assert int(chosen.get("BM", 128)) == rows


LOOPS = """\
#BM = #tile.any_of<64, 1>
!X = !tile.of<f32, #BM, 128>
tile.kernel @copy(%x: f32[M, N], %ends: i32[M], out %y: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %step = arith.constant 128 : index
  %far = arith.constant 4611686018427387904 : index
  tile.grid (%m) to (%M) step (#BM) {
    %stored = tile.load_scalar %ends[%m] : i32
    %end = arith.index_cast %stored : i32 to index
    %some = arith.cmpi sgt, %end, %c0 : index
    LOOP {
      %t = tile.load %x[%m, %n] : !X
      tile.store %y[%m, %n], %t : !X
    CLOSE
  }
}
"""


@pytest.mark.parametrize(
    "loop",
    [
        "scf.for %n = %step to %N step %step",
        "scf.for %n = %c0 to %end step %step",
        "scf.for %n = %end to %N step %step",
        "scf.for %n = %c0 to %far step %step",
        "scf.for %n = %c0 to %N step %end",
        "scf.if %some { scf.for %n = %c0 to %N step %step",
        "scf.for %i = %c0 to %c3 step %c1 { scf.for %n = %c0 to %N step %step",
    ],
)
def test_any_loop_is_priced(tool, choices, loop):
    source = LOOPS.replace("LOOP", loop).replace("CLOSE", "}" * (1 + loop.count("{")))
    assert choices(source=source) == [{}, {"BM": "1"}]


def test_loops_that_would_never_end_still_compile(choices):
    loop = "scf.for %i{} = %c0 to %most step %c1 {{\n"
    start = "".join(
        f"%{name} = arith.constant {value} : index\n"
        for name, value in [("c0", 0), ("c1", 1), ("most", 2**31 - 1)]
    )
    source = MATMUL.replace("    %acc =", start + "".join(map(loop.format, range(3))) + "%acc =")
    assert choices(source=source.replace("  }\n}", "}}}}}"))[0] == {}


def test_tensors_that_tma_cannot_reach_get_a_choice_too(choices):
    source = (ROOT / "kernels" / "int_matmul.mlir").read_text()
    chosen = choices("-Dlayout.b=row_major", "--variants=8", source=source)
    assert any("schedule.split" in each for each in chosen)


def test_defaults_that_cannot_fit_shrink_as_far_as_they_must(tool):
    flags = ["-Dschedule.stages=12", "--variants=1", "--explain", "-o", "k.twm"]
    assert " stages=12 " in tool.ok("compile", ROOT / "kernels" / "gemm.mlir", *flags)


def test_variants_bounds_their_number(choices, tool):
    assert len(choices("--variants", "3")) == 3
    assert choices("--variants", "1") == []
    assert "at least 1" in tool.error("compile", "k.mlir", "--variants", "0", "-o", "k.twm")


@pytest.mark.parametrize(("sizes", "rows"), [("M=0:16", "16"), ("M=4096:8192,K=64:64", "128")])
def test_sizes_keep_only_what_wins_there(choices, tool, sizes, rows):
    assert {each.get("BM", "128") for each in choices("--sizes", sizes, "--variants=3")} <= {rows}
    said = tool.ok(
        "compile", "k.mlir", "--sizes", sizes, "--variants=1", "--explain", "-o", "k.twm"
    )
    first = Module.open(tool.folder / "k.twm").manifest["variants"][0]
    assert (first.get("choice", {}).get("BM", "128"), first["cluster"]) == (rows, 1)
    least, most = re.match(r"M=(\d+):(\d+)", sizes).groups()
    assert int(least) <= int(re.search(r"at M=(\d+)", said)[1]) <= int(most)


def test_a_module_for_some_sizes_takes_any_other_and_any_budget(choices, tool):
    tool.use_fake_driver()
    alone, split = choices("--sizes", "M=8:8", "--sizes", "N=1024:1024,K=16384:16384")
    assert "schedule.split" in split and alone["BM"] == split["BM"] == "16"
    for words, variants in [
        (["--random", "M=8,N=1024,K=16384"], "1"),
        (["--random", "M=8,N=1024,K=16384", "--sms", "1"], "0"),
        (["--random", "M=1000,N=64,K=64"], "[01]"),
    ]:
        said = tool.ok("run", "k.twm", *words, "--explain", "--out", "out")
        assert re.search(f"launch: variant {variants},", said)


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ("M=16", "takes DIM=LEAST:MOST"),
        ("M=1:16,M=64:128", "gives M twice"),
        ("M=16:1", "with the least first"),
        ("M=-1:1", "must be 0 or more"),
        ("m=1:16", "no dimension 'm'; it has M, K, N"),
    ],
)
def test_bad_sizes(tool, sizes, message):
    source = tool.write("k.mlir", MATMUL)
    assert message in tool.error("compile", source, "--sizes", sizes, "-o", "k.twm")


def test_what_is_set_is_never_chosen(choices):
    chosen = choices("-D", "BM=64", "-D", "schedule.split=1", "-D", "schedule.cluster=[1,1]")
    names = {name for choice in chosen for name in choice}
    assert names <= {"BN", "schedule.pingpong", "schedule.occupancy"}
    assert len(chosen) > 1


def test_a_value_that_changes_the_signature_is_never_chosen(choices):
    source = MATMUL.replace("[M, N])", "[M, N], out %sums: f32[N ceildiv #BN])")
    chosen = choices(source=source)
    assert {choice.get("BN", "128") for choice in chosen} == {"128"} and len(chosen) > 1


@pytest.mark.parametrize("name", ["gemm", "gemm_norm_act", "gemm_sq_reduce"])
def test_the_accuracy_of_fp8_sums_does_not_depend_on_the_variant(choices, name):
    source = (ROOT / "kernels" / f"{name}.mlir").read_text()

    def depths(*flags):
        return {each.get("BK", "128") for each in choices("-DT=f8E4M3FN", *flags, source=source)}

    assert depths() == {"128"}
    assert depths("-DFAST=true") == {"128", "256"}


def test_explain_gives_the_reasons(tool):
    said = tool.ok("compile", tool.write("k.mlir", MATMUL), "--explain", "-o", "k.twm")
    assert re.search(r"cost model, for sm_90a: \d+ of \d+ settings are kept", said)
    assert re.search(r"best for \d+% of typical sizes\n +at M=\d+,K=\d+,N=\d+, [\d.]+ µs", said)
    assert "a trip waits for shared memory" in said and "chosen: BM=16" in said


@pytest.mark.parametrize(
    ("sizes", "rows", "splits"),
    [("M=8,N=1024,K=16384", 16, True), ("M=4096,N=4096,K=64", 128, False)],
)
def test_a_module_and_its_source_make_the_same_choice(tool, choices, sizes, rows, splits):
    tool.use_fake_driver()
    chosen, words = choices(), ["--random", sizes, "--explain", "--out", "out"]
    choice = chosen[int(re.search(r"launch: variant (\d+)", tool.ok("run", "k.twm", *words))[1])]
    assert (int(choice.get("BM", 128)), "schedule.split" in choice) == (rows, splits)
    best = tool.ok("run", "k.mlir", *words).split("settings are kept\n")[1].split(":")[0]
    assert ("BM=16" in best, "split" in best) == (rows == 16, splits)


@pytest.mark.parametrize("listed", ["", "128,", "f32", "1.5"])
def test_a_bad_list_is_refused_at_its_line(tool, listed):
    source = tool.write("k.mlir", MATMUL.replace("128, 64, 20", listed))
    assert "k.mlir:2:" in tool.error("compile", source, "-o", "k.twm")
