"""Quantised layers under PyTorch's parallel styles, in two processes that this one starts."""

import sys

import pytest
import torch
import torch.distributed as dist
from tilewright import ArgumentError
from tilewright.nn import W4A16, W8A8, W8A16, Fp8Blocks, Fp8Rows, quantize_
from torch import nn
from torch.distributed.tensor import DTensor, init_device_mesh
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.testing import assert_close


def mlp(seed, bias=True, width=256):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(64, width, bias), nn.Tanh(), nn.Linear(width, 24, bias))


def split(model, mesh):
    return parallelize_module(model, mesh, {"0": ColwiseParallel(), "2": RowwiseParallel()})


def step(model):
    x = torch.randn(2, 3, 64, generator=torch.Generator().manual_seed(0)).requires_grad_()
    y = model(x)
    return y, *torch.autograd.grad(y, x, torch.ones_like(y))


def plain(state):
    wide = {key: tensor.double() for key, tensor in state.items()}
    return {k: v.full_tensor() if isinstance(v, DTensor) else v for k, v in wide.items()}


def check(scheme, mesh, bias):
    whole = quantize_(mlp(0, bias), scheme=scheme)
    # A style sends the first process's weights to the others.
    first = split(quantize_(mlp(dist.get_rank(), bias), scheme=scheme), mesh)
    second = quantize_(split(mlp(dist.get_rank(), bias), mesh), scheme=scheme)
    restored = split(quantize_(mlp(2, bias), scheme=scheme), mesh)
    restored.load_state_dict(first.state_dict())
    # Each process scales its own part of a token, so only blocks are rounded as they were.
    share = {W8A8(): 0.01, Fp8Rows(): 0.05}.get(scheme, 1e-6)
    for model in first, second, restored:
        for got, wanted in zip(step(model), step(whole), strict=True):
            assert (got - wanted).norm() < share * wanted.norm(), scheme
        for i in 0, 2:
            assert model[i].weight_quantized.nbytes * 2 == whole[i].weight_quantized.nbytes
            assert model[i].weight.shape == whole[i].weight.shape
        assert_close(plain(model.state_dict()), plain(whole.state_dict()), rtol=0, atol=0)


def check_refusals(mesh):
    floats = split(mlp(0, width=192), mesh)
    with pytest.raises(ArgumentError, match=r"2 has 192 in_features, .* a multiple of 128"):
        quantize_(floats, scheme="w4a16")
    assert type(floats[0]) is nn.Linear
    with pytest.raises(ArgumentError, match="has 192 in_features"):
        split(quantize_(mlp(0, width=192), scheme="w4a16"), mesh)
    with pytest.raises(ArgumentError, match="split cannot be changed in place"):
        quantize_(floats)[2].weight.to_local().mul_(2)


def work(rank, store):
    dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    mesh = init_device_mesh("cpu", (2,))
    for i, scheme in enumerate([W8A8(), W8A16(), W4A16(32, zeros=True), Fp8Rows(), Fp8Blocks()]):
        check(scheme, mesh, bias=i % 2 == 0)
    check_refusals(mesh)
    dist.destroy_process_group()


if __name__ == "__main__":
    # Forking saves importing PyTorch twice more.
    torch.multiprocessing.start_processes(work, (sys.argv[1],), nprocs=2, start_method="fork")
