"""Configures lit, which runs every .mlir file under test/ outside the folders of inputs."""

# ruff: noqa: F821 (lit defines `config`)
import os
from pathlib import Path

import lit.formats

here = Path(__file__).parent
config.name = "Tilewright"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["checker", "Inputs", "compatibility", "e2e", "programs"]
config.test_source_root = str(here)
config.environment["PATH"] = os.pathsep.join([*config.tool_folders, os.environ["PATH"]])
config.substitutions.append(("%kernels", str(here.parent / "kernels")))
