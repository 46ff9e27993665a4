"""A sample of generated programs, and that generate.py notices what it is there to notice."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from locations import ON_FAKE_DRIVER

SCRIPT = Path(__file__).with_name("generate.py")
#: Its launches compute nothing, so as a GPU it gets every result wrong.


def generate(folder, *words, **environment):
    command = [sys.executable, SCRIPT, "--out", folder, *words]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | environment, check=False
    )
    return done.returncode, done.stdout + done.stderr


def count(outcome, said):
    return sum(map(int, re.findall(rf"^ +(\d+) {outcome}", said, re.MULTILINE)))


@pytest.mark.parametrize("on", ["compile", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_sample(tmp_path, on):
    status, said = generate(tmp_path, "--seeds", "0:200", "--on", on, "--assemble", "10")
    assert status == 0, said
    assert count("passed", said) >= 180, said


def test_a_wrong_result_is_shrunk_and_can_be_repeated(tmp_path):
    words = "--seeds", "3", "--on", "gpu"
    whole = generate(tmp_path, *words, "--shrink", "0", **ON_FAKE_DRIVER)
    assert (whole[0], count("wrong result", whole[1])) == (1, 1)
    long = (tmp_path / "3.mlir").read_text()
    generate(tmp_path, *words, **ON_FAKE_DRIVER)
    short = (tmp_path / "3.mlir").read_text()
    assert short.count("\n") < long.count("\n") / 2

    words = shlex.split(short.splitlines()[0])[3:]
    assert generate(tmp_path / "again", *words, "--shrink", "0", **ON_FAKE_DRIVER)[0] == 1
    assert (tmp_path / "again" / "3.mlir").read_text() == short


@pytest.mark.parametrize(
    ("script", "outcome", "limit"),
    [
        ("exec sleep 10", "hang", "1"),
        ("kill -SEGV $PPID", "crash", "60"),
        ("exit 1", "error", "60"),
    ],
)
def test_the_run_goes_on_after_a_failure(tmp_path, script, outcome, limit):
    ptxas = tmp_path / "ptxas"
    ptxas.write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n")
    ptxas.chmod(0o755)
    words = "--seeds", "0:2", "--assemble", "1", "--limit", limit, "--shrink", "0"
    status, said = generate(tmp_path, *words, PATH=str(tmp_path))
    assert (status, count(outcome, said)) == (1, 2), said
