"""Prints docs/ops.md, from the TableGen definitions of every dialect under dialect/.

python scripts/op_reference.py > docs/ops.md
"""

import json
import os
import re
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
HEADER = """\
# Op reference

`python scripts/op_reference.py > docs/ops.md` generates this page from `dialect/`. The examples
stand inside the kernel shown under [`tile.kernel`](#tilekernel), where `%m`, `%n`, `%k` and `%c0`
are `index` values. [Arithmetic](arithmetic.md) lists the `arith` and `math` ops."""


def llvm_prefix() -> Path:
    """The LLVM that the build uses, or else Debian's."""
    cache = Path(os.environ.get("TILEWRIGHT_BUILD") or ROOT / "build") / "CMakeCache.txt"
    text = cache.read_text() if cache.exists() else ""
    found = re.search(r"^LLVM_DIR:\w+=(.*)/lib/cmake/llvm$", text, re.MULTILINE)
    return Path(found[1] if found else "/usr/lib/llvm-22")


def read_records(definitions: Path) -> Any:
    llvm = llvm_prefix()
    command = [str(llvm / "bin" / "llvm-tblgen"), "--dump-json", str(definitions)]
    command += [f"-I{llvm / 'include'}", f"-I{ROOT / 'dialect'}"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def prose(record: Any) -> str:
    return textwrap.dedent(record["description"]).strip()


def source_order(record: Any) -> tuple[bool, str, int]:
    file, line = record["!locs"][0].rsplit(":", 1)
    return not file.endswith("Ops.td"), file, int(line)


def paragraphs(definitions: Path) -> Iterator[str]:
    records = read_records(definitions)
    # The records also hold whatever other dialects the file includes.
    key = f"{definitions.parent.name}_Dialect"
    dialect = records[key]
    yield f"## The `{dialect['name']}` dialect"
    yield prose(dialect)

    entries = []
    for kind, owner, prefix, mnemonic in [
        ("Op", "opDialect", "", "opName"),
        ("TypeDef", "dialect", "!", "mnemonic"),
        ("AttrDef", "dialect", "#", "mnemonic"),
    ]:
        found = [records[name] for name in records["!instanceof"].get(kind, [])]
        for record in sorted(found, key=source_order):
            if record[owner]["def"] == key:
                entries.append((f"{prefix}{dialect['name']}.{record[mnemonic]}", record))

    for name, record in entries:
        summary = record["summary"]
        yield f"### `{name}`"
        yield f"{summary[:1].upper()}{summary[1:]}."
        yield prose(record)


def main() -> None:
    # Users write the tile dialect, so it comes first.
    files = sorted(ROOT.glob("dialect/*/*Ops.td"), key=lambda f: (f.parent.name != "Tile", f))
    page = [HEADER, *(text for file in files for text in paragraphs(file) if text)]
    sys.stdout.write("\n\n".join(page) + "\n")


if __name__ == "__main__":
    main()
