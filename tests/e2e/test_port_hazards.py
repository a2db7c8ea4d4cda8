"""What the compiler finds in a port: hazards are repaired or are errors, however they are spelled."""

# ruff: noqa: E501  (each kernel is one line)

import json
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import port_cases
import pytest
from harness import FIXTURES, report, rules, run
from porting import HIPCXX, PROGRAM_CU, found, needs_hip, no_compiler, script, slow, snapshot, tree
from random_kernels.compare import BLOCKER

pytestmark = needs_hip

FORMS = {
    "plain": "__global__ void k{n}({parameters}) {{ {body} }}",
    "macro": "#define BODY{n} {body}\n__global__ void k{n}({parameters}) {{ BODY{n} }}",
    "helper": "__device__ void h{n}({parameters}) {{ {body} }} __global__ void k{n}({parameters}) {{ h{n}({arguments}); }}",
    "lambda": "__global__ void k{n}({parameters}) {{ [&] {{ {body} }}(); }}",
}

SPIN, BARRIER, WARP_CALL = "port.warp-spin", "port.split-barrier", "port.split-warp-call"
REPAIRED, SCHEDULED, REFUSED = "note", "scheduled in software", "error"
WITHOUT_PASS = {"KERNWRIGHT_OPTIMIZER": ""}
SYNC = "__syncthreads();"
FLAG = "__shared__ volatile int f;"
SHUFFLES = "v = __shfl_sync({0}, v, 0); else v = __shfl_sync({0}, n, 1); p[t] = v;"

WAITS = {
    FLAG + "if (t < 32) while (f == 0); else f = 1;": (SPIN, REPAIRED),
    FLAG + "if (t < 64) while (f == 0); else f = 1;": None,
    FLAG + "if (t == 0) while (f == 0); else if (t == 1) f = 1;": (SPIN, SCHEDULED),
    FLAG + "if (t == 0) f = 1; while (f == 0);": None,
    FLAG + "while (f != t); f = t + 1;": (SPIN, SCHEDULED),
    FLAG + "while (f != t / 32); __syncwarp(); if (t % 32 == 0) f = t / 32 + 1;": (SPIN, REPAIRED),
    "if (t == 0) while (!atomicAdd(p, 0)) {} if (t == 32) atomicExch(p, 1);": (SPIN, REPAIRED),
    "while (atomicCAS(p, 0, 1) != 0) {} p[1]++; atomicExch(p, 0);": (SPIN, REPAIRED),
    "bool go = true; while (go) { if (!atomicCAS(p, 0, 1)) { go = false; atomicExch(p, 0); } }": (
        SPIN,
        REPAIRED,
    ),
    "for (;;) { if (atomicExch(p, 1) == 0) { p[1]++; atomicExch(p, 0); break; } }": (SPIN, REPAIRED),
    "int my = atomicAdd(p, 1); while (*(volatile int*)(p + 1) != my) {} p[2]++; atomicAdd(p + 1, 1);": (
        SPIN,
        REPAIRED,
    ),
    "do { while (*(volatile int*)p) {} } while (atomicExch(p, 1)); p[1]++; *(volatile int*)p = 0;": (
        SPIN,
        REPAIRED,
    ),
    "int* l = p + p[t + 99]; while (atomicCAS(l, 0, 1)) {} l[9]++; atomicExch(l, 0);": (SPIN, REPAIRED),
    "if (t % 32 == 0) while (atomicCAS(p, 0, 1)) {} __syncwarp(); if (t % 32 == 0) atomicExch(p, 0);": (
        SPIN,
        REPAIRED,
    ),
    "while (atomicCAS(p, 0, 1)) {} p[1] = __shfl_sync(1 << t % 32, v, t); atomicExch(p, 0);": (
        SPIN,
        SCHEDULED,
    ),
    "while (atomicCAS(p + t, 0, 1)) {} p[t + 999]++; atomicExch(p + t, 0);": (SPIN, REPAIRED),
    "if (t == 0) { while (atomicCAS(p, 0, 1)) {} p[1]++; atomicExch(p, 0); }": None,
    "if (t == 0) { atomicAdd(p, 1); while (*(volatile int*)p < n) {} }" + SYNC: None,
    "volatile int* q = p + blockIdx.x; while (!q[-1]) {} if (t == 0) q[0] = 1;": None,
    "int i = 0; while (true) { if (atomicCAS(p + i, 0, 1) == 0) { p[9]++; break; } ++i; }": None,
    "int old = *p, was; do { was = old; old = atomicCAS(p, was, was + 1); } while (was != old); *p = 0;": None,
    "int i; while ((i = atomicAdd(p, 1)) < 9) p[i] = 0;": None,
    f"if (t < 32) {{ p[0] = 1; {SYNC} }} else {{ {SYNC} p[t] = p[0]; }}": (BARRIER, REPAIRED),
    f"if (t < 64) {{ p[0] = 1; {SYNC} }} else {{ {SYNC} p[t] = p[0]; }}": None,
    f"if (t < 32) {{ p[0] = 1; {SYNC} }} if (t >= 32) {{ {SYNC} p[t] = p[0]; }}": (BARRIER, REPAIRED),
    f"if (t / 32 < n) {{ p[0] = 1; {SYNC} }} else {{ {SYNC} p[t] = p[0]; }}": (BARRIER, REPAIRED),
    f"if (__shfl_sync(~0u, t / 128, 0) == n) {{ p[0] = 1; {SYNC} }} else {{ {SYNC} p[t] = p[0]; }}": None,
    f"if (t % 2) {{ p[0] = 1; {SYNC} }} else {{ {SYNC} p[t] = p[0]; }}": (BARRIER, SCHEDULED),
    f"if (blockIdx.x) {{ p[0] = 1; {SYNC} }} else {{ {SYNC} p[t] = p[0]; }}": None,
    f"if (t >= v) return; if (n) {{ p[0] = 1; {SYNC} }} else {{ {SYNC} p[t] = p[0]; }}": None,
    f"for (int s = 64; s; s /= 2) {{ if (t < s) p[t] += p[t + s]; {SYNC} }} if (t >= 32) return; {SYNC}": None,
    "if (t % 2) " + SHUFFLES.format("0xffffffff"): (WARP_CALL, SCHEDULED),
    "if ((t & 31) >= n) " + SHUFFLES.format("-1"): (WARP_CALL, SCHEDULED),
    "unsigned m = __activemask(); if (p[t] > 0) " + SHUFFLES.format("m"): (WARP_CALL, SCHEDULED),
    "if (t & 1) { p[0] = 1; __syncwarp(); } else if (n) p[2] = 1; else { __syncwarp(); p[1] = p[0]; }": (
        WARP_CALL,
        SCHEDULED,
    ),
    'if (t % 2) { *p = 1; asm("bar.warp.sync -1;"); } else { asm("bar.warp.sync 0xffffffff;"); p[1] = *p; }': (
        WARP_CALL,
        SCHEDULED,
    ),
    "if (t < n) v = __shfl_sync(~0u, v, 0); unseen(); if (t >= n) v = __shfl_sync(~0u, n, 1); p[t] = v;": (
        WARP_CALL,
        REFUSED,
    ),
    "if (t < 32 * n) " + SHUFFLES.format("~0u"): None,
    "for (int i = 0; i < n; ++i) if (i * 128 + t < v) p[i] = __shfl_sync(~0u, v, 0);": None,
    "int lo = 0, hi = n; while (lo < hi) { int m = (lo + hi) / 2; if (((volatile int*)p)[m] < t) lo = m + 1; else hi = m; } ((volatile int*)p)[t] = lo;": None,
    "while (!*(volatile int*)p) { v = v * 5 + t; if (v == n) *(volatile int*)p = 1; }": None,
    "if (t > 31 && n) " + SHUFFLES.format("~0u"): None,
    "if (t < n) " + SHUFFLES.format("~0u"): (WARP_CALL, SCHEDULED),
    FLAG + "if (t == 0) while (f == 0); else f = 1; unseen();": (SPIN, REFUSED),
    "if (t % 2) { unseen(); v = __shfl_sync(~0u, v, 0); } else v = __shfl_sync(~0u, n, 1); p[t] = v;": (
        WARP_CALL,
        REFUSED,
    ),
    "for (int i = t; i < n; i += 128) p[i] = __shfl_sync(~0u, i, 0); p[t] = __shfl_sync(~0u, v, 0);": None,
    f"if (t < n) {{ p[0] = 1; {SYNC} }} p[t] = 2; if (t < n) {{ {SYNC} p[t] = p[0]; }}": None,
    "volatile int* q = p + t; while (!q[256 * p[999]]) {} q[256 * blockIdx.x] = 1;": None,
    "volatile int* q = p; while (!q[p[t + 999]]) {} q[blockIdx.x * 128 + t] = 1;": (SPIN, SCHEDULED),
    "volatile int* q = p; for (int i = 0; i < n && !*q; ++i) v += p[t + i]; if (v == t) *q = 1;": None,
    "int w = t / 32; if (w % 2 || p[w]) " + SHUFFLES.format("~0u"): None,
    "int w = (blockIdx.x * blockDim.x + t) >> 5; if (w == n) " + SHUFFLES.format("~0u"): None,
    "if (__any_sync(~0u, p[t])) " + SHUFFLES.format("~0u"): None,
    "if (t % 2) " + SHUFFLES.format("__activemask()"): None,
    "unsigned m = t & 16 ? 0xffff0000 : 0xffff; if (t & 16) " + SHUFFLES.format("m"): None,
}


@pytest.mark.parametrize(("form", "target"), [*((form, "gfx942") for form in FORMS), ("plain", "gfx1100")])
def test_threads_that_wait_for_each_other(tmp_path, form, target):
    kernels = [
        FORMS[form].format(
            n=n, parameters="int* p, int n, int v", arguments="p, n, v", body="int t = threadIdx.x; " + body
        )
        for n, body in enumerate(WAITS)
    ]
    src = tree(tmp_path / "src", {"a.cu": "\n".join(["__device__ void unseen();", *kernels, ""])})
    result = report("port", src, "-o", tmp_path / "out", "--target", target, status=1)
    assert result["skipped"] == []
    outcomes = dict.fromkeys(WAITS)
    for finding in result["findings"]:
        body = list(WAITS)[int(re.search(r" of k(\d+) ", finding["message"])[1])]
        outcomes[body] = (
            finding["rule"],
            SCHEDULED if "software now" in finding["message"] else finding["severity"],
        )
    expected = dict(WAITS)
    if target == "gfx1100":  # Each warp has a wavefront already.
        is_lock = re.compile(r"^(?!if).*atomic")
        expected.update(
            {b: None for b, o in WAITS.items() if o and o[1] == REPAIRED and not is_lock.match(b)}
        )
    assert {b: o for b, o in outcomes.items() if o != expected[b]} == {}


VALUES = {
    "*p = u >> (32 - l);": "*p = u >> kwr::ShiftCount(32 - l);",
    "*p = (1u << n) - 1;": "*p = (1u << kwr::ShiftCount(n)) - 1;",
    "u <<= l + 1; *p = u;": "u <<= kwr::ShiftCount(l + 1); *p = u;",
    "*p = (1u << l) - 1;": None,
    "*p = u << (n & 31);": None,
    "*p = (1ull << (l + 1)) >> 9;": None,
    "if (u < 32) *p = n >> u;": None,
    "for (int i = 0; i < 8; ++i) p[i] = u >> 4 * i;": None,
    "*p = (unsigned char)f;": "*p = (unsigned char)kwr::saturate<unsigned char>(f);",
    "long long w = f * 2; *p = w >> 32;": "long long w = kwr::saturate<long long>(f * 2); *p = w >> 32;",
    "short s = n; s += f; *p = s;": "short s = n; s += kwr::saturated(f); *p = s;",
    "*p = (int)1e20f;": "*p = (int)kwr::saturate<int>(1e20f);",
    "*p = (short)__float2half(f);": "*p = (short)kwr::saturated(__float2half(f));",
    "*p = (int)f;": "*p = (int)kwr::saturate<int>(f);",
    "*p = l * 0.5f;": None,
    "*p = (unsigned char)fminf(fmaxf(f, 0.f), 255.f);": None,
    "int a, b; b = 1; if (!l) a = n; *p = __shfl_sync(~0u, a, b);": "int a{}, b; b = 1; if (!l) a = n; *p = kwr_shfl_sync(~0u, a, b);",
    "float4 a; if (l < n) a.x = f; *p = a.x > 0;": "float4 a{}; if (l < n) a.x = f; *p = a.x > 0;",
    "switch (n) { case 0: int a; if (l) a = 1; *p = a; case 1:; }": "switch (n) { case 0: int a; a = {}; if (l) a = 1; *p = a; case 1:; }",
    "int a; if (l) a = 1; else a = 2; *p = a;": None,
    "int a[4]; for (int i = 0; i < 4; ++i) a[i] = p[i]; *p = a[l % 4];": None,
}


def test_only_what_may_be_undefined_is_spelled_out(tmp_path):
    head = "(int* p, int n, unsigned u, float f) { int l = threadIdx.x % 32;\n"
    text = "#include <cuda_fp16.h>\n"
    text += "".join(f"__global__ void k{n}{head}{body}\n}}\n" for n, body in enumerate(VALUES))
    result = report("port", tree(tmp_path / "src", {"a.cu": text}), "-o", tmp_path / "out", "--strict")
    ported = (tmp_path / "out/a.cu").read_text()
    assert re.findall(r"% 32;\n(.*)", ported) == [new or old for old, new in VALUES.items()]
    assert result["analysis"]["repairs"] == {"shift": 3, "cast": 6, "unset value": 3}
    report("port", tmp_path / "out", "-o", tmp_path / "again", "--strict")
    assert snapshot(tmp_path / "again") == snapshot(tmp_path / "out")


def test_a_repaired_macro_still_serves_the_preprocessor_and_c(tmp_path):
    files = {
        "bit.h": "#define WHOLE(x) ((int)(x))\n#define BIT(n) (1u << n)\n#if BIT(3) != 8\n#error\n#endif\n",
        "a.cu": '#include "bit.h"\n__global__ void k(unsigned* p) { char a[BIT(2)] = {}; *p = BIT(*p) + a[3] + WHOLE(*p * 2.f); }\n',
        "b.c": '#include "bit.h"\nenum { eight = BIT(3), two = WHOLE(2.5) };\n',
    }
    report("port", tree(tmp_path / "src", files), "-o", tmp_path / "out", "--verify", "--strict")
    assert "kwr_whole_shift" in (tmp_path / "out/bit.h").read_text()


def in_every_form(case):
    """The case's kernel as it is, with other names, in a macro, in a helper and in a lambda."""
    text = re.sub(r"^(//|#include).*\n", "", case.read_text(), flags=re.MULTILINE)
    head, body = re.fullmatch(
        r'(.*)extern "C" __global__ void k\(.*?\) \{(.*)\}\s*', text, re.DOTALL
    ).groups()
    forms = list(FORMS.values()) if "#" not in body else [FORMS["plain"], FORMS["helper"]]
    joined = body if "#" in body else body.replace("\n", " ")
    signature = {"parameters": "const unsigned* in, unsigned* out", "arguments": "in, out"}
    texts = [head + form.format(n="", body=joined, **signature) + "\n#undef BODY\n" for form in forms]
    names = r"\b(l|n|z|gate|lock|unlock|try_lock|meet|votes|held|Mutex|produce)\b"
    return [*texts, re.sub(names, lambda name: f"x{sum(name[0].encode())}", texts[0])]


MAIN = """
void launch(void (*go)(const unsigned*, unsigned*)) {
  static unsigned words[4096];
  unsigned state = 1, *in, *out;
  for (auto& w : words) w = state = state * 1664525u + 1013904223u;
  cudaMalloc(&in, sizeof words), cudaMalloc(&out, 4096);
  cudaMemcpy(in, words, sizeof words, cudaMemcpyHostToDevice), cudaMemset(out, 0, 4096);
  go(in, out);
  cudaMemcpy(words, out, 4096, cudaMemcpyDeviceToHost);
  for (int i = 0; i < 1024; ++i) printf("%08x%c", words[i], i == 1023 ? 10 : 32);
}
"""


def test_each_case_gives_nvidias_words_in_every_form(tmp_path):
    text, calls, expected = "#include <cstdio>\n#include <cuda/atomic>\n" + MAIN, "", {}
    for case in sorted((FIXTURES / "port_hazards").glob("*.cu")):
        block = re.search(r"// block: (\d+) (\d+) (\d+)|$", case.read_text()).groups()
        for n, form in enumerate(in_every_form(case)):
            name = f"{case.stem}_{n}"
            text += f"namespace {name} {{\n{form}}}\n"
            shape = ", ".join(block) if block[0] else "128"
            calls += f"launch([](const unsigned* in, unsigned* out) {{ {name}::k<<<1, dim3({shape})>>>(in, out); }});\n"
            expected[name] = case.with_suffix(".expected").read_text().split()
    src, out = tree(tmp_path / "src", {"a.cu": f"{text}int main() {{\n{calls}}}\n"}), tmp_path / "out"
    result = report("port", src, "-o", out, "--cuda-arch", "sm_89")
    assert result["skipped"] == [] and (result["cuda_arch"], result["cuda_version"]) == (890, 12080)
    subprocess.run(
        [HIPCXX, "-w", "-O3", "--offload-arch=gfx942", "-I", out, out / "a.cu", "-o", tmp_path / "a"],
        check=True,
    )
    lines = run("emulate", "--", tmp_path / "a", status=None).stdout.splitlines()
    assert [name for name, line in zip(expected, lines, strict=True) if line.split() != expected[name]] == []


SPLIT = "__global__ void k(int* p) {{\n  if (threadIdx.x % 2) *p = __shfl_sync(~0u, 1, 0);{}\n  else p[1] = __shfl_sync(~0u, 2, 1);{}\n}}\n"


def test_what_cannot_be_repaired_does_not_build_until_it_is_silenced(tmp_path):
    src, out = tree(tmp_path / "src", {"a.cu": SPLIT.format("", "")}), tmp_path / "out"
    result = report("port", src, "-o", out, "--verify", env=WITHOUT_PASS, status=1)
    assert rules(result) == [WARP_CALL] and result["units"][0]["compiled"] is False
    assert rules(report("port", out, "--verify=scan", status=1)) == [WARP_CALL]
    tree(src, {"a.cu": SPLIT.format(*[" // kernwright: ignore port.split-warp-call"] * 2)})
    assert report("port", src, "-o", out, "--verify")["units"][0]["compiled"]


def test_lanes_apart_are_ported_once_and_do_not_build_without_the_pass(tmp_path):
    src, out = tree(tmp_path / "src", {"a.cu": SPLIT.format("", "")}), tmp_path / "out"
    assert report("port", src, "-o", out)["analysis"]["repairs"] == {"lanes apart": 1}
    assert report("port", out, "-o", tmp_path / "again")["findings"] == []
    result = run("port", out, "--verify", env=WITHOUT_PASS, status=1)
    assert "needs the compiler pass" in " ".join(result.stdout.split())


PROGRAMS = FIXTURES / "port_programs"


def build_program(tmp_path, files, *flags, env=None):
    """Builds as units.json says, less what was refused. Gives the function that each error lies in."""
    src = tree(tmp_path / "src", {file: (PROGRAMS / file).read_text() for file in (*files, "check.cuh")})
    out = tmp_path / "out"
    result = report("port", src, "-o", out, *(f"--hip-flag={flag}" for flag in flags), env=env, status=(0, 1))
    assert result["skipped"] == []
    refused = []
    for place in (finding["location"] for finding in result["findings"] if finding["severity"] == "error"):
        above = "\n".join(Path(place["file"]).read_text().splitlines()[: place["line"]])
        refused.append(re.findall(r"^(?:\w*KERNEL\(|__device__ \w+ )(\w+)", above, re.MULTILINE)[-1])
    for file in files:
        (out / file).write_text(BLOCKER.sub("", (out / file).read_text()))
    arguments = json.loads((out / "kernwright/units.json").read_text())[0]["arguments"][1:-2]
    command = [HIPCXX, *arguments, *flags, "-w", "-O3", "-Xarch_host", "-O0", *files, "-o", tmp_path / "a"]
    subprocess.run(command, cwd=out, env=os.environ | (env or {}), check=True)
    return refused


def assert_right(tmp_path, file, but):
    kernels = re.findall(r"^  CHECK\w*\((\w+)", (PROGRAMS / file).read_text(), re.MULTILINE)
    chosen = [kernel for kernel in kernels if kernel not in but]
    assert run("emulate", "--", tmp_path / "a", *chosen).stdout.splitlines() == [f"{k} right" for k in chosen]


@pytest.mark.parametrize(
    ("name", "refused", "env"),
    [
        ("lanes", [], None),
        ("values", [], None),
        ("locks", ["kernel_from_a_macro"], None),
        ("meetings", ["at_depth"], None),
        pytest.param(
            "undefined",
            ["cast_inside_a_pair", "cast_inside_a_tuple", "sum_into_a_bit_field"],
            WITHOUT_PASS,
            marks=slow,
        ),
    ],
)
def test_each_kernel_gives_the_words_that_cuda_documents_or_is_refused(tmp_path, name, refused, env):
    assert build_program(tmp_path, [f"{name}.cu"], env=env) == refused
    assert_right(tmp_path, f"{name}.cu", but=[*refused, "shuffle_in_recursion"])


@slow
def test_a_wait_in_another_unit_is_an_error(tmp_path):
    refused = build_program(tmp_path, ["units/callers.cu", "units/library.cu"], "-fgpu-rdc")
    assert refused == ["shuffles_elsewhere", "barrier_elsewhere", "take"]
    assert_right(tmp_path, "units/callers.cu", but=[*refused, "lock_elsewhere"])


def test_a_unit_that_is_examined_alone_says_what_it_cannot_see(tmp_path):
    text = """__device__ int f(), g();
__device__ void never_called(int* p) { while (atomicCAS(p, 0, 1)) {} }
__global__ void k(int* p) { p[threadIdx.x] = threadIdx.x % 2 ? f() : g(); }
"""
    result = report("port", tree(tmp_path / "src", {"a.cu": text}), "-o", tmp_path / "out")
    assert result["findings"] == [] and "a.cu:3 call into a unit" in result["skipped"][0]["why"]


def test_intrinsics_agree_with_plain_arithmetic_and_a_reset_waits(tmp_path):
    assert build_program(tmp_path, ["numbers.cu"]) == []
    assert run("emulate", "--", tmp_path / "a").stdout == "farewell\n"


def test_large_blocks_cannot_have_a_wavefront_for_each_warp(tmp_path):
    kernel = f"template <int N> __global__ void k(int* p) {{ if (threadIdx.x < 32) {{ *p = 1; {SYNC} }} else {{ {SYNC} p[1] = *p; }} }}\n"
    launches = (
        "void f(int* p) { k<1><<<1, 32>>>(p); dim3 b(32, 32); k<2><<<1, b>>>(p); k<3><<<1, 1024>>>(p); }\n"
    )
    result = report(
        "port",
        tree(tmp_path / "src", {"a.cu": kernel + launches}),
        "-o",
        tmp_path / "out",
        env=WITHOUT_PASS,
        status=1,
    )
    (finding,) = [f for f in result["findings"] if f["rule"] == BARRIER]
    assert finding["severity"] == "error" and "1024 threads" in finding["message"]


def test_a_launch_that_first_asks_for_room_is_no_error(tmp_path):
    text = """__global__ void k() {}
void f(const cudaDeviceProp& device, bool is_large) {
  const size_t room = device.sharedMemPerBlockOptin;
  if (room >= 99000) k<<<1, 64, 99000>>>();
  if (is_large) k<<<1, 64, 99000>>>();
}
"""
    result = report("port", tree(tmp_path / "src", {"a.cu": text}), "-o", tmp_path / "out", status=1)
    assert sorted((f["location"]["line"], f["severity"]) for f in result["findings"]) == [
        (4, "note"),
        (5, "error"),
    ]


def test_each_case_of_compiling_does_what_it_says(tmp_path):
    src, out = FIXTURES / "port_compile", tmp_path / "out"
    result = report("port", src, "-o", out, "--verify", "--only=*.cu", status=1)
    assert [unit["file"] for unit in result["units"] if not unit["compiled"]] == ["riscv_asm.c"]
    assert sorted(found(result)) == [
        ("port.grid-size", "runtime_gaps.cu", 25),
        ("port.lds-overflow", "lds_in_macro.cu", 6),
        ("port.nvidia-hardware", "runtime_gaps.cu", 22),
        ("port.run-time-code", "kernel_in_string.py", 3),
    ]
    assert [skip["what"] for skip in result["skipped"]] == [str(src / "kernel_in_string.py")]
    assert (out / "riscv_asm.c").read_bytes() == (src / "riscv_asm.c").read_bytes()
    gaps = (out / "runtime_gaps.cu").read_text()
    assert "kwrblasSetMathMode" in gaps and "kwrDeviceSetLimit" in gaps and "HIPBLAS_COMPUTE_32F," in gaps


def test_the_last_line_says_what_was_not_examined(tmp_path):
    files = {
        "a.cu": "template <class T> __global__ void unused(T* p) {}\n__global__ void used() {}\n",
        "b.cu": "#include <nowhere.h>\n__global__ void broken() {}\n",
    }
    result = report("port", tree(tmp_path / "src", files), "-o", tmp_path / "out")
    assert [f["name"] for f in result["analysis"]["unanalysed_functions"]] == ["unused", "broken"]
    assert "in 1 of 2 GPU units, but not in 2 device functions" in result["summary"]
    assert "nowhere.h" in result["skipped"][0]["why"]


def test_a_port_with_no_compiler_says_so_and_replaces_no_analysed_one(tmp_path):
    src, out = (
        tree(tmp_path / "src", {"a.cu": "__global__ void k(int* p) { *p >>= p[1]; }\n"}),
        tmp_path / "out",
    )
    bare = no_compiler(tmp_path)
    assert "kernwright setup" in run("port", src, "-o", out, env=bare).stdout.splitlines()[-1]
    run("port", src, "-o", out, "--strict", env=bare, status=1)
    run("port", src, "-o", out)
    before = snapshot(out)
    for flags, env in [([], bare), (["--update"], bare), (["--verify=scan"], {})]:
        assert "analysis" in run("port", src, "-o", out, *flags, env=env, status=2).stderr
    assert snapshot(out) == before and b"ShiftCount" in before["a.cu"]


def test_a_unit_is_analysed_again_only_when_a_file_of_it_changes(tmp_path):
    compiler = script(tmp_path / "hipcc", f'echo >> {tmp_path}/calls; exec {HIPCXX} "$@"')
    src = tree(tmp_path / "src", {"a.cu": "#include <n.h>\n" + PROGRAM_CU})
    system = tree(tmp_path / "system", {"n.h": ""})
    for change, calls in [({}, 1), ({}, 1), ({"n.h": "int n;\n"}, 2)]:
        tree(system, change)
        run(
            "port",
            src,
            "-o",
            tmp_path / "out",
            "--isystem",
            system,
            env={"HIPCXX": compiler, "KERNWRIGHT_DEPS": tmp_path},
        )
        assert len((tmp_path / "calls").read_text()) == calls
        shutil.rmtree(tmp_path / "out")


def test_what_nvcc_lets_pass_compiles(tmp_path):
    files = {
        "common.h": "#ifdef __CUDACC__\ntypedef float2 pair;\n#else\nstruct pair { float x, y; };\n#endif\n",
        "host.cpp": '#include "common.h"\n#include <cuda_runtime.h>\npair* p;\nint f() { return cudaFree(p); }\n',
        "a.cu": """#include <cinttypes>
#include <cublas_v2.h>
#include <cuda.h>
extern "C"__global__ void k() {}
const char* format = "%"PRIu64;
template <class T> struct Table { int load(int flag); };
template <class T> int Table<T>::load(int flag = 2) { return flag; }
int load() { return Table<int>().load(); }
CUdeviceptr f(const char* p, size_t n) { return n ? static_cast<CUdeviceptr>(n) : reinterpret_cast<CUdeviceptr>(p); }
void g(cublasHandle_t h, void* p, void* const* q) {
  const auto n = CUBLAS_OP_N;
  const auto t = CUDA_R_32F;
  cublasGemmEx(h, n, n, 1, 1, 1, p, p, t, 1, p, t, 1, p, p, t, 1, t, CUBLAS_GEMM_DEFAULT);
  cublasGemmBatchedEx(h, n, n, 1, 1, 1, p, q, t, 1, q, t, 1, p, q, t, 1, 2, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}
""",
        "b.cu": """#include <cuda_fp8.h>
__global__ void k(__nv_bfloat162* p) { *p = __floats2bfloat162_rn(1, 2); }
int f(char* p) { memset(p, 0, 4); return strncmp(p, "a", 1); }
""",
    }
    result = report("port", tree(tmp_path / "src", files), "-o", tmp_path / "out", "--verify")
    assert [unit["compiled"] for unit in result["units"]] == [True] * 3


def test_hardware_that_amd_lacks_is_an_error_only_in_code_that_is_compiled(tmp_path):
    library = """#define STD(header) <cuda/std/header>
#include STD(utility)
template <class T> void describe(CUtensorMap* map, T type) { cuTensorMapEncodeTiled(map, type); }
template <int N> __device__ void fence() {
#ifdef HOPPER
  asm volatile("wgmma.fence.sync.aligned;");
#endif
}
inline __device__ void unused() { asm volatile("wgmma.commit_group.sync.aligned;"); }
inline __device__ void wait() { asm volatile("wgmma.wait_group.sync.aligned 0;"); }
"""
    unit = '#include "library.cuh"\n__global__ void k() {{ fence<0>(); {} }}\n'
    src = tree(tmp_path / "src", {"library.cuh": library, "a.cu": unit.format("")})
    (note,) = report("port", src, "-o", tmp_path / "out", "--verify")["findings"]
    assert note["severity"] == "note" and "3 more" in note["message"]
    tree(src, {"b.cu": unit.format("wait();")})
    findings = report("port", src, "-o", tmp_path / "out", status=1)["findings"]
    assert [f["location"]["line"] for f in findings if f["severity"] == "error"] == [10]
    tree(src, {"b.cu": unit.format("wait(); undeclared();")})
    findings = report("port", src, "-o", tmp_path / "out", status=1)["findings"]
    assert [f["location"]["line"] for f in findings if f["severity"] == "error"] == [10]


def test_semaphores_and_barrier_objects_hand_data_over(tmp_path):
    words = struct.unpack("<4096I", port_cases.input_bytes())
    cases = {
        "semaphore_every_lane": {i: sum(words[i:128:4]) % 2**32 for i in range(4)},
        "mbarrier_roles": {
            128 * n + t: words[32 * n + (t + n) % 32] for n in range(6) for t in range(32, 128)
        },
    }
    text, calls = "#include <cstdio>\n" + MAIN, ""
    for name in cases:
        text += (FIXTURES / f"port_waits/{name}.cu").read_text().replace(" k(", f" {name}(")
        calls += f"launch([](const unsigned* in, unsigned* out) {{ {name}<<<1, 128>>>(in, out); }});\n"
    src, out = tree(tmp_path / "src", {"a.cu": f"{text}int main() {{\n{calls}}}\n"}), tmp_path / "out"
    assert report("port", src, "-o", out)["analysis"]["repairs"] == {"lock": 1, "warp per wavefront": 1}
    subprocess.run([HIPCXX, "-w", "-I", out, out / "a.cu", "-o", tmp_path / "a"], check=True)
    lines = run("emulate", "--", tmp_path / "a").stdout.splitlines()
    for line, expected in zip(lines, cases.values(), strict=True):
        assert [int(word, 16) for word in line.split()] == [expected.get(i, 0) for i in range(1024)]
