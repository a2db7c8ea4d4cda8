"""Under `emulate` HIP's features work, each fault is found at its line, and no sound kernel is accused."""

import os
import re
import signal
import subprocess
from pathlib import Path

import gfx942
import harness
import pytest

FOLDER = harness.FIXTURES / "emulate"
RUNTIME, FAULTS, REPEATS = (FOLDER / f"{name}.hip" for name in ("runtime", "faults", "repeats"))
ENDLESS = FOLDER / "endless.hip"


def cases_of(source):
    return re.findall(r"^CASE\((\w+)\)", source.read_text(), re.MULTILINE)


def planted_faults():
    """For each faulty case, the rules and lines at which it may be reported."""
    places = {}
    for number, line in enumerate(FAULTS.read_text().splitlines(), 1):
        if found := re.search(r"  // ([a-z-]+): ([\w ]+)$", line):
            for case in found[2].split():
                places.setdefault(case, []).append((f"emulate.{found[1]}", number))
    return places


def runtime_program(target="gfx942"):
    return gfx942.program(RUNTIME, "-lhiprtc", target=target)


def assert_clean(result, report):
    assert (report["findings"], result.returncode) == ([], 0), result.stdout + result.stderr
    assert result.stdout.endswith("passed\n")


@pytest.mark.parametrize("case", cases_of(RUNTIME))
def test_a_feature_of_the_runtime(case):
    assert_clean(*gfx942.emulate(runtime_program(), case))


@pytest.mark.parametrize(
    ("target", "properties"),
    [
        ("gfx90a", "AMD Instinct MI250X|gfx90a:sramecc+:xnack-|110|65536|64|64"),
        ("gfx942", "AMD Instinct MI300X|gfx942:sramecc+:xnack-|304|65536|64|192"),
        ("gfx950", "AMD Instinct MI355X|gfx950:sramecc+:xnack-|256|163840|64|288"),
    ],
)
def test_each_chip(target, properties):
    cases = ["properties", "printf", "malloc", "calls", "cooperative_launch", "host_memory"]
    result, report = gfx942.emulate(runtime_program(target), *cases, target=target)
    assert_clean(result, report)
    assert result.stdout.splitlines()[:2] == [properties, "thread 70 2.50"]
    assert (report["device"]["arch"], report["device"]["emulated"]) == (target, True)


@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_sound_kernels_are_not_accused(level):
    sound = [case for case in cases_of(FAULTS) if case.startswith("sound_")]
    assert set(cases_of(FAULTS)) == set(sound) | planted_faults().keys()
    if level == "-O0":
        # There each side of a branch writes to the stack.
        sound.remove("sound_unset_flags_steer_unused_lanes")
    assert_clean(*gfx942.emulate(gfx942.program(FAULTS, level), *sound))


@pytest.mark.parametrize("level", ["-O0", "-O3"])
@pytest.mark.parametrize("case", planted_faults())
def test_a_fault_is_found_at_its_line(case, level):
    result, report = gfx942.emulate(gfx942.program(FAULTS, level), case)
    assert report["findings"], result.stdout
    first = report["findings"][0]
    assert (first["rule"], first["location"]["line"]) in planted_faults()[case]
    assert Path(first["location"]["file"]).name == FAULTS.name
    assert result.returncode != 0


def test_a_finding_names_the_thread_and_the_calls_that_led_to_it():
    result = harness.run("emulate", gfx942.program(FAULTS, "-O3"), "byte_after", status=1)
    assert result.stdout == "passed\n"
    assert "at byte 101 of a device allocation of 101 bytes" in result.stderr
    assert "block (0, 0, 0), thread (101, 0, 0), which is lane 37 of wavefront 1" in result.stderr
    assert "write_bytes" in result.stderr
    assert "faults.hip:20" in result.stderr


def test_a_hang_names_the_lanes_that_wait_and_those_that_they_hold_back():
    _, report = gfx942.emulate(gfx942.program(FAULTS, "-O3"), "lock_in_every_lane", status=1)
    (hang,) = report["findings"]
    assert "lanes 1 to 63 of wavefront 0 wait for byte 0 of a device allocation" in hang["message"]
    assert any(each["text"].startswith("lane 0 of the same wavefront") for each in hang["evidence"])


def test_launches_are_counted_over_all_processes():
    program = runtime_program()
    _, once = gfx942.emulate(program, "graphs", status=0)
    _, twice = gfx942.emulate("sh", "-c", '"$0" graphs && "$0" graphs', program, status=0)
    ((one,), (two,)) = once["kernels"], twice["kernels"]
    assert (one["name"], one["launches"], two["launches"]) == ("add(int*, int, int)", 6, 12)
    assert two["instructions"] == 2 * one["instructions"] > 0


@pytest.mark.parametrize("case", cases_of(REPEATS))
def test_a_launch_is_left_out_only_if_it_would_change_nothing(case):
    result, report = gfx942.emulate(gfx942.program(REPEATS), case)
    assert_clean(result, report)
    repeated = sum(kernel["repeated_launches"] for kernel in report["kernels"])
    assert repeated == {"same_data": 9, "same_data_on_a_used_heap": 9, "same_data_read_back": 8}.get(case, 0)
    assert all(kernel["instructions"] >= kernel["launches"] for kernel in report["kernels"])
    if repeated:
        assert report["kernels"][0]["instructions"] % 10 == 0


def test_the_program_keeps_its_streams_and_its_status():
    result = harness.run("emulate", "sh", "-c", "cat; echo said >&2; exit 7", input="given", status=7)
    assert result.stdout == "given"
    assert result.stderr.startswith("said\n")
    assert result.stderr.splitlines()[-1].startswith("Nothing was checked")
    harness.run("emulate", "--strict", "true", status=1)
    assert "no-such-program" in harness.run("emulate", "no-such-program", status=2).stderr


@pytest.mark.parametrize(
    ("case", "state", "line"),
    [
        ("long_loop", "wavefront 0 is still running", 9),
        ("polling_host", "lane 0 of wavefront 0 waits for byte 0 of a device allocation", 20),
    ],
)
def test_a_long_kernel_says_where_it_stands_and_ctrl_c_ends_it(case, state, line):
    command = [harness.PROGRAM, "emulate", gfx942.program(ENDLESS), case]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        progress = next(each for each in process.stderr if state in each)
        process.send_signal(signal.SIGINT)
        report = process.stderr.read()
    assert progress.endswith(f"endless.hip:{line}\n")
    assert state in " ".join(report.split())
    assert "before 1 launch had ended" in report
    assert process.returncode == 128 + signal.SIGINT


def test_a_forked_child_that_uses_the_gpu_is_stopped():
    _, report = gfx942.emulate(gfx942.program(ENDLESS), "forked_child", status=1)
    assert [(each["rule"], "forked" in each["message"]) for each in report["findings"]] == [
        ("emulate.unsupported", True)
    ]


def test_a_damaged_code_object_is_named(tmp_path):
    (tmp_path / "k.hip").write_text(
        'extern __attribute__((device, visibility("default"))) int missing;\n'
        'extern "C" __attribute__((global)) void k(int*, int* out) { *out = missing; }\n'
    )
    code = gfx942.compile_hip(tmp_path / "k.hip", "-Xoffload-linker", "--unresolved-symbols=ignore-all")
    _, report = gfx942.try_launches(code, [gfx942.Launch("k", bytes(4), 4)])
    assert harness.rules(report) == ["emulate.damaged-code"]
    assert "it uses missing, which nothing defines" in report["findings"][0]["message"]


@pytest.mark.parametrize(
    ("target", "level"), [("gfx942", "-O0"), ("gfx942", "-O3"), ("gfx90a", "-O3"), ("gfx950", "-O3")]
)
@pytest.mark.parametrize("name", ["numbers", "matrices"])
def test_instructions_agree_with_the_host(name, target, level):
    source = FOLDER / f"{name}.hip"
    flags = [level, f"-DGFX=0x{target[3:]}", "-march=x86-64-v3", "--rtlib=compiler-rt", "-unwindlib=libgcc"]
    assert_clean(
        *gfx942.emulate(gfx942.program(source, *flags, target=target), *cases_of(source), target=target)
    )


@pytest.mark.skipif(
    not os.environ.get("KERNWRIGHT_SLOW_TESTS"), reason="downloads rocBLAS; set KERNWRIGHT_SLOW_TESTS=1"
)
@pytest.mark.parametrize("target", ["gfx90a", "gfx942"])
def test_hipblas_multiplies_on_the_matrix_cores(target):
    result, report = gfx942.emulate(
        gfx942.program(FOLDER / "blas.hip", "-lhipblas", target=target), "gemm", target=target
    )
    assert_clean(result, report)
    assert any(kernel["matrix_instructions"] for kernel in report["kernels"])
