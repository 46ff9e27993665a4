"""A kernel's arguments, and the ops that read and write them.

Each write goes to a `Place` that no other grid point touches, or is an atomic whose order does not
matter.
"""

import math
from dataclasses import dataclass

from compute import Compute
from listing import ANY, EXACT, FP8, Value, type_of

#: The distance in ulps from the right f32 result, as docs/arithmetic.md allows it.
APPROXIMATE = {"rsqrt": 4, "exp": 4, "exp2": 4, "log": 4, "log2": 4, "tanh": 8, "erf": 8}
APPROXIMATE |= dict.fromkeys(["divf", "sin", "cos", "log1p", "expm1", "powf"], 2)


@dataclass(eq=False)
class Tensor:
    name: str
    element: str
    #: Each a number, or a dimension's name.
    dims: list
    #: Of what it holds before the launch.
    bound: float
    is_written: bool = False
    column_major: bool = False
    ulps: int = 0
    #: A written tensor, whose view the launch passes for this one too.
    same_as: "Tensor | None" = None


@dataclass
class Place:
    tensor: Tensor
    #: The tensor, or a view of it.
    ref: str
    offsets: list
    shape: tuple


class Run(Value):
    """An index that counts up from `start`."""

    def __init__(self, start):
        super().__init__(f"{start}:", start.element, (), ANY)


class Accesses(Compute):
    def __init__(self, seed):
        super().__init__(seed)
        self.tensors, self.scalars, self.sizes = [], {}, {}
        self.grid = []
        #: Sizes are multiples of this, if they can be.
        self.unit = self.one_of(1, 16, 16)
        #: How often an access goes through a descriptor, and how often its address is unusual.
        self.descriptors = self.one_of(0, 0, 0.4, 0.9)
        self.oddness = self.one_of(0, 0.1, 0.3)
        self.splits = False

    def dimension(self, size):
        name = self.fresh("D")
        self.sizes[name] = size
        return name

    def scalar(self, element, number):
        value = Value(self.fresh("%s"), element, (), max(abs(number), 1))
        self.scalars[value] = float(number) if value.is_float else number
        return value

    def tensor(self, element, dims, bound, **more):
        column_major = len(dims) > 1 and self.chance(0.15)
        tensor = Tensor(self.fresh("t"), element, dims, bound, column_major=column_major, **more)
        self.tensors.append(tensor)
        return tensor

    def ragged(self, size):
        if self.chance(0.4):
            size = max(size + self.unit * self.one_of(-3, -1, 1), 0 if self.chance(0.1) else 1)
        return self.dimension(size) if len(self.sizes) < 50 and self.chance(0.6) else size

    def address(self, shape, owners, along=None):
        """Offsets and a tensor's dimensions, such that no two values of `owners` share a tile."""
        along = list(along or [None] * len(shape))
        owners = [axis for axis in owners if not any(axis is taken for taken in along)]
        for must_match in (True, False):
            for i, size in enumerate(shape):
                found = [axis for axis in owners if axis.step == size or not must_match]
                if found and not along[i] and self.chance(0.95 if must_match else 0.7):
                    along[i] = found[0]
                    owners = [axis for axis in owners if axis is not found[0]]
        offsets, dims = [], []
        for axis, size in zip([*owners, *along], [1] * len(owners) + list(shape), strict=True):
            if not axis:
                offsets.append(self.constant(0))
                dims.append(self.ragged(size))
            elif axis.step == size:
                offsets.append(axis.index)
                dims.append(axis.dim if axis.dim and self.chance(0.9) else self.ragged(axis.extent))
            else:
                number = self.index("divsi", axis.index, axis.step)
                offsets.append(number if size == 1 else self.index("muli", number, size))
                dims.append(self.ragged(axis.count * size) if size > 1 else axis.count)
        if not offsets:
            return [self.constant(0)], [1]
        for i in range(len(offsets) - len(shape), len(offsets)):
            if self.chance(self.oddness / 2):
                offsets[i] = self.index("addi", offsets[i], self.one_of(-16, -3, 1, 4, 16))
        return offsets, dims

    def narrow(self, place):
        """Perhaps goes through a view. The place then covers no more than it did, moved alike at
        every grid point."""
        while self.chance(self.oddness):
            axis = self.random.randrange(len(place.offsets))
            within = len(place.offsets) - axis
            extent = place.shape[-within] if within <= len(place.shape) else 1
            if self.chance(0.5):
                start, size = place.offsets[axis], self.offset(extent + 3)
                place.offsets[axis] = self.constant(0)
            else:
                start = self.scalar("index", self.one_of(0, 0, 1, 1, 3, -1) if extent > 1 else 0)
                size = self.scalar("index", self.one_of(extent, 3 * extent - 1, 1000))
                if self.chance(0.6):
                    start, size = (self.index("muli", each, 16) for each in (start, size))
            text = f"tile.view {place.ref} along {axis} from {start} size {size}"
            place.ref = self.emit(text, "index", fixed=True).name
            if self.chance(0.7):
                break
        return place

    def source(self, shape, element=None, along=None, bound=None):
        """A place in a tensor that the kernel only reads."""
        element = element or self.element()
        axes = self.grid + self.scope.counters
        owners = [a for a in axes if self.chance(0.9 if a.step in shape and not along else 0.15)]
        offsets, dims = self.address(shape, owners[:3], along)
        if self.chance(self.oddness / 2):
            moved = self.index("muli", self.offset(2), self.one_of(1, 16))
            offsets[-1] = self.index("addi", offsets[-1], moved)
        bound = bound or self.one_of(2, 4, 8, 100, ANY)
        alike = [
            t
            for t in self.tensors
            if (t.element, len(t.dims)) == (element, len(dims))
            and t.bound <= bound
            and not (t.is_written or t.same_as)
        ]
        if alike and (self.chance(0.1) or len(self.tensors) > 24):
            tensor = self.one_of(*alike)
        else:
            tensor = self.tensor(element, dims, bound)
        return self.narrow(Place(tensor, f"%{tensor.name}", offsets, shape))

    def sink(self, shape, element, **more):
        """A place in a new tensor. Some trips of a loop may write it again."""
        counters = [axis for axis in self.scope.counters if self.splits or self.chance(0.8)]
        offsets, dims = self.address(shape, (self.grid + counters)[: 5 - len(shape)])
        tensor = self.tensor(element, dims, 8, is_written=True, **more)
        return self.narrow(Place(tensor, f"%{tensor.name}", offsets, shape))

    def reach(self, place):
        """The operand of a load or a store."""
        ref, tile = place.ref, type_of(place.tensor.element, place.shape)
        if place.shape and self.chance(self.descriptors):
            ref = self.emit(f"tile.descriptor {ref} : {tile}", "index", fixed=True)
        elif place.shape and self.chance(0.1):
            return self.pointer(place)
        return f"{ref}[{', '.join(map(str, place.offsets))}]"

    def pointer(self, place):
        at, tile = ", ".join(map(str, place.offsets)), type_of(place.tensor.element, place.shape)
        return self.emit(f"tile.block_ptr {place.ref}[{at}] : {tile}", "index", fixed=True)

    def read(self, place, may_pad=True):
        element = place.tensor.element
        bound = ANY if place.tensor.is_written else place.tensor.bound
        op, pad = "tile.load" if place.shape else "tile.load_scalar", ""
        if place.shape and may_pad and self.chance(0.1):
            pad = f" pad {self.constant(self.one_of(1, -1), element)}"
        text = f"{op} {self.reach(place)}{pad} : {type_of(element, place.shape)}"
        return self.emit(text, element, place.shape, bound)

    def load(self, shape, element=None):
        if not shape and element in (None, "f32", "i32", "index") and self.chance(0.4):
            return self.scalar(element or self.word("f32 i32"), self.random.randint(-3, 9))
        return self.read(self.source(shape, element))

    def write(self, place, x):
        if x.shape and self.chance(0.92):
            self.add(f"tile.store {self.reach(place)}, {x} : {x.type}", effect=True)
        else:
            at = self.indexed(place.ref, self.spread(place), x.shape, f", {x}", x.type)
            self.add(f"tile.scatter {at}", effect=True)

    def store(self, x):
        if x.is_float and x.element != "f32" and self.chance(0.2):
            x = self.convert(x, "f32")
        elif x.element == "f32" and self.chance(0.5):
            x = self.convert(x, self.element(lambda e: e in EXACT))
        place = self.sink(x.shape, x.element)
        self.write(place, x)
        self.scope.places.append(place)

    def approximate(self, x):
        """Stores the result at once, so that its error goes no further."""
        op = self.one_of(*APPROXIMATE)
        x = self.settled(self.convert(x, "f32"), may_be_nan=True)
        if op == "divf":
            text = f"arith.divf {self.partner(x)}, {x} fastmath<afn> : {x.type}"
            y = self.emit(text, "f32", x.shape)
        elif op == "powf":
            y = self.apply("math.powf", x, self.partner(x))
        else:
            y = self.apply(f"math.{op}", x)
        self.write(self.sink(y.shape, "f32", ulps=APPROXIMATE[op]), y)

    def load_in_place(self, shape):
        """Gives a tile, and a place for a result that is the same memory under another name."""
        offsets, dims = self.address(shape, self.grid)
        written = self.tensor(self.element(), dims, 8, is_written=True)
        twin = self.tensor(written.element, dims, 8, same_as=written)
        twin.column_major = written.column_major
        x = self.read(Place(twin, f"%{twin.name}", offsets, shape))
        return x, Place(written, f"%{written.name}", offsets, shape)

    def spread(self, place):
        """Indices of the place's elements, each once, in some order."""
        lead = len(place.offsets) - len(place.shape)
        indices = place.offsets[:lead]
        for axis, size in enumerate(place.shape):
            element = self.word("i32 i32 i64 index")
            if axis + 1 == len(place.shape) and self.chance(0.3):
                indices.append(Run(place.offsets[-1]))
                continue
            order = self.iota(size, element)
            if self.chance(0.5):
                factor = next(n for n in (3, 5, 7, 11, 13) if math.gcd(n, size) == 1)
                order = self.index("remui", self.index("muli", order, factor), size)
            start = place.offsets[lead + axis]
            if element != "index":
                start = self.change("arith.index_cast", start, element, fixed=True)
            start = self.change("tile.broadcast", start, shape=(size,), fixed=True)
            order = self.index("addi", order, start)
            if len(place.shape) == 2 and self.chance(0.7):
                words = f" by {('rows', 'columns')[axis]}"
                order = self.change("tile.broadcast", order, None, place.shape, None, words, True)
            indices.append(order)
        return indices

    def indexed(self, ref, indices, shape, operands, tile, pad=""):
        mask = ""
        if self.chance(0.4):
            by_rows = len(shape) == 2 and self.chance(0.5)
            mask = f" if {self.broadcast(self.mask(shape[:1] if by_rows else shape), shape, 0)}"
        types = ", ".join(index.type for index in indices)
        return f"{ref}[{', '.join(map(str, indices))}]{operands}{mask}{pad} : {tile} at {types}"

    def anywhere(self, shape):
        """Dimensions, and indices that come from data and may lie outside them."""
        dims = [self.ragged(self.one_of(4, 16, 50)) for _ in range(self.one_of(1, 1, 2, 3))]
        indices = []
        for i in range(len(dims)):
            x = self.need(shape if i == 0 or self.chance(0.5) else ())
            x = x if x.element in ("i8", "i16", "i64", "index") else self.convert(x, "i32")
            indices.append(self.limit(x, 31) if self.chance(0.7) else x)
        return dims, indices

    def any_rows(self, count):
        """A vector of indices from data, of which some lie outside most tensors."""
        return self.limit(self.load((count,), self.word("i32 i32 i64")), self.one_of(7, 63, 255))

    def read_rows(self, place):
        """A matrix of the place's shape, with other rows."""
        tensor = place.tensor
        indices = [*place.offsets[:-2], self.any_rows(place.shape[0]), Run(place.offsets[-1])]
        at = self.indexed(place.ref, indices, place.shape, "", type_of(tensor.element, place.shape))
        return self.emit(f"tile.gather {at}", tensor.element, place.shape, tensor.bound)

    def gather(self, shape):
        dims, indices = self.anywhere(shape)
        tensor = self.tensor(self.element(), dims, self.one_of(4, 100, ANY))
        pad = f" pad {self.constant(1, tensor.element)}" if self.chance(0.3) else ""
        tile = type_of(tensor.element, shape)
        at = self.indexed(f"%{tensor.name}", indices, shape, "", tile, pad)
        return self.emit(f"tile.gather {at}", tensor.element, shape, tensor.bound)

    def tally(self, x):
        """An atomic on elements that any grid point may update."""
        element = self.word("f32 f32 f16 bf16 i32 i32 i64 index")
        x = self.convert(x, element)
        kind = self.word("add add max min" + " and or xor" * (not x.is_float))
        if kind == "add" and x.is_float:
            room = (EXACT[element] - 8) // (self.scope.repeats * math.prod(x.shape))
            x, kind = (self.limit(x, room), kind) if room else (x, "max")
        if len(x.shape) == 2 and self.chance(0.4):
            dims = [self.ragged(16), self.ragged(x.shape[1])]
            indices = [
                self.any_rows(x.shape[0]),
                Run(self.constant(self.one_of(0, 0, 0, 4, -8, 1))),
            ]
        else:
            dims, indices = self.anywhere(x.shape)
        tensor = self.tensor(element, dims, 8, is_written=True)
        at = self.indexed(f"%{tensor.name}", indices, x.shape, f", {x}", x.type)
        self.add(f"tile.atomic {kind} {at}", effect=True)

    def revisit(self):
        """Reads or writes all or part of a place again, so that the order of accesses matters."""
        if self.scope.places and self.chance(0.85):
            place = self.one_of(*self.scope.places)
        else:
            place = self.sink(self.pick().shape, self.element())
            self.scope.places.append(place)
        if place.shape and self.chance(0.35):
            axis = self.random.randrange(-len(place.shape), 0)
            offsets, shape = list(place.offsets), list(place.shape)
            shape[axis] = max(shape[axis] // 2, 1)
            room = place.shape[axis] - shape[axis]
            offsets[axis] = self.index("addi", offsets[axis], self.one_of(0, room // 2, room))
            place = Place(place.tensor, place.ref, offsets, tuple(shape))
        element = place.tensor.element
        kind = self.weighted({"read": 3, "update": 3, "write": 2, "gather": 1, "atomic": 2})
        if kind == "write":
            return self.write(place, self.need(place.shape, element))
        if kind == "update":
            return self.write(place, self.binary(self.read(place)))
        if kind == "read":
            return self.keep(self.read(place))
        op, operands, tile = "gather", "", type_of(element, place.shape)
        if kind == "atomic" and element not in ("i1", "i8", "i16", *FP8):
            more = {"f32": " exchange", "f16": "", "bf16": ""}
            op = "atomic " + self.word(
                "add max min" + more.get(element, " and or xor exchange cas")
            )
            operands = f", {self.need(place.shape, element)}"
            if op.endswith("cas"):
                operands += f" expect {self.need(place.shape, element)}"
        at = self.indexed(place.ref, self.spread(place), place.shape, operands, tile)
        return self.keep(self.emit(f"tile.{op} {at}", element, place.shape, effect=op != "gather"))

    def position(self, shape):
        """A value that tells of places, not of data."""
        place = self.source(shape)
        if not shape:
            return self.emit(f"tile.dim {place.ref} along 0", "index")
        if self.chance(0.5):
            at = f"{place.ref}[{', '.join(map(str, place.offsets))}]"
            return self.emit(f"tile.in_bounds {at} : {type_of('i1', shape)}", "i1", shape)
        axis = self.random.randrange(len(shape))
        numbers = self.iota(shape[axis], self.word("i32 i32 i64 index"), self.one_of(0, 0, 5))
        return self.broadcast(numbers, shape, axis)
