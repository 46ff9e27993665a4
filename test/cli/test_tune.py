"""`tilewright tune` and its file, on the fake driver, where every setting is as quick and right."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from locations import ROOT
from tool import COPY

SOURCE = "#BM = #tile.any_of<4, 8, 16>\n" + COPY.replace("4, 8", "#BM, 8")
QUICK = ["--warmup", "0", "--repeats", "1"]


@pytest.fixture
def tune(tool):
    tool.use_fake_driver()
    tool.write("k.mlir", SOURCE)

    def tune(*flags, m=64, run=tool.ok):
        return run("tune", "k.mlir", "--random", f"M={m},N=32", *QUICK, *flags)

    return tune


@pytest.fixture
def saved(tool):
    return lambda: json.loads((tool.folder / "k.tuning.json").read_text())


@pytest.fixture
def tuned(tool):
    """What the tuned variants of a module are."""

    def tuned(*flags):
        said = tool.ok("compile", "k.mlir", "--explain", *flags, "-o", "k.twm")
        return re.findall(r"tuned: BM=(\d+).*\n  needs M from (\d+) to (\d+)", said)

    return tuned


def test_it_shows_each_trial_and_saves_the_best(tune, saved):
    said = tune()
    assert "[1/3] the defaults: " in said and "[3/3] BM=16: " in said
    assert said.endswith("wrote k.tuning.json\n")
    [result] = saved()["results"]
    assert (saved()["format"], saved()["version"]) == ("tilewright-tuning", 1)
    assert result["sizes"] == {"M": [64, 64], "N": [32, 32]} and result["device"] == "Fake GPU"
    choice = " ".join(f"{name}={value}" for name, value in result["choice"].items())
    assert f"best: {choice or 'the defaults'}: " in said


def test_compile_and_run_use_the_results(tool, tune, tuned):
    tune("--only", "BM=16", "--sizes", "M=33:64")
    tune("--only", "BM=8", m=5)
    assert tuned("--sizes", "M=6:33") == [("16", "33", "64")]
    assert tuned() == [("8", "5", "5"), ("16", "33", "64")]
    for m, variant in [(5, 0), (33, 1), (65, 2)]:
        words = ["--random", f"M={m},N=32", "--explain", "--out", "out"]
        assert f"launch: variant {variant}," in tool.ok("run", "k.twm", *words)
        assert ("tuned:" in tool.ok("run", "k.mlir", *words)) == (m != 65)


def test_sizes_with_one_choice_share_a_variant_unless_another_stands_between(tool, tune, tuned):
    for width, sizes, m in [
        (16, "1:99", 9),
        (8, "50:60", 55),
        (16, "200:200", 200),
        (16, "5:5", 5),
    ]:
        tune(
            "--only", f"BM={width}", "--only", "schedule.warpgroups=1", "--sizes", f"M={sizes}", m=m
        )
    assert tuned() == [("16", "5", "5"), ("8", "50", "60"), ("16", "1", "99")]
    assert "  or\n  size M: 200 to 200\n" in tool.ok("inspect", "k.twm")
    for m, variant in [(5, 0), (200, 0), (55, 1), (9, 2), (100, 3)]:
        words = ["--random", f"M={m},N=32", "--explain", "--out", "out"]
        assert f"launch: variant {variant}," in tool.ok("run", "k.twm", *words)


def test_results_are_for_one_source_and_its_settings(tool, tune, tuned):
    tune("--only", "BM=16")
    assert tuned("-D", "T=f16") == tuned("-D", "BM=8") == [] != tuned()
    tool.write("k.mlir", "//> moved.py:7: def k():\n" + SOURCE)
    assert tuned() != []
    tool.write("k.mlir", SOURCE + "// edited")
    done = tool.start("compile", "k.mlir", "--explain", "-o", "k.twm")
    assert "for another version of this kernel" in done.stderr and "tuned:" not in done.stdout


def test_tuning_again_replaces_only_that_result(tool, tune, tuned, saved):
    tune("--only", "BM=16")
    tune("--only", "BM=16", m=5)
    tool.write("k.tuning.json", json.dumps(saved() | {"note": "mine"}))
    tune("--only", "BM=8")
    assert tuned() == [("8", "64", "64"), ("16", "5", "5")] and saved()["note"] == "mine"


def test_processes_can_save_together(tune, saved):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda m: tune("--candidates", "1", m=m), range(1, 5)))
    assert sorted(result["sizes"]["M"][0] for result in saved()["results"]) == [1, 2, 3, 4]


def test_the_file_can_be_named(tool, tune, tuned):
    tune("--only", "BM=16", "--tuning", "other.json")
    assert tuned() == [] != tuned("--tuning", "other.json")
    assert "none.json" in tool.error("compile", "k.mlir", "--tuning", "none.json", "-o", "k.twm")
    tool.environment["TILEWRIGHT_TUNING"] = "other.json"
    assert tuned() == [("16", "64", "64")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{", "", "not JSON"),
        ("tilewright-tuning", "other", "not tuning results"),
        ('"version": 1', '"version": 2', '"version" is 1'),
        ('"target"', '"aim"', "results[0].target"),
        ('"sm_90a"', '"SM_90A"', "unknown target 'SM_90A'"),
        ('"M"', '"Q"', "no dimension 'Q'"),
        ('"x"', '"z"', "the facts of 'z'"),
        ('"contiguous_axis": 1', '"contiguous_axis": 2', "fit none of the kernel's tensors"),
        ('"BM": "16"', '"T": "f16"', "'T' is not a #tile.any_of"),
        ('"BM": "16"', '"BM": "0"', "does not compile; tune again"),
    ],
)
def test_a_bad_file_is_refused(tool, tune, old, new, message):
    tune("--only", "BM=16")
    file = tool.folder / "k.tuning.json"
    file.write_text(file.read_text().replace(old, new, 1))
    assert message in tool.error("compile", "k.mlir", "-o", "k.twm")


def test_a_bad_file_is_never_written_over(tool, tune):
    tool.write("k.tuning.json", "my notes")
    assert "k.tuning.json: this is not JSON" in tune(run=tool.error)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_an_editor_saves_it(tool, tune, tuned, encoding):
    tune("--only", "BM=16")
    file = tool.folder / "k.tuning.json"
    file.write_text(file.read_text().replace("copy", "Copy"), encoding=encoding, newline="\r\n")
    assert tuned() == [("16", "64", "64")]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--only", "BM=5"], "the filter leaves no setting"),
        (["--only", "T=f16"], "--only takes NAME=A|B"),
        (["--sizes", "M=1"], "--sizes takes DIM=LEAST:MOST"),
        (["--sizes", "M=1:2"], "include its own, 64"),
        (["--sizes", "Q=1:2"], "no dimension 'Q'"),
        (["--candidates", "0"], "must be 1 or more"),
        (["--tuning", "none/k.json"], "the best setting was: "),
    ],
)
def test_bad_options(tool, tune, flags, message):
    assert message in tune(*flags, run=tool.error)


def test_a_device_is_never_replaced(tool, tune):
    """A pipe stands for /dev/null, which a failure here would destroy."""
    os.mkfifo(tool.folder / "pipe")
    with ThreadPoolExecutor(1) as pool:
        pool.submit((tool.folder / "pipe").write_text, "")
        assert "is not a regular file" in tune("--tuning", "pipe", run=tool.error)


@pytest.mark.parametrize(
    ("kernel", "sizes", "tile"),
    [
        ("gemm", "M=16,N=64,K=4096", ["-DBM=16", "-DBN=64", "-DBK=64"]),
        ("quantize_transpose", "M=64,N=64", []),
    ],
)
def test_clusters_past_the_budget_are_passed_over(tool, tune, kernel, sizes, tile):
    """They rank last, so only a kernel with few settings comes to them."""
    words = [ROOT / "kernels" / f"{kernel}.mlir", *tile, "--random", sizes, "--tuning", "t.json"]
    said = tool.ok("tune", *words, *QUICK, "--sms", "1", "--candidates", "12")
    assert "exceed the SM budget of 1" in said and "best: " in said


def test_it_needs_a_gpu(tool, tune):
    tool.environment["FAKE_DEVICE_COUNT"] = "0"
    assert "tune needs a GPU" in tune(run=tool.error)
