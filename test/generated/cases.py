"""From a seed to a case: a kernel, its schedule and target, its arguments and their layouts."""

import math
import zlib
from dataclasses import dataclass

import numpy as np
from layouts import LAYOUTS
from listing import ANY, EXACT, Axis, Printer, fit
from overlap import Overlap
from regions import MOST_WORK
from values import DTYPES, rounded

TARGETS = {"sm_90a": 72, "sm_80": 10, "sm_89": 9, "sm_86": 3, "sm_100": 3, "sm_120": 3}
DOT_SHAPES = {(64, 8): 2, (64, 16): 5, (64, 24): 2, (64, 32): 8, (64, 64): 8, (64, 96): 1}
DOT_SHAPES |= {(64, 128): 2, (128, 16): 3, (128, 32): 5, (128, 40): 1, (128, 64): 4, (128, 128): 2}
DOT_SHAPES |= {
    (128, 256): 0.4,
    (256, 128): 0.4,
    (192, 32): 1,
    (256, 16): 1,
    (256, 64): 0.5,
    (64, 200): 0.3,
}
DOT_SHAPES |= {(8, 64): 1, (16, 64): 1, (16, 128): 1, (32, 128): 1, (24, 64): 0.5}
DOT_SHAPES |= {(16, 16): 2, (32, 32): 2, (64, 1): 1, (1, 64): 1, (5, 3): 1, (20, 100): 1}
DOT_SHAPES |= {(96, 96): 1, (100, 12): 1, (64, 256): 1}
SIZES = {1: 1, 2: 1, 3: 1, 4: 2, 5: 0.5, 8: 4, 12: 1, 16: 6, 24: 1, 32: 6, 33: 0.5, 48: 1, 64: 6}
SIZES |= {96: 1, 100: 0.5, 128: 4, 256: 2}


@dataclass
class Argument:
    name: str
    #: A number, or an array with what the tensor holds before the launch.
    value: object
    element: str
    is_written: bool = False
    column_major: bool = False
    layout: str = ""
    ulps: int = 0
    #: The name of an earlier argument, if this one is the same view.
    same_as: str | None = None
    #: The first axis has stride 0.
    repeats: bool = False


@dataclass
class Case:
    text: str
    arguments: list
    target: str
    sms: int
    #: What `without` could take next.
    edits: list

    def describe(self):
        lines = [f"target {self.target}" + f", at most {self.sms} SMs" * bool(self.sms)]
        for each in self.arguments:
            is_tensor = isinstance(each.value, np.ndarray)
            what = f"{list(each.value.shape)}, {each.layout}" if is_tensor else each.value
            more = ", stride 0" * each.repeats + f", same as {each.same_as}" * bool(each.same_as)
            lines.append(f"{each.name}: {what}{more}")
        return lines


class Kernel(Overlap):
    def __init__(self, seed, choose_target):
        super().__init__(seed)
        self.target = choose_target(self.weighted(TARGETS))
        self.has_fp8 = self.target not in ("sm_80", "sm_86")
        self.has_dots = self.chance(0.5)
        self.splits = self.target == "sm_90a" and self.chance(0.13)
        self.has_computed_bound = False
        self.shape = self.weighted(DOT_SHAPES) if self.has_dots else self.plain_shape()
        self.bounds, self.along = [], [None, None]
        if self.splits or self.chance(0.97):
            self.make_grid()
        if self.chance(0.15):
            axes, self.grid = self.grid, []
            self.keep(self.load(self.one_of((), self.shape[-1:])))
            self.grid = axes
        with self.region(trips=math.prod(axis.count for axis in self.grid)) as self.body:
            self.make_body()

    def plain_shape(self):
        if self.chance(0.2):
            return (self.one_of(1, 7, 32, 100, 128, 256, 384, 512, 1000, 1024, 2048),)
        if self.chance(0.02):
            return self.one_of((128, 128), (64, 128), (32, 256), (256, 64), (96, 100))
        while True:
            shape = self.weighted(SIZES), self.weighted(SIZES)
            if math.prod(shape) <= 2048:
                return shape

    def make_grid(self):
        steps = list(self.shape[: self.one_of(1, 2, 2, 2, 2)])
        batch = [1] * self.chance(0.15)
        room = max(min(MOST_WORK // 6 // math.prod(self.shape), 30), 3)
        extents = {}
        for i, step in self.random.sample(list(enumerate(batch + steps)), len(batch + steps)):
            count = self.random.randint(1, min(room, 6 if steps[1:] else 12))
            room //= count
            extent = count * step - self.random.randrange(0, step, self.unit) * self.chance(0.7)
            extents[i] = 0 if self.chance(0.015) else extent
        bounds = self.bounds
        for i, (dim, step) in enumerate(zip("BMN"[not batch :], batch + steps, strict=False)):
            self.sizes[dim] = extents[i]
            index = self.value("index", (), extents[i])
            self.grid.append(Axis(index, step, extents[i], dim))
            bounds.append(f"%{dim}")
            if self.chance(0.06):
                self.has_computed_bound = True
                axes, self.grid = self.grid, []
                bounds[-1] = self.index("subi", self.constant(extents[i]), self.offset(step))
                self.grid = axes
        self.along = [*self.grid[len(batch) :], None]

    def make_body(self):
        for axis in self.grid:
            self.keep(axis.index).is_used = True
        place = None
        if self.chance(0.1):
            x, place = self.load_in_place(self.shape)
            self.keep(x)
        if self.chance(0.15):
            self.keep(self.load(self.shape))
            self.steps(self.one_of(1, 2))
        is_free = not self.splits
        kind = self.weighted(
            {"loop": 6, "matmul": 2, "single": 2 * is_free, "overlap": 5 * is_free}
        )
        if not self.has_dots and not self.splits:
            self.keep(self.load(self.shape))
        elif not self.has_dots or kind == "loop":
            self.accumulate(self.shape, self.has_dots)
        elif kind == "overlap":
            self.overlap()
        else:
            self.keep(self.matmul() if kind == "matmul" else self.single_dot(self.constant(0)))
        self.steps(self.random.randint(0, 4) if self.has_dots else self.random.randint(1, 8))
        if all(value.is_used for value in self.scope.values):
            self.keep(self.need(self.shape)).is_used = False
        if place:
            self.write(place, self.need(self.shape, place.tensor.element))
        self.finish()

    def choose_schedule(self, body):
        """Settings that docs/schedules.md allows together, for a kernel with these lines."""
        has_dots = "tile.dot" in body or "tile.matmul" in body
        often = self.one_of(0, 0.25, 0.25, 0.5)
        settings = {}

        def maybe(key, *choices, when=True):
            if self.chance(often) and when:
                settings[key] = self.one_of(*choices)

        if self.splits and self.has_top_loop(body):
            settings["split"] = self.one_of(2, 2, 3, 4, 8)
            maybe("tail", "true")
        groups = [1, 2, 3, 4]
        if has_dots and math.prod(self.shape) > 16384:
            groups = groups[1:]
        maybe("warpgroups", *groups)
        is_small = settings.get("warpgroups", 1) <= 2 and math.prod(self.shape) <= 16384
        maybe("pingpong", "true", "false", when=has_dots and is_small and not self.splits)
        maybe("dynamic", "true", "true", "false")
        must_persist = self.has_computed_bound or "true" in settings.values()
        maybe("persistent", "true", *["false"] * 2 * (not must_persist))
        cluster = [self.one_of(1, 2, 2, 3, 4) for _ in self.grid]
        while math.prod(cluster) > 8:
            cluster[cluster.index(max(cluster))] = 1
        maybe("cluster", cluster, when=self.target == "sm_90a" and not self.splits)
        maybe("swizzle", 1, 2, 3, 8, when=len(self.grid) > 1)
        maybe("stages", 1, 2, 2, 3, 4, 5, when=has_dots or "tile.descriptor" in body)
        maybe("chunk", 8, 16, 24, 32, 64, 128, when=has_dots and "tile.store" in body)
        maybe("occupancy", 1, 2, when=not has_dots or math.prod(self.shape) <= 4096)
        return settings

    @staticmethod
    def has_top_loop(body):
        tops = [line for line in body.splitlines() if not line.startswith("     ")]
        return any("scf.for" in line or "tile.matmul" in line for line in tops)

    def choose_layouts(self):
        usual = self.weighted({"aligned": 6, "dense": 2, "odd_rows": 0.5, "swapped": 0.5})
        often = self.one_of(0, 0, 0.2, 0.8)
        return {
            t.name: self.one_of(*LAYOUTS) if self.chance(often) else usual for t in self.tensors
        }


def fill(seed, tensor, shape):
    rng = np.random.default_rng([seed, zlib.crc32(tensor.name.encode())])
    element, dtype = tensor.element, DTYPES[tensor.element]
    if element == "i1":
        return rng.random(shape) < 0.5
    if tensor.bound < ANY:
        bound = min(fit(tensor.bound, element), EXACT.get(element, 127))
        return rng.integers(-bound, bound + 1, shape).astype(np.float32).astype(dtype)
    if element not in EXACT:
        limits = np.iinfo(dtype)
        numbers = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        return numbers >> rng.integers(0, limits.bits, shape).astype(dtype)
    special = rng.choice([np.nan, np.inf, -np.inf, -0.0, 1e-40, 1e-7, 6e4, 3e38], shape)
    return rounded(np.where(rng.random(shape) < 0.004, special, rng.normal(0, 4, shape)), element)


def make_case(seed, without=(), choose_target=lambda drawn: drawn):
    """The edits in `without` are lines' numbers, keys of the schedule, "sms" and "layouts"."""
    kernel = Kernel(seed, choose_target)
    schedule = kernel.choose_schedule(Printer(()).print(kernel.body, "    ")) if kernel.grid else {}
    layouts, sms = kernel.choose_layouts(), kernel.one_of(0, 0, 1, 1, 2, 3, 4, 8, 16)
    repeated = [t.name for t in kernel.tensors if kernel.chance(0.01) and not t.is_written]
    blocks = math.prod(schedule.get("cluster", [schedule.get("split", 1)]))
    if sms and kernel.chance(0.9):
        sms *= blocks
    schedule = {key: value for key, value in schedule.items() if key not in without}
    sms *= "sms" not in without

    printer = Printer(without)
    body = printer.print(kernel.body, "    ")
    printer.used.update(map(str, kernel.bounds))
    before = printer.print(kernel.scope.lines, "  ")
    # A line before the grid may have been replaced by its operand.
    body = printer.rename(body)
    tensors = [tensor for tensor in kernel.tensors if f"%{tensor.name}" in printer.used]
    for dim in kernel.sizes:
        if f"%{dim}" in printer.used and not any(dim in tensor.dims for tensor in tensors):
            tensors.append(kernel.tensor("i8", [dim], 1))
            tensors[-1].name = f"of_{dim}"

    formals, arguments = [], []
    for each in tensors:
        shape = tuple(kernel.sizes.get(dim, dim) for dim in each.dims)
        order = " column_major" * each.column_major
        formals.append(f"%{each.name}: {each.element}[{', '.join(map(str, each.dims))}]{order}")
        layout = "aligned" if "layouts" in without else layouts.get(each.name, "aligned")
        more = each.is_written, each.column_major, layout, each.ulps
        argument = Argument(each.name, fill(seed, each, shape), each.element, *more)
        if each.same_as in tensors:
            argument.same_as = each.same_as.name
        elif each.name in repeated and "layouts" not in without:
            argument.value[1:], argument.repeats = argument.value[:1], True
        arguments.append(argument)
    for value, number in kernel.scalars.items():
        if value.name in printer.used:
            formals.append(f"{value}: {value.element}")
            arguments.append(Argument(value.name[1:], number, value.element))

    signature = ",\n    ".join(formals)
    lines = [f"tile.kernel @generated({signature}) {{", before, body]
    if kernel.grid:
        indices = ", ".join(str(axis.index) for axis in kernel.grid)
        steps = ", ".join(str(axis.step) for axis in kernel.grid)
        grid = f"({indices}) to ({', '.join(map(str, kernel.bounds))}) step ({steps})"
        if schedule:
            grid += f" schedule {{{', '.join(f'{k} = {value}' for k, value in schedule.items())}}}"
        lines[2:] = f"  tile.grid {grid} {{", body, "  }"
    edits = [*printer.edits, *schedule, *["sms"] * bool(sms)]
    edits += ["layouts"] * any(
        each.repeats or each.layout not in ("", "aligned") for each in arguments
    )
    return Case("\n".join(filter(None, lines)) + "\n}\n", arguments, kernel.target, sms, edits)
