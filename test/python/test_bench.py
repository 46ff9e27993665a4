"""bench/entrant.py does each job as the benchmark defines it, and bench/plot.py reads the times."""

import json
import runpy

import pytest
from locations import ROOT

pytest.importorskip("triton", reason="the benchmark's peers need Triton")

GEMM = (40, 272, 144)
SHAPES = {
    "add": (5000,),
    "attention": (2, 2, 130, 64),
    "attention_backward": (1, 2, 130, 64),
    "attention_backward_causal": (1, 2, 130, 64),
    "attention_causal": (2, 2, 130, 64),
    "cross_entropy": (4, 5000),
    "cumsum": (4, 256),
    "dropout": (5000,),
    "fp8_block": (40, 256, 384),
    "fp8_rowwise": GEMM,
    # The job fixes its groups' sizes.
    "grouped_gemm": (8192, 16, 16),
    "layer_norm": (4, 256),
    "layer_norm_backward": (40, 256),
    "mla_decode": (2, 16, 128),
    "moe_down": (40, 3, 2, 64, 64),
    "moe_up": (40, 3, 2, 64, 64),
    "paged_decode": (2, 48),
    "quantize_transpose": (144, 80),
    "rms_norm": (4, 1000),
    "rope": (3, 4, 64),
    "route": (20, 64, 8),
    "softmax": (4, 1000),
    "top_k": (4, 256, 8),
    **{f"w{bits}a16_{job}": (9, 80, 256) for bits in (4, 8) for job in ("decode", "prefill")},
}


@pytest.fixture
def run(torch, device):
    """bench/run.py. Its jobs name the GPU, so here they are sent to `device`."""
    import run

    class Redirect(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, _types, args=(), kwargs=None):
            kwargs = kwargs or {}
            args = [device if isinstance(arg, str) and arg == "cuda" else arg for arg in args]
            return function(*args, **kwargs | ({"device": device} if "device" in kwargs else {}))

    with Redirect():
        yield run


def test_the_entrant_passes_the_check_of_each_job_that_it_enters(run, device):
    entrant = runpy.run_path(str(ROOT / "bench" / "entrant.py"))
    entered = [name for name in run.ALL if name in entrant]
    jobs = {"gemm_ragged", "gemm_rms", "swiglu", *SHAPES, *run.JOBS, *run.MORE_JOBS}
    assert jobs - run.FRONT_END_JOBS.keys() == set(entered)
    for name in entered:
        # cuDNN makes the inputs of a backward pass.
        if device == "cuda" or "backward" not in name:
            run.check(run.ALL[name], name, entrant[name], SHAPES.get(name, GEMM))


def test_the_front_ends_entrant_does_too(run):
    entrant = runpy.run_path(str(ROOT / "bench" / "front_end_entrant.py"))
    entered = [name for name in run.ALL if name in entrant]
    assert len(entered) == 20
    for name in entered:
        run.check(run.ALL[name], name, entrant[name], SHAPES.get(name, (40, 272, 256)))


def test_the_plain_programs_do_too(run, device):
    entrant = runpy.run_path(str(ROOT / "bench" / "programs_entrant.py"))
    entered = [name for name in run.ALL if name in entrant]
    assert len(entered) == 12
    # These programs take whole tiles, and the backward pass one width.
    shapes = SHAPES | {"attention": (1, 2, 256, 64), "attention_backward": (1, 2, 256, 128)}
    for name in entered:
        if device == "cuda" or "backward" not in name:
            run.check(run.ALL[name], name, entrant[name], shapes[name])


@pytest.mark.parametrize("device", ["cpu"])
def test_no_extra_job_replaces_a_standard_one(run):
    assert len(run.ALL) == sum(
        map(len, [run.JOBS, run.LLM_JOBS, run.MORE_JOBS, run.FRONT_END_JOBS])
    )


def test_the_whole_model_is_timed_against_bf16(tmp_path, monkeypatch):
    import model
    import torch

    torch.compiler.reset()
    (compiles := torch._dynamo.utils.counters["stats"]).clear()
    cases = ["switchback", "layer_call", *model.CASES]
    words = ["--tiny", "--rounds=1", "--backend=eager", f"--json={tmp_path / 'times.json'}"]
    monkeypatch.setattr("sys.argv", ["model.py", *words, "--schemes=w8a8", "--cases", *cases])
    model.main()
    rows = json.loads((tmp_path / "times.json").read_text())["cases"]
    assert [name.removesuffix("/w8a8") for name in rows] == cases
    # One layer, for each of two cases and two sides.
    assert compiles["unique_graphs"] == 4
    # With no error at all, nothing would have been quantised.
    assert all(0 < row["error"] < 0.03 and row["ours"] * row["bf16"] > 0 for row in rows.values())


def test_a_model_that_runs_by_layer_gives_its_own_logits():
    import model
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    llama, prompt = LlamaForCausalLM(LlamaConfig(**model.TINY)).eval(), torch.arange(5)[None]
    longer = torch.cat([prompt, prompt[:, :1]], 1)
    with torch.no_grad():
        for prepare, whole in (model.compiled_decode, longer), (model.compiled_prefill, prompt):
            call = prepare(llama, prompt, "eager")
            for _ in range(2):
                torch.testing.assert_close(call(), llama(whole).logits[:, -1:])


def test_the_plot_takes_the_best_peer_and_no_floor(tmp_path):
    import plot

    times = {"ours": 10.0, "QuACK": 9.0, "cuBLAS+Inductor": 15.0, "plain cuBLAS": 5.0}
    results = {"card": "H100", "rivals": True, "jobs": {"gemm_rms": {"8x8x8": times}}}
    path = tmp_path / "results.json"
    path.write_text(json.dumps(results))
    assert plot.read([path]) == ({"H100"}, {"gemm_rms": [0.9]})
    path.write_text(json.dumps(results | {"rivals": False}))
    with pytest.raises(SystemExit, match="--rivals"):
        plot.read([path])
