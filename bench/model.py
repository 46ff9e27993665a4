#!/usr/bin/env python3
"""Times a quantised model of Llama-3 8B's sizes, with random weights, against the same in bf16.

Compiled cases are replayed as CUDA graphs, by timing.py. Eager ones go by the wall clock, since
the host's time is part of what they measure. Either way the two sides take turns.
A compiled case compiles one decoder layer, and runs that code for them all, on both sides.
It needs about 40 GB on the GPU. With --tiny it runs anywhere, and its times mean nothing.
"""

import argparse
import copy
import inspect
import json
import math
import random
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from tilewright.nn import QuantizedLinear, SwitchBackLinear, quantize_
from timing import race
from torch import Tensor

Call = Callable[[], Tensor]

SCHEMES = ["w8a8", "w8a16", "w4a16", "fp8_rows", "fp8_blocks"]
LLAMA_3_8B: dict[str, Any] = {
    "vocab_size": 128256,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 8192,
}
TINY = LLAMA_3_8B | {"vocab_size": 96, "hidden_size": 64, "intermediate_size": 128}
TINY |= {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}

# The keyword has changed between versions of transformers.
_KEYWORDS = inspect.signature(transformers.LlamaModel.forward).parameters
CACHE = "cache" if "cache" in _KEYWORDS else "past_key_values"


class OneLayersCache:
    """Ignores the number of the layer that updates it, so that all layers can share their code."""

    def __init__(self, held: Any) -> None:
        self.held = held

    def update(self, keys: Tensor, values: Tensor, *_: Any, **__: Any) -> Any:
        both = self.held.update(keys, values)
        # Every call then does the same.
        self.held.cumulative_length.sub_(keys.shape[2])
        return both


def run_layer(layer: Any, hidden: Tensor, cache: Any, shared: dict[str, Any]) -> Any:
    return layer(hidden, **{CACHE: cache}, **shared)


def by_layer(model: Any, tokens: Tensor, cache: Any, backend: str) -> Call:
    """The last token's logits. The mask and the rotary tables are those of one eager call."""
    layers, shared = model.model.layers, {}
    with layers[0].register_forward_pre_hook(
        lambda *call: shared.update(call[2]), with_kwargs=True
    ):
        model(tokens, use_cache=cache is not None, logits_to_keep=1, **{CACHE: cache})
    del shared[CACHE]
    caches: list[Any] = [None] * len(layers)
    if cache is not None:
        for each in cache.layers:
            each.cumulative_length.sub_(tokens.shape[1])
        caches = [OneLayersCache(each) for each in cache.layers]
    compiled = torch.compile(run_layer, fullgraph=True, dynamic=False, backend=backend)

    def call() -> Any:
        hidden = model.model.embed_tokens(tokens)
        for layer, own in zip(layers, caches, strict=True):
            hidden = compiled(layer, hidden, own, shared)
        return model.lm_head(model.model.norm(hidden[:, -1:]))

    return call


def compiled_decode(model: Any, prompt: Tensor, backend: str) -> Call:
    """The step after the prompt."""
    cache = transformers.StaticCache(model.config, max_cache_len=2 * prompt.shape[1])
    model(prompt, logits_to_keep=1, **{CACHE: cache})
    return by_layer(model, prompt[:, :1].clone(), cache, backend)


def compiled_prefill(model: Any, prompt: Tensor, backend: str) -> Call:
    return by_layer(model, prompt, None, backend)


def eager_prefill(model: Any, prompt: Tensor) -> Call:
    return lambda: model(prompt, logits_to_keep=1).logits


def eager_generate(model: Any, prompt: Tensor) -> Call:
    """A quarter as many tokens again. Only the first's logits compare, as the texts soon differ."""
    count = max(prompt.shape[1] // 4, 2)
    options = {"min_new_tokens": count, "max_new_tokens": count, "do_sample": False}
    options |= {"return_dict_in_generate": True, "output_logits": True, "pad_token_id": 0}
    mask = torch.ones_like(prompt)
    return lambda: model.generate(prompt, attention_mask=mask, **options).logits[0]


class Case(NamedTuple):
    prepare: Callable[..., Call]
    tokens: int
    is_compiled: bool
    schemes: list[str]


CASES = {
    "compiled_decode": Case(compiled_decode, 128, True, ["w4a16", "w8a8"]),
    "compiled_prefill": Case(compiled_prefill, 4096, True, ["w8a8", "fp8_rows", "fp8_blocks"]),
    "eager_generate": Case(eager_generate, 32, False, SCHEMES),
    "eager_prefill": Case(eager_prefill, 512, False, SCHEMES),
}


def race_by_the_clock(rivals: Mapping[str, Call], rounds: int, calls: int) -> dict[str, float]:
    """As timing.race, with no graphs."""
    wait: Callable[[], None] = (
        torch.cuda.synchronize if torch.cuda.is_initialized() else lambda: None
    )
    samples: dict[str, list[float]] = {name: [] for name in rivals}
    rng = random.Random(0)
    for _ in range(rounds):
        for name in rng.sample(list(rivals), len(rivals)):
            wait()
            start = time.perf_counter()
            for _ in range(calls):
                rivals[name]()
            wait()
            samples[name].append((time.perf_counter() - start) / calls * 1e6)
    return {name: statistics.median(times) for name, times in samples.items()}


def compare(
    ours: Call, bf16: Call, rounds: int, as_graphs: bool = False, calls: int = 1
) -> dict[str, float]:
    """Microseconds for each side, and the relative distance between their results."""
    got, wanted = ours().detach().float(), bf16().detach().float()
    error = float((got - wanted).norm() / wanted.norm())
    # Many layers of random weights can magnify any rounding, so no finite error is too large.
    if not math.isfinite(error):
        raise SystemExit("a result is not finite")
    rivals = {"ours": ours, "bf16": bf16}
    if as_graphs and got.is_cuda:
        # One set of inputs is cold enough: the weights are hundreds of times the size of L2.
        return race(rivals, [()], rounds) | {"error": error}
    return race_by_the_clock(rivals, rounds, calls) | {"error": error}


def time_models(options: argparse.Namespace) -> Iterator[tuple[str, dict[str, float]]]:
    config = transformers.LlamaConfig(**(TINY if options.tiny else LLAMA_3_8B))
    models: Any = transformers.AutoModelForCausalLM
    with torch.device(options.device):
        exact = models.from_config(config, dtype=torch.bfloat16).eval()
    cases = {name: case for name, case in CASES.items() if name in options.cases}

    def prepare(model: Any, case: Case) -> Call:
        tokens = max(case.tokens // 128, 2) if options.tiny else case.tokens
        seeded = torch.Generator().manual_seed(0)
        prompt = torch.randint(config.vocab_size, (1, tokens), generator=seeded)
        backend = [options.backend] if case.is_compiled else []
        return case.prepare(model, prompt.to(options.device), *backend)

    baselines = {name: prepare(exact, case) for name, case in cases.items()}
    for scheme in options.schemes:
        if chosen := {name: case for name, case in cases.items() if scheme in case.schemes}:
            model = quantize_(copy.deepcopy(exact), scheme=scheme)
            model.set_attn_implementation(options.attention)
            for name, case in chosen.items():
                calls = prepare(model, case), baselines[name]
                yield f"{name}/{scheme}", compare(*calls, options.rounds, case.is_compiled)


def time_switchback(options: argparse.Namespace) -> dict[str, float]:
    size = 64 if options.tiny else 4096
    exact = torch.nn.Linear(size, size, True, options.device, torch.bfloat16)
    ours = SwitchBackLinear(size, size, True, options.device, torch.bfloat16)
    ours.load_state_dict(exact.state_dict())
    x, grad = (torch.randn_like(exact.weight) for _ in range(2))
    x.requires_grad_()

    def step(layer: torch.nn.Linear) -> Tensor:
        return torch.autograd.grad(layer(x), (x, layer.weight, layer.bias), grad)[0]

    return compare(partial(step, ours), partial(step, exact), options.rounds, calls=10)


@torch.no_grad()
def time_layer(options: argparse.Namespace, scheme: str) -> dict[str, float]:
    """The model's smallest layer on one token, where the GPU always waits for the host."""
    sizes, calls = ((64, 32), 1) if options.tiny else ((4096, 1024), 500)
    exact = torch.nn.Linear(*sizes, False, options.device, torch.bfloat16)
    ours = QuantizedLinear.from_float(exact, scheme=scheme)
    x = torch.randn(1, 1, sizes[0], device=options.device, dtype=torch.bfloat16)
    return compare(partial(ours, x), partial(exact, x), options.rounds, calls=calls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    every_case = [*CASES, "switchback", "layer_call"]
    parser.add_argument("--cases", nargs="+", choices=every_case, default=every_case)
    parser.add_argument("--schemes", nargs="+", choices=SCHEMES, default=SCHEMES)
    parser.add_argument(
        "--attention", choices=["sdpa", "tilewright"], default="sdpa", help="the quantised model's"
    )
    parser.add_argument("--tiny", action="store_true", help="tiny sizes, to try the script")
    parser.add_argument("--backend", default="inductor", help="for torch.compile")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    options.device = "cuda" if torch.cuda.is_available() else "cpu"
    if options.device == "cpu" and not options.tiny:
        parser.error("there is no GPU, and only --tiny runs without one")
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    torch.manual_seed(0)
    card = torch.cuda.get_device_name() if options.device == "cuda" else "CPU"
    print(card)
    rows = {}

    def report(name: str, row: dict[str, float]) -> None:
        rows[name] = row
        times = f"{row['ours']:.1f} us, bf16 {row['bf16']:.1f} us: {row['bf16'] / row['ours']:.3f}x"
        print(f"{name} {times}, error {row['error']:.3f}", flush=True)
        if options.json:
            results = {
                "card": card,
                "tiny": options.tiny,
                "attention": options.attention,
                "cases": rows,
            }
            options.json.write_text(json.dumps(results, indent=1))

    if "switchback" in options.cases:
        report("switchback", time_switchback(options))
    for scheme in options.schemes if "layer_call" in options.cases else ():
        report(f"layer_call/{scheme}", time_layer(options, scheme))
    if CASES.keys() & options.cases:
        # The models share their code, and each is compiled anew for each case.
        with torch.no_grad(), torch._dynamo.config.patch(recompile_limit=64):
            for name, row in time_models(options):
                report(name, row)


if __name__ == "__main__":
    main()
