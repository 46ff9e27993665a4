"""The fuzz targets still run, and their seeds still get past the parsers' first checks."""

import subprocess

import pytest
import seeds
from locations import BUILD


@pytest.mark.parametrize("target", seeds.TARGETS)
def test_a_good_share_of_the_seeds_is_accepted(tmp_path, target):
    seeds.write(target, tmp_path)
    files = list(tmp_path.iterdir())
    done = subprocess.run(
        [BUILD / "test" / "fuzz" / f"fuzz-{target}", *files],
        env={"FUZZ_SHOW_ACCEPTED": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("accepted") >= len(files) / 2
