"""What makes a port fast changes no result: DPP, AMD's instructions, the compiler pass and launch bounds."""

import os
import re
import shutil
import struct
import subprocess
import sys

import gfx942
import port_cases
import pytest
from harness import BUILD, FIXTURES, ROOT, report, run
from porting import needs_hip, no_compiler, tree

LOOPS = FIXTURES / "matrix_loops"
PROGRAMS = FIXTURES / "port_speed/programs"
OPTIMIZER = BUILD / "lib/kernwright/libkernwright-optimizer.so"
slow = pytest.mark.skipif(not os.environ.get("KERNWRIGHT_SLOW_TESTS"), reason="set KERNWRIGHT_SLOW_TESTS=1")


@pytest.fixture
def with_pass(monkeypatch):
    if not OPTIMIZER.exists():
        pytest.skip("the pass was not built, for want of LLVM's headers")
    monkeypatch.setenv("KERNWRIGHT_OPTIMIZER", str(OPTIMIZER))


@pytest.fixture(scope="module")
def loops(tmp_path_factory):
    out = tmp_path_factory.mktemp("loops") / "out"
    run("port", LOOPS, "-o", out, env=no_compiler(out.parent), status=(0, 1))
    return out


def words_of(source, *flags, target="gfx942"):
    code = gfx942.compile_hip(source, "-O3", "-fno-strict-aliasing", *flags, target=target)
    return port_cases.to_text(gfx942.run_case(code, port_cases.block_of(source.read_text())))


# The expected words are NVIDIA's: an H200 gave them, with nvcc 13.0.
@pytest.mark.parametrize("case", sorted(LOOPS.glob("*.cu")), ids=lambda case: case.stem)
def test_the_pass_changes_no_result(case, loops, with_pass):
    assert words_of(loops / case.name) == case.with_suffix(".expected").read_text()


@slow
@pytest.mark.parametrize("case", sorted(LOOPS.glob("*.cu")), ids=lambda case: case.stem)
def test_every_target_and_the_shuffles_give_the_same(case, loops, with_pass):
    expected = case.with_suffix(".expected").read_text()
    assert words_of(loops / case.name, "-DKERNWRIGHT_MMA_SHUFFLES") == expected
    assert words_of(loops / case.name, target="gfx90a") == expected
    assert words_of(loops / case.name, target="gfx950") == expected


@pytest.fixture(scope="module")
def edges(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edges")
    files = {file.name: file.read_text() for file in (FIXTURES / "port_speed/edges.cu", LOOPS / "tiles.h")}
    run("port", tree(folder / "src", files), "-o", folder / "out", env=no_compiler(folder), status=(0, 1))
    return folder / "out/edges.cu"


@pytest.mark.parametrize(
    "target", ["gfx942", pytest.param("gfx90a", marks=slow), pytest.param("gfx950", marks=slow)]
)
def test_shallow_shapes_shared_rounds_and_bytes_give_what_shuffles_give(edges, with_pass, target):
    launches = [gfx942.Launch("k", port_cases.input_bytes(), 4096, (threads, 1, 1)) for threads in (128, 160)]

    def results(*flags):
        return gfx942.run_launches(gfx942.compile_hip(edges, "-O3", *flags, target=target), launches)[0]

    fast = results()
    assert fast == results("-DKERNWRIGHT_MMA_SHUFFLES") and len(set(port_cases.to_words(fast[1]))) > 400


def test_warps_that_share_out_a_loop_convert_nothing_in_its_rounds(edges, with_pass):
    code = gfx942.compile_hip(edges, "-O3")

    def counts(depth):
        given = struct.pack("<3i", 1, -12, depth) + port_cases.input_bytes()[12:]
        (kernel,) = gfx942.run_launches(code, [gfx942.Launch("rounds", given, 4096, (64, 1, 1))])[1][
            "kernels"
        ]
        return kernel["matrix_instructions"], kernel["lds_instructions"]

    few, many = counts(32), counts(96)
    assert (few[0], many[0]) == (4, 12) and few[1] == many[1]


@slow
@needs_hip
@pytest.mark.parametrize("target", ["gfx942", "gfx90a", "gfx950"])
@pytest.mark.parametrize("source", sorted(PROGRAMS.glob("*.cu")), ids=lambda source: source.stem)
def test_whole_programs_give_the_hosts_results(source, target, tmp_path, with_pass):
    run("nvcc", "-std=c++17", "-O3", source, "-o", tmp_path / "a", env={"KERNWRIGHT_TARGET": target})
    result, emulated = gfx942.emulate(tmp_path / "a", target=target)
    assert {line.split()[0] for line in result.stdout.splitlines()} == {"ok"} and emulated["findings"] == []


def test_a_choice_between_a_local_and_memory_takes_no_scratch(tmp_path, with_pass):
    code = """// block: 64 1 1
    extern "C" __global__ void k(const unsigned* in, unsigned* out) {
      const uint4 spare = make_uint4(1, 2, 3, threadIdx.x);
      const uint4* rows = (const uint4*)in;
      ((uint4*)out)[threadIdx.x] = threadIdx.x % 3 != 0 ? rows[threadIdx.x] : spare;
      const uint4 far = threadIdx.x < 9 ? rows[in[threadIdx.x] % 7 / (threadIdx.x + 1)] : spare;
      out[256 + threadIdx.x] = far.y ^ far.w;
    }"""
    given = port_cases.to_words(port_cases.input_bytes()[:4096])
    near = [given[4 * t + i] if t % 3 else (1, 2, 3, t)[i] for t in range(64) for i in range(4)]
    rows = [4 * (given[t] % 7 // (t + 1)) for t in range(9)]
    far = [given[row + 1] ^ given[row + 3] for row in rows] + [2 ^ t for t in range(9, 64)]
    assert gfx942.port_and_run(tmp_path, code)[:320] == near + far
    assert not any(
        name.startswith(("scratch", "flat")) for name in gfx942.mnemonics(tmp_path / "out/case.cu")
    )


@pytest.mark.parametrize("name", ["mma_f16", "wmma_together"])
def test_the_headers_need_no_pass(name, tmp_path, monkeypatch):
    monkeypatch.setenv("KERNWRIGHT_OPTIMIZER", "")
    case = port_cases.FOLDER / f"{name}.cu"
    assert gfx942.port_and_run(tmp_path, case) == port_cases.expected_words(case)


@slow
@needs_hip
def test_the_pairs_give_right_results(with_pass):
    pairs = len(list(ROOT.glob("bench/pairs/*.hip")))
    command = [sys.executable, ROOT / "bench/port_pairs.py", "--only-with-pass"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.count("| `") == pairs


@needs_hip
def test_a_gemm_keeps_its_fragments_and_port_says_when_it_does_not(tmp_path, with_pass):
    def speed(**env):
        source = ROOT / "bench/pairs/gemm_ptx.cu"
        result = report("port", source, "-o", tmp_path / "out", "--force", "--verify", env=env)
        return result["speed"][0], [each for each in result["findings"] if each["rule"] == "port.speed"]

    fast, findings = speed()
    assert (fast["overhead_instructions"], findings) == (0, []) and fast["loop_instructions"] < 100
    alone, (finding,) = speed(KERNWRIGHT_OPTIMIZER="")
    assert alone["modelled_share_of_peak"] < fast["modelled_share_of_peak"] / 4
    assert alone["lines"][0]["cause"] == "fragment-layout" and "kernwright setup" in finding["fix"]
    place = finding["location"]
    assert place["file"].endswith("two_stages.cuh")  # Not the header that wraps the instruction.
    assert "mma" in (tmp_path / "out/two_stages.cuh").read_text().splitlines()[place["line"] - 1]


@needs_hip
def test_port_says_when_warps_take_different_branches(tmp_path, with_pass):
    code = """#include "tiles.h"
    __global__ void k(const unsigned* in, float* out, int n) {
      float c[4][4] = {};
      for (int i = 0; i < n; ++i) {
        __syncthreads();
        if (in[i + threadIdx.x / 32] == 0) continue;
        for (int j = 0; j < 4; ++j) mma(c[j], in + 4 * threadIdx.x + i, in + 8 * threadIdx.x + 2 * j + i);
      }
      for (int j = 0; j < 16; ++j) out[16 * threadIdx.x + j] = c[j / 4][j % 4];
    }"""
    source = tree(tmp_path / "src", {"a.cu": code, "tiles.h": (LOOPS / "tiles.h").read_text()})
    (speed,) = report("port", source, "-o", tmp_path / "out", "--verify")["speed"]
    assert {line["cause"] for line in speed["lines"]} == {"warps-apart"}


SHUFFLES = """// block: 96 1 1
template <int Width> __device__ void shuffle(unsigned v, unsigned* out) {
  unsigned digest = 0, ptx;
  constexpr int c = (32 - Width) << 8;
#pragma unroll
  for (int n : {0, 1, 2, 3, 4, 8, 16, 31}) {
    for (unsigned got : {__shfl_xor_sync(~0u, v, n, Width), __shfl_up_sync(~0u, v, n, Width),
                         __shfl_down_sync(~0u, v, n, Width), __shfl_sync(~0u, v, n, Width)})
      digest = digest * 1009 + got;
    asm("shfl.sync.up.b32 %0, %1, %2, %3, -1;" : "=r"(ptx) : "r"(v), "r"(n), "n"(c));
    digest = digest * 1009 + ptx;
    asm("shfl.sync.down.b32 %0, %1, %2, %3, -1;" : "=r"(ptx) : "r"(v), "r"(n), "n"(c | 31));
    digest = digest * 1009 + ptx;
  }
  out[threadIdx.x] = digest;
}
extern "C" __global__ void k(const unsigned* in, unsigned* out) {
  const unsigned v = in[threadIdx.x];
  shuffle<32>(v, out);
  shuffle<16>(v, out + 96);
  if (threadIdx.x >= 32) shuffle<8>(v, out + 192);
  shuffle<4>(v, out + 288);
  out[384 + threadIdx.x] = __byte_perm(v, ~v, v >> 9);
}
"""


def test_shuffles_with_constant_patterns(tmp_path):
    values = port_cases.to_words(port_cases.input_bytes()[:4096])

    def digest(thread, width):
        first, total = thread // width * width, 0
        for n in (0, 1, 2, 3, 4, 8, 16, 31):
            flipped = thread ^ n if thread ^ n < first + width else thread
            up = thread - n if thread - n >= first else thread
            down = thread + n if thread + n < first + width else thread
            for source in (flipped, up, down, first + n % width, up, down):
                total = (total * 1009 + values[source]) % 2**32
        return total if width != 8 or thread >= 32 else 0

    def picked(v):
        both = (v + (~v % 2**32 << 32)).to_bytes(8, "little")
        return int.from_bytes(bytes(both[v >> 9 + 4 * i & 7] for i in range(4)), "little")

    expected = [digest(thread, width) for width in (32, 16, 8, 4) for thread in range(96)]
    assert gfx942.port_and_run(tmp_path, SHUFFLES)[:480] == expected + [picked(v) for v in values[:96]]


@pytest.fixture(scope="module")
def shifts(tmp_path_factory):
    out = tmp_path_factory.mktemp("shifts") / "out"
    run("port", FIXTURES / "port_speed/shifts.cu", "-o", out, env=no_compiler(out.parent), status=(0, 1))
    return out / "shifts.cu"


def test_reductions_and_scans_give_the_same_in_blocks_of_any_shape(shifts, with_pass, monkeypatch):
    blocks = [(128, 1, 1), (32, 3, 1), (48, 2, 1), (16, 8, 1), (40, 1, 1)]
    launches = [gfx942.Launch("k", port_cases.input_bytes(), 4096, block) for block in blocks]
    fast, _ = gfx942.run_launches(gfx942.compile_hip(shifts, "-O3"), launches)
    monkeypatch.setenv("KERNWRIGHT_OPTIMIZER", "")
    plain, _ = gfx942.run_launches(gfx942.compile_hip(shifts, "-O3"), launches)
    assert fast == plain and len(set(plain)) > 3


def test_reductions_and_scans_stay_out_of_lds(shifts, with_pass):
    launch = gfx942.Launch("k", port_cases.input_bytes(), 4096, (64, 1, 1))
    _, counts = gfx942.run_launches(gfx942.compile_hip(shifts, "-O3", "-DONLY_IDIOMS"), [launch])
    assert counts["kernels"][0]["lds_instructions"] == 4  # Three shifts by 16 and a broadcast, by ds_swizzle.


def test_a_lone_warp_has_a_matrix_core_and_no_test(loops, with_pass):
    assert "v_readlane_b32" not in gfx942.mnemonics(loops / "lone_warp.cu", "-O3")
    launch = gfx942.Launch("k", port_cases.input_bytes(), 4096, (16, 2, 3))
    _, counts = gfx942.run_launches(gfx942.compile_hip(loops / "lone_warp.cu", "-O3"), [launch])
    assert counts["kernels"][0]["matrix_instructions"] == 3 * 3  # One for each warp and round.


def test_a_kernel_that_counts_64_lanes_gets_no_mirror(loops, with_pass):
    source = loops / "own_lanes.cu"
    source.write_text(
        (loops / "tickets.cu").read_text().replace("atomicAdd(&out[128], 1)", "64 * (warp / 2) + __lane_id()")
    )
    assert gfx942.run_case(gfx942.compile_hip(source), (96, 1, 1))[256:384] == [7] * 96 + [0] * 32


def test_a_copy_under_a_condition_overlaps_the_products(loops, with_pass):
    used = " ".join(gfx942.mnemonics(loops / "staged.cu", "-O3"))
    rounds = [part for part in used.split("s_barrier") if "v_mfma" in part]
    assert rounds and all(part.index("v_mfma") < part.find("ds_write_b128") for part in rounds)


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
def test_wmma_is_compiled_for_rdna(loops, target):
    used = {name for name in gfx942.mnemonics(loops / "two_steps.cu", target=target) if "wmma" in name}
    assert used == {"v_wmma_f32_16x16x16_f16", "v_wmma_f32_16x16x16_bf16", "v_wmma_i32_16x16x16_iu8"}


def test_the_lanes_for_wmma_suit_a_model_of_it(tmp_path):
    source = shutil.copyfile(FIXTURES / "port_speed/wmma_model.hip", tmp_path / "a.hip")
    assert gfx942.run_case(gfx942.compile_hip(source, "-I", ROOT / "support"), (32, 1, 1))[:32] == [28] * 32


def test_amds_own_instructions_are_used(tmp_path):
    code = """__global__ void k(int* p) {
      int v = __dp4a(p[threadIdx.x], p[1], 0) + __byte_perm(p[2], p[3], p[threadIdx.x + 64]);
      for (int flip = 16; flip > 0; flip /= 2) v += __shfl_xor_sync(~0u, v, flip);
      p[threadIdx.x] = v;
    }"""
    run("port", tree(tmp_path / "src", {"a.cu": code}), "-o", tmp_path / "out")
    used = " ".join(gfx942.mnemonics(tmp_path / "out/a.cu"))
    assert all(name in used for name in ("v_dot4", "v_perm_b32", "_dpp", "ds_swizzle"))
    assert "ds_bpermute" not in used and "scratch" not in used


def test_the_shape_8_by_32_has_nvidias_elements(tmp_path):
    """The order is that of the loads which nvcc 13.0 makes for sm_90."""
    code = """// block: 32 1 1
    #include <mma.h>
    using namespace nvcuda::wmma;
    extern "C" __global__ void k(const unsigned*, unsigned* out) {
      __shared__ __align__(32) half h[512];
      __shared__ __align__(32) float f[256];
      for (int i = threadIdx.x; i < 512; i += 32) h[i] = i, f[i % 256] = i % 256;
      __syncthreads();
      fragment<matrix_b, 8, 32, 16, half, col_major> b;
      fragment<accumulator, 8, 32, 16, float> c;
      load_matrix_sync(b, h, 16);
      load_matrix_sync(c, f, 32, mem_row_major);
      for (int i = 0; i < 16; ++i) out[threadIdx.x * 16 + i] = int(b.x[i]);
      for (int i = 0; i < 8; ++i) out[512 + threadIdx.x * 8 + i] = c.x[i];
    }"""
    words = [(0, 0), (8, 0), (0, 8), (8, 8), (16, 0), (24, 0), (16, 8), (24, 8)]
    b = [16 * (lane // 4 + n) + lane % 4 * 2 + k + e for lane in range(32) for n, k in words for e in (0, 1)]
    c = [32 * (lane % 4 * 2 + i % 2) + lane // 4 + i // 2 * 8 for lane in range(32) for i in range(8)]
    assert gfx942.port_and_run(tmp_path, code)[:768] == b + c


KERNEL = "__global__ void k(int* p) { for (int i = 0; i < *p; ++i) p[i] = i; }\n"


@pytest.mark.parametrize(
    ("before", "launches", "bound"),
    [
        ("", "k<<<1, 64>>>(p); k<<<1, dim3(32, 9)>>>(p);", 512),
        ("const int N = 128;\n// k is a kernel.\n", 'k<<<1, N>>>(p); puts("k is done");', 256),
        (
            "#define N 256\n",
            "cudaFuncSetAttribute(k, cudaFuncAttributeMaxDynamicSharedMemorySize, 9); k<<<1, N>>>(p);",
            256,
        ),
        ("", "k<<<1, 64>>>(p); k<<<1, n>>>(p);", None),
        ("", "k<<<1, 1024>>>(p);", None),
        ("", "k<<<1, 32>>>(p);", 256),
        ("#include <mma.h>\n", "k<<<1, 32>>>(p);", 32),
        ("#include <mma.h>\n", "k<<<1, 32>>>(p); k<<<1, 64>>>(p);", 256),
        ("", "k<<<1, 64>>>(p); auto other = k; other<<<1, 512>>>(p);", None),
        ("", 'k<<<1, 64>>>(p); find("k");', None),
        ("#ifndef N\n#define N 64\n#endif\n", "k<<<1, N>>>(p);", None),
        ("#define RUN(a, b) a##b<<<1, n>>>(p)\n", "k<<<1, 64>>>(p);", None),
        ("#define BOUNDS __launch_bounds__(64)\nBOUNDS ", "k<<<1, 64>>>(p);", None),
        ('extern "C" ', "k<<<1, 64>>>(p);", None),
    ],
)
def test_a_bound_is_added_only_where_the_launches_prove_it(tmp_path, before, launches, bound):
    files = {"a.cuh": before + KERNEL, "b.cu": f'#include "a.cuh"\nvoid f(int* p, int n) {{ {launches} }}\n'}
    run("port", tree(tmp_path / "src", files), "-o", tmp_path / "out", env=no_compiler(tmp_path))
    added = re.findall(r"void __launch_bounds__\((\d+)\) k\(", (tmp_path / "out/a.cuh").read_text())
    assert added == ([str(bound)] if bound else [])


@pytest.mark.parametrize("linkage", ["", "static "])
def test_another_file_may_launch_a_kernel_that_is_ported_alone(tmp_path, linkage):
    source = tree(tmp_path / "src", {"a.cu": f"{linkage}{KERNEL}void f(int* p) {{ k<<<1, 64>>>(p); }}\n"})
    run("port", source / "a.cu", "-o", tmp_path / "out")
    assert ("__launch_bounds__" in (tmp_path / "out/a.cu").read_text()) == bool(linkage)


@needs_hip
@pytest.mark.parametrize(
    ("flags", "bounded"),
    [
        (["-c"], {"own", "unnamed", "generic", "own_in_header"}),
        ([], {"own", "unnamed", "generic", "own_in_header", "plain", "generic_in_header"}),
    ],
)
def test_nvcc_bounds_the_kernels_that_no_other_unit_can_launch(tmp_path, flags, bounded):
    def kernel(head, name):
        return head + KERNEL.replace(" k(int* p)", f" {name}({'T' if 'template' in head else 'int'}* p)")

    generic = "template <class T> "
    header = kernel("static ", "own_in_header") + kernel(generic, "generic_in_header")
    code = '#include "a.cuh"\n' + kernel("", "plain") + kernel("static ", "own") + kernel(generic, "generic")
    code += kernel("namespace { ", "unnamed") + "}\n"
    code += kernel(generic, "offered") + "template __global__ void offered(int*);\n"
    names = set(re.findall(r"void (\w+)\(", header + code))
    code += f"int main() {{ int* p = 0; {' '.join(f'{name}<<<1, 128>>>(p);' for name in sorted(names))} }}"
    source = tree(tmp_path, {"a.cu": code, "a.cuh": header})
    run("nvcc", *flags, "a.cu", "-o", "a.out", "--keep", cwd=source)
    ported = "".join(file.read_text() for file in source.glob("a.cu.ported/**/a.cu*") if file.is_file())
    assert set(re.findall(r"__launch_bounds__\(256\) (\w+)", ported)) == bounded


@needs_hip
def test_nvcc_leaves_the_pass_out_when_asked(tmp_path):
    source = tree(tmp_path, {"a.cu": KERNEL}) / "a.cu"
    assert (
        "-fpass-plugin" not in run("nvcc", "-dryrun", "-c", source, env={"KERNWRIGHT_OPTIMIZER": ""}).stderr
    )
    chosen = run("nvcc", "-dryrun", "-c", source, env={"KERNWRIGHT_OPTIMIZER": str(source)})
    assert f"-fpass-plugin={source}" in chosen.stderr


@pytest.mark.parametrize(("local", "is_proved"), [("", True), ("int THREADS = *p;", False)])
def test_a_launch_in_a_macro_is_followed_unless_a_local_may_hide_its_size(tmp_path, local, is_proved):
    code = f"template <const int N = -1>\n{KERNEL}const int THREADS = 64;\n"
    code += f"#define RUN(n) k<n><<<1, THREADS>>>(p)\nvoid f(int* p) {{ {local} RUN(1); }}\n"
    run("port", tree(tmp_path / "src", {"a.cu": code}), "-o", tmp_path / "out")
    assert ("__launch_bounds__(256)" in (tmp_path / "out/a.cu").read_text()) == is_proved


def test_a_page_lists_only_the_blocks_that_waste_most(tmp_path):
    launches = "".join(f"k{n}<<<1, {n}>>>();\n" for n in (*range(200, 243), 8))
    page = run(
        "port", tree(tmp_path / "src", {"a.cu": f"void f() {{\n{launches}}}"}), "-o", tmp_path / "out"
    ).stdout
    assert page.count("[port.block-size]") == 5 and "k8 runs" in page and "39 more" in page
