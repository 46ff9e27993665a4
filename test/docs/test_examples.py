"""Runs the examples in README.md and docs/.

A page's fences run in order, as one shell script, in a folder that has kernels/ and examples/.

    sh      is run, but for the commands that start with `make`, `pip` or `git clone`
    python  is saved and run; if its first line is `# NAME.py`, later ones can import it
    mlir    is verified, and saved first if its first line is `// NAME.mlir`; ops with no kernel
            round them go inside the one that docs/ops.md shows for tile.kernel
    c       is compiled by test/runtime and test/embedding
"""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from locations import BUILD, OPT, ROOT

PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]


def fences(page, *languages):
    pattern = r"^( *)```(\w*)\n(.*?)^\1```$"
    found = re.findall(pattern, page, re.MULTILINE | re.DOTALL)
    return [(kind, textwrap.dedent(text)) for _, kind, text in found if kind in languages]


def pages_with(*languages):
    pages = [page for page in PAGES if fences(page.read_text(), *languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def run_page(page, folder):
    for name in ["kernels", "examples"]:
        shutil.copytree(ROOT / name, folder / name)
    script = []
    for kind, text in fences(page, "sh", "python", "mlir"):
        if kind == "sh":
            script.append(re.sub(r"(?m)^(make|pip|git clone)(?!\S)(.*\\\n)*.*", "", text))
        elif kind == "python":
            name = named[1] if (named := re.match(r"# (\S+\.py)\n", text)) else "fence.py"
            script.append(f"cat > {name} <<'END_OF_FENCE'\n{text}END_OF_FENCE\npython {name}")
        elif named := re.match(r"// (\S+\.mlir)\n", text):
            script.append(f"cat > {named[1]} <<'END_OF_FENCE'\n{text}END_OF_FENCE")
    path = [str(BUILD / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
    return subprocess.run(
        ["bash", "-euxo", "pipefail", "-c", "\n".join(script)],
        cwd=folder,
        env=os.environ | {"PATH": os.pathsep.join(path), "TILEWRIGHT_BUILD": str(BUILD)},
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )


def as_module(text):
    if re.search(r"^\s*tile\.kernel\b|= linalg\.", text, re.MULTILINE):
        return text
    reference = (ROOT / "docs" / "ops.md").read_text()
    opening = re.search(r"tile\.kernel @example\(.*?\{", reference, re.DOTALL)[0]
    lines = text.splitlines()
    aliases = [line for line in lines if line.startswith(("!", "#"))]
    indices = [f"%{name} = arith.constant 0 : index" for name in ["m", "n", "k", "c0"]]
    body = [line for line in lines if line not in aliases]
    return "\n".join([*aliases, opening, *indices, *body, "}"])


@pytest.fixture
def diagnose():
    def diagnose(text):
        module = as_module(text)
        done = subprocess.run(OPT, input=module, capture_output=True, text=True, check=False)
        return f"{text}\n{done.stderr}" if done.returncode else None

    return diagnose


@pages_with("sh", "python")
def test_commands_run(page, tmp_path):
    done = run_page(page.read_text(), tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr


@pages_with("mlir")
def test_mlir_verifies(page, diagnose):
    for _, text in fences(page.read_text(), "mlir"):
        fault = diagnose(text)
        assert not fault, fault


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_escapes_under_another_name(page):
    assert not fences(page.read_text(), "bash", "shell", "console", "py")


@pytest.mark.parametrize("broken", ["sh\nfalse | cat\ntrue", "python\nassert False"])
def test_a_broken_example_fails(tmp_path, broken):
    page = f"```sh\nmake no-such-target\ntouch reached\n```\n\n```{broken}\n```\n\n```sh\ntrue\n```"
    assert run_page(page, tmp_path).returncode == 1
    assert (tmp_path / "reached").exists()


def test_a_broken_op_fails(diagnose):
    assert "but 'a' holds 'f16'" in diagnose("%x = tile.load %a[%m, %k] : tensor<8x8xi8>")
