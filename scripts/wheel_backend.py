"""Builds a wheel with scikit-build-core, and gives it the manylinux tag that its binaries earn.

That depends on the system that builds it, so it cannot be written down beforehand.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from packaging.tags import platform_tags
from scikit_build_core import build


def __getattr__(hook: str) -> Any:
    return getattr(build, hook)


def run(*words: str | Path) -> str:
    return subprocess.check_output([sys.executable, "-m", *words], text=True).strip()


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    name = build.build_wheel(wheel_directory, config_settings, metadata_directory)
    wheel = Path(wheel_directory, name)
    try:
        tag = json.loads(run("auditwheel", "show", "--json", wheel))["overall_tag"]
    except subprocess.CalledProcessError:
        return wheel.name
    # With a newer libstdc++ than its glibc implies, this system would refuse that tag.
    if tag not in platform_tags():
        return wheel.name
    return run("wheel", "tags", "--remove", "--platform-tag", tag, wheel)
