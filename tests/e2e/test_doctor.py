import shutil
from pathlib import Path

import pytest
from harness import BUILD, report, run

STAND_IN = BUILD / "tests" / "cupti" / "libcuda.so.1"
needs_agent = pytest.mark.skipif(
    not STAND_IN.exists(), reason="this build lacks the headers of CUDA and CUPTI"
)


def parts(**env):
    return {part["id"]: part for part in report("doctor", env=env)["parts"]}


def test_a_bare_machine_gets_a_cost_and_a_cure_for_each_missing_part(tmp_path):
    bare = dict.fromkeys(["PATH", "CUDA_HOME", "ROCM_PATH", "KERNWRIGHT_DEPS"], tmp_path) | {"HIPCXX": None}
    found = parts(**bare)
    for name in ["hip-compiler", "nvcc", "gdb", "cuda-gdb", "tilelang"]:
        assert not found[name]["usable"] and found[name]["fix"] and found[name]["needed_by"]
    assert "To get it: `apt install gdb`" in run("doctor", env=bare).stdout


def test_finds_the_compiler_that_hipcxx_names(tmp_path):
    compiler = tmp_path / "my hipcc"
    compiler.write_text("#!/bin/sh\necho 'HIP version: 6.4.1-abc'\n")
    compiler.chmod(0o755)
    found = parts(HIPCXX=compiler)["hip-compiler"]
    assert (found["usable"], found["detail"], found["fix"]) == (True, f"{compiler} 6.4.1", None)


def test_a_broken_part_is_not_called_usable():
    assert "exited with status 1" in parts(HIPCXX="false")["hip-compiler"]["detail"]
    missing = parts(HIPCXX="/no/such")["hip-compiler"]
    assert not missing["usable"] and "/no/such" in missing["detail"]


def test_names_the_gpus_that_the_driver_sees():
    driver = parts(LD_LIBRARY_PATH=BUILD / "tests" / "launch" / "driver")["nvidia-driver"]
    assert driver["usable"] and "2 GPUs (Stand-in 0)" in driver["detail"]


@needs_agent
@pytest.mark.parametrize(
    ("variable", "value", "folder"),
    [
        ("CUDA_HOME", "", "lib"),
        ("CUDA_PATH", "", "extras/CUPTI/lib64"),
        ("PATH", "bin", "lib64"),
        ("PATH", "bin", "lib/python3.12/site-packages/nvidia/cuda_cupti/lib"),
        ("XDG_CACHE_HOME", "", "kernwright/cuda-tools/nvidia/cu13/lib"),
    ],
)
def test_cupti_is_found_wherever_the_agent_finds_it(tmp_path, variable, value, folder):
    env = dict.fromkeys(["PATH", "CUDA_HOME", "CUDA_PATH", "XDG_CACHE_HOME"], tmp_path / "nothing")
    env |= {"KERNWRIGHT_CUPTI": None}
    if "nvidia" in folder and parts(**env)["cupti"]["usable"]:
        pytest.skip("this machine has a toolkit, whose CUPTI comes before a wheel's")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "nvcc").touch()
    (tmp_path / folder).mkdir(parents=True)
    for major in (12, 13):
        shutil.copy(STAND_IN, tmp_path / folder / f"libcupti.so.{major}")
    found = parts(**env | {variable: tmp_path / value})["cupti"]
    assert found["usable"] and Path(found["detail"]).resolve().parent == (tmp_path / folder).resolve()


@needs_agent
def test_a_library_that_the_agent_would_refuse_is_not_usable():
    found = parts(KERNWRIGHT_CUPTI="libm.so.6", KERNWRIGHT_SANITIZER="absent.so")
    assert not found["cupti"]["usable"] and "cuptiGetVersion" in found["cupti"]["detail"]
    assert not found["sanitizer"]["usable"]
