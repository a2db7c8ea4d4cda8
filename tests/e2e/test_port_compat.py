"""Names, includes, warps and architecture macros: what a port makes of each."""

import re

import pytest
from harness import rules
from porting import report


class Port:
    """A tree that has been ported, and that a second port leaves as it is."""

    def __init__(self, folder, files, *flags):
        files = {"a.cu": files} if isinstance(files, str) else files
        for name, text in files.items():
            (folder / "cuda" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "cuda" / name).write_text(text + "\n")
        self.out = folder / "hip"
        self.report = report("port", folder / "cuda", "-o", self.out, *flags, status=(0, 1))
        report("port", self.out, "-o", folder / "again", *flags, status=(0, 1))
        for name in [*files, "kernwright/arch.h"]:
            assert (folder / "again" / name).read_text() == self.text(name)

    def text(self, name="a.cu"):
        return (self.out / name).read_text()

    def code(self, name="a.cu"):
        return re.sub(r"#include .*\n", "", self.text(name)).strip()

    def findings(self):
        return [(finding["rule"], finding["severity"]) for finding in self.report["findings"]]

    def arch(self):
        return int(re.search(r"define KERNWRIGHT_PORTED_ARCH (\d+)", self.text("kernwright/arch.h"))[1])


REWRITES = {
    "runtime": ("cudaError_t e = cudaMalloc(&p, 4);", "hipError_t e = hipMalloc(&p, 4);"),
    "driver": ("CUresult e = cuMemAlloc(&p, 4);", "hipError_t e = hipMalloc(&p, 4);"),
    "blas": ("cublasSgemm(h, CUBLAS_OP_N);", "hipblasSgemm(h, HIPBLAS_OP_N);"),
    "fft": ("cufftExecC2C(p, CUFFT_INVERSE);", "hipfftExecC2C(p, HIPFFT_BACKWARD);"),
    "bfloat16": ("__nv_bfloat162 a; nv_bfloat16 b;", "__hip_bfloat162 a; __hip_bfloat16 b;"),
    "aligned vector": (
        "double4_32a v = make_double4_32a(a, b, c, d);",
        "double4 v = make_double4(a, b, c, d);",
    ),
    "pasted": ("#define CALL(t) cuda##t()", "#define CALL(t) hip##t()"),
    "shuffle": ("x = __shfl_sync(~0u, f<1, 2>(x), 0);", "x = kwr_shfl_sync(~0u, f<1, 2>(x), 0);"),
    "warp size": ("int n = warpSize + p.warpSize;", "int n = kwr::warp_size + p.warpSize;"),
    "hidden warp size": (
        "void f() { int warpSize = ::warpSize; }",
        "void f() { int warpSize = ::kwr::warp_size; }",
    ),
    "driver's warp size": ("cuDeviceGetAttribute(&n, a, d);", "kwrDeviceGetAttribute(&n, a, d);"),
    "pasted shuffle": ("#define S(d, v) __shfl_##d(v, 1)", "#define S(d, v) kwr_shfl_##d(v, 1)"),
    "arch in code": ("int n = f<__CUDA_ARCH__>();", "int n = f<KERNWRIGHT_PORTED_ARCH>();"),
    "arch in a test": ("#ifdef __CUDA_ARCH__\n#endif", "#ifdef KERNWRIGHT_CUDA_ARCH\n#endif"),
    "cub": (
        "cub::WarpReduce<int> w; cub::BlockScan<int, 64> b;",
        "kwr::WarpReduce<int> w; hipcub::BlockScan<int, 64> b;",
    ),
    "cub's alias": ("namespace c = cub; c::WarpScan<int> s;", "namespace c = hipcub; kwr::WarpScan<int> s;"),
    "cub's lanes": (
        "int n = CUB_WARP_THREADS(__CUDA_ARCH__) >> CUB_LOG_WARP_THREADS(0);",
        "int n = 32 >> 5;",
    ),
    "cub's template": ("cub::template WarpScan<T> s;", "kwr::WarpScan<T> s;"),
    "thrust": ("auto p = thrust::cuda::par.on(s);", "auto p = thrust::hip::par.on(s);"),
    "libcu++": ("cuda::std::array<int, 2> a;", "kwr::cu::std::array<int, 2> a;"),
    "lone initialiser": ("float4 v{x};", "float4 v{kwr::braced<float4>(x)};"),
    "short initialiser": ("float4 v = {1};", "float4 v = {1, 0, 0, 0};"),
    "split launch": ("void f() { k << <1, 64 >> > (p); }", "void f() { k <<<1, 64 >>> (p); }"),
    "spaced launch": ("void f() { k < < <1, 64> > > (p); }", "void f() { k <<<1, 64>>> (p); }"),
    "uint3 as a launch's size": (
        "void f(int n) { uint3 b; k<<<g(n, 1), b>>>(b); k<<<b, n>>>(); }",
        "void f(int n) { uint3 b; k<<<g(n, 1), dim3(b.x, b.y, b.z)>>>(b); k<<<dim3(b.x, b.y, b.z), n>>>(); }",
    ),
    "pragma in a macro": ("#define UNROLL #pragma unroll 4", '#define UNROLL _Pragma("unroll 4")'),
    "tag of a typedef": ("struct cudaGraphicsResource* r;", "hipGraphicsResource* r;"),
    "half to int": ("int n = __half2int_rn(h);", "int n = kwr_half2int_rn(h);"),
    "member as default": (
        "struct A { static const int n = 2; struct B { void f(int n = n); }; };",
        "struct A { static const int n = 2; struct B { void f(int n = A::n); }; };",
    ),
    "class for typename": (
        "template <class T, class U = class T::u> void f();",
        "template <class T, class U = typename T::u> void f();",
    ),
}


@pytest.mark.parametrize("name", REWRITES)
def test_rewrites(tmp_path, name):
    cuda, hip = REWRITES[name]
    port = Port(tmp_path, cuda)
    assert port.code() == hip
    assert port.findings() == []


@pytest.mark.parametrize(
    "text",
    [
        '// cudaMalloc\nconst char* s = "cudaMalloc __shfl_sync";',
        "void cudaCheck(int); int cudaMallocCount;",
        "int f(int warpSize) { return warpSize; }",
        "namespace cuda { int helper; } int n = cuda::helper;",
        "struct cuComplex { float r, i; }; cuComplex z;",
        "float4 copy = {make_float4(x)}; float2 both = {1, 2};",
        "void f(int x) { for (x = x, g(); x;) { int y = y, z; } }",
    ],
)
def test_what_is_the_projects_own_is_left_alone(tmp_path, text):
    assert Port(tmp_path, text).code() == text


@pytest.mark.parametrize(
    ("cuda", "hip"),
    [
        ("cuda_bf16.h", "kernwright/bf16.h"),
        ("cooperative_groups/reduce.h", "kernwright/collectives.h"),
        ("cub/block/block_reduce.cuh", "hipcub/hipcub.hpp"),
        ("curand_kernel.h", "hiprand/hiprand_kernel.h"),
        ("nccl.h", "rccl/rccl.h"),
        ("cuda/std/tuple", "tuple"),
        ("c10/cuda/CUDAGuard.h", "c10/hip/HIPGuard.h"),
    ],
)
def test_includes(tmp_path, cuda, hip):
    assert f"#include <{hip}>" in Port(tmp_path, f"#include <{cuda}>").text()


def test_pytorchs_streams_keep_their_names_and_an_extensions_rocm_branch_stays_off(tmp_path):
    call = "auto stream = at::cuda::getCurrentCUDAStream();"
    port = Port(
        tmp_path, f"#include <ATen/cuda/CUDAContext.h>\n#ifdef USE_ROCM\n#define LANES 64\n#endif\n{call}"
    )
    assert "#include <kernwright/torch.h>\n#include <ATen/hip/HIPContext.h>" in port.text()
    assert "#ifdef KERNWRIGHT_OFF_USE_ROCM" in port.text() and call in port.text()


def test_a_projects_own_header_keeps_its_name(tmp_path):
    port = Port(
        tmp_path, {"a.cu": '#include "mma.h"\n#include <helper_cuda.h>', "mma.h": "", "helper_cuda.h": ""}
    )
    assert '#include "mma.h"\n#include <helper_cuda.h>' in port.text()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cudaGraphConditionalHandle handle;", [("port.no-hip-name", "error")]),
        ("#include <cudnn.h>", [("port.no-hip-header", "error")]),
        ("#ifdef USE_CUDNN\n#include <cudnn.h>\n#endif", [("port.no-hip-header", "warning")]),
        (
            "#define USE_CUDNN\n#ifdef USE_CUDNN\n#include <cudnn.h>\n#endif",
            [("port.no-hip-header", "error")],
        ),
        ("__global__ void k() { k<<<1, 64>>>(); }", [("port.nvidia-hardware", "error")]),
        ("#if CUDART_VERSION >= 13000\ncudaGraphConditionalHandle handle;\n#endif", []),
        ("#if 0\ncudaGraphConditionalHandle handle;\n#endif", []),
        ("void f() { cg::this_cluster().sync(); }", [("port.nvidia-hardware", "error")]),
        ("void f() { curand_init(1, 2, 3, &s); }", [("port.random-sequence", "warning")]),
        ("cub::BlockRadixRankMatch<128, 4, false> rank;", [("port.warp-stripes", "warning")]),
    ],
)
def test_what_cannot_be_ported_is_a_finding(tmp_path, text, expected):
    assert Port(tmp_path, text).findings() == expected


def test_a_macro_on_the_command_line_turns_a_feature_on(tmp_path):
    port = Port(tmp_path, "#ifdef USE_CUDNN\n#include <cudnn.h>\n#endif", "-DUSE_CUDNN")
    assert port.findings() == [("port.no-hip-header", "error")]


HOPPER = (
    '__device__ void f(int* p) {\n#if __CUDA_ARCH__ >= 900\n  asm("wgmma.fence.sync.aligned;");\n%s#endif\n}'
)


def test_the_newest_path_is_taken_unless_it_needs_nvidia(tmp_path):
    assert Port(tmp_path / "plain", "#if __CUDA_ARCH__ >= 900\nint n;\n#endif").arch() == 900
    port = Port(tmp_path / "hopper", HOPPER % "#else\n  *p = 1;\n")
    assert port.arch() == 800
    assert port.findings() == [("port.older-path", "note")]


def test_work_that_would_vanish_is_an_error(tmp_path):
    port = Port(tmp_path, HOPPER % "#else\n  __trap();\n", "--cuda-arch=sm_80")
    assert port.findings() == [("port.no-older-path", "error")]


def test_cuda_arch_overrides_the_choice(tmp_path):
    port = Port(tmp_path / "new", HOPPER % "#else\n  *p = 1;\n", "--cuda-arch=sm_90")
    assert port.arch() == 900
    assert [severity for _, severity in port.findings()] == ["error"]
    port = Port(
        tmp_path / "old",
        "__global__ void k(int* p) {\n#if __CUDA_ARCH__ >= 800\n  *p = 1;\n#endif\n}",
        "--cuda-arch=750",
    )
    assert rules(port.report) == ["port.empty-path"]


def test_the_sources_own_hip_branches_stay_off(tmp_path):
    port = Port(tmp_path, "#include <cuda.h>\n#ifdef __HIPCC__\n#define LANES 64\n#endif")
    assert "#ifdef KERNWRIGHT_OFF__HIPCC__" in port.text()
    assert rules(port.report) == ["port.own-hip-branch"]


@pytest.mark.parametrize(("target", "call"), [("gfx942", "kwr_tex2D<float>"), ("gfx90a", " tex2D<float>")])
def test_textures_are_read_in_software_only_where_they_must_be(tmp_path, target, call):
    assert call in Port(tmp_path, "float f() { return tex2D<float>(t, x, y); }", "--target", target).text()


OWN_BRANCH = "#ifdef __HIP_PLATFORM_AMD__\n#define LANES 64\n#endif"


def test_own_hip_branches_stay_off_in_a_unit_that_includes_nothing(tmp_path):
    assert "KERNWRIGHT_OFF" in Port(tmp_path, OWN_BRANCH).text()


def test_a_hip_file_in_the_tree_keeps_only_its_own_branches_on(tmp_path):
    files = {
        "a.cu": f"#include <cuda_runtime.h>\n{OWN_BRANCH}",
        "amd.cpp": f"#include <hip/hip_runtime.h>\n{OWN_BRANCH}",
    }
    port = Port(tmp_path, files)
    assert "KERNWRIGHT_OFF" in port.text()
    assert "KERNWRIGHT_OFF" not in port.text("amd.cpp")


def test_a_headers_names_for_cub_reach_the_files_that_include_it(tmp_path):
    files = {
        "names.cuh": "using namespace cub;\nnamespace c = ::cub;",
        "a.cu": '#include "names.cuh"\nWarpReduce<int> r; c::WarpScan<int> s; int n = LaneId();',
    }
    code = Port(tmp_path, files).code()
    assert code == "kwr::WarpReduce<int> r; kwr::WarpScan<int> s; int n = kwr::LaneId();"


@pytest.mark.parametrize(
    ("value", "code", "found"), [(32, "int n = 32;", []), (16, "int n = warpSize;", ["port.lane-assumption"])]
)
def test_another_files_macro_does_not_leave_warp_size_at_64(tmp_path, value, code, found):
    other = f"#define warpSize {value}\nint m = warpSize;"
    port = Port(tmp_path, {"a.cu": "int n = warpSize;", "b.cu": other})
    assert (port.code(), port.code("b.cu"), rules(port.report)) == (code, other, found)


def test_pytorchs_warp_is_a_wavefront(tmp_path):
    port = Port(tmp_path, "int n = WARP_SHFL_XOR(v, C10_WARP_SIZE / 2);")
    assert port.code() == "int n = kwr_WARP_SHFL_XOR(v, 32 / 2);" and port.findings() == []


def test_pytorchs_properties_report_a_wavefront(tmp_path):
    port = Port(tmp_path, "int n = at::cuda::getCurrentDeviceProperties()->warpSize;")
    assert port.findings() == [("port.lane-assumption", "warning")]


@pytest.mark.parametrize("call", ["at::cuda::warp_size()", "::at::cuda::warp_size()"])
def test_pytorchs_warp_size_becomes_32(tmp_path, call):
    code = "int warp_size = {};\nint n = warp_size + own::warp_size();"
    port = Port(tmp_path, code.format(call))
    assert (port.code(), port.findings()) == (code.format(32), [])


@pytest.mark.parametrize(
    "code",
    [
        "struct Q { int f() { return warpSize; } int warpSize; };",
        "class Q { Q() : n(1), warpSize(8) {} int n = 0, warpSize; };",
        "struct Q : public Base { int f() { return warpSize; } };",
        "int Base::f() const { return warpSize; }",
        "Base::Base(int n) : warpSize(n) { g(warpSize); }",
        "template <class> struct Q { int warpSize; };\ntemplate <class T> int Q<T>::f() { return warpSize; }",
    ],
)
def test_a_member_called_warp_size_is_left(tmp_path, code):
    port = Port(tmp_path, {"a.cu": code, "base.h": "struct Base { int warpSize; };"})
    assert (port.code(), port.findings()) == (code, [])


@pytest.mark.parametrize(
    "code",
    [
        "struct Q { int f() { return ::warpSize; } int WARP; };",
        "struct Q { int n = 2 * warpSize; A<int, warpSize, 1> a; int b[warpSize]; };",
        "struct Q { struct R { int WARP; }; int f() { return warpSize; } };",
        "struct Q { int WARP; };\nQ::R f(struct Q q) { return warpSize; }",
        "template <class> struct B { int WARP; };\ntemplate <class T> struct Q : B<T> { int n = warpSize; };",
    ],
)
def test_a_member_out_of_sight_does_not_hide_cudas_warp_size(tmp_path, code):
    expected = code.replace("warpSize", "kwr::warp_size").replace("WARP", "warpSize")
    assert Port(tmp_path, code.replace("WARP", "warpSize")).code() == expected


def test_a_warp_size_that_may_be_a_member_is_reported(tmp_path):
    files = {
        "a.cu": "int Q::f() { return warpSize; }",
        "b.h": "struct Q { int warpSize; };",
        "c.h": "struct Q {};",
    }
    assert Port(tmp_path, files).findings() == [("port.lane-assumption", "warning")]


@pytest.mark.parametrize(
    "condition",
    [
        "ifdef __gfx942__",
        "if defined(__AMDGCN__)",
        "if __GFX9__",
        "if __AMDGCN_WAVEFRONT_SIZE == 64",
        "if __has_builtin(__builtin_amdgcn_ballot_w64)",
    ],
)
def test_branches_for_an_amd_gpu_stay_off(tmp_path, condition):
    port = Port(tmp_path, f"#{condition}\n#define LANES 64\n#endif")
    assert "KERNWRIGHT_OFF__" in port.text()
    assert port.findings() == [("port.own-hip-branch", "note")]


@pytest.mark.parametrize(("flags", "version"), [([], 12080), (["--cuda-version", "11.8"], 11080)])
def test_the_release_does_not_depend_on_the_architecture(tmp_path, flags, version):
    port = Port(
        tmp_path,
        "#if CUDART_VERSION >= 12000\ncudaGraphConditionalHandle handle;\n#endif",
        "--cuda-arch=sm_80",
        *flags,
    )
    assert f"KERNWRIGHT_CUDA_VERSION {version}" in port.text("kernwright/arch.h")
    assert rules(port.report) == ["port.no-hip-name"] * (version == 12080)
