"""An installed Tilewright, and ways to build and run programs against it."""

import json

import pytest
from locations import BUILD, FAKE_DRIVER
from tool import call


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
