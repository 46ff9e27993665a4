"""Generates valid kernels from seeds. Each must be refused for a documented reason, or work.

    python test/generated/generate.py --seeds 0:500 --on compile
    python test/generated/generate.py --seeds 0:2000 --on gpu --jobs 16 --seconds 80

`--on compile` needs no GPU: it compiles each kernel for its tensors, and launches it on a fake
driver. `--on checker` runs it under `tilewright check`. `--on gpu` compares results with the
interpreter's, and checks the bytes round each tensor.
A failing case is shrunk, and saved with the command that repeats it. Exits with 1 if any fails.
"""

import argparse
import collections
import contextlib
import json
import os
import re
import select
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
START_SECONDS = 120
#: After these, the process may be of no further use.
FATAL = ("crash", "hang", "device fault", "error")


@dataclass
class Result:
    seed: int
    without: list
    text: str = ""
    notes: tuple = ()
    edits: tuple = ()
    target: str = ""
    outcome: str = ""
    reason: str = ""
    detail: str = ""

    @property
    def kind(self):
        return ": ".join(filter(None, [self.outcome, self.reason]))

    @property
    def has_failed(self):
        return self.outcome not in ("passed", "refused")


class OutOfTimeError(Exception):
    pass


class Worker:
    """A process of worker.py, which is replaced if it crashes, hangs or loses its device."""

    def __init__(self, options):
        self.options, self.process = options, None

    def start(self):
        options = self.options
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, HERE / "worker.py", options.on, options.target],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            bufsize=0,
            process_group=0,
            env=os.environ | {"CUDA_CACHE_DISABLE": "1", "OPENBLAS_NUM_THREADS": "1"},
        )
        self.pending = b""
        try:
            greeting = self.receive(START_SECONDS)
        except (EOFError, TimeoutError):
            sys.exit(f"a worker cannot start:\n{self.stop()}")
        if options.assemble and options.on != "gpu" and not greeting["has_ptxas"]:
            sys.exit("--assemble needs ptxas on PATH")

    def stop(self):
        """Returns what the process said last."""
        if not self.process:
            return ""
        process, self.process = self.process, None
        # The group also holds any ptxas or checker that the worker has started.
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        with self.errors:
            self.errors.seek(0)
            said = self.errors.read().decode(errors="replace")[-2000:].strip()
        return f"{said}\nexit status {process.returncode}".strip()

    def receive(self, seconds):
        limit = time.monotonic() + seconds
        while b"\n" not in self.pending:
            left = min(limit, self.options.deadline) - time.monotonic()
            if not select.select([self.process.stdout], [], [], max(left, 0))[0]:
                raise TimeoutError if limit < self.options.deadline else OutOfTimeError
            if not (more := self.process.stdout.read(1 << 16)):
                raise EOFError
            self.pending += more
        line, self.pending = self.pending.split(b"\n", 1)
        return json.loads(line)

    def run(self, seed, without):
        options, result = self.options, Result(seed, without)
        if time.monotonic() > options.deadline:
            raise OutOfTimeError
        if not self.process:
            self.start()
        assembles = options.on == "gpu" or bool(options.assemble and seed % options.assemble == 0)
        self.process.stdin.write(json.dumps([seed, without, assembles]).encode() + b"\n")
        try:
            result.text, result.notes, result.edits, result.target = self.receive(options.limit)
            result.outcome, result.reason, result.detail = self.receive(options.limit)
        except TimeoutError:
            result.outcome, result.detail = "hang", f"no answer in {options.limit} s"
        except EOFError:
            os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOWAIT)
            result.outcome, result.detail = "crash", self.stop()
            result.reason = re.sub(r"\d+", "N", " ".join(result.detail.splitlines()[-2:]))[-100:]
        except OutOfTimeError:
            print(f"seed {seed} was still running at the end", flush=True)
            raise
        if result.outcome == "hang" or (options.on == "gpu" and result.outcome in FATAL):
            self.stop()
        return result

    def shrink(self, result):
        """Takes each edit that keeps the kind of failure, until none does or the time is up."""
        try:
            tried = set()
            while edit := next((edit for edit in result.edits if edit not in tried), None):
                tried.add(edit)
                smaller = self.run(result.seed, [*result.without, edit])
                if smaller.kind == result.kind:
                    result = smaller
        except OutOfTimeError:
            pass
        return result


def command_for(result, options):
    words = [os.path.relpath(HERE / "generate.py"), "--seeds", result.seed, "--on", options.on]
    if options.target:
        words += ["--target", options.target]
    if options.assemble:
        words += ["--assemble", options.assemble]
    if result.without:
        words += ["--without", ",".join(map(str, result.without))]
    return " ".join(map(str, ["python", *words]))


def listing_of(result, options):
    said = [command_for(result, options), result.kind, *result.detail.splitlines()[:8]]
    return "".join(f"// {line[:400]}\n" for line in [*said, *result.notes]) + result.text


def save(result, options):
    options.out.mkdir(parents=True, exist_ok=True)
    path = options.out / f"{result.seed}.mlir"
    path.write_text(listing_of(result, options))
    return path


def share(workers, items, task):
    """Has the workers take items until none is left or the time is up."""
    queue = iter(items)

    def work(worker):
        with contextlib.suppress(OutOfTimeError):
            for item in queue:
                task(worker, item)

    with ThreadPoolExecutor(len(workers)) as pool:
        list(pool.map(work, workers))


def summarise(results, options, seconds):
    print(f"{len(results)} of {len(options.seeds)} cases on {options.on} in {seconds:.0f} s")
    targets = collections.Counter(result.target for result in results)
    print("  " + ", ".join(f"{count} for {target}" for target, count in targets.most_common()))
    kinds = collections.defaultdict(list)
    for result in results:
        kinds[result.kind].append(result.seed)
    for kind, seeds in sorted(kinds.items(), key=lambda item: -len(item[1])):
        some = "" if kind == "passed" else f" (seeds {','.join(map(str, sorted(seeds)[:8]))})"
        print(f"{len(seeds):7} {kind}{some}")


def parse_seeds(text):
    seeds = []
    for part in text.split(","):
        first, _, end = part.partition(":")
        seeds += range(int(first), int(end or int(first) + 1))
    return seeds


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--seeds", type=parse_seeds, required=True, metavar="A:B,C", help="from A up to B, and C")
    add("--on", choices=["compile", "checker", "gpu"], default="compile")
    add("--jobs", type=int, default=1, help="processes to run at once")
    add("--target", default=os.getenv("TILEWRIGHT_TARGET", ""), help="by default, the seed's")
    add("--assemble", type=int, default=0, metavar="N", help="run ptxas for every Nth seed")
    add("--limit", type=float, default=60, metavar="S", help="seconds after which a case hangs")
    add("--seconds", type=float, default=1e6, metavar="S", help="stop and sum up after this long")
    add("--out", type=Path, default=Path("build/generated"), help="the folder for failing cases")
    add("--shrink", type=int, default=1, metavar="N", help="failures of each kind to shrink")
    add("--show", action="store_true", help="print every case")
    add(
        "--without",
        type=lambda text: [int(edit) if edit.isdigit() else edit for edit in text.split(",")],
        default=[],
        metavar="EDITS",
        help="the simplifications that shrinking found",
    )
    return parser.parse_args()


def main():
    options, started = parse_options(), time.monotonic()
    options.deadline = started + options.seconds
    workers, results = [Worker(options) for _ in range(options.jobs)], []

    def attempt(worker, seed):
        result = worker.run(seed, options.without)
        results.append(result)
        if result.has_failed:
            print(f"seed {seed}: {result.kind}; see {save(result, options)}", flush=True)
        if options.show:
            print(listing_of(result, options), flush=True)

    def shrink(worker, result):
        result = worker.shrink(result)
        print(f"\n{save(result, options)}:\n{listing_of(result, options)}", flush=True)

    try:
        share(workers, options.seeds, attempt)
        seconds = time.monotonic() - started
        failures = collections.defaultdict(list)
        for result in sorted(results, key=lambda result: len(result.text)):
            if result.has_failed:
                failures[result.kind].append(result)
        share(workers, [r for each in failures.values() for r in each[: options.shrink]], shrink)
        summarise(results, options, seconds)
        sys.stdout.flush()
    finally:
        with ThreadPoolExecutor(len(workers)) as pool:
            list(pool.map(Worker.stop, workers))
    return 1 if failures or not results else 0


if __name__ == "__main__":
    sys.exit(main())
