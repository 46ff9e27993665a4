"""What `tilewright embed` writes passes on to the runtime just what the struct says."""

import re

import pytest
from locations import BUILD, ROOT, TILEWRIGHT

STRICT = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror", f"-I{ROOT}/runtime/include"]
COMPILERS = [["cc", "-std=c99"], ["c++", "-x", "c++", "-std=c++11"]]

# Stands in for the runtime, and prints the arguments of a launch.
SPY = r"""
    #include "k.h"
    #include <stdio.h>
    tw_status tw_kernel_launch(const tw_kernel *kernel, const tw_arg *args, size_t count,
                               const tw_launch_options *options) {
      (void)kernel, (void)options;
      for (; count--; ++args, puts("")) {
        const tw_tensor *t = &args->as.tensor;
        if (args->kind == TW_ARG_REAL) printf("%g", args->as.real);
        else if (args->kind == TW_ARG_INTEGER) printf("%ld", args->as.integer);
        else for (int i = 0; i < t->rank; ++i) printf("%ld:%ld ", t->sizes[i], t->strides[i]);
      }
      return TW_OK;
    }
"""


@pytest.fixture
def embed(call, tmp_path):
    def embed(signature, *flags, succeeds=True, name="k"):
        (tmp_path / "k.mlir").write_text(f"tile.kernel @{name}({signature}) {{}}")
        call(TILEWRIGHT, "compile", tmp_path / "k.mlir", "-o", tmp_path / "k.twm")
        words = ["embed", tmp_path / "k.twm", *flags, "--out", tmp_path / "c"]
        return call(TILEWRIGHT, *words, succeeds=succeeds)

    return embed


@pytest.fixture
def build(call, tmp_path):
    def build(compiler, text):
        (tmp_path / "main.c").write_text(text)
        sources, lib = [tmp_path / "main.c", *tmp_path.glob("c/*.c")], BUILD / "lib"
        link = [f"-L{lib}", f"-Wl,-rpath,{lib}", "-ltilewright_runtime", "-o", tmp_path / "main"]
        call(*compiler, *STRICT, f"-I{tmp_path}/c", *sources, *link)
        return tmp_path / "main"

    return build


@pytest.mark.parametrize("compiler", COMPILERS, ids=["c", "c++"])
def test_sizes_strides_and_scalars(call, embed, build, compiler):
    embed("""%a: f8E4M3FN[L, M, N] column_major, %new: index[M ceildiv 4, N * 2 + 1],
             %c: i1[(M - 9) floordiv 4 + 3, (M - 9) mod 4], %default: bf16, %on: i1, %by: i64""")
    main = """
        int main(void) {
          static k_args args;
          const int64_t backwards[] = {-1, 0};
          args.L = 2, args.M = 6, args.N = 5, args.c.strides = backwards;
          args.default_ = 0.5, args.on = 1, args.by = -5000000000, args.new_.data = backwards;
          return (int)k_launch(NULL, &args, NULL);
        }"""
    lines = [line.strip() for line in call(build(compiler, SPY + main)).splitlines()]
    assert lines == ["2:30 6:1 5:6", "2:11 11:1", "2:-1 1:0", "0.5", "1", "-5000000000"]


@pytest.mark.parametrize("compiler", COMPILERS, ids=["c", "c++"])
def test_no_arguments(embed, build, on_fake_driver, compiler):
    embed("")
    main = """
        #include "k.h"
        int main(void) {
          static k_args args;
          tw_kernel *kernel;
          return k_load(0, &kernel) || k_launch(kernel, &args, NULL);
        }"""
    assert len(on_fake_driver(build(compiler, main))[1]) == 1


def test_bad_arguments_reach_the_runtime_s_checks(embed, build, on_fake_driver):
    embed("%x: f32[N], %y: f32[N * 4]")
    main = """
        #include "k.h"
        #include <stdio.h>
        int main(void) {
          tw_kernel *kernel;
          k_args args = {.N = -1};
          if (k_load(0, &kernel) || !k_launch(kernel, NULL, NULL) || !k_launch(kernel, &args, NULL))
            return 1;
          return puts(tw_last_error()) < 0;
        }"""
    said, launches = on_fake_driver(build(COMPILERS[0], main))
    assert "x has the negative size -1" in said and not launches


def test_refusal_writes_nothing(embed, tmp_path):
    assert "'../k' is not a C identifier" in embed("", "--name", "../k", succeeds=False)
    assert not (tmp_path / "c").exists()


LATEST = [["cc", "-std=gnu2x"], ["c++", "-x", "c++", "-std=gnu++20"]]
HEADERS = ["assert.h", "complex.h", "errno.h", "iso646.h", "math.h", "stdbool.h", "stdio.h"]
INCLUDES = "".join(f"#include <{header}>\n" for header in HEADERS)


@pytest.mark.parametrize("compiler", COMPILERS + LATEST, ids=["c99", "c++11", "c23", "c++20"])
def test_any_name_of_an_argument(call, embed, build, compiler):
    renamed = "linux NULL errno class SIZE_MAX INT64_MIN TW_API TW_MAX_RANK int64_t uint8_t"
    renamed += " TILEWRIGHT_KERNEL_k_H"
    kept = "int_ data strides args out k_args k_load tw_arg TW_OK defined offsetof assert"
    macros = "I EOF NAN complex stdin GIVEN"
    fields = ["int__", *(f"{name}_" for name in renamed.split()), *kept.split()]
    names = ["int", *f"{renamed} {kept} {macros}".split()]
    embed("%x: i1[unix, EDOM], " + ", ".join(f"%{name}: i64" for name in names))
    main = f"""
        int main(void) {{
          static k_args args;
          {"".join(f"args.{field} = {i + 1};" for i, field in enumerate(fields))}
          args.unix_ = 5;
          return (int)k_launch(NULL, &args, NULL) + (EOF >= 0) + GIVEN;
        }}"""
    lines = call(build([*compiler, "-DGIVEN=0"], INCLUDES + SPY + main)).splitlines()
    assert lines == ["5:0 0:1 ", *(str(i + 1) for i in range(len(fields))), *"000000"]


def test_every_macro_of_the_runtime_can_name_an_argument(call, embed, build):
    defined = call("c++", "-dM", "-E", "-xc++", ROOT / "runtime/include/tilewright/runtime.h")
    names = re.findall(r"^#define ([A-Za-z]\w*) ", defined, re.MULTILINE)
    assert {"linux", "SIZE_MAX", "TW_API"} <= set(names)
    for start in range(0, len(names), 64):
        some = names[start : start + 64]
        embed(", ".join(f"%{name}: i8" for name in some))
        total = " + ".join(f"args.{name}_" for name in some)
        main = f'#include "k.h"\nint main(void) {{ static k_args args; return {total}; }}'
        call(build(LATEST[1], main))


@pytest.mark.parametrize("compiler", COMPILERS, ids=["c", "c++"])
@pytest.mark.parametrize(
    ("name", "prefix"),
    [("tw_kernel", "tw_kernel_"), ("tw_launch", "tw_launch_"), ("tw", "tw"), ("int", "int")],
)
def test_any_name_of_a_kernel(embed, build, on_fake_driver, compiler, name, prefix):
    embed("", name=name)
    main = f"""
        #include "{name}.h"
        int main(void) {{
          static {prefix}_args args;
          tw_kernel *kernel;
          return {prefix}_load(0, &kernel) || {prefix}_launch(kernel, &args, NULL);
        }}"""
    assert len(on_fake_driver(build(compiler, main))[1]) == 1


def test_a_kernel_called_atomic(embed, build, on_fake_driver):
    embed("", name="atomic")
    main = """
        #include <stdatomic.h>
        #include "atomic.h"
        int main(void) { tw_kernel *kernel; return (int)(atomic_load)(0, &kernel); }"""
    on_fake_driver(build(LATEST[0], main))


def test_the_manuals_example(call, build, on_fake_driver, tmp_path):
    module = tmp_path / "gemm.twm"
    call(
        TILEWRIGHT,
        "compile",
        ROOT / "kernels" / "gemm.mlir",
        "-DT=f16",
        "--variants=1",
        "-o",
        module,
    )
    call(TILEWRIGHT, "embed", module, "--name", "gemm_f16", "--out", tmp_path / "c")
    [example] = re.findall(r"```c\n(.*?)```", (ROOT / "docs" / "embedding.md").read_text(), re.S)
    main = """
        int main(void) {
          tw_kernel *kernel;
          char *p = (char *)0x10000000;
          return gemm_f16_load(0, &kernel) || multiply(kernel, p, p + 0x100000, p + 0x200000, NULL);
        }"""
    [launch] = on_fake_driver(build(COMPILERS[0], example + main))[1]
    assert launch["blocks"] == 3 * 5


def test_the_readmes_example(call, build, on_fake_driver, tmp_path):
    readme = (ROOT / "README.md").read_text()
    kernel, example = (
        re.search(rf"```{kind}\n(.*?)```", readme, re.S)[1] for kind in ("mlir", "c")
    )
    (tmp_path / "linear.mlir").write_text(kernel)
    call(TILEWRIGHT, "compile", tmp_path / "linear.mlir", "-o", tmp_path / "linear.twm")
    call(TILEWRIGHT, "embed", tmp_path / "linear.twm", "--out", tmp_path / "c")
    main = """
        int main(void) {
          tw_kernel *kernel;
          char *p = (char *)0x10000000;
          return linear_load(0, &kernel) || apply(kernel, p, p, p, p + 0x200000);
        }"""
    [launch] = on_fake_driver(build(COMPILERS[0], example + main))[1]
    assert launch["entry"] == "tw_linear"
