"""C++ that people add to a generated kernel by hand: it is followed, or else neither cleared nor accused."""

import pytest
from harness import FIXTURES, report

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
    "an enumerator": ("not-proved", "enum { kRounds = 8 };", rounds("kRounds")),
    "a macro without brackets": ("not-proved", "#define ROUNDS 4 + 4", rounds("ROUNDS")),
    "a member": ("not-proved", "struct Plan { int n; };", rounds("plan.n", "Plan plan = {}; plan.n = 8;")),
    "a pointer to the bound": ("not-proved", "", rounds("n", "int n = 0; int* p = &n; *p = 8;")),
    "a fault whatever the name's value": ("faulty", "", each_round(f"if (kFast) {{}} {HANG}")),
}


def verdict(preamble, change, *flags):
    assert change[0] in SOUND
    source = f"{preamble}\n{SOUND.replace(*change)}"
    return report("check", "-", *SIZES, *flags, input=source, status=(0, 1))["kernels"][0]["verdict"]


@pytest.mark.parametrize(("expected", "preamble", "change"), CASES.values(), ids=CASES)
def test_verdict(expected, preamble, change):
    assert verdict(preamble, change) == expected


@pytest.mark.parametrize(("value", "expected"), [(8, "clean"), (4, "faulty")])
def test_set_gives_a_name_from_a_header_its_value(value, expected):
    assert verdict("", rounds("kRounds"), f"--set=kRounds={value}") == expected
