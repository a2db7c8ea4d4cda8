"""C++ that people add to a generated kernel by hand: it is followed, or else neither cleared nor accused."""

import shutil
import subprocess

import pytest
from harness import FIXTURES, PROGRAM, report, rules, run

SOUND = (FIXTURES / "check" / "cases" / "clean.cpp").read_text()
SIZES = [f"--size={size}" for size in ("A=131072", "B=4096", "C=131072", "workspace=32768")]
LOOP = "for (int32_t j = 0; j < 8; ++j) {"
WAIT = "AscendC::CrossCoreWaitFlag(0);"
HANG = "AscendC::CrossCoreWaitFlag(5);"
FIRST_OF_B = "((__gm__ float*)B_handle)[0]"


def rounds(count, before=""):
    return LOOP, f"{before} for (int32_t j = 0; j < {count}; ++j) {{"


def each_round(statement):
    return WAIT, f"{WAIT} {statement}"


IF_SLOW = each_round(f"\n#if SLOW\n{HANG}\n#endif\n")
CASES = {
    "a reference to the counter": ("faulty", "", each_round("int32_t& k = j; k += 1;")),
    "a reference to the bound": ("clean", "", rounds("n", "int n = 4; auto& m = n; m = 8;")),
    "a constant reference sees a change": ("clean", "", rounds("m", "int n = 4; const int& m = n; n = 8;")),
    "a reference to an element": ("not-proved", "", each_round(f"__gm__ float& r = {FIRST_OF_B}; r = cid;")),
    "an element passed by reference": (
        "not-proved",
        "void put(__gm__ float& r, float v) { r = v; }",
        each_round(f"put({FIRST_OF_B}, cid);"),
    ),
    "a static counter": (
        "not-proved",
        "int next() { static int n = 0; return n++; }",
        each_round(f"if (next() == 3) {HANG}"),
    ),
    "a static constant": ("clean", "", rounds("n", "static constexpr int n = 8;")),
    "a constructor": ("not-proved", f"struct Guard {{ Guard() {{ {HANG} }} }};", each_round("Guard guard;")),
    "a constructor in a header": ("not-proved", "", each_round("Guard guard(x_ub);")),
    "a macro over a routine": ("not-proved", "#define CrossCoreWaitFlag(id) Nothing()", rounds(8)),
    "a macro that is not used": ("clean", "#define TWICE(x) x x", rounds(8)),
    "a wait that data may leave out": (
        "not-proved",
        f"int wait() {{ {WAIT} return 1; }}",
        (WAIT, "int done = A.GetValue(0) > 0 ? wait() : 0;"),
    ),
    "an assignment that data may leave out": (
        "not-proved",
        "",
        rounds("n", "int n = 4; bool all = A.GetValue(0) > 0 && (n = 8);"),
    ),
    "unsigned is never negative": ("faulty", "", ("2 <= i", "(uint32_t)i - 2 >= 0")),
    "unsigned wraps": ("clean", "", ("2 <= i", "(uint32_t)i - 2 < 6")),
    "signed does not": ("clean", "", ("2 <= i", "i - 2 >= 0")),
    "a bound from a header": ("not-proved", "", rounds("kRounds")),
    "a depth from a header": ("not-proved", "", ("2 <= i", "kSlots <= i")),
    "an enumerator": ("clean", "enum { kRounds = 8 };", rounds("kRounds")),
    "a macro without brackets": ("clean", "#define ROUNDS 4 + 4", rounds("ROUNDS")),
    "a member": ("not-proved", "struct Plan { int n; };", rounds("plan.n", "Plan plan = {}; plan.n = 8;")),
    "a pointer to the bound": ("not-proved", "", rounds("n", "int n = 0; int* p = &n; *p = 8;")),
    "a macro with a statement": (
        "faulty",
        f"#define STALL() do {{ {HANG} }} while (0)",
        each_round("STALL();"),
    ),
    "a do loop goes round": ("clean", "", rounds("n", "int n = 0; do n += 2; while (n < 8);")),
    "a template": ("clean", "template <int N> int twice() { return 2 * N; }", rounds("twice<4>()")),
    "an overload": (
        "clean",
        "int f(float) { return 4; } int f(int, int n = 8) { return n; }",
        rounds("f(0)"),
    ),
    "an alias of a narrow type": ("clean", "using Count = uint8_t;", rounds("n", "Count n = 264;")),
    "a method named like a tensor's": (
        "not-proved",
        f"struct Gate {{ void Destroy() {{ {HANG} }} }};",
        each_round("Gate gate; gate.Destroy();"),
    ),
    "a destructor": ("not-proved", f"struct Last {{ ~Last() {{ {HANG} }} }};", each_round("Last last;")),
    "a lambda": ("not-proved", "", each_round(f"[] {{ {HANG} }}();")),
    "a call in an initialiser": (
        "faulty",
        f"int f() {{ {HANG} return 0; }}",
        each_round("int a[] = {f(), 1};"),
    ),
    "a newer routine": ("not-proved", "", each_round("auto r = tl::next::f<half, 2>(x_ub).low + kOne;")),
    "a newer class": ("not-proved", "", each_round("tl::Sum<tl::Plus, 64>::run(x_ub);")),
    "a fault beside a list": (
        "faulty",
        "",
        each_round(f"AscendC::Exp<float, 1, half>(x_ub[1], y_ub, {{8}}); {HANG}"),
    ),
    "a part for Cube alone": ("clean", "", each_round(f"\n#ifdef __DAV_C220_CUBE__\n{HANG}\n#endif\n")),
    "a part for Vector alone": ("faulty", "", each_round(f"\n#ifndef __DAV_C220_CUBE__\n{HANG}\n#endif\n")),
    "a macro that a missing header may define": ("not-proved", '#include "absent.h"', IF_SLOW),
    "a macro that nothing defines": ("clean", "", IF_SLOW),
    "a fault whatever the name's value": ("faulty", "", each_round(f"if (kFast) {{}} {HANG}")),
}


def changed(preamble, change):
    assert change[0] in SOUND
    return f"{preamble}\n{SOUND.replace(*change)}"


def verdict(preamble, change, *flags):
    checked = report("check", "-", *SIZES, *flags, input=changed(preamble, change), status=(0, 1))
    return checked["kernels"][0]["verdict"]


def test_verdicts(tmp_path):
    for name, (_, preamble, change) in CASES.items():
        (tmp_path / name).write_text(changed(preamble, change))
    checked = report("check", *CASES, *SIZES, cwd=tmp_path, status=1)
    found = {kernel["file"]: kernel["verdict"] for kernel in checked["kernels"]}
    assert found == {name: expected for name, (expected, *_) in CASES.items()}


@pytest.mark.parametrize(("value", "expected"), [(8, "clean"), (4, "faulty")])
def test_set_gives_a_name_from_a_header_its_value(value, expected):
    assert verdict("", rounds("kRounds"), f"--set=kRounds={value}") == expected


@pytest.mark.parametrize("flag", ["-DSLOW", "--set=SLOW=1"])
def test_a_macro_can_be_given(flag):
    assert verdict("", IF_SLOW, flag) == "faulty"


def test_a_header_is_followed_but_a_copy_of_the_library_is_not(tmp_path):
    (tmp_path / "mine.h").write_text(f"inline void stall() {{\n  {HANG}\n}}\n")
    (tmp_path / "common.h").write_text("namespace tl::ascend { int copy_gm_to_ub; }")
    source = changed('#include "common.h"\n#include "mine.h"', each_round("stall();"))
    [finding] = report("check", "-", "-I", tmp_path, *SIZES, input=source, status=1)["findings"]
    assert (finding["location"]["file"], finding["location"]["line"]) == (str(tmp_path / "mine.h"), 2)


@pytest.mark.parametrize(
    ("preamble", "statement", "message"),
    [
        ("", "int* p = 1.5;", "cannot initialize"),
        ("void f(int); void f(int, int);", "f();", "no matching function"),
        ("", "auto r = Mystery({1, 2}); r.wait();", "no matching function"),
    ],
)
def test_code_that_clang_refuses_gets_its_first_error(preamble, statement, message):
    source = changed(preamble, each_round(statement))
    line = source[: source.index(statement)].count("\n") + 1
    error = run("check", "-", input=source, status=2).stderr
    assert f"-:{line}:" in error and message in error


def test_a_file_that_ends_clang_does_not_take_the_others_with_it(tmp_path):
    (tmp_path / "long.cpp").write_text(changed("", each_round("int x = " + "1 + " * 20_000 + "1;")))
    (tmp_path / "hang.cpp").write_text(changed("", each_round(HANG)))
    checked = report("check", "hang.cpp", "long.cpp", *SIZES, cwd=tmp_path, status=2)
    assert rules(checked) == ["check.deadlock"]
    assert "long.cpp:" in checked["skipped"][-1]["why"] and "20,000 tokens" in checked["skipped"][-1]["why"]


def test_without_the_libraries_of_clang_it_names_setup_and_still_reads_tir(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "lib/kernwright").mkdir(parents=True)
    program = shutil.copy(PROGRAM, tmp_path / "bin")
    as_the_loader_fails = tmp_path / "lib/kernwright/kernwright-semantic"
    as_the_loader_fails.write_text("#!/bin/sh\necho 'libclang-cpp.so.22.1: not found' >&2; exit 127\n")
    as_the_loader_fails.chmod(0o755)

    def check(file):
        command = [program, "check", FIXTURES / "check/generated" / file]
        environment = {"KERNWRIGHT_DEPS": str(tmp_path)}
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    refused = check("gemm.pto.cpp")
    assert refused.returncode == 2 and "kernwright setup" in refused.stderr
    assert check("gemm.tir").returncode == 0
