"""A file may hold several kernels, which share its functions and its parameters."""

import json
import pickle

import numpy as np
import pytest
import tilewright

SOURCE = """\
!T = f32
#kernel = #tile.any_of<8, 16>
#B = #tile.any_of<8, 32, 64>
#Step = #tile.index<#B>
!A = !tile.of<!T, #kernel>
!B = !tile.of<!T, #Step>

func.func @at(%n: index) -> index {
  return %n : index
}

tile.kernel @twice(%x: !T[N], out %y: !T[N]) {
  tile.grid (%n) to (%N) step (#kernel) {
    %i = func.call @at(%n) : (index) -> index
    %t = tile.load %x[%i] : !A
    %sum = arith.addf %t, %t : !A
    tile.store %y[%n], %sum : !A
  }
}

tile.kernel @copy(%x: !T[N], out %y: !T[N]) {
  tile.grid (%n) to (%N) step (#Step) {
    %i = func.call @at(%n) : (index) -> index
    %t = tile.load %x[%i] : !B
    tile.store %y[%n], %t : !B
  }
}
"""
X = np.arange(20, dtype=np.float32)


@pytest.fixture(autouse=True)
def source(tool):
    tool.write("k.mlir", SOURCE)


@pytest.mark.parametrize(("name", "factor"), [("twice", 2), ("copy", 1)])
def test_each_command_takes_a_name(tool, name, factor):
    chosen, x = ("k.mlir", "--kernel", name), tool.save(x=X)
    tool.ok("compile", *chosen, "-o", "k.twm")
    for words in [chosen, ["k.twm"], ["k.twm", "--kernel", name]]:
        tool.run(*words, *x)
        assert np.array_equal(tool.result("y"), factor * X)
    assert "y matches the interpreter" in tool.ok("check", *chosen, *x)
    assert f"holds the kernel '{name}', not 'z'" in tool.run_error("k.twm", "--kernel", "z", *x)


def test_python_takes_it_by_position():
    twice, copy = (tilewright.load(SOURCE, name, kernel=4) for name in ["twice", "copy"])
    assert twice.parameters["kernel"] == "4" and twice._fingerprint != copy._fingerprint
    assert np.array_equal(copy(X), X)
    assert np.array_equal(pickle.loads(pickle.dumps(twice))(X), 2 * X)
    with pytest.raises(tilewright.ArgumentError, match="name must be a string"):
        tilewright.load(SOURCE, {"kernel": 4})


def test_a_setting_need_not_suit_the_others(tool):
    tool.run("k.mlir", "--kernel", "copy", "-D", "T=i32", "--random", "N=8")
    assert "addf" in tool.run_error("k.mlir", "--kernel", "twice", "-D", "T=i32", "--random", "N=8")


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (SOURCE, [], "several kernels: twice, copy; name one"),
        (SOURCE, ["--kernel", "at"], "no kernel 'at', only twice, copy"),
        (SOURCE.replace("@twice", "@copy"), ["--kernel", "copy"], "two kernels are called 'copy'"),
        ("tile.kernel @a() { tile.kernel @b() {} }", [], "expects parent op"),
    ],
    ids=["none", "unknown", "twice", "nested"],
)
def test_a_name_has_to_find_one_kernel(tool, text, flags, message):
    assert message in tool.error("compile", tool.write("k.mlir", text), *flags, "-o", "k.twm")


def test_each_has_its_own_choices_and_tuning_results(tool):
    tool.use_fake_driver()

    def is_tuned(name):
        said = tool.ok("compile", "k.mlir", "--kernel", name, "--explain", "-o", "k.twm")
        return "tuned: " in said

    words = "tune", "k.mlir", "--random", "N=64", "--warmup", "0", "--repeats", "1"
    said = tool.ok(*words, "--kernel", "twice")
    assert "kernel=16" in said and "B=" not in said
    assert is_tuned("twice") and not is_tuned("copy")
    said = tool.ok(*words, "--kernel", "copy")
    assert "B=64" in said and "kernel=" not in said
    results = json.loads((tool.folder / "k.tuning.json").read_text())["results"]
    assert [each["kernel"] for each in results] == ["twice", "copy"]
