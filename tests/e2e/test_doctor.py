from harness import BUILD, report, run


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
