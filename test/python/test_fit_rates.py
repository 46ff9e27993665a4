"""bench/survey.py and fit-rates, which fit the cost model to timings."""

import gzip
import json
import re
import subprocess

import pytest
from locations import BUILD, ROOT

FIT_RATES = BUILD / "bench" / "fit-rates"
pytestmark = pytest.mark.skipif(not FIT_RATES.exists(), reason="this build has no fit-rates")

SIZES = {"M": 64, "N": 4096, "K": 4096}
WHOLE = {"BM": "64", "BN": "64", "BK": "128"}
SPLIT = WHOLE | {"schedule.split": "2"}


def fit(tmp_path, *shapes, kernel="gemm"):
    (tmp_path / "fit.jsonl").write_text("".join(json.dumps(shape) + "\n" for shape in shapes))
    command = [FIT_RATES, ROOT / "kernels" / f"{kernel}.mlir", "fit.jsonl"]
    return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)


def timed(*times):
    trials = [{"choice": choice, "microseconds": time} for choice, time in times]
    return {"sizes": SIZES, "trials": trials}


def test_the_new_rates_pick_whichever_setting_was_faster(tmp_path):
    losses = set()
    for fast, slow in (WHOLE, SPLIT), (SPLIT, WHOLE):
        done = fit(tmp_path, timed((fast, 14), (slow, 21)))
        assert done.returncode == 0, done.stderr
        losses.add(tuple(re.findall(r"all that were timed: mean (\S+)%", done.stdout)))
    # Whatever the old rates are, they are wrong about one of the two.
    assert losses == {("0.0", "0.0"), ("50.0", "0.0")}


@pytest.mark.parametrize("survey", ["gemm-fit", "gemm-check", "int_matmul", "quantize_transpose"])
def test_a_module_picks_nearly_the_best_of_the_saved_timings(tmp_path, survey):
    with gzip.open(ROOT / "bench" / "surveys" / f"{survey}.jsonl.gz") as lines:
        done = fit(tmp_path, *map(json.loads, lines), kernel=survey.split("-")[0])
    assert done.returncode == 0, done.stderr
    found = re.search(r"variants: mean (\S+)%.* on (\d+) of (\d+) shapes", done.stdout)
    loss, timed, shapes = map(float, found.groups())
    assert loss < 3.5 and timed > 0.9 * shapes, done.stdout


def test_the_survey_takes_its_settings_and_gives_it_timings(on_fake_gpu, tmp_path):
    command = [FIT_RATES, ROOT / "kernels" / "gemm.mlir"]
    listed = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    settings = [line for line in listed if json.loads(line) in (WHOLE, SPLIT)]
    too_large = json.dumps({"BM": "256", "BN": "256"})
    printed = on_fake_gpu(f"""
        import pathlib, sys
        sys.path.append({str(ROOT / "bench")!r})
        import survey
        a, c = matrix(64, 4096, "f2"), matrix(64, 4096, "f2")
        b = OnGpu(np.zeros((4096, 4096), "f2").T)
        kernels = survey.compile_all({[*settings, too_large]}, (a, b, c, 1.0, 0.0), T="f16")
        path = pathlib.Path("timings.jsonl")
        survey.record(path, {SIZES}, dict.fromkeys(["cuBLAS", *kernels], 14.0))
        print(path.read_text())
    """)
    shape = json.loads(printed)
    assert [trial["choice"] for trial in shape["trials"]] == [WHOLE, SPLIT]
    done = fit(tmp_path, shape)
    assert done.returncode == 0, done.stderr
    assert "on 1 of 1 shapes" in done.stdout


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([], "there are no shapes"),
        ([timed()], "line 1: there are no trials"),
        ([timed((WHOLE, 1)), timed((WHOLE, 0))], "line 2: expected a time above zero"),
        ([timed(({"BM": "7"}, 1))], "the model has no estimate for BM=7"),
        ([timed((WHOLE, 1)) | {"sizes": {"M": 1}}], "there is no size for K"),
    ],
)
def test_a_bad_survey_is_refused(tmp_path, shapes, message):
    done = fit(tmp_path, *shapes)
    assert done.returncode == 1 and message in done.stderr
