"""Launches kernels inside the test process, which saves starting CUDA for each case."""

import time
from functools import partial

import command
import numpy as np
import tilewright
from device_view import DeviceView
from layouts import Placement

LAUNCH_LIMIT_SECONDS = 10


class DeviceLostError(Exception):
    """A kernel hung or faulted, so this process can launch nothing more."""


class Gpu:
    def __init__(self, module_cache):
        import torch

        self.torch = torch
        self._module_cache = module_cache
        self._loaded = {}

    def load(self, kernel, defines):
        """Returns the loaded kernel and its manifest."""
        path = command.compile_once(kernel, defines, self._module_cache)
        if path not in self._loaded:
            loaded = tilewright.load(path)
            self._loaded[path] = loaded, loaded._manifest
        return self._loaded[path]

    def wait(self, stream=None, seconds=None):
        """Call before anything that synchronises, since that would wait for ever on a hang."""
        seconds = seconds or LAUNCH_LIMIT_SECONDS
        deadline = time.monotonic() + seconds
        try:
            event = self.torch.cuda.Event()
            event.record(stream or self.torch.cuda.current_stream())
            while not event.query():
                if time.monotonic() > deadline:
                    raise DeviceLostError(f"the kernel still runs after {seconds} s")
                time.sleep(0.0002)
        except RuntimeError as error:
            raise DeviceLostError(f"the kernel faulted: {error}") from error

    def call(self, kernel, defines, *arguments):
        """Launches once on PyTorch tensors, and waits."""
        self.load(kernel, defines)[0](*arguments)
        self.wait()

    def run(self, kernel, defines, inputs, outputs, layouts, sms, runs):
        """Returns the tensors written. `outputs` has an example of each `out` argument."""
        loaded, manifest = self.load(kernel, defines)
        arguments, placed = [], []
        for declared in manifest["arguments"]:
            name = declared["name"]
            if "shape" not in declared:
                arguments.append(inputs[name])
                continue
            like = inputs[name] if name in inputs else outputs[name]
            written = declared["written"]
            place = Placement(
                like.shape, like.dtype, layouts[name], declared["column_major"], written
            )
            if name in inputs:
                place.view(place.buffer)[...] = inputs[name]
            memory = self.torch.from_numpy(place.buffer).cuda()
            base = memory.data_ptr() + place.start
            arguments.append(DeviceView(place.view(place.buffer), base))
            placed.append((name, written, place, memory))

        plan = loaded.plan(*arguments, sm_budget=sms or None)
        # pytest shows this when the case fails.
        print(f"variant {plan.variant} on {plan.blocks} blocks")
        assert not sms or plan.blocks <= sms
        launch = partial(loaded, *arguments, sm_budget=sms or None)
        copies = self._repeat(launch, runs, [p[3] for p in placed if p[1]])

        results = {}
        for name, written, place, memory in placed:
            if not written:
                assert np.array_equal(memory.cpu().numpy(), place.buffer), f"{name} was changed"
                continue
            each_run = copies.pop(0)
            results[name] = place.extract(name, each_run[0])
            differing = np.flatnonzero((each_run != each_run[0]).any(axis=1)).tolist()
            assert not differing, f"{name} differs from its first value in runs {differing}"
        return results

    def _repeat(self, launch, runs, written):
        """Returns each written buffer's bytes after each run, all from the same first state."""
        first = [memory.clone() for memory in written]
        copies = [memory.new_empty((runs, memory.numel())) for memory in written]
        for run in range(runs):
            launch()
            # PyTorch may synchronise when it first copies, so the first run is timed by itself.
            if run == 0:
                self.wait()
            for memory, start, copy in zip(written, first, copies, strict=True):
                copy[run].copy_(memory)
                memory.copy_(start)
        self.wait()
        return [copy.cpu().numpy() for copy in copies]
