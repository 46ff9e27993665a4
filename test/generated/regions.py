"""Steps of a program: plain ones, branches, loops and dots."""

import math
from dataclasses import dataclass, replace

from accesses import Accesses
from compute import BITS
from listing import ANY, EXACT, FP8, Axis, Value, fit, type_of

#: The elements that one op may compute over the whole grid, which bounds the interpreter's work.
MOST_WORK = 800_000
#: The tensor cores add whole numbers exactly up to these totals, with a bit to spare.
EXACT_DOT = {"f8E4M3FN": 2**12, "f8E5M2": 2**12, "i8": ANY}
EXACT_DOT |= dict.fromkeys(["f16", "bf16", "f32"], 2**23)


@dataclass
class Product:
    """What a loop of dots multiplies."""

    shape: tuple
    depth: int
    elements: tuple
    attributes: str

    @property
    def sum(self):
        return "i32" if self.elements[0] == "i8" else "f32"

    def limit(self, trips):
        """The bound on operands at which the products take at most half of an exact total."""
        total = EXACT_DOT[self.elements[0]]
        if total == ANY:
            return ANY
        # A bound of 0 would stand for none. With 1, the signs keep a long sum far below the total.
        bound = max(math.isqrt(total // (2 * self.depth * max(trips, 1))), 1)
        return min(bound, EXACT[self.elements[1]])


@dataclass
class Slot:
    """A value that a loop carries: before it, within it, and for the next trip."""

    init: Value
    inside: Value
    next: Value | None = None
    #: Of the loop's result.
    bound: float = ANY


class Regions(Accesses):
    #: The tile that a grid point is about, and the grid's axes along it.
    shape = ()
    along = ()
    has_dots = False

    def steps(self, count):
        for _ in range(count):
            self.step()

    def step(self):
        x = self.pick() or self.keep(self.load(self.shape))
        depth = self.scope.depth
        nests = (0, 1, 0.5, 0.2, 0)[depth]
        # With `split`, a loop at the top has to be one that adds up or carries nothing.
        is_free = not self.splits or depth > 1
        steps = {
            lambda: self.elementwise(x): 10,
            lambda: self.reduce(x): 3 * bool(x.shape),
            lambda: self.along_lines(x): 0.8 * bool(x.shape),
            lambda: self.draw(x): 0.2,
            lambda: self.rearrange(x): 2 * bool(x.shape),
            lambda: self.pack(x): 1 * bool(x.shape),
            lambda: self.binary(self.need(self.shape)): 1,
            lambda: self.gather(x.shape): 0.6,
            lambda: self.read_rows(self.source(x.shape)): 0.5 * (len(x.shape) == 2),
            lambda: self.position(x.shape): 0.6,
            lambda: self.store(x): 1.5,
            lambda: self.approximate(x): 0.3,
            lambda: self.tally(x): 0.5,
            self.revisit: 1.5 * (not self.splits),
            lambda: self.branch(x): 1.2 * nests,
            lambda: self.loop(x): nests * is_free,
            lambda: self.while_loop(x): 0.5 * nests,
            lambda: self.accumulate(x.shape): 0.5 * nests,
            lambda: self.single_dot(x): 2 * self.has_dots,
            lambda: self.accumulate(self.shape, True): nests * self.has_dots,
            lambda: self.walk(x.shape): 0.4 * nests * bool(x.shape) * is_free,
            self.matmul: 0.5 * nests * self.has_dots,
        }
        before = list(self.scope.values)
        result = self.weighted(steps)()
        if result and result not in self.scope.values:
            self.keep(result)
        # A step that made nothing of its own value leaves it for another.
        x.is_used = x.is_used and (before != self.scope.values or self.chance(0.7))

    def finish(self, first=0):
        """Stores the last few values of this scope that nothing has used."""
        for x in [v for v in self.scope.values[first:] if not v.is_used][-2:]:
            x.is_used = True
            self.store(x)

    def like(self, old):
        """A value to yield in place of `old`."""
        new = self.pick(lambda v: v.shape == old.shape and not v.is_used) or self.elementwise(old)
        return self.convert(new, old.element)

    def branch(self, x):
        flag = self.mask(())
        given = [x, self.pick()][: self.one_of(0, 1, 1, 2)]
        arms, bounds = [], [1] * len(given)
        for _ in range(2 if given or self.chance(0.4) else 1):
            with self.region() as lines:
                first = len(self.scope.values)
                if not given:
                    self.keep(self.elementwise(x))
                self.steps(self.one_of(0, 1, 2))
                yielded = [v if self.chance(0.3) else self.like(v) for v in given]
                bounds = [max(bound, v.bound) for bound, v in zip(bounds, yielded, strict=True)]
                self.finish(first)
                arms.append([lines, *ending(yielded)])
        results = [self.value(v.element, v.shape, b) for v, b in zip(given, bounds, strict=True)]
        other = ["} else {", *arms[1]] if arms[1:] else []
        self.add(f"scf.if {flag}{arrow(results)} {{", *arms[0], *other, "}", results=results)
        self.scope.values += results

    def most_trips(self, shape):
        work = self.scope.repeats * max(math.prod(shape), math.prod(self.shape))
        return max(min(MOST_WORK // work, 11), 2)

    def counter(self, step, shape):
        """A counter, and the text of its range."""
        trips = self.random.randint(1, self.most_trips(shape)) if self.chance(0.95) else 0
        extent = trips * step
        if trips and self.chance(0.5):
            extent -= self.random.randrange(0, step, self.unit)
        axis = Axis(self.value("index", (), extent), step, extent)
        lower = self.constant(0)
        kind = self.weighted({"dim": 5, "constant": 1, "data": 2, "later": 1})
        if kind == "constant":
            upper = self.constant(extent)
        elif kind == "data":
            upper = self.offset(extent)
        else:
            axis.dim = self.dimension(extent)
            upper = f"%{axis.dim}"
        if kind == "later":
            lower = self.index("muli", self.offset(2), step)
        is_known = self.splits or self.chance(0.9)
        by = self.constant(step) if is_known else self.scalar("index", step)
        return axis, f"{axis.index} = {lower} to {upper} step {by}"

    def carry(self, inits):
        """Block arguments for a loop's body, whose bounds `again` restores on each trip."""
        bounds = [ANY if self.chance(0.4) else max(v.bound, 64) for v in inits]
        return [self.value(v.element, v.shape, b) for v, b in zip(inits, bounds, strict=True)]

    def again(self, carried):
        first = len(self.scope.values)
        self.scope.values += carried
        self.steps(self.one_of(1, 2, 3))
        yielded = [self.limit(self.like(v), v.bound) for v in carried]
        if len(carried) == 2 and carried[0].type == carried[1].type and self.chance(0.5):
            yielded[1] = self.limit(carried[0], carried[1].bound)
        self.finish(first + len(carried))
        return yielded

    def loop(self, x):
        inits = [x, self.pick()][: self.one_of(0, 1, 1, 2)]
        axis, header = self.counter(self.step_over(x.shape), x.shape)
        counter, kind = axis.index, ""
        if self.chance(0.2):
            counter = self.value(self.word("i8 i16 i32 i64"), (), 32)
            lower, upper, by = (self.constant(n, counter.element) for n in (-5, -5, 3))
            upper = self.index("addi", upper, self.convert(self.offset(3 * axis.count), by.element))
            header, kind = f"{counter} = {lower} to {upper} step {by}", f" : {counter.element}"
        carried = self.carry(inits)
        with self.region(None if kind else axis, axis.count) as lines:
            self.keep(counter).is_used = True
            self.keep(self.load(x.shape))
            yielded = self.again(carried)
        results = [self.value(v.element, v.shape, v.bound) for v in carried]
        header += iter_args(carried, inits) + arrow(results) + kind
        self.add(f"scf.for {header} {{", lines, *ending(yielded), "}", results=results)
        self.scope.values += results

    def while_loop(self, x):
        trips = min(self.most_trips(x.shape), 4)
        inits = [self.constant(0), x, self.pick()][: self.one_of(1, 2, 2, 3)]
        bound = self.offset(trips)
        carried = [self.value("index", (), trips), *self.carry(inits[1:])]
        tested, results = ([self.value(v.element, v.shape, v.bound) for v in carried] for _ in "ab")
        with self.region(trips=trips + 1) as before:
            flag = self.emit(f"arith.cmpi slt, {tested[0]}, {bound} : index", "i1", fixed=True)
            if self.chance(0.5):
                seen = tested[-1]
                while seen.shape:
                    seen = self.reduce(seen)
                flag = self.index("andi", flag, self.compare(seen))
        with self.region(Axis(carried[0], 1, trips), trips) as after:
            yielded = [self.index("addi", carried[0], 1), *self.again(carried[1:])]
        types = ", ".join(v.type for v in carried)
        self.add(
            f"scf.while ({bind(tested, inits)}) : ({types}) -> ({types}) {{",
            before,
            f"  scf.condition({flag}) {', '.join(map(str, tested))} : {types}",
            "} do {",
            f"^bb0({', '.join(f'{v}: {v.type}' for v in carried)}):",
            after,
            *ending(yielded),
            "}",
            results=results,
        )
        self.scope.values += results

    def walk(self, shape):
        """Loads through a block pointer that a branch or a loop has moved."""
        place = self.source(shape)
        tile = type_of(place.tensor.element, shape)
        start = Pointer(self.pointer(place).name, tile)
        tested, here, moved, end = (Pointer(self.fresh("%p"), tile) for _ in range(4))
        by = ", ".join(str(self.constant(self.one_of(0, 1, -2, 16, size))) for size in shape)
        if self.chance(0.5):
            header = f"scf.if {self.mask(())} -> {end.type} {{"
            advance = f"  {moved} = tile.advance {start} by [{by}] : {tile}"
            parts = header, advance, *ending([moved]), "} else {", *ending([start]), "}"
            self.add(*parts, results=[end], fixed=True)
        else:
            i, j, k, last = (self.value("index") for _ in range(4))
            flag, types = self.fresh("%v"), f"index, {end.type}"
            self.add(
                f"scf.while ({bind([i, tested], [self.offset(3), start])}) "
                f": ({types}) -> ({types}) {{",
                f"  {flag} = arith.cmpi sgt, {i}, {self.constant(0)} : index",
                f"  scf.condition({flag}) {i}, {tested} : {types}",
                "} do {",
                f"^bb0({j}: index, {here}: {here.type}):",
                f"  {k} = arith.subi {j}, {self.constant(1)} : index",
                f"  {moved} = tile.advance {here} by [{by}] : {tile}",
                *ending([k, moved]),
                "}",
                results=[last, end],
                fixed=True,
            )
        return self.emit(
            f"tile.load {end} : {tile}", place.tensor.element, shape, place.tensor.bound
        )

    def product(self, shape, depth=None):
        left = self.element(EXACT_DOT.__contains__) if self.chance(0.6) else self.word("f16 bf16")
        right = self.one_of(*FP8) if left in FP8 else left
        whole = 256 // BITS[left] * self.one_of(1, 1, 2, 2, 3, 4, 4)
        depth = depth or (self.one_of(1, 5, 12, 24, 40) if self.chance(0.05) else whole)
        flag = "fast" if left in FP8 else "tf32"
        attributes = f" {{{flag} = true}}" * (left in (*FP8, "f32") and self.chance(0.4))
        return Product(shape, depth, (left, right), attributes)

    def operand_place(self, product, side, k, bound, element=None):
        """Where a tile of an operand lies, and whether it is stored the other way round."""
        element = element or product.elements[side]
        own = self.along[side] if product.shape[side] == self.shape[side] else None
        shape, along = (product.shape[side], product.depth), (own, k)
        is_turned = self.chance(0.25)
        if bool(side) != is_turned:
            shape, along = shape[::-1], along[::-1]
        place = self.source(shape, element, along, min(bound, self.one_of(3, 8, 100)))
        if BITS[element] != 16 and self.chance(0.85):
            place.tensor.column_major = bool(side) != is_turned
        return place, is_turned

    def operand(self, product, side, k, bound):
        element = product.elements[side]
        kind = self.weighted(
            {
                "load": 10,
                "prologue": 3,
                "dot": 2 * (side == 0),
                "packed": 2,
                "rows": 3,
                "block": 1.5,
            }
        )
        inner = (product.shape[0], product.depth)
        if kind == "dot":
            first = self.product(inner)
            zero = self.constant(0, first.sum, inner)
            x = self.dot(first, [self.operand_load(first, s, k, 3) for s in (0, 1)], zero)
            x = self.elementwise(x) if self.chance(0.5) else x
        elif kind == "prologue":
            stored = self.one_of(element, "i8", "f32")
            x = self.operand_load(product, side, k, bound, stored)
            x = self.binary(x) if self.chance(0.6) else x
        elif kind != "load":
            place, is_turned = self.operand_place(product, side, k, bound)
            read = {"packed": self.read_packed, "rows": self.read_rows, "block": self.read_block}
            x = read[kind](place)
            x = self.transpose(x) if is_turned else x
        else:
            return self.operand_load(product, side, k, bound)
        return self.tame(x, element, bound)

    def read_packed(self, place):
        """A tile of the place's shape, from half as many bytes if that divides."""
        rows, columns = place.shape
        bytes_ = self.load((rows, -(-columns // 2)), "i8")
        kind = self.word("int4 uint4")
        element = place.tensor.element if place.tensor.element not in FP8 else "f16"
        x = self.change(f"tile.unpack {kind}", bytes_, element, (rows, columns + columns % 2), 15)
        if x.is_float and self.chance(0.5):
            x = self.combine("mulf", x, self.broadcast(self.load((rows,), element), x.shape, 0))
        return self.change("tile.slice", x, shape=place.shape, words="[0, 0]")

    def read_block(self, place):
        """The same, from a larger load."""
        corner = [self.one_of(0, 0, 8, 64, 3) for _ in place.shape]
        whole = [
            size + start + self.one_of(0, 64)
            for size, start in zip(place.shape, corner, strict=True)
        ]
        if math.prod(whole) > 2 * math.prod(place.shape) + 4096:
            return self.read(place)
        x = self.read(replace(place, shape=tuple(whole)), may_pad=False)
        return self.change("tile.slice", x, shape=place.shape, words=str(corner))

    def tame(self, x, element, bound):
        return self.limit(self.convert(self.limit(x, bound), element), bound)

    def operand_load(self, product, side, k, bound, element=None):
        place, is_turned = self.operand_place(product, side, k, bound, element)
        x = self.read(place, may_pad=self.chance(0.2))
        return self.transpose(x) if is_turned else x

    def dot(self, product, operands, acc):
        a, b = operands
        text = f"tile.dot {a}, {b}, {acc}{product.attributes} : {a.type}, {b.type}, {acc.type}"
        bound = acc.bound + a.bound * b.bound * product.depth
        return self.emit(text, acc.element, acc.shape, bound, like=acc)

    def first_sum(self, product):
        if self.chance(0.8):
            return self.constant(0, product.sum, product.shape)
        return self.limit(self.need(product.shape, product.sum), 1000)

    def single_dot(self, x):
        """Takes `x` as an operand, or as both, if its shape allows."""
        side, other = self.one_of(0, 0, 1), self.one_of(16, 32, 64)
        product, operands = None, [None, None]
        if len(x.shape) == 2 and x.shape[1 - side] in range(16, 129, 16):
            is_square = side == 0 and x.shape[0] <= 128 and self.chance(0.2)
            shape = (self.shape[0], x.shape[1]) if side else (x.shape[0], other)
            shape = (x.shape[0], x.shape[0]) if is_square else shape
            if math.prod(shape) <= 16384:
                product = self.product(shape, x.shape[1 - side])
                operands[side] = self.tame(x, product.elements[side], product.limit(1))
                if is_square:
                    operands[1] = self.transpose(operands[0])
        product = product or self.product(self.shape)
        for side in (0, 1):
            operands[side] = operands[side] or self.operand(product, side, None, product.limit(1))
        return self.dot(product, operands, self.first_sum(product))

    def matmul(self):
        product = self.product(self.shape)
        trips = self.random.randint(0, self.most_trips(self.shape))
        extent = max(trips * product.depth - self.unit * self.one_of(0, 0, 1), 0)
        k = Axis(self.constant(0), product.depth, extent, self.dimension(extent))
        words = []
        for side in (0, 1):
            place, is_turned = self.operand_place(product, side, k, product.limit(trips))
            # The whole axis is summed, so its size has to be the one that the bound allows for.
            summed = -2 if bool(side) != is_turned else -1
            tensor = self.tensor(place.tensor.element, list(place.tensor.dims), place.tensor.bound)
            tensor.dims[summed], tensor.column_major = k.dim, place.tensor.column_major
            place.offsets[summed] = "*"
            words.append((f"%{tensor.name}[{', '.join(map(str, place.offsets))}]", tensor.bound))
        (a, a_bound), (b, b_bound) = words
        tile = type_of(product.sum, self.shape)
        text = f"tile.matmul {a}, {b} step {product.depth}{product.attributes} : {tile}"
        return self.emit(text, product.sum, self.shape, a_bound * b_bound * max(extent, 1))

    def accumulate(self, shape, with_dot=False):
        """A loop of the kind that `split` can share out: it carries sums, maxima and minima, and
        pointers and counters that advance by a fixed amount."""
        product = self.product(shape) if with_dot else None
        axis, header = self.counter(product.depth if product else self.step_over(shape), shape)
        sums = [self.slot(self.first_sum(product))] if product else []
        if product and math.prod(shape) <= 8192 and self.chance(0.15):
            sums.append(self.slot(self.first_sum(product)))
        others = []
        for _ in range(self.chance(0.2) if product else self.one_of(0, 1, 1, 1, 2)):
            kept = self.one_of(shape[:1], shape[-1:], shape[:1] if product else shape, ())
            element = self.word("f32 f32 f32 i32 i64 f16")
            init = self.limit(self.need(kept, element), 8) if self.chance(0.3) else None
            others.append(self.slot(init or self.constant(0, element, kept)))
        counters = [self.slot(self.need((), self.word("index i32")))] if self.chance(0.15) else []
        advances = [self.partner(each.init) for each in counters]
        places, pointers = [], []
        for side in (0, 1) if product and self.chance(0.3) else ():
            k = Axis(self.constant(0), axis.step, axis.extent, axis.dim)
            places.append(self.operand_place(product, side, k, product.limit(axis.count)))
            place = places[-1][0]
            tile = type_of(place.tensor.element, place.shape)
            pointers.append(Slot(self.pointer(place), Pointer(self.fresh("%p"), tile)))

        with self.region(axis, axis.count) as lines:
            first = len(self.scope.values)
            for each, advance in zip(counters, advances, strict=True):
                each.inside.bound = each.bound = fit(ANY, advance.element)
                each.next = self.index("addi", self.keep(each.inside), advance)
            operands = [
                self.load_and_advance(each, *places[side], side, axis.step)
                for side, each in enumerate(pointers)
            ]
            for each in sums:
                for side in range(len(operands), 2):
                    operands.append(self.operand(product, side, axis, product.limit(axis.count)))
                each.next = self.dot(product, operands, each.inside)
                each.bound = each.init.bound + (each.next.bound - each.init.bound) * axis.count
                operands.pop()
            if not product or others or self.chance(0.25):
                self.keep(operands[0] if product else self.load(shape))
                self.steps(self.one_of(0, 0, 1, 2))
            for each in others:
                each.next, each.bound = self.gather_up(each.inside, axis.count, first)
            self.finish(first)

        slots = sums + others + counters
        kept = [self.value(each.init.element, each.init.shape, each.bound) for each in slots]
        results = kept + [Pointer(self.fresh("%p"), each.inside.tile) for each in pointers]
        slots += pointers
        header += iter_args([each.inside for each in slots], [each.init for each in slots])
        parts = f"scf.for {header}{arrow(results)} {{", lines, *ending([s.next for s in slots])
        self.add(*parts, "}", results=results)
        self.scope.values += kept

    def slot(self, init):
        return Slot(init, self.value(init.element, init.shape, init.bound))

    def step_over(self, shape):
        return self.one_of(1, *shape[-1:] * 3)

    def load_and_advance(self, slot, place, is_turned, side, step):
        pointer, tensor = slot.inside, place.tensor
        text = f"tile.load {pointer} : {pointer.tile}"
        x = self.emit(text, tensor.element, place.shape, tensor.bound)
        by = [self.constant(0), self.constant(step)][:: -1 if side != is_turned else 1]
        text = f"tile.advance {pointer} by [{by[0]}, {by[1]}] : {pointer.tile}"
        slot.next = Pointer(self.emit(text, "index", fixed=True).name, pointer.tile)
        return self.transpose(x) if is_turned else x

    def gather_up(self, acc, trips, first):
        """Adds one trip's term to `acc`. Gives the new value, and a bound for all the trips."""
        x = self.pick(lambda v: v in self.scope.values[first:])
        while len(x.shape) > len(acc.shape):
            axes = [i for i, size in enumerate(x.shape) if (size,) == acc.shape]
            x = self.reduce(x, axes[0] if axes else None)
        x = self.convert(x if x.shape == acc.shape else self.need(acc.shape), acc.element)
        op = self.word("addf addf maximumf minimumf" if acc.is_float else "addi addi maxsi minsi")
        if op == "addf":
            x = self.limit(x, (EXACT[acc.element] - 8) // max(trips, 1))
        bound = acc.bound + x.bound * trips if op.startswith("add") else max(acc.bound, x.bound)
        return self.combine(op, *self.one_of((acc, x), (x, acc))), bound


class Pointer(Value):
    def __init__(self, name, tile):
        super().__init__(name, f"!tile.ptr<{tile}>", (), 1)
        self.tile = tile


def bind(arguments, inits):
    return ", ".join(f"{a} = {b}" for a, b in zip(arguments, inits, strict=True))


def iter_args(arguments, inits):
    return f" iter_args({bind(arguments, inits)})" if arguments else ""


def arrow(results):
    return f" -> ({', '.join(v.type for v in results)})" if results else ""


def ending(values):
    names, types = ", ".join(map(str, values)), ", ".join(v.type for v in values)
    return [f"  scf.yield {names} : {types}"] if values else []
