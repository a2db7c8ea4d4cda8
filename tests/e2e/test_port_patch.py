"""`port --build`: one tree that builds with nvcc as before, and with ROCm alone."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, report, rules, run
from porting import HIPCXX, MAIN_C, found, needs_hip, snapshot, tree

pytestmark = needs_hip
slow = pytest.mark.skipif(not os.environ.get("KERNWRIGHT_SLOW_TESTS"), reason="needs KERNWRIGHT_SLOW_TESTS=1")
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="NVIDIA's nvcc is not here")

CMAKE = "cmake -B b -GNinja && cmake --build b"
PROJECT = {
    "Makefile": """\
HERE := $(dir $(lastword $(MAKEFILE_LIST)))
include $(HERE)flags.mk
app: main.o a.o libb.a device.o
\tgcc $^ -L$(TOP)/lib64 -lcudart -lcublas -lstdc++ -o $@
device.o: a.o libb.a
\t$(NVCC) -dlink $^ -o $@
libb.a: b.o
\t$(NVCC) -lib $< -o $@
%.o: %.cu
\t$(NVCC) -dc -arch=sm_80 -Iinc,other -DSCALE=3,HEADER='"scale.h"' $<
""",
    "flags.mk": """\
NVCC := $(shell which nvcc)
TOP = $(CUDA_HOME)
CFLAGS = -I/usr/local/cuda-9.9/include
""",
    "main.c": MAIN_C,
    "a.cu": """\
__device__ int g();
__global__ void k(int* out) { *out = g(); }
extern "C" void launch(int* out, cudaStream_t stream) { k<<<1, 64, 0, stream>>>(out); }
""",
    "b.cu": "#include HEADER\n__device__ int g() { return scaled(); }\n",
    "other/scale.h": """\
#ifdef __HIPCC__
#define LANES 64
#elif __CUDA_ARCH__ >= 800
#define LANES warpSize
#else
#define LANES 0
#endif
__device__ inline int scaled() { return SCALE * LANES; }
""",
    "unused.cu": "__global__ void u(int* p) { *p = warpSize; }\n",
}


def shell(command, folder, **variables):
    """With ROCm's compiler on PATH, and nothing of ours."""
    env = os.environ | {"PATH": f"{Path(HIPCXX).parent}:{os.environ['PATH']}"} | variables
    done = subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def scan(folder, build, *arguments, **options):
    return report("port", ".", "--verify=scan", "--build", build, *arguments, cwd=folder, **options)


def apply(folder, build):
    text = run("port", ".", "--verify=scan", "--build", build, "--diff", cwd=folder).stdout
    subprocess.run(["git", "apply"], input=text.encode(), cwd=folder, check=True)


@pytest.fixture(scope="module")
def patched(tmp_path_factory):
    folder = tree(tmp_path_factory.mktemp("patched"), PROJECT)
    shell("git init -q && git add -A && echo '*.mk' >.git/info/exclude", folder)
    apply(folder, "make")
    return folder


def test_the_patch_touches_only_what_it_must(patched):
    assert shell("git diff --name-only", patched).split() == ["Makefile", "flags.mk", "other/scale.h"]
    added = {Path(name).name for name in shell("git ls-files -o --exclude-standard", patched).split()}
    assert {"amd.py", "amd.mk", "cuda_names.h", "base.h"} <= added
    assert not added & {"amd.cmake", "ptx.h", "warp.h", "a.o", "app"}


@pytest.mark.parametrize("macros", ["", "-D__CUDA_ARCH__=800", "-D__HIPCC__"])
def test_nvcc_and_the_projects_own_hip_back_end_read_what_they_did(patched, macros):
    preprocess = f"gcc -E -P -x c++ {macros} -"
    assert shell(f"{preprocess} <other/scale.h", patched) == shell(
        f"git show :other/scale.h | {preprocess}", patched
    )


def test_the_patched_makefile_builds_with_rocm_alone(patched, tmp_path):
    shutil.copytree(patched, tmp_path, dirs_exist_ok=True)
    shell("make AMD_GPU=gfx942", tmp_path)
    assert run("emulate", "--", tmp_path / "app").stdout == "96\n"
    assert "toolkit" not in shell("git ls-files -o --exclude-standard", tmp_path)


def test_porting_again_follows_the_cuda_side(patched, tmp_path):
    shutil.copytree(patched, tmp_path, dirs_exist_ok=True)
    header = tmp_path / "other/scale.h"
    header.write_text(header.read_text().replace("LANES warpSize", "LANES (2 * warpSize)"))
    result = scan(tmp_path, "make", status=1)
    assert [(rule, file) for rule, file, _ in found(result) if rule == "port.stale"] == [
        ("port.stale", "scale.h")
    ]
    assert result["patch"]["targets"] == [{"file": "app", "program": True, "units": ["a.cu", "b.cu"]}]
    apply(tmp_path, "make")
    assert re.findall(r"LANES (.*size.*)", header.read_text(), re.I) == [
        "(2 * kwr::warp_size)",
        "(2 * warpSize)",
    ]


@pytest.mark.parametrize("mode", [["--verify"], ["-o", "/nonexistent/out"]])
def test_a_patched_tree_is_not_taken_for_plain_cuda_or_hip(patched, mode):
    assert "--build" in run("port", patched, *mode, status=2).stderr


def test_the_example_builds_by_its_ported_cmake_file_and_runs(tmp_path):
    before = snapshot(ROOT / "examples/histogram")
    result = report(
        "port", ROOT / "examples/histogram", "--build", CMAKE, "-o", tmp_path / "out", "--verify=run"
    )
    assert [(p["name"], p["outcome"]) for p in result["programs"]] == [("./b/histogram_test", "passed")]
    assert result["patch"]["build_files"] == ["CMakeLists.txt"]
    assert not (tmp_path / "out/kernwright/ptx/mma.h").exists()
    assert snapshot(ROOT / "examples/histogram") == before


@needs_nvcc
def test_the_ported_example_still_builds_with_nvcc(tmp_path):
    scan(ROOT / "examples/histogram", CMAKE, "-o", tmp_path)
    shell(CMAKE, tmp_path)
    assert report("inspect", tmp_path / "b/histogram_test")["kernels"][0]["arch"].startswith(
        ("sm_", "compute_")
    )


@slow
@pytest.mark.skipif(not shutil.which("meson"), reason="meson is not here")
def test_any_other_build_runs_under_the_script(tmp_path):
    shutil.copytree(ROOT / "examples/histogram", tmp_path, dirs_exist_ok=True)
    project = "project('h', 'cpp', 'cuda')\n"
    project += "executable('t', 'test.cc', 'histogram.cu', dependencies: dependency('cuda'))\n"
    tree(tmp_path, {"meson.build": project})
    result = report("port", tmp_path, "--build", "meson setup b && ninja -C b", "--verify=run")
    assert [program["outcome"] for program in result["programs"]] == ["passed"]
    assert "kernwright/amd.py" in result["patch"]["amd_prefix"]


@slow
def test_setup_py_leads_pytorchs_converted_file_back_to_its_original(tmp_path):
    setup = """\
'''As PyTorch's build for ROCm does it.'''
from os import environ, makedirs, system
makedirs("hip")
open("hip/add_hip.hip", "w").write("// !!! This is a file automatically generated by hipify!!!\\n#error")
exit(system(environ["ROCM_HOME"] + "/bin/hipcc -c hip/add_hip.hip -o a.o -fPIC --offload-arch=gfx942") != 0)
"""
    kernel = "__global__ void k(int* p) { *p = __shfl_sync(~0u, *p, 0); }\n"
    tree(tmp_path, {"setup.py": setup, "cuda/add_cuda.cu": kernel})
    apply(tmp_path, f"{sys.executable} setup.py")
    shell(f"{sys.executable} setup.py", tmp_path, AMD_GPU="gfx942")
    assert len(report("inspect", tmp_path / "a.o")["kernels"]) == 1


def test_a_generated_file_that_needs_edits_is_an_error(tmp_path):
    tree(tmp_path, {"a.cu": '#include "made.h"\n', "made.h.in": "__device__ int f() { return warpSize; }\n"})
    result = scan(tmp_path, "cp made.h.in made.h && nvcc -c a.cu", "--diff", status=1)
    assert found(result) == [("port.foreign-source", "made.h", 1)]


def test_a_build_that_stops_early_is_an_error(tmp_path):
    tree(tmp_path, {"a.cu": ""})
    assert rules(scan(tmp_path, "nvcc -c a.cu && false", "--diff", status=1)) == ["port.build-failed"]


@pytest.mark.parametrize(
    ("build", "said"),
    [
        ("true", "no CUDA unit"),
        ("make install", "only builds"),
        ("nvcc -c a.cu -o {}/a.o", "outside its copy"),
    ],
)
def test_hollow_objects_never_leave_the_copy(tmp_path, build, said):
    source = tree(tmp_path / "src", {"a.cu": ""})
    assert said in run("port", source, "--diff", "--build", build.format(tmp_path), status=2).stderr
    assert list(snapshot(tmp_path)) == ["src/a.cu"]


@pytest.mark.parametrize(
    "given",
    [
        r"-DA=1\,2,B -Xcompiler=-fPIC,-ffast-math -O2 -G --use_fast_math -std c++20",
        "--fmad=false -dc --default-stream per-thread",
    ],
)
def test_the_scripts_nvcc_gives_clang_what_ours_does(patched, given):
    words = ["-dryrun", "-c", "a.cu", *given.split()]
    script = [sys.executable, "kernwright/amd.py", "--nvcc", "toolkit", "gfx942", *words]
    env = os.environ | {"ROCM_PATH": str(Path(HIPCXX).parents[1])}
    theirs = subprocess.run(script, cwd=patched, env=env, capture_output=True, text=True, check=True).stderr
    ours = run("nvcc", *words, cwd=patched).stderr

    def flags(text):
        return set(re.findall(r" '?(-(?:f(?!pass)|D[AB]|W|std|O[02g])[^ ']*)", text.splitlines()[-1]))

    assert flags(theirs) == flags(ours) != set()
