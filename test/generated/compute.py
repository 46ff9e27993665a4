"""Ops from values to values.

The language leaves open the order of float sums, the bits of a NaN and the sign of some zeros. So
sums take only whole numbers that add up exactly, and an op that could tell one zero or NaN from
another takes only `settled` operands. Every result then has one right value.
"""

import math

from listing import ANY, EXACT, FP8, WIDTHS, Listing, spell, type_of

BITS = WIDTHS | {"f32": 32, "f16": 16, "bf16": 16, "f8E4M3FN": 8, "f8E5M2": 8}
ELEMENTS = {"f32": 8, "f16": 4, "bf16": 4, "f8E4M3FN": 1, "f8E5M2": 1, "i32": 5, "i8": 3}
ELEMENTS |= {"i16": 1, "i64": 1.5, "index": 0.5, "i1": 1}
INTEGER_OPS = "addi subi muli andi ori xori minsi maxsi minui maxui shli shrsi shrui"
DIVISIONS = "divsi divui remsi remui ceildivsi floordivsi"
FLOAT_OPS = "addf addf subf mulf mulf maximumf minimumf maxnumf minnumf"
INTEGER_TESTS = "eq ne slt sle sgt sge ult ule ugt uge"
FLOAT_TESTS = "oeq one olt ole ogt oge ueq une ult ule ugt uge ord uno"


class Compute(Listing):
    has_fp8 = True

    def word(self, words):
        return self.one_of(*words.split())

    def element(self, wanted=lambda element: True):
        usable = [e for e in ELEMENTS if wanted(e) and (self.has_fp8 or e not in FP8)]
        return self.weighted({element: ELEMENTS[element] for element in usable})

    def apply(self, op, *operands, bound=ANY, fixed=False):
        x = operands[-1]
        text = f"{op} {', '.join(map(str, operands))} : {x.type}"
        return self.emit(text, x.element, x.shape, bound, fixed=fixed, like=operands[0])

    def change(self, op, x, element=None, shape=None, bound=None, words="", fixed=False):
        element, shape = element or x.element, x.shape if shape is None else shape
        text = f"{op} {x}{words} : {x.type} to {type_of(element, shape)}"
        return self.emit(text, element, shape, bound or x.bound, fixed=fixed)

    def convert(self, x, element):
        if x.element == element:
            return x
        if x.element == "index" and element != "i64":
            return self.convert(self.convert(x, "i64"), element)
        if element == "index" and (x.is_float or x.element == "i1"):
            return self.convert(self.convert(x, "i32"), element)
        widens = BITS[element] > BITS[x.element]
        if "index" in (x.element, element):
            op = "index_cast"
        elif x.is_float and element in EXACT:
            if BITS[element] == BITS[x.element] or self.chance(0.5):
                return self.change("tile.convert", x, element)
            op = "extf" if widens else "truncf"
        elif x.is_float:
            op = "fptosi"
        elif element in EXACT:
            op = "uitofp" if x.element == "i1" else "sitofp"
        else:
            op = "trunci" if not widens else "extui" if x.element == "i1" else "extsi"
        return self.change(f"arith.{op}", x, element)

    def limit(self, x, bound):
        """Makes whole numbers of up to `bound` from any value."""
        if x.bound <= bound:
            return x
        bound = int(min(bound, EXACT.get(x.element, ANY), 2**20))
        if x.is_float and x.bound < ANY and self.chance(0.5):
            top, bottom = (self.constant(n, x.element, x.shape) for n in (bound, -bound))
            below = self.apply("arith.minimumf", x, top, bound=x.bound, fixed=True)
            return self.apply("arith.maximumf", below, bottom, bound=bound)
        whole = self.convert(x, "i32") if x.is_float else x
        # A mask is cheaper to compile, and a remainder keeps the sign.
        if self.chance(0.7):
            op, number = "arith.andi", (1 << (bound + 1).bit_length() - 1) - 1
        else:
            op, number = "arith.remsi", min(bound + 1, 127)
        rest = self.apply(op, whole, self.constant(number, whole.element, x.shape), bound=bound)
        return self.convert(rest, x.element)

    def settled(self, x, may_be_nan=False):
        """A float with no negative zero, and no NaN unless that may stay."""
        if x.bound == ANY and not may_be_nan:
            x = self.limit(x, 1000)
        zero = self.constant(0, x.element, x.shape)
        return self.apply("arith.addf", x, zero, bound=x.bound, fixed=True)

    def broadcast(self, x, shape, axis=None):
        if x.shape == shape:
            return x
        words = f" by {('rows', 'columns')[axis]}" if x.shape else ""
        return self.change("tile.broadcast", x, shape=shape, words=words)

    def transpose(self, x):
        return self.change("tile.transpose", x, shape=x.shape[::-1])

    def iota(self, size, element="i32", start=0):
        text = f"tile.iota{f' from {start}' * bool(start)} : {type_of(element, (size,))}"
        return self.emit(text, element, (size,), start + size, fixed=True)

    def need(self, shape, element=None, other_than=None):
        """Some value of this shape: one in scope, one that is stretched to it, or a new one."""

        def reaches(v):
            is_vector = len(shape) == 2 and len(v.shape) == 1 and v.shape[0] in shape
            return v is not other_than and (is_vector or v.shape in (shape, shape[::-1], ()))

        x = self.pick(reaches) if self.chance(0.75) else None
        if not x and len(shape) == 2 and self.chance(0.3):
            x = self.load((self.one_of(*shape),), element)
        x = x or self.load(shape, element)
        x = self.convert(x, element or x.element)
        if len(x.shape) == 2:
            turns = x.shape != shape or (shape[0] == shape[1] and self.chance(0.05))
            return self.transpose(x) if turns else x
        axes = [axis for axis, size in enumerate(shape) if (size,) == x.shape]
        return self.broadcast(x, shape, self.one_of(*axes) if axes else None)

    def partner(self, x):
        if self.chance(0.2):
            fractions = [0.5, -0.375] * x.is_float
            return self.constant(self.one_of(0, 1, 2, 3, -1, 7, *fractions), x.element, x.shape)
        return self.need(x.shape, x.element, x)

    def combine(self, op, x, y):
        if op.startswith(("add", "sub")):
            bound = x.bound + y.bound
        elif op.startswith("mul"):
            bound = x.bound * y.bound
        else:
            bound = max(x.bound, y.bound) if op.startswith(("min", "max")) else ANY
        return self.apply(f"arith.{op}", x, y, bound=bound)

    def binary(self, x):
        if x.element == "i1" and self.chance(0.9):
            op = self.word("andi ori xori")
        elif x.is_float:
            op = self.word(FLOAT_OPS)
        else:
            op = self.word(DIVISIONS if self.chance(0.08) else INTEGER_OPS)
        return self.combine(op, x, self.partner(x))

    def unary(self, x):
        if not x.is_float:
            return self.apply("math.absi", x, bound=x.bound)
        op = self.word("arith.negf math.absf math.ceil math.floor math.roundeven math.trunc")
        return self.apply(op, x, bound=x.bound)

    def float_op(self, x):
        x = x if x.is_float else self.convert(x, "f32")
        kind = self.word("divf sqrt fma fma copysign scale scale rowvec quantize")
        if kind == "sqrt":
            return self.apply("math.sqrt", x)
        if kind == "divf":
            return self.apply("arith.divf", x, self.settled(self.partner(x), may_be_nan=True))
        if kind == "copysign":
            return self.apply("math.copysign", x, self.settled(self.partner(x)), bound=x.bound)
        if kind == "fma" or not x.shape:
            y, z = self.partner(x), self.partner(x)
            return self.apply("math.fma", x, y, z, bound=x.bound * y.bound + z.bound)
        axis = self.one_of(None, 0, 0, 1) if len(x.shape) == 2 else None
        is_rowvec = kind == "rowvec" and axis is not None
        axis = 1 if is_rowvec else axis
        element = self.element(
            lambda e: e == x.element or (e in EXACT and BITS[e] < BITS[x.element])
        )
        y = self.need(() if axis is None else (x.shape[axis],), element)
        by = f"by {'' if axis is None else ('rows ', 'columns ')[axis]}{y} : {x.type}, {y.type}"
        if kind == "quantize":
            return self.emit(f"tile.quantize {x} {by} to {type_of('i8', x.shape)}", "i8", x.shape)
        text = f"tile.scale {x} {by}"
        if is_rowvec:
            text = f"tile.rowvec {self.word('add mul')} {x}, {y} : {x.type}, {y.type}"
        return self.emit(text, x.element, x.shape, (x.bound + 1) * (y.bound + 1), like=x)

    def compare(self, x):
        test = (
            f"cmpf {self.word(FLOAT_TESTS)}" if x.is_float else f"cmpi {self.word(INTEGER_TESTS)}"
        )
        return self.emit(f"arith.{test}, {x}, {self.partner(x)} : {x.type}", "i1", x.shape)

    def mask(self, shape):
        x = self.need(shape)
        return x if x.element == "i1" else self.compare(x)

    def select(self, x):
        flag, y = self.mask(x.shape if self.chance(0.8) else ()), self.partner(x)
        types = f"{flag.type}, {x.type}" if flag.shape else x.type
        text = f"arith.select {flag}, {x}, {y} : {types}"
        return self.emit(text, x.element, x.shape, max(x.bound, y.bound), like=x)

    def cast(self, x):
        kind = self.weighted({"plain": 6, "bits": 1, "unsigned": 1})
        if kind == "plain" or x.element in ("i1", "index"):
            return self.convert(x, self.element(lambda e: e != x.element))
        if kind == "bits":
            element = self.element(lambda e: BITS[e] == BITS[x.element] and e != "index")
            x = self.settled(x) if x.is_float else x
            return self.change("arith.bitcast", x, element, bound=ANY)
        if x.is_float:
            return self.change("arith.fptoui", x, self.word("i8 i16 i32 i64"), bound=ANY)
        element = self.element(lambda e: e in EXACT or BITS[e] > BITS[x.element])
        op = "uitofp" if element in EXACT else "index_castui" if element == "index" else "extui"
        return self.change(f"arith.{op}", x, element, bound=2 ** BITS[x.element])

    def elementwise(self, x):
        ops = {self.binary: 6, self.unary: 1, self.float_op: 2, self.cast: 3}
        return self.weighted(ops | {self.compare: 0.5, self.select: 1.5})(x)

    def reducible(self, x):
        is_narrow = x.element == "i1" or x.element in FP8
        return self.convert(x, "f16" if x.is_float else "i32") if is_narrow else x

    def reduce(self, x, axis=None):
        """Keeps `axis` of a matrix."""
        x = self.reducible(x)
        if axis is None and len(x.shape) == 2:
            axis = self.one_of(0, 0, 1)
        shape = (x.shape[axis],) if len(x.shape) == 2 else ()
        count = math.prod(x.shape) // math.prod(shape)
        if x.element == "f32" and axis == 0 and self.chance(0.2):
            x = self.limit(x, math.isqrt(EXACT["f32"] // count))
            words = f", {self.offset(count + 2)}"
            return self.change("tile.sq_reduce", x, None, shape, x.bound**2 * count, words)
        kind = self.word("sum sum max min" + " absmax" * x.is_float)
        if kind == "sum" and x.is_float:
            x = self.limit(x, EXACT["f32"] // count)
        words = f" by {('rows', 'columns')[axis]}" if shape else ""
        bound = x.bound * (count if kind == "sum" else 1)
        return self.change(f"tile.reduce {kind}", x, None, shape, bound, words)

    def along_lines(self, x):
        x = self.reducible(x)
        axis = self.one_of(0, 0, 1) if len(x.shape) == 2 else None
        words = "" if axis is None else f" by {('rows', 'columns')[axis]}"
        along = int(axis == 0)
        count = x.shape[along]
        lines = () if axis is None else (x.shape[axis],)
        kind = self.word("arg top cumsum fold scan" + " sort" * (math.prod(x.shape) <= 2048))
        if kind in ("fold", "scan"):
            return self.take_latest(kind, x, words, lines if kind == "fold" else x.shape)
        if kind == "sort":
            both = self.value(x.element, x.shape, x.bound), self.value("i32", x.shape, count)
            text = f"tile.sort {self.one_of('', 'descending ')}{x}{words}"
            self.add(f"{text} : {x.type}, {both[1].type}", results=both)
            self.keep(both[1])
            return both[0]
        if kind == "arg":
            return self.change(f"tile.arg {self.word('max min')}", x, "i32", lines, count, words)
        if kind == "cumsum":
            x = self.limit(x, EXACT["f32"] // count) if x.is_float else x
            text = f"tile.cumsum {x}{words} : {x.type}"
            return self.emit(text, x.element, x.shape, x.bound * count, like=x)
        shape = list(x.shape)
        shape[along] = min(count, self.one_of(1, 2, 3, 8))
        both = self.value(x.element, shape, x.bound), self.value("i32", shape, count)
        self.add(f"tile.top {x}{words} : {x.type} to {both[0].type}, {both[1].type}", results=both)
        self.keep(both[1])
        return both[0]

    def take_latest(self, kind, x, words, shape):
        """The latest element that is not zero, which tells if operands are swapped."""
        early, late, zero, counts, kept = (self.fresh("%v") for _ in range(5))
        result = f" to {type_of(x.element, shape)}" * (kind == "fold")
        text = (
            f"tile.{kind} {x}{words} : {x.type}{result} {{ "
            f"^pair({early}: {x.element}, {late}: {x.element}): "
            f"{zero} = arith.constant {spell(0, x.element, ())} "
            f"{counts} = arith.{'cmpf une' if x.is_float else 'cmpi ne'}, {late}, {zero} "
            f": {x.element} {kept} = arith.select {counts}, {late}, {early} : {x.element} "
            f"tile.yield {kept} : {x.element} }}"
        )
        return self.emit(text, x.element, shape, x.bound, like=x)

    def draw(self, x):
        seed = self.need((), "i64")
        counters = self.convert(x, self.word("i32 i64 index"))
        kind, element = self.one_of(("bits", "i32"), ("bits", "i64"), ("uniform", "f32"))
        return self.change(f"tile.random {kind} {seed},", counters, element, bound=ANY)

    def offset(self, most):
        """An index from 0 to `most` that only the running kernel knows."""
        x = self.pick(lambda v: not v.shape) if self.chance(0.5) else None
        x = self.convert(x or self.load((), "i32"), "index")
        rest = self.index("remui", x, most + 1)
        rest.bound = max(most, 1)
        return rest

    def slice(self, x):
        offsets, steps, shape = [], [], []
        for size in x.shape:
            parts = self.one_of(1, 2, 2, 4)
            count = max(size // parts, 1)
            kind = self.weighted({"block": 5, "woven": 2, "any": 1})
            step = size // count if kind == "woven" else 1
            if kind == "any":
                count = self.random.randint(1, size)
            room = size - (count - 1) * step
            offsets.append(self.random.randrange(0, room, count if kind == "block" else 1))
            steps.append(step)
            shape.append(count)
        words = f"{offsets}{f' step {steps}' * (max(steps) > 1)}"
        return self.change("tile.slice", x, shape=tuple(shape), words=words)

    def rearrange(self, x):
        kind = self.weighted({"transpose": 3 * (len(x.shape) - 1), "slice": 2, "reshape": 1.5})
        if kind != "reshape":
            return getattr(self, kind)(x)
        size = math.prod(x.shape)
        rows = self.one_of(*(n for n in (1, 2, 3, 4, 8, 16, 64, size) if size % n == 0))
        shape = self.one_of((size,), (rows, size // rows), (size // rows, rows))
        return self.change("tile.reshape", x, shape=shape)

    def pack(self, x):
        """Puts tiles together, or reads their bits in other widths."""
        kind = self.word("concat concat interleave bitcast unpack")
        *rows, columns = x.shape
        if math.prod(x.shape) > 4096:
            return self.slice(x)
        if kind in ("concat", "interleave"):
            axis = self.random.randrange(len(x.shape)) if kind == "concat" else len(rows)
            shape = list(x.shape)
            if kind == "concat" and self.chance(0.4):
                shape[axis] = self.one_of(1, 8, max(shape[axis] // 2, 1))
            parts = [x, *(self.need(tuple(shape), x.element) for _ in range(self.one_of(1, 1, 2)))]
            self.random.shuffle(parts)
            shape[axis] = sum(part.shape[axis] for part in parts)
            text = (
                f"tile.{kind} {', '.join(map(str, parts))}{f' along {axis}' * (kind == 'concat')}"
            )
            text += f" : {', '.join(part.type for part in parts)} to {type_of(x.element, shape)}"
            return self.emit(text, x.element, shape, max(part.bound for part in parts))
        if x.element not in ("i8", "i16", "i32", "i64"):
            x = self.convert(self.limit(x, 1000) if x.is_float else x, self.word("i8 i16 i32"))
        bits = columns * BITS[x.element]
        if kind == "bitcast":
            element = self.element(lambda e: e not in ("i1", "index") and bits % BITS[e] == 0)
            return self.change("tile.bitcast", x, element, (*rows, bits // BITS[element]), ANY)
        if math.prod(x.shape) * BITS[x.element] > 32768:
            return x
        results = dict.fromkeys(["int4", "uint4"], "i8 i32 f16 bf16 f32")
        narrow, elements = self.one_of(
            *(results | {"e2m1": "f16 bf16 f32", "e8m0": "bf16 f32"}).items()
        )
        shape = (*rows, bits // (8 if narrow == "e8m0" else 4))
        return self.change(
            f"tile.unpack {narrow}", x, self.word(elements), shape, 15 if narrow in results else ANY
        )
