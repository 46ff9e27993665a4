"""Ctrl-C, callbacks, threads and forks, while a kernel is at work."""

import pytest

ENDLESS = {
    "loop": """
        %c1 = arith.constant 1 : index
        scf.for %i = %c0 to %K step %c1 {}""",
    "while": """
        %true = arith.constant true
        scf.while : () -> () { scf.condition(%true) } do { scf.yield }""",
    "grid": "tile.grid (%k) to (%K) step (1) {}",
    "matmul": "%p = tile.matmul %x[%c0, *], %x[%c0, *] step 16 : tensor<8x8xf32>",
}
START = """
import numpy as np, pytest, signal, threading, tilewright, time
signal.alarm(60)
endless = tilewright.load('''tile.kernel @endless(%x: f16[1, K]) {{
  %c0 = arith.constant 0 : index
  {}
}}''')
long = np.broadcast_to(np.float16(1), (1, 1 << 50))
"""


@pytest.mark.parametrize("body", ENDLESS)
def test_ctrl_c_stops_the_interpreter(python, body):
    python(f"""{START.format(ENDLESS[body])}
# A shell starts a background job with this signal ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
for _ in range(2):
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        endless(long)
""")


def test_one_threads_run_holds_up_neither_another_nor_a_fork_nor_the_exit(python):
    python(f"""{START.format(ENDLESS["loop"])}
import os
threading.Thread(target=endless, args=[long], daemon=True).start()
time.sleep(0.2)
endless(long[:, :5])
if not os.fork():
    signal.alarm(60)
    endless(long[:, :5])
    os._exit(0)
assert os.wait()[1] == 0
""")


def test_a_callback_may_use_the_kernel_that_is_being_tuned(on_fake_gpu):
    on_fake_gpu("""
        import signal
        signal.alarm(120)
        x, y, host = matrix(8, 64), matrix(8, 64), np.ones((2, 3), "f4")
        def use(*_):
            assert copy(x, y) is y and (copy(host) == 1).all() and copy.explain()
            return True
        assert copy.tune(x, y, filter=use, progress=use, repeats=1, warmup=0)
    """)


def test_a_fork_while_another_thread_compiles(on_fake_gpu):
    on_fake_gpu(
        """
        import os, signal, threading, time
        gemm = tilewright.load(tilewright.KERNELS / "gemm.mlir", T="f16", variants=2)
        def launch():
            gemm(matrix(64, 64, "f2"), matrix(64, 64, "f2"), matrix(64, 64, "f2"), 1.0, 0.0)
        compiling = threading.Thread(target=launch)
        compiling.start()
        time.sleep(0.05)
        assert compiling.is_alive()
        if not (child := os.fork()):
            signal.alarm(120)
            # The fake driver has a lock of its own, so the child keeps away from it.
            os._exit(not gemm.compile())
        assert os.waitpid(child, 0)[1] == 0
        """
    )
