"""`profile` with the real agent in a program that runs on a pretend GPU."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import FIXTURES, PROGRAM, ROOT, report, rules, run
from pretend_gpu import GPU, launches, needs_agent

AGENT = PROGRAM.parent.parent / "lib/kernwright/libkernwright-agent.so"
pytestmark = needs_agent

BLOCKS = "--metrics=sm__ctas_launched.sum"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def program(code):
    return ["--", sys.executable, "-SB", "-c", f"import os, sys, time\nfrom gpu import *\n{code}"]


def profile(code, *flags, env=None, **options):
    return report("profile", *flags, *program(code), env={**GPU, **(env or {})}, **options)


def measured(a_report):
    return sorted((metric["kernel"], metric["value"]) for metric in a_report["requested_metrics"])


def reasons(a_report):
    return " ".join(f"{skipped['what']}: {skipped['why']}" for skipped in a_report["skipped"])


def test_every_launch_is_recorded_and_each_shape_is_measured_once():
    result = profile("launch('a', 8, times=30000); launch('a', 9, times=2); launch('b', 8)", BLOCKS)
    assert launches(result) == {("a", 8): 30000, ("a", 9): 2, ("b", 8): 1}
    assert measured(result) == [("a", 8), ("a", 9), ("b", 8)]
    assert result["recording"]["api_records"] == 30003
    assert launches(report("explain", "run.kwrun")) == launches(result)


def test_a_debug_build_is_told_from_its_cubin():
    cubins = FIXTURES / "explain"
    result = profile(
        f"load('{cubins}/lines.cubin'); launch('_Z5otherPf', us=50); sync(); load('{cubins}/lines.cu')\n"
        f"load('{cubins}/lines_debug.cubin'); launch('_Z5totalPKfPf', us=50); launch('a', us=50)"
    )
    debug = [k["name"] for k in result["kernels"] if k["verdict"]["cause"] == "debug-build"]
    assert debug == ["total(float const*, float*)"]


def test_replay_is_cut_from_the_timeline():
    result = profile("for blocks in range(1, 6): launch('a', blocks)", "--trace=trace.json")
    assert result["recording"]["measuring_ns"] > 250e6
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    kernels = [event for event in events if event.get("cat") == "kernel"]
    assert [(event["dur"], event["args"]["grid"][0]) for event in kernels] == [(10, n) for n in range(1, 6)]
    spans = [event for event in events if event["ph"] == "X"]
    on_timeline_us = max(event["ts"] + event["dur"] for event in spans)
    assert on_timeline_us * 1e3 + result["recording"]["measuring_ns"] < result["program"]["wall_ns"]
    assert sorted(event["ph"] for event in events if event.get("cat") == "ac2g") == ["f"] * 5 + ["s"] * 5
    assert launches(report("explain", "trace.json")) == launches(result)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--kernel=^scale$"], ["scale<float>"]),
        ([r"--kernel=add\d"], ["add1", "add2"]),
        (["--skip=2"], ["add1"]),
        (["--count=2"], ["add1", "scale<float>"]),
    ],
)
def test_flags_choose_what_is_measured(flags, expected):
    result = profile("launch('_Z5scaleIfEvPT_'); launch('add1', times=3); launch('add2')", BLOCKS, *flags)
    assert [name for name, _ in measured(result)] == expected
    assert result["recording"]["kernel_records"] == 5
    assert len(result["kernels"]) == (len(expected) if "--kernel" in flags[0] else 3)
    assert ("limit of 2" in reasons(result)) == (flags == ["--count=2"])


def test_a_pattern_that_matches_nothing_is_reported():
    assert "profile.nothing-selected" in rules(profile("launch()", "--kernel=other"))


def test_communication_kernels_are_never_replayed():
    result = profile("launch('ncclDevKernel_AllReduce'); launch('cross_device_reduce_1stage')")
    assert (result["launches"], result["recording"]["measured_kernels"]) == (2, 0)
    assert "ncclDevKernel_AllReduce" in reasons(result)


LOADER = "import threading; threading.Thread(target=time.sleep, args=[60], daemon=True).start()"


@pytest.mark.parametrize(
    ("code", "fault"), [(f"pin(4096); {LOADER}", "replay-loses-writes"), ("pass", "full")]
)
def test_each_pass_takes_a_launch_where_a_replay_is_unsafe_or_slow(code, fault):
    code += "; launch('often', 7, times=3); launch('once')"
    result = profile(code, BLOCKS, env={"STAND_IN_FAULT": fault})
    assert (measured(result), result["launches"]) == ([("often", 7)], 4)
    assert "too few of once" in reasons(result)
    assert len(measured(profile(code, BLOCKS, "--always-replay"))) == 2


@pytest.mark.parametrize(
    "launches",
    [
        "for _ in range(9): launch('a', 1); launch('b', 2)",
        "launch('once', 3, times=2); launch('a', 1, times=9); launch('b', 2, times=3)",
        "launch('a', 1, times=3); time.sleep(.7); launch('b', 2, times=9); launch('a', 1, times=2)",
        "for _ in range(9): launch('b', 2); launch('a', 1, us=900); launch('nccl'); launch('a', 1, us=90)",
    ],
)
def test_without_replay_the_passes_of_unlike_launches_never_mix(launches):
    assert measured(profile(f"pin(4096); {LOADER}\n{launches}", BLOCKS)) == [("a", 1), ("b", 2)]


@pytest.mark.parametrize("code", ["pin(4096)", LOADER, f"pin(8); {LOADER}", "create_stream()"])
def test_a_first_launch_is_replayed_where_that_is_harmless(code):
    assert measured(profile(f"{code}; launch('a', 1); launch('b', 2)", BLOCKS)) == [("a", 1), ("b", 2)]


STREAMS = "create_stream(); create_stream()\nfor _ in range(6): "


@pytest.mark.parametrize(
    "code",
    [
        f"{STREAMS}launch('send', stream=1, us=60000); launch('receive', stream=2, us=60000); sync()",
        "pin(4); launch('send', times=9, takes_pinned=True)",
    ],
)
def test_a_kernel_that_may_wait_for_another_or_for_the_host_is_never_run_alone(code):
    result = profile(code, BLOCKS)
    assert measured(result) == [] and "may wait" in reasons(result) and "send" in reasons(result)


def test_a_kernel_that_is_outranked_during_its_first_pass_still_takes_the_rest():
    """Else it would hold the counters for seconds, and keep all others from them."""
    code = """
launch('nvjet_light', us=300); sync(); time.sleep(0.3)
for step in range(2):
    for number in range(13):
        launch(f'nvjet_heavy{number}', us=900)
    launch('nvjet_light', us=300)
"""
    assert ("nvjet_light", 1024) in measured(profile(code, BLOCKS, env={"STAND_IN_FAULT": "slow-start"}))


def test_nothing_is_measured_while_xlas_autotuner_times_it():
    code = "launch('DelayKernel', 1); launch('trial', 2); sync(); launch('chosen', 3)"
    assert measured(profile(code, BLOCKS)) == [("chosen", 3)]


def test_kernels_of_two_streams_are_measured_once_they_have_run_alone():
    code = f"{STREAMS}launch('a', 1, stream=1); sync(); launch('b', 2, stream=2); sync()"
    assert measured(profile(code, BLOCKS)) == [("a", 1), ("b", 2)]


@pytest.mark.parametrize("warm_ups", [1, 5])
def test_a_warm_up_call_does_not_decide_the_verdict(warm_ups):
    code = f"launch(us=5, times={warm_ups}); launch(us=700, times=40)"
    result = profile(code, "--metrics=gpu__time_duration.sum")
    assert measured(result) == [("kernel", 700_000)]


def test_launches_unlike_the_measured_one_are_noticed():
    result = profile("launch(us=5); launch(us=700)")
    assert any("launches of kernel differ" in finding["message"] for finding in result["findings"])


def test_a_librarys_kernels_are_measured_only_if_they_hold_time():
    code = "launch('nvjet_init', 1)\n"
    code += "for _ in range(20): launch('nvjet_heavy', 2, us=9000); launch('nvjet_light', 3)"
    assert measured(profile(code, BLOCKS)) == [("nvjet_heavy", 2)]


def test_measuring_keeps_to_its_share_of_the_time():
    result = profile("for blocks in range(1, 200): launch('a', blocks)")
    assert 10 < result["recording"]["measured_kernels"] < 60 and "share of the run's time" in reasons(result)


WORKERS = """
import multiprocessing, os, signal, time
def work(number, done):
    import gpu
    gpu.launch(times=200)
    done.put(number)
    if number == 2: time.sleep(60)
context = multiprocessing.get_context("fork")
done = context.SimpleQueue()
workers = [context.Process(target=work, args=(number, done)) for number in range(3)]
for worker in workers: worker.start()
for worker in workers: done.get()
workers[2].terminate()
for worker in workers: worker.join()
assert [worker.exitcode for worker in workers] == [0, 0, -signal.SIGTERM]
"""


def test_workers_that_end_abruptly_keep_their_launches_and_share_one_gpu():
    result = report("profile", sys.executable, "-SBc", WORKERS, env=GPU)
    assert (result["launches"], len(result["devices"])) == (600, 1)
    assert "killed" not in reasons(result)


def test_two_gpus_that_are_both_numbered_0_stay_two():
    worker = f"{sys.executable} -SBc 'import gpu; gpu.launch()'"
    script = f"CUDA_VISIBLE_DEVICES=0 {worker}; CUDA_VISIBLE_DEVICES=1 {worker}"
    assert len(report("profile", "--set=none", "sh", "-c", script, env=GPU)["devices"]) == 2


def test_an_exit_status_survives_the_last_flush():
    result = profile("launch(times=5); os._exit(9)", status=1)
    assert (result["program"]["exit_status"], result["launches"]) == (9, 5)


def test_the_least_costly_run_has_no_calls_and_no_replay():
    recording = profile("launch(times=5)", "--no-api")["recording"]
    assert (recording["kernel_records"], recording["api_records"], recording["measuring_ns"]) == (5, 0, 0)


def test_denied_counters_leave_the_trace_the_advice_and_the_cure():
    result = profile("launch('few', 4, times=3); launch('b')", env={"STAND_IN_FAULT": "denied"})
    assert launches(result) == {("few", 4): 3, ("b", 1024): 1}
    assert result["kernels"][0]["verdict"]["cause"] == "small-grid"
    (denied,) = [finding for finding in result["findings"] if finding["rule"] == "profile.counters-denied"]
    assert "--sudo" in denied["fix"] and "NVreg_RestrictProfilingToAdminUsers=0" in denied["fix"]
    assert "--sudo" in reasons(report("explain", "run.kwrun"))


def test_busy_counters_are_reported():
    result = profile("for blocks in range(1, 9): launch('a', blocks)", env={"STAND_IN_FAULT": "busy"})
    assert result["launches"] == 8 and "dcgmi" in reasons(result)


@pytest.mark.parametrize(
    ("env", "rule", "words"),
    [
        ({"STAND_IN_FAULT": "taken"}, "profile.cupti-taken", "torch.profiler"),
        ({"STAND_IN_FAULT": "no-trace"}, "profile.agent-failed", "cuptiActivityEnable"),
        ({"KERNWRIGHT_CUPTI": "absent.so"}, "profile.agent-failed", "absent.so"),
    ],
)
def test_the_program_outlives_a_failure_of_the_agent(env, rule, words):
    result = profile("launch(); open('ran', 'w')", env=env, status=2)
    assert result["program"]["exit_status"] == 0 and Path("ran").exists()
    assert rules(result) == [rule] and words in reasons(result)


def test_the_program_outlives_its_run_file():
    code = "f = os.environ['KERNWRIGHT_AGENT_RUN']; os.remove(f); os.mkdir(f)"
    code += "; launch(); time.sleep(.3); print('alive')"
    said = run("profile", *program(code), env=GPU, status=2).stderr
    assert "alive" in said and "recording has stopped" in said


def test_dropped_records_are_counted():
    result = profile("launch(times=10)", "--set=none", env={"STAND_IN_FAULT": "drops"})
    assert (result["launches"], result["dropped_records"]) == (5, 5)


def test_status_input_and_output_pass_through():
    code = "launch(); print(input().upper()); sys.exit(3)"
    result = run("profile", "--format=json", *program(code), env=GPU, input="quiet\n", status=1)
    assert result.stderr.startswith("QUIET")
    assert json.loads(result.stdout)["program"]["exit_status"] == 3


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_signals_reach_the_program(sent):
    code = f"import signal; launch(); signal.signal({int(sent)}, lambda *_: sys.exit(7))"
    code += "; print(flush=True); time.sleep(60)"
    command = [PROGRAM, "profile", "--format=json", *program(code)]
    with subprocess.Popen(
        command, env={**os.environ, **GPU}, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as ours:
        ours.stderr.readline()
        ours.send_signal(sent)
        result = json.load(ours.stdout)
    assert (result["program"]["exit_status"], result["launches"]) == (7, 1)


def test_a_killed_run_keeps_all_but_its_last_second():
    result = profile("launch(times=100); time.sleep(1); os.kill(os.getpid(), 9)", status=1)
    assert (result["program"]["signal"], result["launches"]) == ("SIGKILL", 100)
    assert "killed" in json.dumps(report("explain", "run.kwrun"))


def test_threads_forks_and_child_processes_are_each_recorded_once():
    code = """
import subprocess, threading
workers = [threading.Thread(target=launch, args=("t", n, 200)) for n in (1, 2, 3)]
for worker in workers: worker.start()
for worker in workers: worker.join()
if os.fork() == 0: sys.exit()
os.wait()
subprocess.run([sys.executable, "-SBc", "import gpu; gpu.launch('child', 4, 5)"], check=True)
"""
    result = profile(code, BLOCKS)
    assert launches(result) == {("t", 1): 200, ("t", 2): 200, ("t", 3): 200, ("child", 4): 5}
    assert measured(result) == [("child", 4), ("t", 1), ("t", 2), ("t", 3)]


@pytest.mark.parametrize(
    "launcher",
    ["WORLD_SIZE=2 RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_STEP_NUM_TASKS=2 SLURM_PROCID"],
)
def test_each_rank_has_a_file_and_none_is_counted_twice(launcher):
    rank = f"{sys.executable} -SBc 'import gpu, sys; gpu.launch(times=int(sys.argv[1]))'"
    script = f"{launcher}=0 {rank} 100 & {launcher}=1 {rank} 400; wait"
    files = ["run.kwrun", "run.rank0.kwrun", "run.rank1.kwrun"]
    result = report("profile", "sh", "-c", script, env=GPU)
    assert result["recording"]["files"] == files
    assert [(rank["rank"], rank["slowest"]) for rank in result["ranks"]] == [(0, False), (1, True)]
    for given in (files[:1], files[1:], files[::-1], ["."]):
        assert report("explain", *given)["launches"] == 500
    Path(files[2]).unlink()
    assert "1 of 2 ranks" in reasons(report("explain", files[0]))


def test_ranks_that_each_start_kernwright_share_no_file():
    for rank in (0, 1):
        profile("launch()", "-o", "job.kwrun", "--trace=job.json", env={"OMPI_COMM_WORLD_RANK": rank})
    assert sorted(os.listdir()) == ["job.rank0.json", "job.rank0.kwrun", "job.rank1.json", "job.rank1.kwrun"]
    assert len(report("explain", "job.rank0.kwrun", "job.rank1.kwrun")["ranks"]) == 2


def test_hooks_bound_the_recording():
    code = "import ctypes; c = ctypes.CDLL(None); launch(times=9)"
    code += "; c.start_tracing(); launch(times=3); c.stop_tracing(); launch()"
    assert profile(code, "--between-hooks")["launches"] == 3


def test_earlier_runs_and_other_files_are_not_overwritten():
    assert [profile("launch()")["recording"]["files"] for _ in range(2)] == [["run.kwrun"], ["run-2.kwrun"]]
    Path("notes.txt").write_text("mine")
    assert "not a run file" in run("profile", "-o", "notes.txt", "true", status=2).stderr
    assert Path("notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "no program"),
        (["no-such-program"], "no-such-program"),
        (["--kernel=(", "true"], "not a regular expression"),
        (["--kernel=(?<!a)b", "true"], "not a regular expression"),
        (["--metrics=sm__ctas_lunched.sum", "true"], "did you mean sm__ctas_launched.sum"),
        (["--metrics=sm__ctas_launched", "true"], "roll-up"),
        (["--count=0", "true"], "--count"),
        (["-o", "x", "--trace=x", "true"], "same file"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(arguments, words):
    assert words in run("profile", *arguments, env=GPU, status=2).stderr
    assert os.listdir() == []


def test_a_timeline_replaces_only_another():
    Path("train.py").write_text("print(1)")
    assert "not a timeline" in run("profile", "--trace", "train.py", "true", status=2).stderr
    assert Path("train.py").read_text() == "print(1)"
    for _ in range(2):
        profile("launch()", "--set=none", "--trace=timeline")


def test_a_program_without_gpu_work_is_not_reported_as_clean():
    assert "never started CUDA" in reasons(report("profile", "true", status=2))
    assert "no work" in reasons(profile("pass", status=2))


def fake_sudo(folder):
    """Like the real one, it replaces the environment. Run by root, it also starts its command as root."""
    folder.mkdir()
    (folder / "sudo").write_text('#!/bin/sh\nshift\nexec env -i PATH=/usr/bin:/bin "$@"\n')
    (folder / "sudo").chmod(0o755)
    return folder


def test_sudo_keeps_the_virtual_environment(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "venv"], check=True)
    path = f"{tmp_path}/venv/bin:{fake_sudo(tmp_path / 'bin')}:{os.environ['PATH']}"
    code = "import gpu, os, sys; gpu.launch(); print(sys.prefix, os.environ['MINE'])"
    result = run("profile", "--sudo", "python", "-Bc", code, env={**GPU, "PATH": path, "MINE": "a=b c"})
    assert result.stderr.startswith(f"{tmp_path}/venv a=b c")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can play sudo's part")
def test_sudo_hands_the_program_back_to_the_user():
    Path("environment").write_text("PATH=/usr/bin:/bin\0")
    os.chown("environment", 1234, 1234)
    helper = AGENT.with_name("kernwright-as-user")
    assert subprocess.check_output([helper, "environment", "id", "-u"], text=True) == "1234\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can play sudo's part")
def test_files_that_root_writes_belong_to_the_user():
    rank = f"WORLD_SIZE=1 RANK=0 {sys.executable} -SBc 'import gpu; gpu.launch()'"
    run("profile", "sh", "-c", f"chown 1234 run.kwrun; {rank}", env=GPU)
    assert Path("run.rank0.kwrun").stat().st_uid == 1234


def test_the_agent_is_found_beside_a_moved_program(tmp_path):
    shutil.copytree(AGENT.parent, tmp_path / "moved/lib/kernwright")
    (tmp_path / "moved/bin").mkdir()
    moved = shutil.copy(PROGRAM, tmp_path / "moved/bin")
    command = [moved, "profile", *program("launch(); print(os.environ['CUDA_INJECTION64_PATH'])")]
    result = subprocess.run(command, env={**os.environ, **GPU}, capture_output=True, text=True, check=True)
    assert result.stderr.startswith(str(tmp_path / "moved"))


def test_the_agent_exports_only_its_entry_points():
    listed = subprocess.check_output(
        ["nm", "-D", "--defined-only", "--format=just-symbols", AGENT], text=True
    )
    assert len(listed.split()) == 6 and {"InitializeInjection", "start_tracing", "stop_tracing"} < set(
        listed.split()
    )


@pytest.mark.parametrize("chip", ["GH100", "GA100", "GA10B", "AD102", "TU104", "GB100"])
def test_metric_sets_suit_each_chip(chip):
    """This asks the real CUPTI, whose host API needs no GPU."""
    sets = {each["name"]: each for each in report("profile", "--list-sets", "--chip", chip)["sets"]}
    assert 0 < sets["basic"]["passes"] <= 8
    # Orin has no memory of its own, and Turing no asynchronous copies.
    excused = {"GA10B": "dram__", "TU104": "ldgsts"}.get(chip, "nothing")
    assert [name for name in sets["basic"]["not_on_chip"] if excused not in name] == []
    if chip == "GH100":
        assert sets["full"]["not_on_chip"] == []


def test_metrics_are_listed_for_a_named_chip():
    names = [metric["name"] for metric in report("profile", "--list-metrics", "--chip=ga10b")["metrics"]]
    assert "sm__cycles_active" in names and "dram__bytes" not in names
    assert "GH100" in run("profile", "--list-metrics", "--chip=H100", status=2).stderr


def replayed(name, *flags):
    """`profile` of a program that leaves what the agent recorded on an H200."""
    append = 'cat "$0" >> "$KERNWRIGHT_AGENT_RUN"'
    return report("profile", *flags, "sh", "-c", append, FIXTURES / f"profile/{name}.kwrun")


def test_recorded_counters_equal_the_counts_known_by_construction():
    result = replayed("counts", BLOCKS, "--metrics=smsp__sass_data_bytes_mem_global_op_st.sum")
    assert measured(result) == [
        ("conflicts", 1000),
        ("conflicts", 128000),
        ("copy_floats", 4096),
        ("copy_floats", 4 << 20),
    ]
    assert launches(result) == {
        ("copy_floats", 4096): 5,
        ("conflicts", 1000): 1,
        ("ncclDevKernel_Pretend", 1): 1,
    }
    assert (result["recording"]["copy_records"], result["recording"]["range_records"]) == (3, 2)


def test_kernels_of_a_recorded_graph_have_launches_and_counters():
    result = replayed("graph", BLOCKS)
    assert {("count_up", 2), ("count_up", 3), ("copy_floats", 16384)} < set(measured(result))
    assert sorted(launches(result).values()) == [1, 10, 10, 10]


def test_the_tutorials_recordings_lead_from_verdict_to_gain():
    (kernel,) = replayed("before")["kernels"]
    source = (ROOT / "examples/tutorial/rms_norm.cu").read_text().splitlines()
    assert kernel["verdict"]["cause"] == "uncoalesced" and "in[i]" in source[kernel["lines"][0]["line"] - 1]
    (pair,) = report("compare", FIXTURES / "profile/before.kwrun", FIXTURES / "profile/after.kwrun")["pairs"]
    assert pair["outcome"] == "faster" and 20 < pair["speedup"] < 30


def test_the_slow_rank_of_a_recorded_torchrun_is_named():
    ranks = report("explain", *sorted(FIXTURES.glob("profile/ranks.rank*")))["ranks"]
    assert [(rank["rank"], rank["slowest"]) for rank in ranks] == [(0, False), (1, True)]
