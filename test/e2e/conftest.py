"""The fixtures of the end-to-end tests. Most cases need only `check` and `rng`."""

import collections
import os
import sys
import tempfile
import zlib
from pathlib import Path

import command
import numpy as np
import pytest
from gpu import DeviceLostError, Gpu
from layouts import LAYOUTS, filler
from small_kernels import program, without_descriptors
from tiles import SOURCES, program_on
from values import Expected, equal


def pytest_configure(config):
    config.addinivalue_line("markers", "sanitizer: runs a kernel under compute-sanitizer")
    config.addinivalue_line("markers", "long: starts first, so that other workers run beside it")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.get_closest_marker("long"))


@pytest.fixture
def rng(request):
    return np.random.default_rng(zlib.crc32(request.node.originalname.encode()))


@pytest.fixture(scope="session")
def module_cache(shared_folder):
    """A folder for compiled modules."""
    cache = shared_folder / "modules"
    cache.mkdir(exist_ok=True)
    return cache


@pytest.fixture(scope="session")
def gpu(module_cache):
    return Gpu(module_cache)


@pytest.fixture
def torch(gpu):
    gpu.torch.manual_seed(0)
    yield gpu.torch
    gpu.torch.cuda.empty_cache()


@pytest.fixture
def check(device, request, tmp_path):
    """Runs a kernel on each device, and compares every tensor that it writes.

        check(path, {"a": a, "b": b}, {"c": a + b}, {"T": "f16"}, layouts={"a": "swapped"})

    An expected value is an array, to be matched exactly, or an `Expected`. One with no input of
    its name is an `out` argument. `layouts` gives a `Layout` or its name, for one tensor or for
    "*"; the default is "aligned". `sms` is the SM budget, and `runs` launches
    must all agree. The CPU runs once, and of a layout it takes only `swapped`, as column-major.
    """

    def check(kernel, inputs, expected, defines=None, *, layouts=None, sms=0, runs=1):
        defines = defines or {}
        expected = {k: v if isinstance(v, Expected) else equal(v) for k, v in expected.items()}
        given = {name: LAYOUTS.get(layout, layout) for name, layout in (layouts or {}).items()}
        assert given.keys() <= {"*", *inputs, *expected}
        layouts = collections.defaultdict(lambda: given.get("*", LAYOUTS["aligned"]), given)
        if device == "cuda":
            outputs = {name: value.low for name, value in expected.items()}
            gpu = request.getfixturevalue("gpu")
            results = gpu.run(kernel, defines, inputs, outputs, layouts, sms, runs)
        else:
            swapped = [k for k, v in inputs.items() if np.ndim(v) > 1 and layouts[k].swapped]
            flags = ["--device", "cpu", *command.define_flags(defines)]
            with tempfile.TemporaryDirectory(dir=tmp_path) as folder:
                results = command.run(kernel, inputs, Path(folder), *flags, transposed=swapped)
        assert results.keys() == expected.keys()
        faults = []
        for name, value in expected.items():
            start = filler(value.low.dtype, written=True) if device == "cuda" else 0
            faults.append(value.starting_from(start).fault(name, results[name]))
        if any(faults):
            pytest.fail("\n".join(filter(None, faults)))

    return check


@pytest.fixture
def check_expansion(check, device, tmp_path):
    """`check`, for ops that the compiler expands. With no GPU to run what they become, the
    interpreter runs that too, and the checker runs the `cta` code if `in_checker`.
    """

    def check_expansion(kernel, inputs, expected, defines=None, *, in_checker=True):
        check(kernel, inputs, expected, defines)
        if device == "cuda":
            return
        check(command.expand(kernel, tmp_path), inputs, expected)
        if in_checker:
            words = [command.save_argument(tmp_path, *item) for item in inputs.items()]
            flags = command.define_flags(defines or {})
            command.tilewright("check", kernel, *flags, *words, "--runs", 1)

    return check_expansion


@pytest.fixture
def kernel_file(tmp_path):
    """Writes a kernel with the given type aliases."""

    def kernel_file(text, **types):
        path = tmp_path / "kernel.mlir"
        path.write_text("".join(f"!{name} = {value}\n" for name, value in types.items()) + text)
        return path

    return kernel_file


@pytest.fixture
def kernel(kernel_file, module_cache):
    """The same, for a kernel that has to compile, even with no GPU."""

    def kernel(text, **types):
        path = kernel_file(text, **types)
        command.compile_once(path, {}, module_cache)
        return path

    return kernel


@pytest.fixture(params=["descriptors", "plain"])
def each_way(request, tmp_path):
    """Finds a kernel as `program` does: once as it is written, and once with no descriptors."""
    if request.param == "descriptors":
        return program
    return lambda name: without_descriptors(program(name), tmp_path)


@pytest.fixture(params=SOURCES)
def source(request):
    return SOURCES[request.param]


@pytest.fixture
def check_tiles(check, source, tmp_path):
    """Checks a few ops on each tile of x, as `program_on` describes, in both variants."""

    def check_tiles(x, body, results):
        case = program_on(source, tmp_path, x, body, results)
        # Each block takes several tiles, and so reuses its scratch memory.
        check(*case, sms=2, runs=5)
        check(*case, layouts={"*": "swapped_odd"})

    return check_tiles


def pytest_exception_interact(call, report):
    """Ends a process that lost its GPU. Under pytest-xdist a new worker takes the other cases."""
    if call.excinfo and call.excinfo.errisinstance(DeviceLostError):
        print(f"\nFAILED {report.nodeid}: {call.excinfo.value}", file=sys.stderr, flush=True)
        # An orderly exit would wait for the kernel.
        os._exit(1)
