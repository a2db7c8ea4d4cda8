"""--verify=compile with a real HIP compiler, and --verify=run with stand-ins for the GPU and its tools."""

import json
import os
import shutil
import subprocess

import pytest
from harness import ROOT, report, rules, run
from porting import HIPCXX, PROGRAM_CU, found, needs_hip, script, snapshot, tree


@needs_hip
def test_the_example_compiles_and_lists_its_kernels(tmp_path):
    result = report("port", ROOT / "examples/attention", "-o", tmp_path, "--verify", "--strict")
    assert [(unit["file"], unit["reached"], unit["compiled_for"]) for unit in result["units"]] == [
        ("main.cu", "compiled", "gfx942")
    ]
    declared = sorted(4 * (2 * 32 * (dim + 4) + 4 * dim) for dim in (64, 128))
    assert sorted(kernel["shared_bytes"] for kernel in result["kernels"]) == declared
    assert all(kernel["arch"] == "gfx942" and kernel["registers"] > 8 for kernel in result["kernels"])


@needs_hip
def test_every_unit_that_fails_has_a_finding_with_the_cause(tmp_path):
    files = {
        "good.cu": "int no_kernels() { return cudaDeviceSynchronize(); }\n",
        "header.cpp": "\n#include <nowhere.h>\n",
        "name.cpp": '#include "shared.h"\n',
        "shared.h": "\n\nint x = undeclared;\n",
        "lds.cu": "__global__ void k(int* p) { __shared__ int a[20000]; a[*p] = 1; *p = a[p[1]]; }\n",
    }
    result = report("port", tree(tmp_path / "src", files), "-o", tmp_path / "out", "--verify", status=1)
    assert [unit["file"] for unit in result["units"] if unit["compiled"]] == ["good.cu"] and not result[
        "skipped"
    ]
    assert set(found(result)) == {
        ("port.missing-header", "header.cpp", 2),
        ("port.compile-error", "shared.h", 3),
        ("port.compile-error", "name.cpp", 1),
        ("port.lds-overflow", "lds.cu", 2),
    }


@needs_hip
def test_compiled_kernels_are_held_against_their_launches(tmp_path):
    code = """\
template <class T> __global__ void tiled(T* p) { __shared__ T a[4096]; a[*(int*)p] = 1; *p = a[1]; }
__global__ void __launch_bounds__(1024) crowded(volatile float* p) {
  float v[160];
  _Pragma("unroll") for (int i = 0; i < 160; ++i) v[i] = p[i];
  _Pragma("unroll") for (int i = 0; i < 160; ++i) p[i] = v[159 - i];
}
void f(double* p) { tiled<<<1, 64, 40000>>>(p); }
"""
    result = report(
        "port", tree(tmp_path / "src", {"a.cu": code}), "-o", tmp_path / "out", "--verify", status=1
    )
    assert found(result) == [("port.spill", "a.cu", 2), ("port.lds-overflow", "a.cu", 7)]
    assert "__launch_bounds__" in result["findings"][0]["message"]


@needs_hip
def test_flags_reach_the_compiler_the_gate_and_the_cmake_file(tmp_path):
    files = {
        "src/app/a b.cu": '#include <outside.h>\nstatic_assert(N == 3 && sizeof(S) == 4, "");\n' + PROGRAM_CU,
        "src/app/unlisted.cu": "#error\n",
        "include/outside.h": "inline cudaError_t ok() { return cudaSuccess; }\n",
    }
    command = 'nvcc -I ../include -DN=3 -DS=\\"a\\;b\\" -gencode arch=compute_80,code=sm_80 -c "app/a b.cu"'
    files["db.json"] = json.dumps(
        [{"directory": str(tmp_path / "src"), "file": "app/a b.cu", "command": command}]
    )
    tree(tmp_path, files)
    run("port", "src", "-o", "out", "-p", "db.json", cwd=tmp_path)
    shutil.rmtree(tmp_path / "include")
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    before = snapshot(moved)
    result = report("port", moved / "app", "--verify", "--only", "a b.cu", "--strict")
    assert len(result["kernels"]) == 1 and snapshot(moved) == before

    environment = {**os.environ, "HIPCXX": HIPCXX}
    subprocess.run(["cmake", "-S", moved / "kernwright", "-B", tmp_path / "b"], env=environment, check=True)
    subprocess.run(["cmake", "--build", tmp_path / "b"], check=True)
    assert len(report("inspect", *(tmp_path / "b").rglob("a_b.cu.o"))["kernels"]) == 1


@needs_hip
@pytest.mark.parametrize("relocatable", [False, True])
def test_the_cmake_file_links_a_program_of_several_units(tmp_path, relocatable):
    g = "__device__ int g() { return 1; }\n"
    files = {
        "src/main.cu": "void launch();\nint main() { launch(); }\n" + (g if relocatable else ""),
        "src/lib/k.cu": ("__device__ int g();\n" if relocatable else g)
        + "__global__ void k(int* p) { *p = g(); }\nvoid launch() { k<<<1, 64>>>(nullptr); }\n",
    }
    tree(tmp_path, files)
    run("port", "src", "-o", "out", cwd=tmp_path)
    environment = {**os.environ, "HIPCXX": HIPCXX}
    for command in (["-S", "out/kernwright", "-Bb", f"-DPORT_RELOCATABLE={relocatable}"], ["--build", "b"]):
        subprocess.run(["cmake", *command], cwd=tmp_path, env=environment, check=True)
    assert [kernel["name"] for kernel in report("inspect", tmp_path / "b/main")["kernels"]] == ["_Z1kPi"]


@needs_hip
def test_device_code_across_units_is_compiled_as_relocatable(tmp_path):
    files = {"a.cu": "__device__ int g();\n__global__ void k(int* p) { *p = g(); }\n"}
    result = report("port", tree(tmp_path / "src", files), "-o", tmp_path / "out", "--verify")
    assert result["units"][0]["compiled"] and "relocatable" in result["skipped"][0]["why"]


@pytest.fixture
def bare(tmp_path):
    """An environment with no compiler and no GPU but what a test puts in tmp_path/bin."""
    (tmp_path / "bin").mkdir()
    for tool in ["env", "ar", "sh", "cat", "chmod", "sleep"]:
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    tree(tmp_path, {"src/main.cu": PROGRAM_CU})
    nowhere = dict.fromkeys(["KERNWRIGHT_DEPS", "ROCM_PATH", "CUDA_HOME"], tmp_path / "nowhere")
    return {"env": {"PATH": tmp_path / "bin", "HIPCXX": None, **nowhere}, "cwd": tmp_path}


def test_without_a_compiler_the_port_is_written_and_not_called_compiled(tmp_path, bare):
    result = report("port", "src", "-o", "out", "--verify=run", status=2, **bare)
    assert [skipped["what"] for skipped in result["skipped"]] == ["compiling", "running"]
    assert result["units"][0]["reached"] == "scanned" and (tmp_path / "out/main.cu").exists()
    run("port", "src", "-o", "out", "--verify", status=2, **bare)


@pytest.mark.parametrize(
    ("body", "cause"), [("exit 0", "no object"), ("kill -SEGV $$", "SIGSEGV"), ("sleep 60", "timed out")]
)
def test_a_compiler_that_misbehaves_proves_nothing(tmp_path, bare, body, cause):
    script(tmp_path / "bin/hipcc", body)
    result = report("port", "src", "-o", "out", "--verify", "--timeout=1", status=1, **bare)
    assert cause in result["findings"][0]["message"]


def stand_in_nvidia_host(tmp_path):
    script(tmp_path / "bin/nvidia-smi", "echo 'Stand-in GPU, 9.0'")
    stand_in_compiler(tmp_path / "bin/hipcc", "exit 9", "exit 9")


def stand_in_compiler(path, original, port):
    """Its objects are shell scripts, chosen by the kind of source, and linking copies the first."""
    tree(path.parent, {"original.sh": f"#!/bin/sh\n{original}\n", "port.sh": f"#!/bin/sh\n{port}\n"})
    script(
        path,
        f"""for word; do
  case $word in
    */src/main.cu) from={path.parent}/original.sh;;
    *main.cu) from={path.parent}/port.sh;;
    *.o) from=${{from:-$word}};;
  esac
done
cat "$from" >"$word" && chmod +x "$word" """,
    )


@pytest.mark.parametrize(
    ("original", "twin", "outcome", "expected"),
    [
        ("echo sum 42", "echo sum 42", "passed", []),
        ("echo sum 42, took 1.5 ms", "echo sum 42, took 2.25 ms", "passed", []),
        ("echo gained: -0.01 ms", "echo gained: 0.02 ms", "passed", []),
        ("echo sum -4", "echo sum 4", "failed", ["port.run-differs"]),
        ("echo pid $$", "echo pid $$", "passed", []),
        ("[ -f b ] && echo 1.2 || echo 1.1; [ -f a ] && : >b; : >a", "echo 1.3", "passed", []),
        ("echo sum 42, took 1.5 ms", "echo sum 43, took 1.5 ms", "failed", ["port.run-differs"]),
        ("echo a; echo b", "echo a", "failed", ["port.run-differs"]),
        ("echo PASS", "echo PASS; exit 3", "failed", ["port.run-failed"]),
        ("exit 1", "exit 1", "unproved", ["port.run-unproved"]),
    ],
)
def test_a_twin_is_compared_with_the_original(tmp_path, bare, original, twin, outcome, expected):
    stand_in_nvidia_host(tmp_path)
    stand_in_compiler(tmp_path / "bin/nvcc", f"echo >litter; {original}", f"echo >litter; {twin}")
    result = report("port", "src", "-o", "out", "--verify=run", status=int(outcome == "failed"), **bare)
    assert result["programs"][0]["outcome"] == outcome and rules(result) == expected
    unit = result["units"][0]
    proved = ("run", "Stand-in GPU", "twin") if outcome == "passed" else ("compiled", None, None)
    assert (unit["reached"], unit["ran_on"], unit["ran_as"]) == proved
    assert not list(tmp_path.rglob("litter"))


def test_a_twin_sees_no_header_guard_that_the_original_does_not(tmp_path, bare):
    guards = ["CUBLAS_API_H_", "CUSPARSEAPI", "CUSOLVER_COMMON_H_", "CURAND_H_", "_CUFFT_H_"]
    tests = "".join(f"#ifdef {guard}\n#error\n#endif\n" for guard in guards)
    tree(tmp_path, {"src/main.cu": PROGRAM_CU + tests, "cuda/cuda_runtime.h": ""})
    stand_in_nvidia_host(tmp_path)
    keep = f"{shutil.which('cp')} -r ${{word%/*}} {tmp_path}/headers"
    script(tmp_path / "bin/nvcc", f"for word; do case $word in */twin_names.h) {keep};; esac; done; exit 1")
    run("port", "src", "-o", "out", "--verify=run", **bare)
    flags = "-E -x c++ -I cuda -I headers -I out -include twin_names.h out/main.cu"
    assert b"cudaMalloc(" in subprocess.check_output(["g++", *flags.split()], cwd=tmp_path)


def test_an_old_build_does_not_pass_for_a_twin_that_was_not_built(tmp_path, bare):
    stand_in_nvidia_host(tmp_path)
    stand_in_compiler(tmp_path / "bin/builds", "echo PASS", "echo PASS")
    script(tmp_path / "bin/nvcc", 'case "$*" in *twin_names*) echo refused; exit 1;; esac; builds "$@"')
    script(tmp_path / "src/main", "echo PASS")
    result = report("port", "src", "-o", "out", "--verify=run", "--", "./main", **bare)
    assert result["programs"][0]["outcome"] == "unproved"
    assert result["findings"][0]["evidence"][0]["excerpt"] == "refused"


@pytest.mark.parametrize(("argument", "status"), [("right", 0), ("wrong", 1)])
def test_on_an_amd_gpu_the_port_itself_runs_with_the_users_command(tmp_path, bare, argument, status):
    script(tmp_path / "bin/rocm_agent_enumerator", "echo gfx000; echo gfx942")
    stand_in_compiler(tmp_path / "bin/hipcc", "exit 9", '[ "$1" = right ]')
    result = report(
        "port", "src", "-o", "out", "--verify=run", "--", "./main", argument, status=status, **bare
    )
    assert result["gpu"] == "gfx942" and result["units"][0]["ran_as"] == (None if status else "port")


@needs_hip
def test_with_no_gpu_the_port_runs_on_the_emulator(tmp_path):
    result = report("port", ROOT / "examples/attention", "-o", tmp_path / "out", "--verify=run")
    assert [(each["outcome"], each["ran_on"]) for each in result["programs"]][0] == (
        "passed",
        "emulated gfx942",
    )
    assert "1 of 1 program passed on emulated gfx942" in result["summary"]


@needs_hip
def test_a_fault_on_the_emulator_fails_a_port_that_exits_with_0(tmp_path):
    source = tree(tmp_path / "src", {"main.cu": PROGRAM_CU.replace("512", "508")})
    result = report("port", source, "-o", tmp_path / "out", "--verify=run", status=1)
    assert ("emulate.out-of-bounds", "main.cu", 3) in found(result)
    assert result["programs"][0]["outcome"] == "failed"


def test_anothers_model_of_a_gpu_is_called_emulated(tmp_path, bare):
    script(tmp_path / "bin/rocm_agent_enumerator", "echo gfx942")
    stand_in_compiler(tmp_path / "bin/hipcc", "exit 9", "exit 0")
    bare["env"]["HSA_MODEL_LIB"] = "model.so"
    assert report("port", "src", "-o", "out", "--verify=run", **bare)["gpu"] == "emulated gfx942"
