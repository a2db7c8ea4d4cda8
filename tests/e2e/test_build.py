"""`nvcc` and `build`: CUDA projects, built for AMD as they are and run on the emulator."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, report, rules, run, validator
from porting import MAIN_C, needs_hip, snapshot, tree

pytestmark = needs_hip
slow = pytest.mark.skipif(not os.environ.get("KERNWRIGHT_SLOW_TESTS"), reason="needs KERNWRIGHT_SLOW_TESTS=1")

EXAMPLE = ROOT / "examples/histogram"
PASSED = "passed, with warps of 32 lanes\n"


def reported(command, folder, *arguments, **options):
    """The report of a command that leaves standard output to its child, with its standard error."""
    result = run(
        command, "--format=json", "--report", folder / "report.json", *arguments, cwd=folder, **options
    )
    parsed = json.loads((folder / "report.json").read_text())
    validator().validate(parsed)
    return parsed | {"stderr": result.stderr}


def emulated(program):
    return run("emulate", "--", program).stdout


def compiler_line(folder, *arguments):
    tree(folder, {"a.cu": ""})
    return run("nvcc", "-dryrun", "-c", "a.cu", *arguments, cwd=folder).stderr.splitlines()[-1] + " "


def test_the_example_builds_with_cmake_and_runs(tmp_path):
    before = snapshot(EXAMPLE)
    run("build", "--", "cmake", "-S", EXAMPLE, "-B", tmp_path, "-GNinja", "-DCMAKE_CUDA_ARCHITECTURES=native")
    result = reported("build", tmp_path, "--", "cmake", "--build", ".")
    assert [(unit["file"], unit["kernels"]) for unit in result["units"]] == [
        (str(EXAMPLE / "histogram.cu"), 1)
    ]
    assert emulated(tmp_path / "histogram_test") == PASSED
    assert reported("build", tmp_path, "--", "cmake", "--build", ".")["units"] == []
    assert snapshot(EXAMPLE) == before


@pytest.mark.skipif(not shutil.which("nvcc"), reason="NVIDIA's nvcc is not here")
def test_the_example_builds_with_nvidias_nvcc_whose_objects_are_then_refused(tmp_path):
    subprocess.run(["nvcc", "-c", EXAMPLE / "histogram.cu", EXAMPLE / "test.cc"], cwd=tmp_path, check=True)
    subprocess.run(["nvcc", "histogram.o", "test.o"], cwd=tmp_path, check=True)
    refused = run("nvcc", "histogram.o", "test.o", cwd=tmp_path, status=1)
    assert "histogram.o was built by NVIDIA's nvcc" in refused.stderr


@pytest.mark.skipif(not shutil.which("nvcc"), reason="NVIDIA's nvcc is not here")
def test_a_shared_library_for_nvidia_is_refused_if_it_is_called(tmp_path):
    library = '__global__ void k() {}\nextern "C" void f() { k<<<1, 1>>>(); }\n'
    tree(tmp_path, {"f.cu": library, "a.c": "void f(); int main() { f(); }", "b.c": "int main() {}"})
    subprocess.run("nvcc -shared -Xcompiler -fPIC f.cu -o libf.so".split(), cwd=tmp_path, check=True)
    run("nvcc", "b.c", "-L.", "-lf", cwd=tmp_path)
    assert "f comes from ./libf.so" in run("nvcc", "a.c", "-L.", "-lf", cwd=tmp_path, status=1).stderr


MAKE_PROJECT = {
    "Makefile": """\
app: main.o a.o b.o device.o
\tgcc $^ -L$(CUDA_HOME)/lib64 -lcudart -lcublas -lstdc++ -o $@
device.o: a.o libb.a
\tnvcc -dlink a.o -L. -lb -o $@
libb.a: b.o
\tnvcc -lib $< -o $@
%.o: %.cu
\t$(CUDA_HOME)/bin/nvcc -dc -gencode arch=compute_80,code=sm_80 -MMD -MP $(FLAGS) $<
FLAGS = -Iinc,other -DSCALE=3,HEADER='"scale.h"'
-include *.d
""",
    "main.c": MAIN_C,
    "a.cu": """\
__device__ int g();
__global__ void k(int* out) { *out = g() + __CUDA_ARCH__; }
extern "C" void launch(int* out, cudaStream_t stream) { k<<<1, 96, 0, stream>>>(out); }
""",
    "b.cu": "#include HEADER\n__device__ int g() { return scaled(); }\n",
    "other/scale.h": "__device__ inline int scaled() { return SCALE * warpSize; }\n",
}


def test_make_builds_relocatable_code_with_a_host_compiler_and_follows_headers(tmp_path):
    tree(tmp_path, MAKE_PROJECT)
    result = reported("build", tmp_path, "--", "make", "-j2")
    assert [(unit["file"], unit["cuda_arch"]) for unit in result["units"]] == [("a.cu", 800), ("b.cu", 800)]
    assert rules(result) == ["port.block-size"] and "block-size" not in result["stderr"]
    assert emulated(tmp_path / "app") == "896\n"
    assert re.fullmatch(r"b.o : b.cu \\\n +(\S*other/scale.h)\n\n\1:\n", (tmp_path / "b.d").read_text())
    os.utime(tmp_path / "other/scale.h")
    assert re.findall(r"\w+\.cu", run("build", "--", "make", "-n", cwd=tmp_path).stdout) == ["b.cu"]


def test_messages_name_the_users_own_file_and_line(tmp_path):
    header = "#pragma once\n__device__ inline int f() { return __shfl_sync(~0u, missing, 0); }\n"
    tree(tmp_path, {"a b/k.cuh": header, "a b/a.cu": '#include "k.cuh"\nint x = absent;\n', "a.o": "stale"})
    result = reported("nvcc", tmp_path, "-c", "a b/a.cu", status=1)
    assert re.findall(r"^(.*):\d+: error", result["stderr"], re.M) == ["a b/k.cuh:2", "a b/a.cu:2"]
    assert not result["units"][0]["compiled"] and not (tmp_path / "a.o").exists()


def test_a_fault_that_compiles_stops_the_unit_unless_its_branch_is_off(tmp_path):
    source = """\
__global__ void k() {}
void launch() {
#ifdef LARGE
  k<<<1, 64, 200000>>>();
#else
  k<<<1, 64>>>();
#endif
}
"""
    tree(tmp_path, {"a.cu": source})
    assert run("nvcc", "-c", "a.cu", cwd=tmp_path).stderr == ""
    assert sorted(snapshot(tmp_path)) == ["a.cu", "a.o"]
    assert rules(reported("nvcc", tmp_path, "-c", "a.cu", "-DLARGE", status=1)) == ["port.lds-overflow"]
    assert not (tmp_path / "a.o").exists()


@pytest.mark.parametrize(
    ("given", "passed"),
    [
        ("-DA=1,B=2", "-DA=1 -DB=2"),
        (r"-D A=1\,2", "-DA=1,2"),
        ("--define-macro=T=__nv_bfloat16", "-DT=__hip_bfloat16"),
        ("-Xcompiler=-DX,-fPIC", "-DX"),
        ("-Xcompiler -ffast-math", "-Xarch_host -ffast-math"),
        ("-O2 -G", "-Xarch_device -g"),
        ("--use_fast_math", "-fgpu-approx-transcendentals"),
        ("--fmad false", "-Xarch_device -ffp-contract=off"),
        ("--default-stream per-thread", "-fgpu-default-stream=per-thread"),
        ("-forward-unknown-to-host-compiler -march=native", "-Xarch_host -march=native"),
        ("-optf flags.txt", "-std=c++20"),
    ],
)
def test_options_reach_the_compiler(tmp_path, given, passed):
    tree(tmp_path, {"flags.txt": "-lineinfo\r\n--std c++20\r\n"})
    assert f" {passed} " in compiler_line(tmp_path, *given.split()).replace("'", "")


@pytest.mark.parametrize("given", ["-ptx", "--optix-ir", "-m32", "-fPIC", "-arch=volta", "-rdc=maybe", "-o"])
def test_an_option_that_cannot_be_honoured_is_named(tmp_path, given):
    tree(tmp_path, {"a.cu": ""})
    assert re.split(r"[=\d]", given)[0] in run("nvcc", "a.cu", given, cwd=tmp_path, status=2).stderr


@pytest.mark.parametrize(
    "given",
    [
        "-o a.cu",
        "-c -MD -MF ./a.cu",
        "-c -o a.h",
        "-M -o a.h",
        "-c -MMD -MF a.h",
        "-c -MMD -include a.d",
        "-lib -o a.cu",
    ],
)
def test_no_output_overwrites_an_input(tmp_path, given):
    before = snapshot(tree(tmp_path, {"a.cu": '#include "a.h"\n', "a.h": "int a;\n", "a.d": "int d;\n"}))
    assert "would be overwritten" in run("nvcc", "a.cu", *given.split(), cwd=tmp_path, status=2).stderr
    assert snapshot(tmp_path) == before


@pytest.mark.skipif(not shutil.which("nvcc"), reason="NVIDIA's nvcc is not here")
def test_every_option_that_nvcc_documents_is_known():
    documented = re.findall(
        r"^--([\w-]+).*\(-([\w-]+)\)", subprocess.check_output(["nvcc", "--help"], text=True), re.M
    )
    table = (ROOT / "src/commands/port/build/nvcc_options.cc").read_text()
    assert documented and set(documented) <= set(re.findall(r'\{"([\w-]+)", "([\w-]+)"', table))


def test_the_version_reads_as_nvccs_and_says_what_it_is():
    text = run("nvcc", "--version", env={"KERNWRIGHT_TARGET": "gfx90a"}).stdout
    assert "release 12.8, V12.8.0" in text and "kernwright" in text and "gfx90a" in text


def test_the_build_keeps_its_output_and_its_status(tmp_path):
    result = run("build", "--", "sh", "-c", "echo out; exit 7", cwd=tmp_path, status=7)
    assert result.stdout == "out\n" and "exited with status 7" in result.stderr.splitlines()[-1]


@pytest.mark.parametrize("path", ["/usr/local/cuda", "/usr/local/cuda-9.9"])
def test_a_build_that_names_the_toolkits_path_finds_ours_there(tmp_path, path):
    tree(tmp_path, {"Makefile": f"all:\n\t@{path}/bin/nvcc --version >version\n"})
    was_there = os.path.exists(path)
    result = reported("build", tmp_path, "--", "make", status=None)
    if result["skipped"]:
        pytest.skip(result["skipped"][0]["why"])
    assert result["mounted_at"] == [path] and "kernwright" in (tmp_path / "version").read_text()
    assert os.path.exists(path) == was_there


def test_pytorchs_conversion_gives_way_to_a_port_of_the_original(tmp_path):
    converted = "// !!! This is a file automatically generated by hipify!!!\n#error\n"
    original = "__global__ void k(int* p) { *p = __shfl_sync(~0u, *p, 0); }\n"
    tree(tmp_path, {"src/cuda/add_cuda.cu": original, "src/hip/add_hip.hip": converted})
    line = "$ROCM_HOME/bin/hipcc -c src/hip/add_hip.hip -o a.o"
    line += " -fPIC --offload-arch=gfx942 -fno-gpu-rdc --use_fast_math"
    result = reported("build", tmp_path, "--", "sh", "-c", line)
    assert [(unit["file"], unit["kernels"]) for unit in result["units"]] == [("src/cuda/add_cuda.cu", 1)]


def test_pytorch_has_a_cuda_home_and_the_users_own_sitecustomize_still_runs(tmp_path):
    tree(
        tmp_path, {"torch/utils/cpp_extension.py": "CUDA_HOME = None\n", "sitecustomize.py": "print('own')\n"}
    )
    program = "from torch.utils.cpp_extension import CUDA_HOME; print(CUDA_HOME)"
    said = run("build", "--", sys.executable, "-c", program, env={"PYTHONPATH": tmp_path}).stdout.split()
    assert said[0] == "own" and os.path.exists(said[1] + "/bin/nvcc")


@pytest.mark.parametrize("standard", ["c++11", "c++20"])
def test_every_host_header_compiles_with_gcc(tmp_path, standard):
    headers = """cuda_runtime.h cuda.h cuda_fp16.h cuda_bf16.h cuComplex.h cublas_v2.h curand.h
                 curand_kernel.h cufft.h nvrtc.h nvToolsExt.h nvml.h"""
    source = "".join(f"#include <{header}>\n" for header in headers.split())
    source += (
        "auto f = cublasSgemm; CUdevice d; cuComplex z; curandGenerator_t g; cufftHandle p; nvrtcProgram r;\n"
    )
    tree(tmp_path, {"a.cc": source + 'curandState s; static_assert(CUDART_VERSION == 12080, "");\n'})
    run("build", "--", "g++", f"-std={standard}", "-fsyntax-only", "-Wall", "-Werror", "a.cc", cwd=tmp_path)


def test_the_headers_that_c_may_include_compile_as_c(tmp_path):
    headers = "cuda_runtime.h cuda.h cuComplex.h cublas_v2.h curand.h cufft.h nvml.h"
    tree(tmp_path, {"a.c": "".join(f"#include <{header}>\n" for header in headers.split())})
    run("build", "--", "gcc", "-std=c99", "-fsyntax-only", "-Wall", "-Werror", "a.c", cwd=tmp_path)


TYPES = """\
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
inline float2 operator*(float2 a, float2 b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }
void show(float2, char, float3, double4, half, half2, __nv_bfloat16, __nv_bfloat162);
unsigned rounded(float value);
float widened(unsigned short bits, bool is_half);
"""
TYPES_IN_CUDA = """\
#include <cstdio>
#include "types.h"
void show(float2 a, char, float3 b, double4 c, half d, half2 e, __nv_bfloat16 f, __nv_bfloat162 g) {
  printf("%g %g %g %g %g %g %g %g", a.x, b.z, c.x, c.w, float(d), float(e.y), float(f), float(g.y));
}
unsigned rounded(float value) {
  return __half_raw(__float2half(value)).x << 16 | __nv_bfloat16_raw(__float2bfloat16(value)).x;
}
float widened(unsigned short bits, bool is_half) {
  __half_raw raw;
  raw.x = bits;
  return is_half ? float(half(raw)) : float(__nv_bfloat16(__nv_bfloat16_raw{bits}));
}
"""
TYPES_ON_HOST = """\
#include <cassert>
#include <cstring>
#include "types.h"
int main() {
  for (unsigned top = 0; top <= 0xffff; ++top) {
    const unsigned short bits = top;
    const float h = half(__half_raw{bits}), b = __nv_bfloat16(__nv_bfloat16_raw{bits});
    assert(h == widened(bits, true) || (h != h && (bits & 0x7fff) > 0x7c00));
    assert(b == widened(bits, false) || (b != b && (bits & 0x7fff) > 0x7f80));
    for (const unsigned low : {0, 0xfff, 0x1000, 0x1001, 0x3000, 0x8000, 0x8001}) {
      float value;
      const unsigned word = top << 16 | low;
      memcpy(&value, &word, 4);
      const unsigned ours = __half_raw(half(value)).x << 16 | __nv_bfloat16_raw(__nv_bfloat16(value)).x;
      assert(value != value || ours == rounded(value));
    }
  }
  assert(__float2half_rz(1e9f) == 65504 && __float2half_rd(-1e9f) < -1e9f && __float2half_ru(1e-9f) > 0);
  const float2 i = {0, 1};
  half sum = 1;
  sum += sum * sum;
  show(i * i, 0, {1, 2, 3}, double4{4}, sum * 2.5f, __floats2half2_rn(0, 6), 7, {0, 8});
}
"""


def test_host_code_has_cudas_vectors_and_halves_and_shares_them_with_gpu_units(tmp_path):
    tree(tmp_path, {"types.h": TYPES, "a.cu": TYPES_IN_CUDA, "main.cc": TYPES_ON_HOST})
    run("build", "--", "sh", "-c", "g++ -std=c++11 -c main.cc && nvcc a.cu main.o", cwd=tmp_path)
    assert subprocess.check_output([tmp_path / "a.out"], text=True) == "-1 3 4 0 5 6 7 8"


def test_a_reset_waits_for_the_kernels_and_old_cpp_gets_its_standard(tmp_path):
    source = """\
#include <cstdio>
#include <string>
using namespace std;
typedef unsigned char byte;
__global__ void k(byte b) { printf("%d\\n", b); }
int main() { k<<<1, 2>>>(7); return cudaDeviceReset(); }
"""
    tree(tmp_path, {"a.cu": source})
    result = reported("nvcc", tmp_path, "-std=c++11", "a.cu")
    assert result["skipped"] == [] and emulated(tmp_path / "a.out") == "7\n7\n"


def test_a_precompiled_runtime_changes_no_byte_and_a_spoilt_one_is_made_again(tmp_path):
    tree(tmp_path, {"a.cu": "__global__ void k(float* p) { *p = sqrtf(*p) * N; }\n"})
    line = ["nvcc", "-v", "-c", "a.cu", "-D_OF_THIS_TEST_ALONE"]

    def precompiled(*more):
        return re.findall(r"-include-pch,([^ ']+)", run(*line, *more, cwd=tmp_path).stderr)

    first, files = precompiled("-DN=3", "-I."), precompiled("-DN=2")
    assert len(files) == 2 and first[0] == files[0]
    with_it = (tmp_path / "a.o").read_bytes()
    Path(files[0]).write_text("spoilt")
    run(*line, "-DN=2", cwd=tmp_path)
    assert (tmp_path / "a.o").read_bytes() == with_it and not os.path.exists(files[0])


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("nvidia-smi --query-gpu=compute_cap --format=csv,noheader", "9.0\n"),
        ("nvidia-smi -i 0 --query-gpu=name,serial --format=csv", "name, serial\ngfx942, [N/A]\n"),
        ("nvidia-smi -L | wc -l", "1\n"),
        ("__nvcc_device_query", "90\n"),
    ],
)
def test_a_build_that_asks_for_the_gpu_gets_an_answer(tmp_path, question, answer):
    assert run("build", "--", "sh", "-c", question, cwd=tmp_path).stdout == answer


def test_nvml_answers_from_hip_and_from_the_drivers_files(tmp_path):
    source = """\
#include <cuda_runtime.h>
#include <nvml.h>
int main(void) {
  char address[32];
  nvmlDevice_t gpu;
  unsigned celsius, milliwatts, mhz, fan;
  cudaDeviceGetPCIBusId(address, sizeof address, 0);
  printf("%s", address);
  if (nvmlInit() || nvmlDeviceGetHandleByPciBusId(address, &gpu)) return 1;
  if (nvmlDeviceGetClockInfo(gpu, NVML_CLOCK_SM, &mhz)) return 2;
  if (nvmlDeviceGetTemperature(gpu, NVML_TEMPERATURE_GPU, &celsius)) return 0;
  if (nvmlDeviceGetPowerUsage(gpu, &milliwatts) == NVML_SUCCESS)
    printf(" %u %u %u %s", celsius, milliwatts, mhz, nvmlErrorString(nvmlDeviceGetFanSpeed(gpu, &fan)));
}
"""
    tree(tmp_path, {"a.c": source})
    run("build", "--", "gcc", "a.c", f'-DKERNWRIGHT_PCI_DEVICES="{tmp_path}"', "-lnvidia-ml", cwd=tmp_path)
    address = emulated(tmp_path / "a.out")
    sensors = {"temp2_input": "41000\n", "power1_input": "150000000\n", "freq1_input": "132000000\n"}
    tree(tmp_path / address / "hwmon/hwmon3", sensors)
    assert emulated(tmp_path / "a.out") == f"{address} 41 150000 132 Not Supported"


SHAPES = {
    "sub dir/base.cu": "static __device__ int zero;\n__device__ int twice(int x) { return 2 * x + zero; }\n",
    "show.cu": """\
#include <cstdio>
static __device__ int zero;
__device__ int twice(int);
static __global__ void k() { printf("%d %s\\n", twice(4) + zero, NAME); }
void show() { k<<<1, 1>>>(); }
""",
    "main.cpp": "#include <cuda_runtime.h>\nvoid show();\nint main() { show(); cudaDeviceSynchronize(); }\n",
}
CMAKE_SHAPES = {
    "separable": """\
include(CheckLanguage)
check_language(CUDA)
enable_language(CUDA)
find_package(CUDAToolkit 11 REQUIRED)
find_package(Thrust REQUIRED CONFIG)
thrust_create_target(Thrust)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CUDA_SEPARABLE_COMPILATION ON)
set(CMAKE_CUDA_ARCHITECTURES all)
add_library(base STATIC "sub dir/base.cu")
add_library(show SHARED show.cu)
target_link_libraries(show PRIVATE base Thrust)
add_executable(app main.cpp)
target_link_libraries(app show CUDA::cudart CUDA::cublas CUDA::cuda_driver CUDA::nvml)
""",
    "FindCUDA": """\
find_package(CUDA 9.0 REQUIRED)
cuda_select_nvcc_arch_flags(CUDA_NVCC_FLAGS Auto)
set(CMAKE_CXX_FLAGS "-std=c++11 -ftree-loop-distribution")
set(CUDA_SEPARABLE_COMPILATION ON)
cuda_add_library(show "sub dir/base.cu" show.cu)
cuda_add_executable(app main.cpp)
target_link_libraries(app show)
cuda_add_cublas_to_target(app)
""",
}


@slow
@pytest.mark.parametrize("shape", CMAKE_SHAPES)
@pytest.mark.parametrize("way", ["build", "patch"])
def test_cmakes_ways_to_use_cuda(tmp_path, shape, way):
    head = 'cmake_minimum_required(VERSION 3.24)\nproject(p C CXX)\nadd_definitions(-DNAME="a")\n'
    folder = tree(tmp_path / "my project", SHAPES | {"CMakeLists.txt": head + CMAKE_SHAPES[shape]})
    command = "cmake -B b && cmake --build b"
    if way == "build":
        run("build", "--", "sh", "-c", command, cwd=folder)
        assert emulated(folder / "b/app") == "8 a\n"
    else:
        result = report("port", folder, "--build", command, "--verify=run")
        assert [(program["name"], program["outcome"]) for program in result["programs"]] == [
            ("./b/app", "passed")
        ]


@slow
def test_thrust_in_a_cpp_file_that_nvcc_compiles_uses_the_gpus_memory(tmp_path):
    source = """\
#include <cuda_runtime.h>
#include <thrust/device_malloc.h>
int main() {
  cudaPointerAttributes is;
  return cudaPointerGetAttributes(&is, thrust::device_malloc(4).get()) || is.type != cudaMemoryTypeDevice;
}
"""
    tree(tmp_path, {"a.cpp": source})
    run("nvcc", "a.cpp", "-run", cwd=tmp_path)


@slow
@pytest.mark.skipif(not shutil.which("ccache"), reason="ccache is not here")
def test_ccache_hits_until_a_header_changes(tmp_path):
    tree(
        tmp_path, {"a.cu": '#include "a.h"\n__global__ void k(int* p) { *p = N; }\n', "a.h": "#define N 1\n"}
    )

    def compiles():
        command = ["ccache", "nvcc", "-c", "a.cu", "-o", "a.o"]
        return len(
            reported("build", tmp_path, "--", *command, env={"CCACHE_DIR": tmp_path / "cache"})["units"]
        )

    assert [compiles(), compiles()] == [1, 0]
    tree(tmp_path, {"a.h": "#define N 2\n"})
    assert compiles() == 1


@slow
@pytest.mark.skipif(not shutil.which("meson"), reason="meson is not here")
def test_the_example_builds_with_meson_and_runs(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    project = "project('h', 'cpp', 'cuda')\n"
    project += "executable('t', 'test.cc', 'histogram.cu', dependencies: dependency('cuda'))\n"
    tree(tmp_path, {"meson.build": project})
    run("build", "--", "sh", "-c", "meson setup b && ninja -C b", cwd=tmp_path)
    assert emulated(tmp_path / "b/t") == PASSED
    assert len(report("inspect", tmp_path / "b/t")["kernels"]) == 1
