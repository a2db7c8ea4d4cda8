"""`profile --attach`, on programs that the tests start on a pretend GPU."""

import contextlib
import json
import os
import platform
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import PROGRAM, report, rules, run
from pretend_gpu import GPU, needs_agent

pytestmark = [
    needs_agent,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="attaching works only on x86-64"),
]

# It answers each line of input with whether CUPTI is in use, and with its signal handlers and masks.
SERVER = """
import ctypes, os, select, sys, threading, time
import gpu
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1))  # Yama lets anyone attach
def answer():
    for line in sys.stdin:
        state = [each for each in open("/proc/self/status") if each[:6] in ("SigBlk", "SigIgn", "SigCgt")]
        print(gpu.is_watched(), *"".join(state).split(), flush=True)
    os._exit(0)
threading.Thread(target=answer).start()
"""
STEPS = """
while True:
    gpu.launch("step", us=1000)
    time.sleep(0.01)
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextlib.contextmanager
def server(code=STEPS, wrapper=(), **env):
    Path("server.py").write_text(SERVER + code)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [*wrapper, sys.executable, "-SB", "server.py"]
    with subprocess.Popen(command, env={**os.environ, **GPU, **env}, **pipes) as process:
        try:
            process.before = state_of(process)
            yield process
        finally:
            process.kill()


def state_of(process):
    print(file=process.stdin, flush=True)
    return process.stdout.readline()


def attach(process, *flags, seconds=0.4, **options):
    return report("profile", f"--attach={process.pid}", f"--duration={seconds}", *flags, **options)


def attach_in_background(process):
    command = [PROGRAM, "profile", "--format=json", f"--attach={process.pid}", "--duration=60"]
    tool = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    wait_until(lambda: state_of(process).startswith("True"))
    wait_until(lambda: Path("run.kwrun").stat().st_size > 1500)
    return tool


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def refusal(*arguments):
    result = run("profile", *arguments, status=2)
    assert list(Path().glob("*.kwrun")) == []
    return " ".join(result.stderr.split())


def test_it_records_again_and_again_and_leaves_the_program_as_it_was():
    with server() as process:
        for flags in ([], ["--metrics=sm__ctas_launched.sum"], []):
            result = attach(process, *flags, seconds=1.5 if flags else 0.5)
            assert (
                result["program"]["attached_pid"] == process.pid and result["program"]["exit_status"] is None
            )
            assert [metric["value"] for metric in result["requested_metrics"]] == [1024] * len(flags)
            headline = result["headline"]
            line = Path("server.py").read_text().splitlines()[headline["location"]["line"] - 1]
            assert (headline["cause"], line.strip()) == ("host-bound", "time.sleep(0.01)")
            assert result["devices"][0]["name"] == "Stand-in" and result["dropped_records"] == 0
            assert state_of(process) == process.before
    assert report("explain", "run-3.kwrun")["launches"] == result["launches"] > 0


@pytest.mark.parametrize(
    "sleep",
    [
        "libc.poll(None, 0, 1500)",
        "libc.usleep(1500000)",
        "libc.epoll_wait(libc.epoll_create(1), ctypes.create_string_buffer(64), 1, 1500)",
    ],
)
def test_a_sleep_that_is_borrowed_goes_on(sleep):
    code = "libc, start = ctypes.CDLL(None), time.monotonic()\n"
    code += f"print({sleep}, time.monotonic() - start >= 1.5, flush=True)"
    with server(code) as process:
        assert (
            "gave the GPU no work"
            in run("profile", f"--attach={process.pid}", "--duration=0.1", status=2).stdout
        )
        assert process.stdout.readline() == "0 True\n"


def test_ctrl_c_ends_only_the_recording():
    with server() as process:
        tool = attach_in_background(process)
        tool.send_signal(signal.SIGTERM)
        assert json.loads(tool.communicate()[0])["launches"] > 0 and tool.returncode == 0
        assert state_of(process) == process.before


def test_the_agent_leaves_by_itself_if_kernwright_is_killed():
    with server() as process:
        tool = attach_in_background(process)
        assert "is attached to it" in run("profile", f"--attach={process.pid}", status=2).stderr
        tool.kill()
        tool.communicate()
        wait_until(lambda: state_of(process) == process.before)
        wait_until(lambda: "still running" not in run("explain", "run.kwrun").stdout)


def test_the_program_may_end_meanwhile():
    code = STEPS.replace("True", "not os.path.exists('stop')") + "ctypes.CDLL(None).exit(7)"
    with server(code) as process:
        tool = attach_in_background(process)
        Path("stop").touch()
        result = json.loads(tool.communicate()[0])
        assert process.wait() == 7 and result["launches"] > 0 and "killed" not in str(result["skipped"])


def test_another_profiler_is_left_alone():
    with server(STAND_IN_FAULT="taken") as process:
        assert rules(attach(process, seconds=60, status=2)) == ["profile.cupti-taken"]
        assert state_of(process) == process.before


def test_what_cannot_be_attached_to_is_refused_with_the_cause():
    assert "no such process" in refusal("--attach=2147483647")
    with server(wrapper=["timeout", "600"]) as launcher:
        child = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().strip()
        assert f"has not started CUDA; attach to one that it started: {child}" in refusal(
            f"--attach={launcher.pid}"
        )
        launcher.stdin.close()
    with server() as process:
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        assert "it is stopped" in refusal(f"--attach={process.pid}")
    with server("ctypes.CDLL(None).ptrace(0, 0, 0, 0)\nprint(flush=True)" + STEPS) as process:
        wait_until(lambda: f"TracerPid:\t{os.getpid()}" in Path(f"/proc/{process.pid}/status").read_text())
        assert f"process {os.getpid()} is already tracing it" in refusal(f"--attach={process.pid}")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--attach=1", "true"], "either --attach or a program"),
        (["--attach=1", "--always-replay"], "nothing is run twice"),
        (["--attach=0"], "--attach"),
        (["--duration=3", "true"], "--duration goes with --attach"),
        (["--pm-sampling", "50", "true"], "--pm-sampling=50"),
        (["--pm-sampling", "--set=full", "true"], "both need the GPU's counters"),
    ],
)
def test_flags_that_do_not_go_together(arguments, words):
    assert words in refusal(*arguments)
