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
WHOLE = {"BM": "64", "BN": "64", "BK": "128", "schedule.pingpong": "false"}
SPLIT = WHOLE | {"schedule.split": "2"}
#: The kernels that the model is held closest to.
CLOSEST = re.compile("gemm|w[48]a16|int_scaled|fp8_block|quantize_transpose")


def fit_rates(*words, cwd=None):
    command = [FIT_RATES, "--kernels", ROOT / "kernels", *words]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120)


def fit(tmp_path, *shapes, flags=()):
    (tmp_path / "fit.jsonl").write_text("".join(json.dumps(shape) + "\n" for shape in shapes))
    return fit_rates(*flags, "fit.jsonl", cwd=tmp_path)


def timed(*times):
    trials = [{"choice": choice, "microseconds": time} for choice, time in times]
    return {"kernel": "gemm", "sizes": SIZES, "trials": trials}


def test_the_new_rates_pick_whichever_setting_was_faster(tmp_path):
    losses = set()
    for fast, slow in (WHOLE, SPLIT), (SPLIT, WHOLE):
        done = fit(tmp_path, timed((fast, 14), (slow, 21)))
        assert done.returncode == 0, done.stderr
        losses.add(tuple(re.findall(r"all that were timed: mean (\S+)%", done.stdout)))
    # Whatever the old rates are, they are wrong about one of the two.
    assert losses == {("0.0", "0.0"), ("50.0", "0.0")}


# As many variants as calls from Python have, and as a module has.
@pytest.mark.parametrize(
    ("are_closest", "kinds", "variants", "most"),
    [(True, 9, 48, 3.0), (True, 9, 24, 4.2), (False, 13, 24, 6.0)],
)
def test_a_module_picks_nearly_the_best_of_the_saved_timings(
    tmp_path, are_closest, kinds, variants, most
):
    shapes = []
    for path in (ROOT / "bench" / "surveys").glob("*.jsonl.gz"):
        with gzip.open(path) as lines:
            shapes += map(json.loads, lines)
    shapes = [each for each in shapes if bool(CLOSEST.match(each["kernel"])) == are_closest]
    done = fit(tmp_path, *shapes, flags=["--keep", f"--variants={variants}"])
    assert done.returncode == 0, done.stderr
    found = re.findall(r"variants: mean (\S+)%.* on (\d+) of", done.stdout)
    timed = sum(int(count) for _, count in found)
    loss = sum(float(mean) * int(count) for mean, count in found) / timed
    assert len(found) == kinds and loss < most and timed > 0.6 * len(shapes), done.stdout


def test_the_survey_takes_its_settings_and_gives_it_timings(on_fake_gpu, tmp_path):
    listed = fit_rates("--list", "gemm", "-D", "T=f16").stdout.splitlines()
    settings = [json.loads(line) for line in listed[:2]]
    assert all(each["kernel"] == "gemm" and each["defines"] == {"T": "f16"} for each in settings)
    choices = [each["choice"] for each in settings]
    too_large = {"BM": "256", "BN": "256"}
    printed = on_fake_gpu(f"""
        import pathlib, sys
        sys.path.append({str(ROOT / "bench")!r})
        import survey
        a, c = matrix(64, 4096, "f2"), matrix(64, 4096, "f2")
        b = OnGpu(np.zeros((4096, 4096), "f2").T)
        kernels = survey.compile_all("gemm", {[*choices, too_large]}, (a, b, c, 1.0, 0.0), T="f16")
        path = pathlib.Path("timings.jsonl")
        survey.record(path, {timed()}, dict.fromkeys(kernels, 14.0))
        print(path.read_text())
    """)
    shape = json.loads(printed)
    assert [trial["choice"] for trial in shape["trials"]] == choices
    done = fit(tmp_path, shape)
    assert done.returncode == 0, done.stderr
    assert "on 1 of 1 shapes" in done.stdout


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([], "there are no shapes"),
        ([timed()], "line 1: no trial is of a setting that has an estimate"),
        ([timed((WHOLE, 1)), timed((WHOLE, 0))], "line 2: expected a time above zero"),
        ([timed(({"BM": "7"}, 1))], "no trial is of a setting that has an estimate"),
        ([timed((WHOLE, 1)) | {"sizes": {"M": 1}}], "there is no size for K"),
        ([timed((WHOLE, 1)) | {"kernel": "absent"}], "absent.mlir"),
    ],
)
def test_a_bad_survey_is_refused(tmp_path, shapes, message):
    done = fit(tmp_path, *shapes)
    assert done.returncode == 1 and message in done.stderr


def test_only_the_rates_that_are_named_move(tmp_path):
    shape = timed((WHOLE, 14), (SPLIT, 21))

    def rates(only):
        return set(re.findall(r"/\*.*", fit(tmp_path, shape, flags=[f"--only={only}"]).stdout))

    # No block of a GEMM waits for a reduction, so that rate stays where it is.
    assert [each[:9] for each in rates("launch") - rates("reduction")] == ["/*launch="]
    assert "there is no rate lunch" in fit(tmp_path, shape, flags=["--only=lunch"]).stderr
