"""`latency` and its Python twin, against stand-in drivers. bench/latency.py runs them on a GPU."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from harness import BUILD, PROGRAM, ROOT, report, rules, run

STAND_INS = BUILD / "tests" / "launch"
TRACER = STAND_INS / "tracer" / "libtrace_symbol.so"

STAND_IN_CUPY = f"""
import ctypes, types
device = ctypes.CDLL({str(STAND_INS / "device" / "libdevice.so")!r})

def launch(grid, block, arguments):
    if device.device_launch():
        raise RuntimeError("CUDA_ERROR_LAUNCH_FAILED:\\nunspecified launch failure")

cuda = types.SimpleNamespace(runtime=types.SimpleNamespace(
    getDeviceCount=lambda: 2,
    getDeviceProperties=lambda index: {{"name": b"Stand-in %d" % index}},
    setDevice=lambda index: None,
    deviceSynchronize=device.device_synchronize,
    driverGetVersion=lambda: 11080,
))
RawModule = lambda path: types.SimpleNamespace(get_function=lambda name: launch)
"""


class Machine:
    def __init__(self, folder, *libraries):
        self.log = folder / "log"
        (folder / "cupy.py").write_text(STAND_IN_CUPY)
        self.env = {
            "LD_LIBRARY_PATH": ":".join(str(STAND_INS / library) for library in libraries),
            "STAND_IN_LOG": str(self.log),
            "PYTHONPATH": f"{folder}:{ROOT / 'python'}",
            "KERNWRIGHT_PROGRAM": str(PROGRAM),
        }

    def latency(self, language, *flags, **env):
        command = [PROGRAM, "latency"] if language == "c++" else [sys.executable, "-m", "kernwright.latency"]
        return subprocess.run(
            [*command, *map(str, flags)],
            env={**os.environ, **self.env, **env},
            capture_output=True,
            text=True,
            check=False,
        )

    def events(self, name):
        """(launches, syncs) so far, at each time that `name` was logged."""
        rows = [line.split() for line in self.log.read_text().splitlines()] if self.log.exists() else []
        return [(int(launches), int(syncs)) for event, launches, syncs in rows if event == name]


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path, "driver", "runtime")


both = pytest.mark.parametrize("language", ["c++", "python"])


@both
@pytest.mark.parametrize(
    ("flags", "title"),
    [([], "Kernel enqueue latency (sync once)"), (["-s"], "Kernel launch latency (sync each)")],
)
def test_prints_the_lines_that_scripts_read_first(machine, language, flags, title):
    lines = machine.latency(language, "-i", 500, *flags).stdout.splitlines()
    assert lines[:5] == [
        "Available GPUs:",
        "  [0] Stand-in 0",
        "  [1] Stand-in 1",
        "kernel = empty",
        f"sync_in_loop = {len(flags)}",
    ]
    assert re.fullmatch(re.escape(title) + r": \d+\.\d{3} us", lines[5])


def test_flags_choose_the_kernel_and_the_gpu(machine):
    assert (
        "\nkernel = heavy_args (16 params + ~50 ops)\n"
        in machine.latency("c++", "-i50", "-k1", "--gpu=1").stdout
    )
    assert machine.events("heavy_args") and machine.events("gpu1") and machine.events("release")
    assert not machine.events("empty") and not machine.events("gpu0")


@both
@pytest.mark.parametrize("sync", [False, True])
@pytest.mark.parametrize("source", ["flag", "preload", "default"])
def test_hooks_bracket_exactly_the_timed_loop(machine, language, sync, source):
    flags = ["-i", 123, "-w", 7, *["-s"] * sync, *["--trace-lib", TRACER] * (source == "flag")]
    env = {
        "preload": {"LD_PRELOAD": str(TRACER)},
        "default": {"LD_LIBRARY_PATH": f"{machine.env['LD_LIBRARY_PATH']}:{TRACER.parent}"},
    }
    result = machine.latency(language, *flags, "--format", "json", **env.get(source, {}))
    [start], [stop] = machine.events("start"), machine.events("stop")
    assert start[0] == 1 + 7
    assert (stop[0] - start[0], stop[1] - start[1]) == (123, 123 if sync else 1)
    assert "latency.traced" in rules(json.loads(result.stdout))


@both
@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["-k", 7], "--kernel"),
        (["-i", 0], "--iter"),
        (["-i", "abc"], "--iter"),
        (["-w", -1], "--warm"),
        (["-i"], "--iter"),
        (["-g", "x"], "--gpu"),
        (["--trace-lib", "/no/such.so"], "--trace-lib"),
        (["--trace-lib", "libm.so.6"], "start_tracing"),
    ],
)
def test_bad_flags_get_one_line_before_the_driver_loads(machine, language, flags, named):
    result = machine.latency(language, *flags)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert named in result.stderr
    assert not machine.events("init")


@both
def test_a_gpu_out_of_range_is_named(machine, language):
    result = machine.latency(language, "-g", 2)
    assert (result.returncode, result.stderr) == (
        2,
        "kernwright: error: --gpu 2 is out of range: this machine has 2 GPUs\n",
    )


@both
@pytest.mark.parametrize("failing", [1, 5, 60, 250])
def test_a_failed_launch_yields_no_figure(machine, language, failing):
    result = machine.latency(language, "-i", 100, "-w", 10, STAND_IN_FAILING_LAUNCH=str(failing))
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert "launch" in result.stderr.lower()


def test_no_driver_is_one_line():
    if any(map(os.path.exists, ["/dev/nvidiactl", "/dev/kfd", "/dev/dxg"])):
        pytest.skip("this machine has a GPU driver")
    result = run("latency", status=2)
    assert "no GPU driver" in result.stderr and result.stderr.count("\n") == 1


def test_without_a_working_runtime_it_uses_the_driver_and_says_so(tmp_path):
    env = Machine(tmp_path, "driver").env
    result = report("latency", "-i", 100, env=env)
    assert (result["api"], rules(result)) == ("driver", ["latency.driver-api"])
    assert "--api runtime" in run("latency", "--api", "runtime", env=env, status=2).stderr


def test_all_skips_only_what_the_gpu_lacks(machine):
    result = report("latency", "-i", 1000, "--all", env=machine.env)
    means = {measurement["name"]: measurement["mean_ns"] for measurement in result["measurements"]}
    assert {"runtime-api", "driver-api", "graph-node", "params-16", "params-4096"} <= means.keys()
    assert [skipped["what"] for skipped in result["skipped"]] == ["dependent-launch"]
    assert means["device-gap"] == 250_000 / 200


def test_runs_through_hip(tmp_path):
    result = report("latency", "-i", 100, "--api", "hip", env=Machine(tmp_path, "hip").env)
    assert (result["api"], result["device"], result["driver"]) == ("hip", "AMD stand-in", "HIP 6.4")


def test_statistics_of_known_samples():
    batches = [{"launches": 1000, "nanoseconds": 4e6}, {"launches": 3000, "nanoseconds": 18e6}]
    measurements = [
        {"name": "sustained", "batches": batches, "samples_ns": list(range(101, 0, -1))},
        {"name": "round-trip", "batches": [{"launches": 1, "nanoseconds": 9000}]},
    ]
    result = report(
        "latency", "--samples", "-", input=json.dumps({"gpus": ["G"], "measurements": measurements})
    )
    sustained, round_trip = result["measurements"]
    assert (result["mean_ns"], sustained["repeats_ns"]) == (5500, [4000, 6000])
    assert (sustained["median_ns"], sustained["p99_ns"], round_trip["p99_ns"]) == (51, 100, None)
    assert sum(a_bin["count"] for a_bin in sustained["histogram"]) == 101
    assert rules(result) == ["latency.unsteady"]


def test_the_heavy_kernel_keeps_its_parameters_and_its_work(tmp_path):
    if not shutil.which("ptxas"):
        pytest.skip("ptxas is not installed")
    (tmp_path / "k.ptx").write_text(report("latency", "--plan")["plan"]["ptx"])
    subprocess.run(["ptxas", "-arch=sm_75", "k.ptx", "-o", "k.cubin"], cwd=tmp_path, check=True)
    kernels = {kernel["name"]: kernel for kernel in report("inspect", tmp_path / "k.cubin")["kernels"]}
    assert [param["size"] for param in kernels["heavy_args"]["params"]] == [4] * 16
    assert kernels["heavy_args"]["code_bytes"] >= 50 * 16
    assert kernels["empty"]["params"] == []
