"""Makes a function of linalg ops from a seed, with sizes that no tile divides."""

import math
import random
from dataclasses import dataclass

import numpy as np

DTYPES = {"f16": np.float16, "f32": np.float32, "i8": np.int8, "i32": np.int32}
#: Each but the last gives padding, which loads as zero, a value that would show in a result.
UNARY = {
    "shift": "%c = arith.constant -3.25 : f32\n%r = arith.addf %x0, %c : f32",
    "bump": "%c = arith.constant 1.0 : f32\n%s = math.fma %x0, %x0, %c : f32\n"
    "%r = arith.divf %c, %s : f32",
    "step": "%c = arith.constant 0.5 : f32\n%p = arith.cmpf olt, %x0, %c : f32\n"
    "%r = arith.select %p, %c, %x0 : f32",
    "index": "%i = linalg.index 0 : index\n%j = arith.index_cast %i : index to i32\n"
    "%f = arith.sitofp %j : i32 to f32\n%s = math.sqrt %f : f32\n%r = arith.subf %x0, %s : f32",
    "negate": "%r = arith.negf %x0 : f32",
}
STARTS = {
    "addf": [0.0, 1.5],
    "maximumf": [-math.inf, -2.0],
    "minimumf": [math.inf],
    "maxnumf": [math.nan, -math.inf],
    "minnumf": [math.nan],
}


@dataclass
class Tensor:
    name: str
    #: A letter for each axis. "1" is an axis of size 1, which is broadcast.
    axes: str
    element: str = "f32"
    #: Whether both sides have the same bits, so that it may be rounded without their parting.
    exact: bool = True


class Function:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.name = f"case{seed}"
        self.sizes = {axis: rng.choice([1, 2, 3]) for axis in "ab"} | {"1": 1}
        self.sizes |= {axis: rng.choice([1, 5, 19, 37, 70, 133]) for axis in "mnk"}
        self.static = {axis for axis in self.sizes if rng.random() < 0.3} | {"1"}
        self.arguments, self.arrays, self.lines = [], [], []
        batch = rng.choice(["", "", "", "b", "b", "ab"])
        if batch:
            self.sizes["m"] = min(self.sizes["m"], 19)
        y = self.matmul(batch) if rng.random() < 0.6 else self.shuffled(batch + "mn")
        y = self.chain(y)
        self.results = [y]
        if rng.random() < 0.4:
            self.results = [self.chain(self.reduce(y, rng.choice(["n", "n", "m"])))]
        if rng.random() < 0.3:
            self.results.append(self.unary(y))

    def type(self, tensor, fixed=False):
        sizes = [self.sizes[axis] if fixed or axis in self.static else "?" for axis in tensor.axes]
        return f"tensor<{'x'.join(map(str, [*sizes, tensor.element]))}>"

    def text(self):
        arguments = ", ".join(f"{each.name}: {self.type(each)}" for each in self.arguments)
        types = ", ".join(map(self.type, self.results))
        end = f"return {', '.join(each.name for each in self.results)} : {types}"
        head = f"func.func @{self.name}({arguments}) -> ({types}) {{"
        return "\n".join([head, *self.lines, end, "}\n"])

    def define(self, text):
        self.lines.append(f"%t{len(self.lines)} = {text}")
        return f"%t{len(self.lines) - 1}"

    def argument(self, axes, element="f32"):
        """Its elements are never zero."""
        shape = [self.sizes[axis] for axis in axes]
        values = self.numbers.integers(1, 9, shape) * self.numbers.choice([-1, 1], shape)
        self.arrays.append((values * 15 if element == "i8" else values / 4).astype(DTYPES[element]))
        self.arguments.append(Tensor(f"%arg{len(self.arguments)}", axes, element))
        return self.arguments[-1]

    def shuffle(self, axes):
        return "".join(self.rng.sample(axes, len(axes))) if self.rng.random() < 0.3 else axes

    def shuffled(self, axes, element="f32"):
        return self.argument(self.shuffle(axes), element)

    def empty(self, axes, element="f32"):
        sizes = []
        for axis in (axis for axis in axes if axis not in self.static):
            owner = next(each for each in self.arguments if axis in each.axes)
            number = self.define(f"arith.constant {owner.axes.index(axis)} : index")
            sizes.append(self.define(f"tensor.dim {owner.name}, {number} : {self.type(owner)}"))
        result = Tensor("", axes, element)
        result.name = self.define(f"tensor.empty({', '.join(sizes)}) : {self.type(result)}")
        return result

    def fill(self, axes, value, element="f32"):
        bits = f"0x{DTYPES[element](value).view(np.uint32):08X}"
        scalar = self.define(f"arith.constant {bits} : {element}")
        out = self.empty(axes, element)
        text = f"linalg.fill ins({scalar} : {element}) outs({out.name} : {self.type(out)})"
        return Tensor(self.define(f"{text} -> {self.type(out)}"), axes, element)

    def op(self, head, inputs, out, tail=None, exact=True):
        names, types = ", ".join(x.name for x in inputs), ", ".join(map(self.type, inputs))
        tail = f"-> {self.type(out)}" if tail is None else tail
        name = self.define(
            f"{head} ins({names} : {types}) outs({out.name} : {self.type(out)}) {tail}"
        )
        return Tensor(name, out.axes, out.element, exact and all(x.exact for x in inputs))

    @staticmethod
    def maps(loops, tensors):
        indices = (", ".join(each.axes).replace("1", "0") for each in tensors)
        maps = (f"affine_map<({', '.join(loops)}) -> ({at})>" for at in indices)
        return f"[{', '.join(maps)}]"

    def generic(self, inputs, out, body, reduced="", exact=True):
        loops = out.axes.replace("1", "") + reduced
        kinds = ", ".join('"reduction"' if axis in reduced else '"parallel"' for axis in loops)
        head = f"{{indexing_maps = {self.maps(loops, [*inputs, out])}, iterator_types = [{kinds}]}}"
        values = ", ".join(f"%x{i}: {x.element}" for i, x in enumerate([*inputs, out]))
        region = f"{{\n^bb0({values}):\n{body}\nlinalg.yield %r : {out.element}\n}}"
        return self.op(
            f"linalg.generic {head}", inputs, out, f"{region} -> {self.type(out)}", exact
        )

    def cast(self, x, op, element):
        body = f"%r = arith.{op} %x0 : {x.element} to {element}"
        return self.generic([x], self.empty(x.axes, element), body)

    def unary(self, x):
        style = self.rng.randrange(5)
        if style == 0:
            return self.op("linalg.tanh", [x], self.empty(x.axes), exact=False)
        if style == 1:
            return self.op("linalg.map { math.absf }", [x], self.empty(x.axes), "")
        if style == 2 and "1" not in x.axes:
            axes = "".join(self.rng.sample(x.axes, len(x.axes)))
            order = f"permutation = {[x.axes.index(axis) for axis in axes]}"
            return self.op("linalg.transpose", [x], self.empty(axes), order)
        kinds = [kind for kind in UNARY if x.exact or kind != "step"]
        return self.generic([x], self.empty(x.axes), UNARY[self.rng.choice(kinds)])

    def binary(self, x, y, kind):
        out, style = self.empty(x.axes), self.rng.randrange(3)
        if style == 0 and y.axes == "".join(axis for axis in x.axes if axis in y.axes):
            added = [i for i, axis in enumerate(x.axes) if axis not in y.axes]
            y = self.op("linalg.broadcast", [y], out, f"dimensions = {added}")
            return self.op(f"linalg.{kind}", [x, y], out)
        if style == 1 and "1" not in x.axes + y.axes:
            kind = {"max": "max_signed"}.get(kind, kind)
            maps = self.maps(x.axes, [x, y, out])
            head = (
                f"linalg.elementwise kind=#linalg.elementwise_kind<{kind}> indexing_maps = {maps}"
            )
            return self.op(head, [x, y], out)
        name = {"max": "maximum"}.get(kind, kind)
        return self.generic([x, y], out, f"%r = arith.{name}f %x0, %x1 : f32")

    def reduce(self, x, axis, kinds=tuple(STARTS), keep=False):
        kind = self.rng.choice(kinds)
        axes = x.axes.replace(axis, "1" if keep else "")
        out = self.fill(axes, self.rng.choice(STARTS[kind]))
        exact = kind != "addf"
        if keep or self.rng.random() < 0.5:
            return self.generic([x], out, f"%r = arith.{kind} %x0, %x1 : f32", axis, exact)
        tail = f"dimensions = [{x.axes.index(axis)}]"
        return self.op(f"linalg.reduce {{ arith.{kind} }}", [x], out, tail, exact)

    def chain(self, x, exact=False):
        rng = self.rng
        for _ in range(rng.randrange(0 if x not in self.arguments else 1, 4)):
            style = rng.randrange(5)
            if style < 2:
                y = self.unary(x)
            elif style < 4 or len(x.axes) == 1:
                axes = "".join(
                    axis if rng.random() < 0.6 else rng.choice(["", "1"]) for axis in x.axes
                )
                other = self.shuffled(axes or x.axes)
                y = self.binary(x, other, rng.choice(["add", "sub", "mul", "div", "max"]))
            else:
                row = self.reduce(x, x.axes[-1], keep=rng.random() < 0.3)
                y = self.binary(x, row, "sub")
            x = y if y.exact or not exact else x
        return x

    def operand(self, axes, element):
        if element in DTYPES and (element == "i8" or self.rng.random() < 0.5):
            return self.shuffled(axes, element)
        x = self.shuffled(axes)
        if self.rng.random() < 0.4:
            # Padding becomes infinite.
            x = self.op("linalg.reciprocal", [x], self.empty(x.axes))
        return self.cast(self.chain(x, exact=True), "truncf", element)

    def matmul(self, batch):
        rng = self.rng
        types = rng.choice(
            [["f16"] * 2] * 3 + [["bf16"] * 2, ["i8"] * 2, ["f16", "bf16"], ["f16", "i8"]]
        )
        a = self.operand(batch + "mk", types[0])
        b = self.operand(rng.choice([batch, ""]) + rng.choice(["kn", "nk"]), types[1])
        axes = self.shuffle(batch + "mn")
        element = "i32" if types[0] == "i8" else "f32"
        out = self.argument(axes, element) if rng.random() < 0.2 else self.fill(axes, 0, element)
        if (
            axes == batch + "mn"
            and len(batch) < 2
            and a.axes.startswith(batch)
            and b.axes in (batch + "kn", batch + "nk")
        ):
            name = "linalg.batch_matmul" if batch else "linalg.matmul"
            head = f"{name} indexing_maps = {self.maps(axes + 'k', [a, b, out])}"
            y = self.op(head, [a, b], out, exact=False)
        else:
            suffix = element[0]
            casts = {"i8": "extsi" if element == "i32" else "sitofp"}
            body = [
                f"%w{i} = arith.{casts.get(each, 'extf')} %x{i} : {each} to {element}"
                for i, each in enumerate(types)
            ]
            body += [f"%p = arith.mul{suffix} %w1, %w0 : {element}"]
            body += [f"%r = arith.add{suffix} %x2, %p : {element}"]
            y = self.generic([a, b], out, "\n".join(body), "k", exact=False)
        return y if element == "f32" else self.cast(y, "sitofp", "f32")
