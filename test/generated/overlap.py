"""Loops with work between their dots, which the compiler rotates, overlaps or cuts in parts."""

import math

from listing import EXACT
from regions import Product, Regions, arrow, ending, iter_args


class Overlap(Regions):
    def overlap(self):
        """Keeps the loop's results. Each carried value stays a whole number that f32 holds."""
        shape = self.shape
        kinds = {self.chained: 3 * (shape[0] % 64 == 0), self.scaled: 2, self.staggered: 1}
        kind = self.weighted(kinds) if math.prod(shape) <= 16384 else self.scaled
        product = self.product(shape)
        if kind == self.chained and self.chance(0.8):
            element = self.word("f16 bf16")
            product = Product(shape, self.one_of(16, 32, 64), (element, element), "")
        axis, header = self.counter(product.depth, shape)
        count = 2 if kind == self.staggered else 1
        slots = [self.slot(self.first_sum(product)) for _ in range(count)]
        bound = min(product.limit(4 * axis.count), math.isqrt(2**19 // (axis.count + 1) // 128))
        for each in slots:
            each.inside.bound = each.bound = EXACT["f32"] // 2
        with self.region(axis, axis.count) as lines:
            first = len(self.scope.values)
            kind(product, axis, bound, *slots)
            if self.chance(0.15):
                self.keep(self.load(shape))
                self.finish(first)
        results = [self.value(each.init.element, shape, each.bound) for each in slots]
        header += iter_args([each.inside for each in slots], [each.init for each in slots])
        parts = f"scf.for {header}{arrow(results)} {{", lines, *ending([s.next for s in slots])
        self.add(*parts, "}", results=results)
        self.scope.values += results

    def fresh_dot(self, product, axis, bound):
        operands = [self.operand_load(product, side, axis, bound) for side in (0, 1)]
        return self.dot(product, operands, self.constant(0, product.sum, product.shape))

    def factor(self, product, axis):
        """A matrix of -1, 0 and 1, from a vector or a scalar that changes with the trip."""
        side = self.one_of(0, 0, 1)
        shape = (product.shape[side],)
        x = self.limit(self.load(shape, product.sum), 1)
        if self.chance(0.5):
            place = self.source((1,), product.sum, (axis,), 1)
            offsets = ", ".join(map(str, place.offsets))
            text = f"tile.load_scalar %{place.tensor.name}[{offsets}] : {product.sum}"
            scalar = self.emit(text, product.sum, (), place.tensor.bound)
            x = self.times(x, self.broadcast(self.limit(scalar, 1), shape))
        return self.broadcast(x, product.shape, side)

    def times(self, x, y):
        return self.combine("mulf" if x.is_float else "muli", x, y)

    def plus(self, x, y):
        return self.combine("addf" if x.is_float else "addi", x, y)

    def chained(self, product, axis, bound, total):
        """As in attention: one dot's result is the next one's left operand."""
        first = self.product((product.shape[0], product.depth), self.one_of(32, 64, 128))
        x = self.fresh_dot(first, None, 3)
        x = self.elementwise(x) if self.chance(0.5) else x
        acc = total.inside
        if self.chance(0.6):
            acc = self.times(acc, self.factor(product, axis))
        left = self.tame(x, product.elements[0], bound)
        total.next = self.dot(product, [left, self.operand_load(product, 1, axis, bound)], acc)

    def scaled(self, product, axis, bound, total):
        """As with a scale for each block: a dot from zero is scaled, and then added."""
        factor = self.chance(0.5) and self.factor(product, axis)
        part = self.fresh_dot(product, axis, bound)
        factor = factor or self.factor(product, axis)
        if part.is_float and self.chance(0.6):
            total.next = self.apply("math.fma", part, factor, total.inside)
        else:
            total.next = self.plus(total.inside, self.times(part, factor))

    def staggered(self, product, axis, bound, total, last):
        """One dot's result is used only in the next trip, after another dot."""
        operands = [self.operand_load(product, side, axis, bound) for side in (0, 1)]
        total.next = self.dot(product, operands, total.inside)
        self.tally(last.inside)
        last.next = self.fresh_dot(product, axis, bound)
