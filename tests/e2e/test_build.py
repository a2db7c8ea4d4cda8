"""`nvcc` and `build`: CUDA projects, built for AMD as they are and run on the emulator."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from harness import ROOT, report, rules, run, validator
from porting import needs_hip, snapshot, tree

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
    "main.c": """\
#include <cuda_runtime.h>
#include <stdio.h>
void launch(int* out, cudaStream_t stream);
int main(void) {
  int *out, value = 0;
  cudaMalloc((void**)&out, sizeof value);
  launch(out, 0);
  cudaMemcpy(&value, out, sizeof value, cudaMemcpyDeviceToHost);
  printf("%d\\n", value);
}
""",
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


def test_every_host_header_compiles_with_gcc(tmp_path):
    headers = (
        "cuda_runtime.h cuda.h cuda_fp16.h cuComplex.h cublas_v2.h curand.h cufft.h nvrtc.h nvToolsExt.h"
    )
    source = "".join(f"#include <{header}>\n" for header in headers.split())
    source += (
        "auto f = cublasSgemm; CUdevice d; cuComplex z; curandGenerator_t g; cufftHandle p; nvrtcProgram r;\n"
    )
    tree(tmp_path, {"a.cc": source + "static_assert(CUDART_VERSION == 12080);\n"})
    run("build", "--", "g++", "-fsyntax-only", "-Wall", "-Werror", "a.cc", cwd=tmp_path)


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
