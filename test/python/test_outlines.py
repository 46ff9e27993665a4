"""A call compiles the variant that it takes, and the others follow. These use the fake driver."""

import textwrap

import pytest

START = """
import glob, os, pytest, signal, time, warnings
signal.alarm(60)
warnings.simplefilter("error")
PATH = tilewright.KERNELS / "gemm.mlir"
gemm = tilewright.load(PATH, T="f16", variants=6)

def arguments(m, n=4096, k=4096):
    return matrix(m, k, "f2"), OnGpu(np.zeros((n, k), "f2").T), matrix(m, n, "f2"), 1.0, 0.0

def parts():
    return {int(name.split(".")[1].split("-")[0]) for name in glob.glob("cache/gemm.*-*.twm")}

def wait_for(pattern):
    while not glob.glob(pattern):
        time.sleep(0.01)
"""
#: While the file `hold` exists, the first to start stays until that is removed.
PTXAS = """#!/bin/sh
if [ -e hold ] && mkdir held 2>/dev/null; then
  touch held/$$
  while [ -e hold ]; do sleep 0.01; done
fi
[ -e complain ] && echo "128 bytes stack frame, 64 bytes spill stores"
[ -e refuse ] && echo "not today" && exit 255
echo >> assembled
echo "not a cubin" > "$6"
"""


@pytest.fixture
def run(on_fake_gpu, tmp_path):
    ptxas = tmp_path / "ptxas"
    ptxas.write_text(PTXAS)
    ptxas.chmod(0o755)
    (tmp_path / "temporary").mkdir()

    def run(script, threads=0, **environment):
        settings = {"TILEWRIGHT_PTXAS": ptxas, "TMPDIR": tmp_path / "temporary"}
        settings["TILEWRIGHT_BACKGROUND_THREADS"] = threads
        return on_fake_gpu(START + textwrap.dedent(script), **settings | environment)

    return run


@pytest.mark.parametrize("newest", [0, 80])
def test_a_call_compiles_only_what_the_whole_module_would_launch(run, newest):
    """In any order, and with a cold cache or a warm one. Stream 99 is a green context's."""
    script = """
        open("whole.twm", "wb").write(gemm.compile())
        whole, taken, before = tilewright.load("whole.twm"), set(), parts()
        sizes = [(4096,), (1,), (300,), (8, 256, 16384), (64, 1024)]
        cases = [(each, how) for each in sizes for how in ({}, {"sm_budget": 3}, {"stream": 99})]
        for each, how in cases[::ORDER]:
            args = arguments(*each)
            gemm(*args, **how), whole(*args, **how)
            own, expected = log("entry")[-2:]
            plan = gemm.plan(*args, **how)
            assert own == expected and plan == whole.plan(*args, **how)
            taken.add(plan.variant)
            assert parts() == before | taken
        assert len(taken) > 2
        print(sorted(taken))
    """
    said = {run(script.replace("ORDER", x), FAKE_NEWEST_PTX=newest) for x in ("1", "-1")}
    assert len(said) == 1


def test_a_variant_that_cannot_apply_is_not_compiled(run):
    run("""
        plan = gemm.plan(*arguments(8, 256, 16384), sm_budget=1)
        assert parts() == {plan.variant} and plan.blocks == 1
    """)


def test_the_rest_is_compiled_meanwhile_and_then_no_call_compiles(run):
    script = """
        gemm(*arguments(1))
        tilewright.finish_compiling()
        assert parts() >= set(range(6)) or not os.environ["TILEWRIGHT_CACHE_DIR"]
        open("refuse", "w").close()
        assert len({gemm.plan(*arguments(m)).variant for m in (1, 300, 4096)}) == 3
        os.remove("refuse")
    """
    run(script, threads=2)
    run(script, threads=2, TILEWRIGHT_CACHE_DIR="")


def test_a_second_process_plans_and_assembles_nothing(run, tmp_path):
    run("gemm(*arguments(1)); tilewright.finish_compiling()", threads=2)
    before = (tmp_path / "assembled").read_text()
    run("gemm(*arguments(4096)); tilewright.finish_compiling()", threads=2)
    assert (tmp_path / "assembled").read_text() == before


#: Leaves the background waiting for ptxas, on variant 0.
HELD = """
gemm(*arguments(1))
assert 0 not in parts()
wait_for("held/*")
"""


@pytest.fixture
def held(run, tmp_path):
    def held(script):
        run("gemm(*arguments(1))")
        (tmp_path / "hold").touch()
        return run(HELD + textwrap.dedent(script), threads=1)

    return held


def test_a_call_waits_for_no_other_variant_even_in_a_capture(held):
    held("""
        ctypes.c_void_p.in_dll(driver, "fake_capturing").value = 7
        before = parts()
        gemm(*arguments(4096), stream=7)
        assert len(parts() - before) == 1 and 0 not in parts()
        assert calls("cuCtxSynchronize") == calls("cuStreamSynchronize") == 0
        os.remove("hold")
    """)


def test_the_exit_waits_only_for_the_variant_in_hand(held, tmp_path):
    held("os.system('(sleep 0.5; rm hold) &')")
    assert len(list((tmp_path / "cache").iterdir())) == 3
    assert not list((tmp_path / "temporary").iterdir())


def test_a_child_goes_on_from_where_the_fork_left_it(held):
    held("""
        os.system("(sleep 0.2; rm hold) &")
        warnings.simplefilter("ignore", DeprecationWarning)
        if not (child := os.fork()):
            signal.alarm(60)
            gemm(*arguments(300))
            tilewright.finish_compiling()
            os._exit(not parts() >= set(range(6)))
        tilewright._native.stop_compiling()
        assert len(parts()) < 6
        assert os.waitpid(child, 0)[1] == 0
    """)


def test_ctrl_c_ends_the_wait_and_spoils_no_variant(held):
    """A terminal sends it to ptxas too."""
    held("""
        import threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            tilewright.finish_compiling()
        os.kill(int(os.listdir("held")[0]), signal.SIGTERM)
        tilewright.finish_compiling()
        assert 0 not in parts()
        for m in range(256, 8192, 256):
            gemm(*arguments(m))
        assert 0 in parts()
    """)


def test_ptxas_speaks_to_the_call_that_takes_the_variant(run):
    run("""
        gemm(*arguments(1))
        open("refuse", "w").close()
        with pytest.raises(tilewright.CompileError, match="not today"):
            gemm(*arguments(300))
        os.rename("refuse", "complain")
        with pytest.warns(tilewright.CompileWarning, match="will be slow") as caught:
            plan = gemm.plan(*arguments(300))
        assert f"variant {plan.variant} will" in str(caught[0].message)
        gemm(*arguments(300))
        assert len(log("entry")) == 2
    """)


def test_a_damaged_part_is_made_again_and_another_is_refused(run, tmp_path):
    run("gemm(*arguments(1)), gemm(*arguments(300))")
    first, second = (tmp_path / "cache").glob("gemm.*")
    whole = first.read_bytes()
    first.write_bytes(whole[:-1])
    run("gemm(*arguments(1)), gemm(*arguments(300))")
    assert first.read_bytes() == whole
    second.write_bytes(whole)
    run("""
        with pytest.raises(tilewright.RunError, match="is not what was planned"):
            gemm(*arguments(1)), gemm(*arguments(300))
    """)


def test_an_outline_is_no_module_to_launch(run):
    run("""
        gemm(*arguments(1))
        with pytest.raises(tilewright.RunError, match="has no code: this module is an outline"):
            tilewright.load(*glob.glob("cache/gemm-*"))(*arguments(1))
    """)


def test_threads_share_each_variant(run):
    script = """
        from concurrent.futures import ThreadPoolExecutor
        rows = [1, 300, 4096] * 8
        list(ThreadPoolExecutor(8).map(lambda m: gemm(*arguments(m)), rows))
        tilewright.finish_compiling()
        assert len(log("entry")) == len(rows)
        stand_ins = len(open("assembled").readlines()) - len(parts())
        assert stand_ins in (1, 2)
        assert calls("cuModuleGetFunction") - calls("cuModuleUnload") == stand_ins + 3
    """
    run(script, threads=2)


def test_each_driver_failure_over_a_part_is_an_exception_and_leaks_nothing(run):
    run("""
        from fake import Fake
        fake, args = Fake(), arguments(300)
        twin = tilewright.load(PATH.read_bytes(), T="f16", variants=6)
        gemm(*arguments(1)), twin(*arguments(1))
        fake.clear()
        twin(*args)
        names, modules = [each["call"] for each in log("call")], fake.leaks()[0]
        first = names.index("cuModuleLoadDataEx")
        for number, name in enumerate(names[first : names.index("cuCtxPopCurrent_v2", first)]):
            fake.clear()
            fake.state.fail_call = first + number + 1
            with pytest.raises(tilewright.RunError, match=name + " failed.*out of memory"):
                gemm(*args)
            assert fake.leaks()[0] == modules and not log("entry")
        fake.state.fail_call = 0
        gemm(*args)
        assert number >= 3 and fake.leaks()[0] == modules + 1
    """)


@pytest.mark.parametrize("count", ["-1", "many"])
def test_a_bad_count_of_threads_is_refused(python, count):
    script = """
        import pytest, tilewright
        with pytest.raises(tilewright.ArgumentError, match="THREADS must be a whole number"):
            tilewright.load(tilewright.KERNELS / "gemm.mlir")
    """
    python(script, TILEWRIGHT_BACKGROUND_THREADS=count)


@pytest.mark.gpu
def test_a_graph_captures_variants_that_are_new_with_the_whole_modules_results(python, tmp_path):
    script = """
        import tilewright, torch
        gemm = tilewright.load(tilewright.KERNELS / "gemm.mlir", variants=6)
        whole, taken = tilewright.load(gemm.compile()), set()
        a, w = torch.randn(2, 4096, 4096, device="cuda", dtype=torch.bfloat16)
        gemm(a, w.T, torch.zeros_like(a), 1.0, 0.0)
        for m in 1, 64, 300:
            own, expected = torch.zeros(2, m, 4096, device="cuda", dtype=torch.bfloat16)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                gemm(a[:m], w.T, own, 1.0, 0.0)
            graph.replay()
            whole(a[:m], w.T, expected, 1.0, 0.0)
            taken.add(gemm.plan(a[:m], w.T, own, 1.0, 0.0).variant)
            assert own.any() and torch.equal(own, expected), m
        assert len(taken) > 1
    """
    python(script, TILEWRIGHT_CACHE_DIR="", TILEWRIGHT_BACKGROUND_THREADS=0)
