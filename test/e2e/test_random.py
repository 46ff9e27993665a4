"""tile.random gives what docs/arithmetic.md says, in any tile."""

import numpy as np
import pytest
from tiles import Source, program_on, tile_type
from values import DTYPES, anything, rounded, wide, within_ulps

LOW = 2**32 - 1
#: From tests/kat_vectors of Random123: four words of a counter, two of a key, four of the output.
KNOWN_ANSWERS = [
    "00000000 00000000 00000000 00000000 00000000 00000000 6627e8d5 e169c58d bc57ac4c 9b00dbd8",
    "ffffffff ffffffff ffffffff ffffffff ffffffff ffffffff 408f276d 41c83b0e a20bc7c6 6d5451fd",
    "243f6a88 85a308d3 13198a2e 03707344 a4093822 299f31d0 d16cfe09 94fdcceb 5001e420 24126ea1",
]
#: Each is named for its kind.
RESULTS = {"bits": "i32", "bits_64": "i64", "uniform": "f32", "normal": "f32"}


def philox(a, b, c, d, key0, key1):
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = second >> 32 ^ b ^ key0, second & LOW, first >> 32 ^ d ^ key1, first & LOW
        key0, key1 = (key0 + 0x9E3779B9) & LOW, (key1 + 0xBB67AE85) & LOW
    return [a, b, c, d]


def draw(seed, counters):
    counters = counters.view(f"u{counters.itemsize}").astype(np.uint64)
    first, second, *_ = philox(counters & LOW, counters >> 32, 0, 0, seed & LOW, seed >> 32 & LOW)
    u = wide((first | 1).astype(np.float32)) / 2**32
    v = wide((second | 1).astype(np.int32).astype(np.float32)) / 2**32
    return {
        "bits": first.astype(np.int32),
        "bits_64": (second << 32 | first).view(np.int64),
        "uniform": rounded((first >> 8) / 2**24, "f32"),
        "normal": within_ulps(np.sqrt(-2 * np.log(u)) * np.sin(np.pi * v), 8, "f32"),
    }


@pytest.mark.parametrize("line", KNOWN_ANSWERS)
def test_the_reference_is_philox(line):
    words = [int(word, 16) for word in line.split()]
    assert philox(*words[:6]) == words[6:]


def test_the_reference_has_its_distributions():
    drawn, steps = draw(7, np.arange(1 << 18)), np.arange(1, 100) / 100
    assert np.allclose(np.quantile(drawn["uniform"], steps), steps, atol=0.004)
    normal = np.random.default_rng(0).normal(size=1 << 20)
    assert np.allclose(*(np.quantile(x, steps) for x in (drawn["normal"].low, normal)), atol=0.02)


@pytest.mark.parametrize(
    ("counter", "size", "seed"),
    [("i64", 256, 0), ("i64", 100, -(2**62) - 12345), ("i32", 256, 2**40 + 3), ("index", None, -1)],
)
def test_random(check_expansion, kernel_file, rng, counter, size, seed):
    counters = anything(rng, counter, 3000 if size else 50)
    counters[:4] = 0, 1, -1, np.iinfo(DTYPES[counter]).min

    def like(element):
        return tile_type(element, size) if size else element

    body = [f"%c = tile.load{'' if size else '_scalar'} %counters[%n] : {like(counter)}"]
    for name, element in RESULTS.items():
        kind = name.removesuffix("_64")
        body.append(f"%r{name} = tile.random {kind} %seed, %c : {like(counter)} to {like(element)}")
        store = "tile.store {} : {}" if size else "tile.scatter {} : {} at index"
        body.append(store.format(f"%{name}[%n], %r{name}", like(element)))
    outputs = ", ".join(f"out %{name}: {element}[N]" for name, element in RESULTS.items())
    kernel = kernel_file(f"""
        tile.kernel @draw(%seed: i64, %counters: {counter}[N], {outputs}) {{
          tile.grid (%n) to (%N) step ({size or 1}) {{ {" ".join(body)} }}
        }}""")
    check_expansion(kernel, {"seed": seed, "counters": counters}, draw(seed, counters))


def test_random_in_an_epilogue(check_expansion, rng, tmp_path):
    source = Source(64, 16, dot=True)
    x = rng.integers(-(2**30), 2**30, source.shape, np.int32)
    body = """
        %seed = arith.constant 5 : i64
        %bits = tile.random bits %seed, %x : !X to !X"""
    results = {"bits": draw(5, source.split(x))["bits"]}
    check_expansion(*program_on(source, tmp_path, x, body, results))
