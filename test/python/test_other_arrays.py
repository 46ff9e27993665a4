"""Arrays that are not simply their memory: JAX's, subclasses, and lazy views."""

import os

import numpy as np
import pytest
import tilewright
from locations import ROOT
from tilewright import ArgumentError

add = tilewright.load(ROOT / "examples" / "add.mlir", T="f32")


@pytest.fixture
def on_jax(python, device):
    """In a process of its own, since JAX's threads make a later fork unsafe."""
    start = f"""
        import jax, jax.numpy as jnp, numpy as np, pytest, tilewright
        add = tilewright.load({str(ROOT / "examples" / "add.mlir")!r}, T="f32")
        assert jnp.zeros(1).device.platform == {"gpu" if device == "cuda" else "cpu"!r}
    """
    settings = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "JAX_PLATFORMS": device}
    return lambda script: python(
        start + script, **settings, SIZE=1 << (24 if device == "cuda" else 8)
    )


def test_jax_arrays_are_never_written_and_results_are_new(on_jax):
    on_jax("""
        import os
        x = jnp.ones(int(os.environ["SIZE"]))
        for call in lambda: add(x, x, x), lambda: add(x, x, jnp.zeros_like(x)):
            with pytest.raises(tilewright.ArgumentError, match="^z is a JAX array"):
                call()
        with pytest.raises(tilewright.ArgumentError, match="^x has no memory"):
            jax.jit(lambda x: add(x, x))(x)
        results = [add(x * i, x) for i in range(8)]
        for i, z in enumerate(results):
            assert isinstance(z, jax.Array) and (z == i + 1).all()
            assert (np.asarray(z) == i + 1).all()
        assert (x == 1).all() and not jnp.zeros_like(x).any()
        assert (jax.jit(lambda y: y + add(x, x))(x) == 3).all()

        a = jnp.arange(6, dtype="bfloat16").reshape(2, 3)
        turn = tilewright.KERNELS / "quantize_transpose.mlir"
        q, top = tilewright.load(turn, T="bf16", layout={"q": "column_major"})(a)
        assert q.tolist() == [[0, 127], [32, 127], [51, 127]] and top.tolist() == [3, 4, 5]
    """)


@pytest.fixture
def mesh(torch, device, tmp_path):
    from torch.distributed.device_mesh import init_device_mesh

    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    yield init_device_mesh(device, (1,))
    torch.distributed.destroy_process_group()


def test_a_subclass_with_no_memory_of_its_own_is_refused(torch, randn, mesh):
    from torch.distributed.tensor import DTensor

    plain = randn(512)
    add(plain, plain)
    x = DTensor.from_local(plain, mesh)[256:]
    for args in (x, plain[256:]), (torch.nn.Parameter(x), plain[256:]):
        with pytest.raises(ArgumentError, match=r"^x .*is a DTensor.*to_local\(\)"):
            add(*args)
    assert torch.equal(add(x.to_local(), plain[:256]), plain[256:] + plain[:256])
    with torch._subclasses.FakeTensorMode(), pytest.raises(ArgumentError, match="torch_op"):
        add(torch.ones(8)[4:], torch.ones(4))


def test_a_subclass_with_plain_memory_is_taken(torch, randn):
    class Tagged(torch.Tensor):
        pass

    x = randn(8)
    assert torch.equal(add(x.as_subclass(Tagged), x), 2 * x)


@pytest.mark.parametrize("device", ["cpu"])
@pytest.mark.parametrize("first", ["numpy", "torch"])
def test_a_lazy_view_is_refused_wherever_it_stands(torch, randn, first):
    x = randn(8)
    conjugated, lead = torch.complex(x, x).conj(), x.numpy() if first == "numpy" else x
    for lazy in conjugated.imag, conjugated:
        with pytest.raises(ArgumentError, match=r"^y .*(resolve_neg|complex)"):
            add(lead, lazy)
    with pytest.raises(ArgumentError, match=r"^y "):
        add(lead, torch._efficientzerotensor(8))
    assert not add(lead, conjugated.imag.resolve_neg()).any()


def test_a_masked_array_is_refused():
    x = np.ones(4, "f4")
    with pytest.raises(ArgumentError, match=r"^y .*filled\(\)"):
        add(x, np.ma.array(x, mask=[0, 1, 0, 0]))
