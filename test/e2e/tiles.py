"""Wraps a few ops in a kernel that gives them a tile, and stores each tile's results.

The tile comes from a dot, and so lies in the accumulator's layout, or from a plain load.
"""

from dataclasses import dataclass

import numpy as np
from gemms import schedule
from values import DTYPES, Expected, integers, matmul

NAMES = {dtype: name for name, dtype in DTYPES.items() if name != "index"}
DEPTH = 32


@dataclass(frozen=True)
class Source:
    rows: int
    columns: int
    dot: bool = False
    warpgroups: int = 0

    @property
    def shape(self):
        """Three tiles by two, the last ones ragged."""
        return 3 * self.rows - 2, 2 * self.columns - 3

    def split(self, x):
        """The tiles as loads see them, indexed by grid point first."""
        padded = np.pad(x, [(0, -len(x) % self.rows), (0, -x.shape[1] % self.columns)])
        return padded.reshape(3, self.rows, 2, self.columns).swapaxes(1, 2)


SOURCES = {
    "dot-128x128": Source(128, 128, dot=True),
    "dot-192x40": Source(192, 40, dot=True, warpgroups=3),
    "load-33x24": Source(33, 24),
    "load-7x602": Source(7, 602),
}


def at_each_point(function):
    """Stacks function(i, j) as `Source.split` stacks tiles."""
    return np.array([[function(i, j) for j in range(2)] for i in range(3)])


DOTS = [name for name, source in SOURCES.items() if source.dot]


def tile_type(element, *shape):
    return f"tensor<{'x'.join(map(str, shape))}x{element}>"


def _store(name, example):
    """Returns the argument that holds %name from every grid point, and the ops that store it."""
    element, shape = NAMES[example.dtype], example.shape[2:]
    tile, value, ops = tile_type(element, *shape or [1]), f"%{name}", []
    if not shape:
        value = f"%{name}_vector"
        ops.append(f"{value} = tile.broadcast %{name} : {element} to {tile}")
    zeros = ", %c0" * max(len(shape), 1)
    ops.append(f"tile.store %{name}_out[%i, %j{zeros}], {value} : {tile}")
    sizes = ", ".join(map(str, (3, 2, *(shape or [1]))))
    return f"out %{name}_out: {element}[{sizes}]", "\n".join(ops)


def program_on(source, folder, x, body, results):
    """Returns the arguments of `check` for a kernel that runs `body` on each tile of x.

    x is f32 or i32, and small enough to have a whole number added and taken away exactly. The body
    has the tile %x of type !X, at (%m, %n) in the grid and (%i, %j) in tiles. `results` names the
    values that it defines, and gives each as `split` would; it may be a function of the kernel's
    inputs. Those are %rest and, with a dot, %a and %b, where x = rest + a @ b.
    """
    element = NAMES[x.dtype]
    inputs, arguments = {"rest": x}, [f"%rest: {element}[M, N]"]
    make = "%x = tile.load %rest[%m, %n] : !X"
    if source.dot:
        rng, operand = np.random.default_rng(0), "bf16" if element == "f32" else "i8"
        a, b = integers(rng, operand, len(x), DEPTH), integers(rng, operand, DEPTH, x.shape[1])
        inputs = {"rest": x - matmul(a, b).astype(x.dtype), "a": a, "b": b}
        arguments += [f"%a: {operand}[M, K]", f"%b: {operand}[K, N] column_major"]
        make = f"""%acc = tile.matmul %a[%m, *], %b[*, %n] step {DEPTH} : !X
            %loaded = tile.load %rest[%m, %n] : !X
            %x = arith.add{element[0]} %acc, %loaded : !X"""

    expected, stores = {}, []
    for name, value in results(inputs).items() if callable(results) else results.items():
        example = value.low if isinstance(value, Expected) else value
        argument, store = _store(name, example)
        arguments.append(argument)
        stores.append(store)
        expected[f"{name}_out"] = value[..., None] if example.ndim == 2 else value

    newline = "\n"
    kernel = folder / "on_tiles.mlir"
    kernel.write_text(f"""
        !X = {tile_type(element, source.rows, source.columns)}
        !Rows = {tile_type(element, source.rows)}
        !Columns = {tile_type(element, source.columns)}
        tile.kernel @on_tiles({", ".join(arguments)}) {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %bm = arith.constant {source.rows} : index
          %bn = arith.constant {source.columns} : index
          tile.grid (%m, %n) to (%M, %N) step ({source.rows}, {source.columns}) {{
            %i = arith.divui %m, %bm : index
            %j = arith.divui %n, %bn : index
            {make}
            {body}
            {newline.join(stores)}
          }}
        }}""")
    defines = schedule(warpgroups=source.warpgroups) if source.warpgroups else {}
    return kernel, inputs, expected, defines
