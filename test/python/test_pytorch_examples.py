"""examples/pytorch. Each script checks its own results, and exits with an error if one is wrong."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from locations import ROOT
from tool import run_program

EXAMPLES = ROOT / "examples" / "pytorch"
TEXT = Path("/usr/share/state/us-declaration.gz")
TORCHRUN = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]


def python(*words):
    done = run_program(sys.executable, *words, timeout=600)
    print(done.stdout)
    return done.stdout


@pytest.mark.parametrize("name", ["w8a8_linear", "switchback", "rms_swiglu"])
def test_job(device, name):
    said = python(EXAMPLES / f"{name}.py", "--device", device, "--small")
    assert re.search(r"error \S+; \S+ µs, and PyTorch \S+ µs", said)


def test_tensor_parallel(device):
    """Two processes on gloo; on NCCL, one for each of up to two GPUs."""
    import torch

    ranks = 2 if device == "cpu" else min(2, torch.cuda.device_count())
    script = [EXAMPLES / "tensor_parallel.py", "--device", device, "--small"]
    said = python(*TORCHRUN, f"--nproc-per-node={ranks}", *script)
    assert f"on {ranks} of {'gloo' if device == 'cpu' else 'nccl'}'s ranks" in said


def test_tensor_parallel_stops_its_threads():
    """One of gloo's that is still running as Python exits aborts the process, now and then."""
    script = f"""
import pathlib, sys; sys.path.append({str(EXAMPLES)!r})
import tensor_parallel
def say_threads():
    print("threads:", [each.read_text() for each in pathlib.Path("/proc/self/task").glob("*/comm")])
destroy = tensor_parallel.dist.destroy_process_group
tensor_parallel.dist.destroy_process_group = lambda: (say_threads(), destroy(), say_threads())
tensor_parallel.main()"""
    command = ["--no-python", sys.executable, "-c", script, "--device", "cpu", "--small"]
    before, after = re.findall("threads: .*", python(*TORCHRUN, *command))
    assert "gloo" in before and "gloo" not in after


def test_operators_imported_late_let_the_process_group_end(tmp_path):
    script = f"""
import pathlib, torch, torch.distributed as dist
def say_threads():
    print("threads:", [each.read_text() for each in pathlib.Path("/proc/self/task").glob("*/comm")])
dist.init_process_group("gloo", "file://{tmp_path}/store", rank=0, world_size=1)
from tilewright import ops
ops.quantize_rowwise(torch.ones(2, 2))
assert torch.distributed.nn.all_reduce(torch.ones(1)) == 1
say_threads(), dist.destroy_process_group(), say_threads()"""
    before, after = re.findall("threads: .*", python("-c", script))
    assert "gloo" in before and "gloo" not in after


def test_a_wrong_result_fails_an_example():
    script = f"""
import sys; sys.path.append({str(EXAMPLES)!r})
import torch, compare
ones = lambda: torch.ones(3)
compare.report("wrong", ones, ones, torch.full((3,), 1.1), 0.01)"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 1 and "wrong is wrong" in done.stderr


def test_perplexitys_plain_layers_match_ours(device, randn):
    import torch
    from tilewright.nn import QuantizedLinear

    example = runpy.run_path(str(EXAMPLES / "perplexity.py"))
    linear, x = torch.nn.Linear(576, 192, device=device).requires_grad_(False), randn(1, 5, 576)
    for name, (scheme, *roundings) in example["SCHEMES"].items():
        wanted = example["Plain"](linear, *roundings)(x)
        error = (QuantizedLinear.from_float(linear, scheme=scheme)(x) - wanted).norm()
        # The tensor cores truncate their sums, and keep about 13 bits for fp8.
        share = 1e-6 if device == "cpu" else 1e-3 if "fp8" in name else 1e-5
        assert error < share * wanted.norm(), name


def test_distilgpt2_keeps_its_perplexity():
    if not TEXT.exists():
        pytest.skip("needs Debian's miscfiles")
    options = "--device", "cpu", "--tokens", "384", "--schemes", "w8a8"
    said = python(EXAMPLES / "perplexity.py", TEXT, *options)
    assert "24 layers" in said
    exact, plain, ours = map(float, re.findall(r"(?m): ([\d.]+)$", said))
    assert ours != exact and (ours < 1.02 * exact or ours == plain)
