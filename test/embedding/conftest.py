"""An installed Tilewright, and ways to build and run programs against it."""

import json
import os
import subprocess

import pytest
from locations import BUILD, FAKE_DRIVER


def call(*words, succeeds=True, **environment):
    words = [str(word) for word in words]
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(words, capture_output=True, text=True, timeout=300, env=environment)
    assert done.returncode >= 0 and (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="session", name="call")
def call_fixture():
    return call


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Installed in one place and used from another, with a space in its name."""
    if not (BUILD / "CMakeCache.txt").exists():
        pytest.skip("needs a full build")
    folder = tmp_path_factory.mktemp("installed")
    call("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture
def on_fake_driver(tmp_path):
    """Runs a program, and returns what it printed and the launches that it made."""

    def on_fake_driver(program, succeeds=True, **environment):
        log = tmp_path / "driver.log"
        log.write_text("")
        said = call(
            program, succeeds=succeeds, LD_LIBRARY_PATH=FAKE_DRIVER, FAKE_LOG=log, **environment
        )
        return said, [entry for entry in map(json.loads, log.open()) if "entry" in entry]

    return on_fake_driver
