"""fp8 as an element type: rounding to it is to nearest even and saturates, and NaN stays."""

from itertools import permutations, product

import numpy as np
import pytest
from small_kernels import program
from tiles import tile_type
from values import DTYPES, FP8, equal, integers, rounded

WIDER = ["f32", "f16", "bf16"]


def every_value(element):
    size = DTYPES[element].itemsize
    return np.arange(256**size, dtype=f"u{size}").view(DTYPES[element])


def round_the_ties(element):
    """Each fp8 value, each midpoint, the f32 values next to those, and what is out of range."""
    values = every_value(element).astype(np.float32)
    finite = np.unique(values[np.isfinite(values)])
    points = np.concatenate([finite, (finite[1:] + finite[:-1]) / 2])
    large = np.float32([464, 480, 61440, 65536, 3e38, np.inf, np.nan, 1e-45, 0])
    beside = [np.nextafter(points, np.float32(way)) for way in (-np.inf, np.inf)]
    return np.concatenate([points, *beside, large, -large])


@pytest.mark.parametrize(
    ("given", "to"),
    [*product(WIDER, FP8), *product(FP8, WIDER), *permutations(FP8)],
)
def test_convert(check, given, to):
    x = round_the_ties(to) if given == "f32" else every_value(given)
    with np.errstate(invalid="ignore"):
        y = equal(rounded(x.astype(np.float32), to), signed_zeros=True)
    check(program("convert"), {"x": x}, {"y": y}, {"FROM": given, "TO": to})


def test_convert_tiles_and_scalars(check_tiles, source, rng):
    """Conversions work on pairs of elements, which each layout forms differently."""
    x = integers(rng, "f32", *source.shape, limit=600)
    x[0, :6] = [np.nan, np.inf, -np.inf, 61440, -70000, 464]
    body, results = ["%one = tile.load_scalar %rest[%m, %c1] : f32"], {}
    for element in FP8:
        tile = tile_type(element, source.rows, source.columns)
        body += [
            f"%{element} = tile.convert %x : !X to {tile}",
            f"%one_{element} = tile.convert %one : f32 to {element}",
        ]
        results[element] = rounded(source.split(x), element)

    def with_scalars(inputs):
        one = inputs["rest"][:: source.rows, [1, 1]]
        return results | {f"one_{element}": rounded(one, element) for element in FP8}

    check_tiles(x, "\n".join(body), with_scalars)
