"""When the package compiles, and what it launches. These use the fake driver, and need no GPU."""

import os

import pytest
from locations import ROOT

LAUNCH = "copy(matrix(8, 64), matrix(8, 64)); assert len(log('entry')) == 1"


@pytest.fixture
def entries(tmp_path):
    """The cache's files, but for the parts of outlines. Each write makes a new inode."""
    return lambda: {
        path.name: path.stat().st_ino
        for path in (tmp_path / "cache").glob("*")
        if not path.match("*.*-*")
    }


def test_shapes_share_code_and_facts_do_not(on_fake_gpu, entries):
    on_fake_gpu("""
        for rows, columns in [(8, 64), (1, 128), (1000, 4), (33, 4096), (0, 8)]:
            copy(matrix(rows, columns), matrix(rows, columns))
        assert calls("cuModuleGetFunction") == 1 and len(log("entry")) == 4
        for rows, columns in [(8, 63), (9, 1001)]:
            copy(matrix(rows, columns), matrix(rows, columns))
        copy(OnGpu(np.zeros((64, 8), "f4").T), matrix(8, 64))
        assert calls("cuModuleGetFunction") == 3
    """)
    assert len(entries()) == 3


def test_sizes_choose_the_variants_and_the_entry(on_fake_gpu, entries):
    on_fake_gpu("""
        import pickle, pytest
        a, b, c = matrix(256, 64, "i1"), OnGpu(np.zeros((64, 64), "i1").T), matrix(256, 64, "i4")
        path, blocks = tilewright.KERNELS / "int_matmul.mlir", []
        for rows in (1, 16), (4096, 8192):
            kernel = tilewright.load(path, BN=64, variants=1, sizes={"M": rows}, tuning="")
            blocks.append(pickle.loads(pickle.dumps(kernel)).plan(a, b, c).blocks)
        assert blocks[0] == 256 // 16 and blocks[1] <= 256 // 128
        with pytest.raises(tilewright.ArgumentError, match="loaded for M from 4096 to 8192"):
            kernel.tune(a, b, c)
    """)
    assert len(entries()) == 2


def test_a_vector_of_any_length_compiles_nothing(on_fake_gpu, entries):
    on_fake_gpu(f"""
        add = tilewright.load({str(ROOT / "examples" / "add.mlir")!r}, T="f32")
        plans = [add.plan(*(OnGpu(np.zeros(n, "f4")) for _ in "xyz")) for n in (7, 8, 1, 64)]
        assert [plan.variant for plan in plans] == [1, 0, 1, 0]
    """)
    assert len(entries()) == 1


@pytest.mark.parametrize(
    ("name", "settings", "tensors"),
    [
        ("w8a8_linear", "T='f16'", "i1 m 64, i1 50257 64, f4 m, f4 50257, f2 50257, f2 m 50257"),
        ("quantize_rowwise", "T='f16', AS_SCALE=True", "f2 m 64, i1 m 64, f4 m"),
        ("int_scaled_matmul", "T='f16'", "i1 m 64, i1 64 64, f2 m, f2 m 64"),
        ("gemm_norm_act", "T='f16'", "f2 2 m 64, f2 2 64 64, f4 2 m, f2 2 m 64"),
    ],
)
def test_another_count_of_tokens_compiles_nothing(on_fake_gpu, entries, name, settings, tensors):
    on_fake_gpu(f"""
        kernel = tilewright.load(tilewright.KERNELS / "{name}.mlir", {settings}, variants=1)
        for m in 32, 1, 2, 3, 17:
            each = [words.split() for words in {tensors!r}.replace("m", str(m)).split(",")]
            kernel(*(OnGpu(np.zeros([*map(int, sizes)], dtype)) for dtype, *sizes in each))
        assert len(log("entry")) == 5
    """)
    assert len(entries()) == 1


def test_block_scales_in_padded_rows_compile_nothing(on_fake_gpu, entries):
    on_fake_gpu("""
        from ml_dtypes import bfloat16, float8_e4m3fn as fp8
        quantize, multiply = (tilewright.load(tilewright.KERNELS / f"fp8_{name}.mlir", variants=1)
                              for name in ["quantize_1x128", "block_scaled_matmul"])
        for m in 32, 1, 2, 17:
            q, scale = matrix(m, 512, fp8), OnGpu(np.zeros((4, 32), "f4")[:, :m])
            quantize(matrix(m, 512, bfloat16), q, scale)
            multiply(q, matrix(256, 512, fp8), scale, matrix(2, 4), matrix(m, 256, bfloat16))
        assert len(log("entry")) == 8
    """)
    assert len(entries()) == 2


def test_no_operator_or_layer_compiles_for_another_count_of_tokens(on_fake_gpu):
    script = "import token_counts; token_counts.main()"
    on_fake_gpu(script, TILEWRIGHT_PTXAS="", TILEWRIGHT_BACKGROUND_THREADS=4)


def test_a_second_process_compiles_nothing(on_fake_gpu, entries):
    on_fake_gpu(LAUNCH)
    first = entries()
    on_fake_gpu(LAUNCH)
    assert entries() == first and len(first) == 1


def test_another_source_or_setting_is_another_entry(on_fake_gpu, entries):
    on_fake_gpu("""
        changed = tilewright.load(COPY.replace("128", "64"))
        for kernel in copy, changed, tilewright.load(COPY, schedule={"warpgroups": 2}):
            kernel(matrix(8, 64), matrix(8, 64))
        assert [launch["threads"] for launch in log("entry")] == [128, 128, 256]
    """)
    assert len(entries()) == 3


def test_processes_can_fill_one_cache_together(on_fake_gpu, tmp_path):
    on_fake_gpu(LAUNCH, TILEWRIGHT_CACHE_DIR=tmp_path / "alone")
    on_fake_gpu(f"""
        import multiprocessing, warnings
        warnings.simplefilter("error")
        forked = multiprocessing.get_context("fork")
        together = forked.Barrier(16)
        def launch():
            together.wait()
            {LAUNCH}
        processes = [forked.Process(target=launch) for _ in range(16)]
        for step in forked.Process.start, forked.Process.join:
            list(map(step, processes))
        assert [process.exitcode for process in processes] == [0] * 16
    """)
    [alone], [shared] = ((tmp_path / name).iterdir() for name in ["alone", "cache"])
    assert (shared.name, shared.read_bytes()) == (alone.name, alone.read_bytes())


@pytest.mark.parametrize("pattern", ["cache/*", "cache"])
def test_the_cache_can_be_deleted_under_a_process(on_fake_gpu, entries, pattern):
    on_fake_gpu(f"""
        import subprocess
        {LAUNCH}
        subprocess.run("rm -r {pattern}", shell=True, check=True)
        for kernel in copy, tilewright.load(COPY.encode()):
            kernel(matrix(8, 64), matrix(8, 64))
        first, *later = ((each["entry"], each["blocks"], each["threads"]) for each in log("entry"))
        assert later == [first] * 2
    """)
    assert len(entries()) == 1


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:-1] + b"?"])
def test_a_damaged_entry_is_made_again(on_fake_gpu, tmp_path, damage):
    on_fake_gpu(LAUNCH)
    [entry] = (tmp_path / "cache").iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    on_fake_gpu(LAUNCH)
    assert entry.read_bytes() == whole


def test_a_cache_that_cannot_be_written_is_a_warning(on_fake_gpu, tmp_path):
    (tmp_path / "cache").write_text("mine")
    said = on_fake_gpu(f"""
        import warnings
        with warnings.catch_warnings(record=True) as caught:
            {LAUNCH}
        print(caught[0].category.__name__, caught[0].message)
    """)
    assert f"CompileWarning cannot write to the cache in {tmp_path / 'cache'}" in said
    assert (tmp_path / "cache").read_text() == "mine"


def test_the_cache_can_be_moved_or_switched_off(on_fake_gpu, tmp_path):
    on_fake_gpu(LAUNCH, TILEWRIGHT_CACHE_DIR="", XDG_CACHE_HOME=tmp_path)
    assert not os.listdir(tmp_path)
    on_fake_gpu(LAUNCH, TILEWRIGHT_CACHE_DIR="100% mine")
    assert len(os.listdir(tmp_path / "100% mine")) == 1


def test_threads_compile_once(on_fake_gpu):
    on_fake_gpu("""
        from concurrent.futures import ThreadPoolExecutor
        list(ThreadPoolExecutor(8).map(lambda i: copy(matrix(i, 8), matrix(i, 8)), range(1, 65)))
        assert calls("cuModuleGetFunction") == 1 and len(log("entry")) == 64
    """)


def test_compiling_leaves_signals_to_the_application(on_fake_gpu):
    on_fake_gpu(f"""
        def caught():
            return [line for line in open("/proc/self/status") if line.startswith("SigCgt")]
        before = caught()
        {LAUNCH}
        assert caught() == before
    """)


def test_a_launch_takes_its_device_stream_and_budget(on_fake_gpu):
    on_fake_gpu("""
        x, y = matrix(800, 128, ordinal=1), matrix(800, 128, ordinal=1)
        assert copy(x, y, stream=177, sm_budget=5) is y
        copy(x, y)
        seen = [(each["device"], each["stream"], each["blocks"]) for each in log("entry")]
        assert seen == [(1, 177, 5), (1, 0, 100)], seen
        assert x.streams == [177, 1]
    """)


def test_an_empty_product_launches_nothing_but_an_empty_sum_does(on_fake_gpu):
    on_fake_gpu("""
        gemm = tilewright.load(tilewright.KERNELS / "gemm.mlir", T="f16", variants=1)
        for m, n, k, launches in [(0, 64, 64, 0), (64, 0, 64, 0), (64, 64, 0, 1)]:
            b = OnGpu(np.zeros((n, k), "f2").T)
            gemm(matrix(m, k, "f2"), b, matrix(m, n, "f2"), 1.0, 2.0)
            assert len(log("entry")) == launches
    """)


def test_a_workspace_comes_and_goes_with_each_launch(on_fake_gpu):
    on_fake_gpu("""
        dynamic = tilewright.load(COPY, schedule={"dynamic": True})
        for _ in range(3):
            dynamic(matrix(8, 64), matrix(8, 64))
        assert [calls(f"cuMem{x}Async") for x in ("AllocFromPool", "setD8", "Free")] == [3, 3, 3]
        assert calls("cuMemPoolCreate") == 1 and len(log("entry")) == 3
    """)


def test_a_graph_keeps_a_workspace_for_each_launch_until_it_ends(on_fake_gpu):
    on_fake_gpu("""
        dynamic = tilewright.load(COPY, schedule={"dynamic": True})
        ctypes.c_void_p.in_dll(driver, "fake_capturing").value = 7
        def counts_after_a_launch():
            dynamic(matrix(8, 64), matrix(8, 64), stream=7)
            return [calls(f"cuMem{x}Async") for x in ("AllocFromPool", "setD8", "Free")]
        assert [counts_after_a_launch() for _ in range(2)] == [[1, 1, 0], [2, 2, 0]]
        driver.fake_drop_graph()
        assert counts_after_a_launch() == [3, 3, 2]
        assert calls("cuStreamSynchronize") == calls("cuStreamCreate") == 3
    """)


def test_each_driver_failure_is_an_exception_and_the_next_call_works(on_fake_gpu):
    """Each attempt is in a new process, which has not opened the device yet."""
    call = "tilewright.load(COPY, schedule={'dynamic': True})(matrix(8, 64), matrix(8, 64))"
    names = on_fake_gpu(f"{call}; print([each['call'] for each in log('call')])")
    on_fake_gpu(f"""
        import gc, multiprocessing, pytest
        from fake import Fake
        def attempt(number, name):
            driver = Fake()
            driver.state.fail_call = number
            with pytest.raises(tilewright.RunError, match=name + " failed.*out of memory"):
                {call}
            assert len(log("entry")) == (number > launching)
            driver.clear()
            driver.state.fail_call = 0
            {call}
            assert len(log("entry")) == 1 and driver.library.fake_context_depth() == 0
            gc.collect()
            # What stays is the code, the device's context for it and for us, and the pool.
            assert (driver.leaks(), driver.state.live_objects) == ((1, 2), 1)
        names = {names.strip()}
        launching = names.index("cuLaunchKernelEx") + 1
        for number, name in enumerate(names, 1):
            if "Free" not in name and "Pop" not in name:
                process = multiprocessing.get_context("fork").Process(
                    target=attempt, args=(number, name))
                process.start(), process.join()
                assert process.exitcode == 0, (number, name)
    """)
    assert "cuMemPoolCreate" in names and "cuLaunchKernelEx" in names


def test_a_module_is_loaded_as_it_is(on_fake_gpu, entries):
    on_fake_gpu("""
        open("copy.twm", "wb").write(copy.compile())
        tilewright.load("copy.twm")(matrix(8, 63), matrix(8, 63))
        assert len(log("entry")) == 1
    """)
    assert not entries()


@pytest.mark.parametrize(
    ("call", "environment", "said"),
    [
        ("matrix(8, 8), matrix(8, 8, ordinal=1)", {}, "ArgumentError y is on cuda:1, but x is on"),
        ("matrix(8, 8), np.zeros((8, 8), 'f4')", {}, "ArgumentError y is on the host, but x is on"),
        ("matrix(8, 8), matrix(8, 9)", {}, "ArgumentError y has 9 columns, but N is 8 from x"),
        ("matrix(8, 8), OnGpu(np.zeros(8, 'f4'))", {}, "ArgumentError y has rank 1"),
        ("matrix(8, 8, 'f2'), matrix(8, 8)", {}, "ArgumentError x has elements of f16"),
        ("matrix(8, 8)", {}, "ArgumentError y has to be passed"),
        ("matrix(8, 8), matrix(8, 8)", {"FAKE_CAPABILITY": 75}, "RunError Fake GPU has compute"),
        ("matrix(8, 8), matrix(8, 8)", {"FAKE_DEVICE_COUNT": 0}, "RunError the CUDA driver lib"),
    ],
)
def test_a_bad_call_compiles_nothing(on_fake_gpu, entries, call, environment, said):
    script = f"""
        try:
            copy({call})
        except tilewright.Error as error:
            print(type(error).__name__, error)
    """
    assert on_fake_gpu(script, **environment).startswith(said)
    assert not entries()


def test_the_cache_tells_the_kernels_of_a_file_apart(on_fake_gpu, tmp_path):
    """By the hash, since an entry's name holds only the start of the kernel's."""
    said = on_fake_gpu("""
        text = COPY + COPY[COPY.index("tile.kernel") :].replace("@copy", "@other")
        for name in ["copy", "other"]:
            tilewright.load(text, name)(matrix(8, 128), matrix(8, 128))
        print([launch["entry"] for launch in log("entry")])""")
    assert "['tw_copy', 'tw_other']" in said
    assert len({entry.name.split("-")[1] for entry in (tmp_path / "cache").iterdir()}) == 2
