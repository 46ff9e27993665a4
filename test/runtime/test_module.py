"""Opening a module, which needs no driver."""

import copy
import ctypes
import json
import os
import random
import struct

import pytest
import twm
from capi import Module, Status, TilewrightError, check, library, pack
from twm import refused

MANIFEST, PAYLOAD = twm.link(twm.gemm())
IMAGE = twm.container(MANIFEST, PAYLOAD)
ABSENT = object()


def edited(path, value):
    """The image with one value of its manifest replaced, and a right checksum."""
    node = manifest = copy.deepcopy(MANIFEST)
    *parents, last = (int(step) if step.isdigit() else step for step in path.split("."))
    for step in parents:
        node = node[step]
    if value is ABSENT:
        del node[last]
    else:
        node[last] = value
    return twm.container(manifest, PAYLOAD)


def paths(node, prefix=""):
    children = enumerate(node) if isinstance(node, list) else node.items()
    for key, child in children:
        yield f"{prefix}{key}"
        if isinstance(child, list | dict) and key != "schedule":
            yield from paths(child, f"{prefix}{key}.")


def with_schedule(text):
    manifest = json.dumps(MANIFEST).encode().replace(b'"stages": 4', b'"any": ' + text)
    return twm.container(manifest, PAYLOAD)


def test_manifest_and_source(tmp_path):
    path = tmp_path / "a módule.twm"
    path.write_bytes(IMAGE)
    for module in Module.from_bytes(IMAGE), Module.open(path):
        assert module.manifest == MANIFEST
        assert module.source == twm.SOURCE


def test_image_is_only_borrowed():
    buffer, handle = ctypes.create_string_buffer(IMAGE), ctypes.c_void_p()
    check(library().tw_module_open(buffer, len(IMAGE), handle))
    ctypes.memset(buffer, 0, len(IMAGE))
    module = Module(handle, library().tw_module_release)
    assert (module.manifest, module.source) == (MANIFEST, twm.SOURCE)


def test_file_errors_name_the_file(tmp_path):
    with refused(Status.IO_ERROR, f"{tmp_path}/none: cannot read: No such file"):
        Module.open(tmp_path / "none")
    os.mkfifo(tmp_path / "pipe")
    for path in tmp_path, tmp_path / "pipe":
        with refused(Status.IO_ERROR, f"{path}: cannot read: not a regular file"):
            Module.open(path)
    (tmp_path / "cut").write_bytes(IMAGE[:100])
    with refused(Status.INVALID_MODULE, f"{tmp_path}/cut: the module is cut short"):
        Module.open(tmp_path / "cut")
    os.truncate(tmp_path / "cut", (1 << 30) + 1)
    with refused(Status.INVALID_MODULE, "larger than the limit of 1024 MiB"):
        Module.open(tmp_path / "cut")


def test_binding_needs_no_driver():
    module, dims = Module.from_bytes(IMAGE), (ctypes.c_int64 * 64)()
    args = pack(twm.gemm_args(m=300, n=520, k=80))
    check(library().tw_module_bind(module.handle, args, len(args), dims))
    assert dims[:3] == [300, 80, 520]
    with refused(Status.INVALID_ARGUMENT, "5 arguments"):
        check(library().tw_module_bind(module.handle, args, 4, None))


def test_null_pointers():
    runtime, handle = library(), ctypes.c_void_p(1)
    with refused(Status.INVALID_ARGUMENT, "tw_module_open: image is null"):
        check(runtime.tw_module_open(None, 100, handle))
    assert handle.value is None
    with refused(Status.INVALID_ARGUMENT, "out is null"):
        check(runtime.tw_module_open(IMAGE, len(IMAGE), None))
    with refused(Status.INVALID_ARGUMENT, "path is null"):
        check(runtime.tw_module_open_file(None, handle))
    with refused(Status.INVALID_ARGUMENT, "module is null"):
        check(runtime.tw_kernel_load(None, 0, handle))
    with refused(Status.INVALID_ARGUMENT, "kernel is null"):
        check(runtime.tw_kernel_launch(None, None, 0, None))
    assert runtime.tw_module_manifest(None, None) is None
    assert runtime.tw_module_source(None, None) is None
    runtime.tw_module_release(None)
    runtime.tw_kernel_release(None)


def test_every_truncation():
    for size in range(len(IMAGE)):
        with refused(Status.INVALID_MODULE, "cut short"):
            Module.from_bytes(IMAGE[:size])


def test_every_flipped_bit():
    for bit in range(8 * len(IMAGE)):
        damaged = bytearray(IMAGE)
        damaged[bit // 8] ^= 1 << bit % 8
        with pytest.raises(TilewrightError):
            Module.from_bytes(bytes(damaged))


@pytest.mark.parametrize(
    ("image", "status", "message"),
    [
        (b"// a kernel", Status.INVALID_MODULE, "not a Tilewright module"),
        (IMAGE + b"\0", Status.INVALID_MODULE, "too long"),
        (IMAGE[:-1] + b"?", Status.INVALID_MODULE, "checksum does not match"),
        (twm.container(MANIFEST, PAYLOAD, 2), Status.UNSUPPORTED, "format version 2"),
        (
            IMAGE[:16] + struct.pack("<QQ", 2**64 - 1, len(IMAGE) - 31) + IMAGE[32:],
            Status.INVALID_MODULE,
            "the manifest is larger than the limit",
        ),
    ],
    ids=["magic", "trailing", "checksum", "version", "wrapping sizes"],
)
def test_bad_container(image, status, message):
    with refused(status, message):
        Module.from_bytes(image)


def test_every_truncation_of_the_manifest():
    text = json.dumps(MANIFEST).encode()
    for size in range(len(text)):
        with refused(Status.INVALID_MODULE, "manifest: not JSON"):
            Module.from_bytes(twm.container(text[:size], PAYLOAD))


def test_what_survives_a_changed_manifest_is_json():
    rng, text, opened = random.Random(0), json.dumps(MANIFEST).encode(), 0
    for _ in range(20_000):
        changed, at = bytearray(text), rng.randrange(len(text))
        changed[at : at + rng.randrange(3)] = rng.choices(b'{}[]",:\\-019e. u\0\xc3\xa9', k=2)
        try:
            module = Module.from_bytes(twm.container(bytes(changed), PAYLOAD))
        except TilewrightError as error:
            assert error.status == Status.INVALID_MODULE
        else:
            assert module.manifest == json.loads(changed)
            opened += 1
    assert opened > 0


@pytest.mark.parametrize(
    "text",
    [b"-1.5e+3", b"1E2", b"-0", b"9" * 30, b"[ ]", b"{\t}", b"[null,true,false]", b'"\\/\\n"'],
)
def test_good_json(text):
    schedule = Module.from_bytes(with_schedule(text)).manifest["variants"][0]["schedule"]
    assert schedule == {"any": json.loads(text)}


@pytest.mark.parametrize(
    "text",
    [
        *(b"01", b"1.", b"1e", b"-", b"+1", b"NaN", b"tru", b"[1,]", b"[,1]", b"[1 2]", b'{"a"}'),
        *(b'{"a":1,}', b"{1:1}", b'"\n"', b'"\\x"', b'"\\u12"', b'"\\u0000"', b'"\\ud800"'),
        *(b'"\\udc00"', b'"\x80"', b'"\xc0\x80"', b'"\xe2\x82"', b'"\xed\xa0\x80"', b"1\0"),
        b'"\xf4\x90\x80\x80"',
    ],
)
def test_bad_json(text):
    with refused(Status.INVALID_MODULE, "not JSON"):
        Module.from_bytes(with_schedule(text))


@pytest.mark.parametrize("escaped", [True, False])
def test_strings_are_decoded(escaped):
    name = 'é€🙂"\\\t'
    text = json.dumps(MANIFEST | {name: 1}, ensure_ascii=escaped).encode()
    with refused(Status.INVALID_MODULE, f"'{name}' is not a known field"):
        Module.from_bytes(twm.container(text, PAYLOAD))


def test_nesting_is_bounded():
    with refused(Status.INVALID_MODULE, "nested deeper than the limit of 64"):
        Module.from_bytes(with_schedule(b"[" * 1_000_000))


def test_repeated_field():
    text = b'{"kernel": "x", ' + json.dumps(MANIFEST).encode()[1:]
    with refused(Status.INVALID_MODULE, "'kernel' appears twice"):
        Module.from_bytes(twm.container(text, PAYLOAD))


@pytest.mark.parametrize("value", [None, 0.5, 2**63])
def test_every_value_is_checked(value):
    for path in paths(MANIFEST):
        with refused(Status.INVALID_MODULE, "manifest: "):
            Module.from_bytes(edited(path, value))


def test_only_optional_fields_may_be_absent():
    for path in paths(MANIFEST):
        key = path.split(".")[-1]
        if key in ("T", "work", "schedule", "registers", "cubin"):
            assert Module.from_bytes(edited(path, ABSENT)).source == twm.SOURCE
        elif not key.isdigit():
            with refused(Status.INVALID_MODULE, "manifest: "):
                Module.from_bytes(edited(path, ABSENT))


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("kernel", "", "'kernel' is empty"),
        ("source.offset", -1, "source: 'offset' is -1"),
        ("source.size", len(PAYLOAD) + 1, "source: 'size' is"),
        ("dims", ["M", "K", "N", "L"], "no shape gives the dimension 'L' its value"),
        ("dims", ["M", "K", "M"], "two dimensions are named 'M'"),
        ("arguments", [{}] * 65, "'arguments' has 65 items"),
        ("arguments.1.name", "a", "two arguments are named 'a'"),
        ("arguments.1.type", "f64", "arguments[1]: 'f64' is not a type"),
        ("arguments.2.apart_from", [0, 5], "arguments[2]: 'apart_from'"),
        ("arguments.2.apart_from", [-1], "arguments[2]: 'apart_from'"),
        ("arguments.2.apart_from", 0, "arguments[2]: 'apart_from'"),
        ("arguments.1.shape", [], "'shape' has 0 items"),
        ("arguments.1.shape", [1] * 6, "'shape' has 6 items"),
        ("arguments.1.shape.0", "Q", "'Q' is not a dimension"),
        ("variants", MANIFEST["variants"] * 1025, "'variants' has 1025 items"),
        ("variants.0.target", "sm_90b", "'sm_90b' is not a target"),
        ("variants.0.threads", 1025, "variants[0]: 'threads' is 1025"),
        ("variants.0.cluster", 0, "'cluster' is 0"),
        ("variants.0.work", ["pow", 1, 2], "work: 'pow' is not an operator"),
        ("variants.0.work", ["add", 1], "[OP, A, B]"),
        ("variants.0.persistent", 0, "'persistent' must be true or false"),
        (
            "variants.0",
            twm.variant(persistent=False, ptx=MANIFEST["source"]),
            "not persistent needs 'work'",
        ),
        ("variants.0.workspace", 128, "workspace: must be an object"),
        ("variants.0.workspace", {"fixed": 128}, "workspace: 'per_block' is missing"),
        ("variants.0.workspace", {"fixed": -1, "per_block": 0}, "workspace: 'fixed' is -1"),
        ("variants.0.params.2", {"kind": "workspace"}, "the variant has no workspace to pass"),
        ("variants.0.sizes", [{"dim": 3, "min": 0, "max": 1}], "'dim' is 3"),
        ("variants.0.sizes", [{"dim": 0, "min": 2}], "'max' is missing"),
        ("variants.0.cost", {"trips": 1}, "cost: 'start' is missing"),
        ("variants.0.ptx.size", 0, "ptx: 'size' is 0"),
        ("variants.0.cubin.offset", len(PAYLOAD) - 1, "cubin: 'size' is"),
        ("variants.0.facts.0.argument", 3, "facts[0]: 'alpha' is not a tensor"),
        ("variants.0.facts.0.contiguous_axis", 2, "'contiguous_axis' is 2"),
        ("variants.0.facts.0.sorted", True, "'sorted' is not a known field"),
        ("variants.0.facts.0.aligned", False, "params[0]: a tensor map needs the fact"),
        ("variants.0.params.0.axes", [0, 1], "a tensor map needs the fact"),
        ("variants.0.params.0.axes", [1, 1], "lists axis 1 twice"),
        ("variants.0.params.0.box", [64, 257], "'box' must hold integers from 1 to 256"),
        ("variants.0.params.0.box", [4, 8], "the box's rows are 8 bytes"),
        ("variants.0.params.0.box", [128, 8], "the box's rows are 256 bytes"),
        ("variants.0.params.0.swizzle", 96, "'swizzle' must be 0, 32, 64 or 128"),
        ("variants.0.params", MANIFEST["variants"][0]["params"][:1] * 33, "the limit of 32"),
        ("variants.0.params.2.kind", "texture", "'texture' is not a kind of parameter"),
        ("variants.0.params.2.argument", 5, "'argument' is 5"),
        ("variants.0.params.3.axis", 2, "'axis' is 2"),
        ("variants.0.params.4.dim", 3, "'dim' is 3"),
        ("variants.0.params.5.argument", 0, "'a' is not a scalar"),
    ],
)
def test_bad_manifest(path, value, message):
    with refused(Status.INVALID_MODULE, message):
        Module.from_bytes(edited(path, value))
