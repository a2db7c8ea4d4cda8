"""What a scan finds: launches that suit the target badly, loops that hang on it, and leftovers in HIP."""

import pytest
from harness import ROOT, report, rules, run
from porting import found, tree


@pytest.fixture
def port(tmp_path):
    def ported(text, *flags, **others):
        src = tree(tmp_path / "src", {"a.cu": text, **others})
        return report("port", src, "-o", tmp_path / "out", *flags, status=(0, 1))

    return ported


@pytest.fixture
def gate(tmp_path):
    def checked(text, *flags):
        src = tree(tmp_path, {"a.hip": f"#include <hip/hip_runtime.h>\n{text}\n"})
        return report("port", src, "--verify=scan", *flags, status=(0, 1))

    return checked


LAUNCHES = """
#define TILE 24
#define CEIL(a, b) (((a) + (b) - 1) / (b))
constexpr int kWarps = 3;
enum { kEnumerated = 80 };
__global__ void k(int);
"""


@pytest.mark.parametrize(
    ("code", "block"),
    [
        ("k<<<1, 96>>>(0);", [96, 1, 1]),
        ("k<<<1, dim3(32, 4, 1)>>>(0);", [32, 4, 1]),
        ("k<<<dim3(1, 2), {5, 5}>>>(0);", [5, 5, 1]),
        ("k<<<1, kWarps * 32>>>(0);", [96, 1, 1]),
        ("k<<<1, kEnumerated>>>(0);", [80, 1, 1]),
        ("k<<<1, CEIL(TILE, 5) << 1>>>(0);", [10, 1, 1]),
        ("dim3 grid(n), b(TILE, 2); k<<<grid, b>>>(0);", [24, 2, 1]),
        ("dim3 b = {TILE, 3}; k<<<1, b>>>(0);", [24, 3, 1]),
        ("dim3 b; b.x = 32; b.y = 3; k<<<1, b>>>(0);", [32, 3, 1]),
        ("int t = 100; int g = (n + t - 1) / t; k<<<g, t>>>(0);", [100, 1, 1]),
        ("ns::t<pair<int, int>, 2><<<g<1, 2>(n), 32>>>(0);", [32, 1, 1]),
        ("k << <1, 96 >> > (0);", [96, 1, 1]),
        ("cudaLaunchKernel((void*)k, 1, dim3(48), a, 0, 0);", [48, 1, 1]),
        ("cuLaunchKernel(f, 1, 1, 1, 8, 2, 2, 0, 0, a, 0);", [8, 2, 2]),
        ("int t = 32; t = t * 3; k<<<1, t>>>(0); t = 64;", [96, 1, 1]),
        ("int t = 96; while (n--) { k<<<1, t>>>(0); t = 64; }", None),
        ("int t = 96; if (n) { t = 64; } k<<<1, t>>>(0);", None),
        ("\n#define GO(m) { dim3 b(TILE * 2); k<<<m, b>>>(0); }\n", [48, 1, 1]),
        ("\n#define GO(TILE) { dim3 b(TILE); k<<<1, b>>>(0); }\n", None),
        ("k<<<1, n>>>(0);", None),
        ("int t = 96; if (n) t = 128; k<<<1, t>>>(0);", None),
        ("dim3 b(96); if (n) b.y = 2; k<<<1, b>>>(0);", None),
        ("int t = 96; choose(t); k<<<1, t>>>(0);", None),
        ("for (int t = 32; t < 256; t *= 2) k<<<1, t>>>(0);", None),
        ("k<<<1, 96 / (kWarps - 3)>>>(0);", None),
    ],
)
def test_a_block_size_is_right_or_unknown(port, code, block):
    result = port(f"{LAUNCHES}void f(int n) {{ {code} }}\n")
    assert [launch["block"] for launch in result["launches"]] == [block]
    wastes = block is not None and block[0] * block[1] * block[2] % 64 != 0
    assert rules(result).count("port.block-size") == wastes


def test_the_better_size_is_named(port):
    (finding,) = port("void f() { k<<<1, dim3(32, 3)>>>(); }")["findings"]
    assert "32 of 128 lanes" in finding["message"] and "dim3(32, 4)" in finding["fix"]


def test_whole_wavefronts_depend_on_the_target_and_on_defines(port):
    code = "#ifndef N\n#define N 128\n#endif\nvoid f() { k<<<1, N>>>(); }"
    assert rules(port(code)) == []
    assert rules(port(code, "-DN=96")) == ["port.block-size"]
    assert rules(port(code, "-DN=96", "--target", "gfx1100")) == []


@pytest.mark.parametrize(("dynamic", "expected"), [(32768, []), (32769, ["port.lds-overflow"])])
def test_static_and_dynamic_shared_memory_add_up(port, dynamic, expected):
    kernel = "__global__ void k() { __shared__ float a[64][64], b[4096]; extern __shared__ char c[]; }\n"
    result = port(f'#include "k.cuh"\nvoid f() {{ k<<<1, 64, {dynamic}>>>(); }}', **{"k.cuh": kernel})
    assert rules(result) == expected and result["launches"][0]["static_shared_bytes"] == 32768


@pytest.mark.parametrize(
    ("bytes_", "expected"),
    [("64 << 10", []), ("96 * 1024", ["port.lds-overflow"]), ("n", ["port.lds-unknown"])],
)
def test_asking_for_more_shared_memory(port, bytes_, expected):
    call = f"cudaFuncSetAttribute(k, cudaFuncAttributeMaxDynamicSharedMemorySize, {bytes_});"
    assert rules(port(f"void f(int n) {{ {call} }}")) == expected


@pytest.mark.parametrize(
    ("body", "hangs"),
    [
        ("__shared__ volatile int f; if (threadIdx.x < 32) while (f == 0); else f = 1;", True),
        ("__shared__ int f; if (threadIdx.x == 0) while (!atomicAdd(&f, 0)) {} else f = 1;", True),
        ("__shared__ int f; volatile int* v = &f; if (threadIdx.x == 0) { while (*v == 0) {} }", True),
        ("__shared__ int f; while (*(volatile int*)&f != 1) __nanosleep(9);", True),
        ("while (atomicCAS(p, 0, 1) != 0) {} p[1]++; atomicExch(p, 0);", True),
        ("int seen; do { seen = *(volatile int*)p; } while (!seen); *p = 1;", True),
        ("if (threadIdx.x > 31) *p = 1; for (;;) { if (atomicOr(p, 0)) break; }", True),
        ("for (; *(volatile int*)p == 0;) {} *p = 1;", True),
        ("bool go = true; while (go) { if (!atomicCAS(p, 0, 1)) { go = false; atomicExch(p, 0); } }", True),
        ("for (;;) { if (atomicExch(p, 1) == 0) { p[1]++; atomicExch(p, 0); break; } }", True),
        ("int i = 0; while (true) { if (atomicCAS(p + i, 0, 1) == 0) { p[9]++; break; } ++i; }", False),
        ("while (*(volatile int*)p == 0) {}", False),
        ("if (threadIdx.x == 0) while (*(volatile int*)p == 0) {} __syncthreads();", False),
        ("int old = *p, was; do { was = old; old = atomicCAS(p, was, was + 1); } while (was != old);", False),
        ("int v = *p; while (v < 9) { int was = v; if ((v = atomicCAS(p, was, 9)) == was) break; }", False),
        ("int v = 1; while (v != 0) { v = atomicCAS(p, 0, 1); } p[1]++; atomicExch(p, 0);", True),
        ("int i; while ((i = atomicAdd(p, 1)) < 9) p[i] = 0;", False),
        ("int i = 0; while (i < 9) ++i;", False),
    ],
)
def test_spinning_warps(port, body, hangs):
    code = f"__global__ void k(int* p) {{ {body} }}\n"
    assert rules(port(code)) == ["port.warp-spin"] * hangs
    assert rules(port(code, "--target", "gfx1100")) == []


@pytest.mark.parametrize(
    ("before", "after", "silenced"),
    [
        ("", "// kernwright: ignore port.block-size", True),
        ("", "/* kernwright: ignore block-size, the kernel needs it */", True),
        ("", "// kernwright: ignore", True),
        ("// kernwright: ignore port.spill, port.block-size", "", True),
        ("// kernwright: ignore-file port.block-size\nint x;", "", True),
        ("// kernwright: ignore port.block-size\nint x;", "", False),
        ("", "// kernwright: ignore port.spill", False),
        ("", "// kernwright: ignore port.blok-size", False),
        ("", 'puts("// kernwright: ignore");', False),
    ],
)
def test_a_comment_suppresses_a_finding(port, before, after, silenced):
    result = port(f"void f() {{\n{before}\nk<<<1, 96>>>(); {after}\n}}\n")
    assert rules(result).count("port.block-size") == (not silenced)
    assert result["suppressed_findings"] == silenced


@pytest.mark.parametrize(
    ("code", "rule"),
    [
        ("void f(void* p) { cudaFree(p); }", "port.leftover-cuda"),
        ("#include <cuda_fp16.h>", "port.leftover-cuda"),
        ('__device__ void f(int x) { asm("mov.u32 %0, %%laneid;" : "=r"(x)); }', "port.leftover-ptx"),
        ("#if __CUDA_ARCH__ >= 800\nint x;\n#endif", "port.leftover-arch"),
        ("__device__ int f(int p) { unsigned m = __ballot(p); return m; }", "port.lane-assumption"),
        ("__device__ unsigned f(int p) { return __ballot(p); }", "port.lane-assumption"),
        ("__device__ int f(int p) { unsigned m; m = __ballot(p); return m; }", "port.lane-assumption"),
        ("__device__ int f(int v) { return kwr_shfl_sync(~0u, v, warpSize - 1); }", "port.lane-assumption"),
        ("__device__ int f(int p) { return __popc(__ballot(p)); }", "port.lane-assumption"),
        ("#define VOTE(p) (unsigned)__ballot(p)\nint x;", "port.lane-assumption"),
        ("#define VOTE(p) ((uint32_t)(__ballot(p)))", "port.lane-assumption"),
        ("#define VOTE(p) static_cast<unsigned>(__ballot(p))", "port.lane-assumption"),
        ("#define FIRST(v) __shfl_sync(0xffffffff, v, 0)", "port.lane-assumption"),
        ("__device__ int f(int p) { return VOTE(p); }\n#define VOTE(p) __ballot(p)", "port.lane-assumption"),
        ("__device__ int f(int v) { return __shfl_sync(0xffffffff, v, 0); }", "port.lane-assumption"),
        ("__device__ int f(int v) { return threadIdx.x % 32 + __shfl(v, 0); }", "port.lane-assumption"),
        (
            "__device__ void f(int v) { for (int o = 16; o; o /= 2) v += __shfl_down(v, o); }",
            "port.lane-assumption",
        ),
    ],
)
def test_the_gate_finds_leftovers(gate, code, rule):
    assert found(gate(code)) == [(rule, "a.hip", 2)]


@pytest.mark.parametrize(
    "code",
    [
        '// cudaFree(p), __CUDA_ARCH__\nconst char* s = "cudaFree";',
        "#ifdef __HIP_PLATFORM_NVIDIA__\nvoid f(void* p) { cudaFree(p); }\n#endif",
        "#if 0\nvoid f(void* p) { cudaFree(p); }\n#endif",
        "__device__ int f(int p) { unsigned long long m = __ballot(p); return __popcll(m); }",
        "#define VOTE(p) __ballot(p)\n__device__ int f(int p) { return __popcll(VOTE(p)); }",
        "#define VOTE(p, base) ((unsigned)(__ballot(p) >> (base)))",
        "__device__ int f(int v) { return threadIdx.x % 32 + __shfl(v, 0, 32); }",
        "__device__ void f(int v) { for (int o = warpSize / 2; o; o /= 2) v += __shfl_down(v, o); }",
        "__device__ int f(int v) { return __shfl_sync(~0ull, v, 0); }",
        '__device__ void f() { asm volatile("s_waitcnt vmcnt(0)" ::: "memory"); }',
        "void cudaCheck(hipError_t) {}\nvoid f() { cudaCheck(hipFree(0)); }",
    ],
)
def test_the_gate_passes_sound_hip(gate, code):
    assert gate(code)["findings"] == []


@pytest.mark.parametrize("part", ["", "main.cu", "primitives.cuh"])
def test_a_fresh_port_passes_the_gate(tmp_path, part):
    run("port", ROOT / "examples/attention", "-o", tmp_path)
    result = report("port", tmp_path / part, "--verify=scan", "--strict")
    assert result["mode"] == "check" and not any("kernwright" in file["file"] for file in result["files"])


def test_a_flood_of_findings_is_counted_on_the_page_and_whole_in_json(tmp_path, port):
    assert len(port("void f() {\n" + "k<<<1, 96>>>();\n" * 150 + "}")["findings"]) == 150
    page = run("port", tmp_path / "src", "-o", tmp_path / "out").stdout
    assert page.count("[port.block-size]") == 5 and "145 more" in page and "150 warnings" in page


@pytest.mark.parametrize(
    ("body", "is_split"),
    [
        ("if (threadIdx.x < 32) { f(); __syncthreads(); } else { __syncthreads(); g(); }", True),
        (
            "int t = threadIdx.x, w = t / 32; "
            'if (w == 0) asm("bar.sync 0;"); else if (w == 1) f(); else asm("bar.sync 0;");',
            True,
        ),
        ("if (blockIdx.x == 0) { __syncthreads(); } else { __syncthreads(); }", False),
        ("int m = n, t = threadIdx.x; if (m) { __syncthreads(); } else { __syncthreads(); }", False),
        ("if (threadIdx.x < 32) f(); else g(); __syncthreads();", False),
    ],
)
def test_barriers_in_different_branches(port, body, is_split):
    code = f"__global__ void k(int n) {{ {body} }}\n"
    assert rules(port(code)) == ["port.split-barrier"] * is_split
    assert rules(port(code, "--target", "gfx1100")) == []


SHUFFLES = "v = __shfl_sync({0}, v, 0); else v = __shfl_sync({0}, n, 1);"


@pytest.mark.parametrize(
    ("body", "is_split"),
    [
        ("if (t % 2) " + SHUFFLES.format("0xffffffff"), True),
        ("if (t < 16) " + SHUFFLES.format("~0u"), True),
        ("int l = t & 31; if (l >= n) " + SHUFFLES.format("-1"), True),
        ("unsigned m = __activemask(); if (p[t] > 0) " + SHUFFLES.format("m"), True),
        ("if (t & 1) { f(); __syncwarp(); } else if (n) g(); else { __syncwarp(~0u); f(); }", True),
        ("v = (t & 16) ? __ballot_sync(~0u, v) : __ballot_sync(~0u, n);", True),
        ('if (t % 2) asm("bar.warp.sync -1;"); else asm("bar.warp.sync 0xffffffff;");', True),
        ("if (t < 64) " + SHUFFLES.format("~0u"), False),
        ("if (t > 31 && n) " + SHUFFLES.format("~0u"), False),
        ("if (t < n) " + SHUFFLES.format("~0u"), False),
        ("int w = t / 32; if (w % 2 || p[w]) " + SHUFFLES.format("~0u"), False),
        ("int w = (blockIdx.x * 128 + t) >> 5; if (w == 0) " + SHUFFLES.format("~0u"), False),
        ("if (__any_sync(~0u, p[t])) " + SHUFFLES.format("~0u"), False),
        ("if (t % 2) " + SHUFFLES.format("__activemask()"), False),
        ("unsigned m = t & 16 ? 0xffff0000 : 0xffff; if (t & 16) " + SHUFFLES.format("m"), False),
        ("if (t & 16) v = __any_sync(0xffff0000, v); else v = __any_sync(0xffff, n);", False),
    ],
)
def test_warp_calls_in_different_branches(port, body, is_split):
    code = f"__global__ void k(int* p, int n, int v) {{ int t = threadIdx.x; {body} }}\n"
    assert rules(port(code)) == ["port.split-warp-call"] * is_split


@pytest.mark.parametrize(
    ("body", "ported"),
    [
        ("int a, b; if (lane) a = g(); return h(a, b);", "int a{}, b; if (lane) a = g(); return h(a, b);"),
        ("int* a; if (lane) { a = g(); } return a;", "int* a{}; if (lane) { a = g(); } return a;"),
        ("int a; if (lane) a = 1; else a = 2; return a;", None),
        ("int a; a = 0; if (lane) a = 1; return a;", None),
        ("__shared__ int a; if (lane) a = 1; return a;", None),
        ("goto end; int a; if (lane) a = 1; end: return a;", None),
        ("return v >> (32 - lane);", "return v >> kwr::ShiftCount(32 - lane);"),
        ("return (1u << lanes) - 1;", "return (1u << kwr::ShiftCount(lanes)) - 1;"),
        ("return (1u << lane) - 1;", None),
        ("return lane >> (32 - 5);", None),
        ("return g<T<int>>(32 - lane);", None),
    ],
)
def test_what_only_nvcc_defines_is_spelled_out(tmp_path, port, body, ported):
    port(f"__device__ auto f(int lane, int lanes, int v) {{ {body} }}\n")
    assert f"{{ {ported or body} }}" in (tmp_path / "out/a.cu").read_text()


def test_a_size_comes_only_from_headers_that_the_file_meets(port):
    others = {
        "own.h": "constexpr int TILE = 96;\n",
        "other/b.cu": '#include "b.h"\n',
        "other/b.h": "#define TILE 24\n#define WIDE 48\n",
    }
    result = port('#include "own.h"\nvoid f() { k<<<1, TILE>>>(); k<<<1, WIDE>>>(); }', **others)
    assert [launch["block"] for launch in result["launches"]] == [[96, 1, 1], None]
