"""`threads`, on what the agent and cuda-gdb recorded of tests/gpu's programs on an H200."""

import re
from collections import Counter

import pytest
from harness import FIXTURES, PROGRAM, ROOT, report, rules, run

RECORDED = FIXTURES / "threads"
REPLAY = ["sh", "-c", 'cat "$0" >> "$KERNWRIGHT_AGENT_RUN"', RECORDED / "placement.kwrun"]
PLACEMENT = (RECORDED / "placement.kwrun").read_bytes()
CHUNKS = [found.start() for found in re.finditer(b"\xc5KWC", PLACEMENT)]
START_OF_MAP, END_OF_MAP = max(zip(CHUNKS, CHUNKS[1:]), key=lambda chunk: chunk[1] - chunk[0])
needs_probe = pytest.mark.skipif(
    not (PROGRAM.parent.parent / "lib/kernwright/block-probe.fatbin").exists(),
    reason="this build lacks nvcc or the Sanitizer API's headers",
)


@needs_probe
def test_the_map_equals_what_each_block_saw_for_itself():
    (launch,) = report("threads", "--kernel=record_sm", *REPLAY)["launches"]
    own = [int(sm) for sm in (RECORDED / "placement.txt").read_text().split()]
    assert [block["sm"] for block in launch["blocks"]] == own
    assert launch["blocks"][203]["index"] == [3, 2, 0]
    assert {sm["sm"]: sm["warps"] for sm in launch["sms"]} == {sm: 16 * n for sm, n in Counter(own).items()}
    # An SM holds 2,048 threads, and these blocks have 512.
    assert max(sm["most_blocks_at_once"] for sm in launch["sms"]) == 4


@needs_probe
def test_one_block_can_be_picked():
    (launch,) = report("threads", "--kernel=record_sm", "--block=3,2", *REPLAY)["launches"]
    assert [block["index"] for block in launch["blocks"]] == [[3, 2, 0]]
    assert "outside the grid" in run("threads", "--kernel=record_sm", "--block=100", *REPLAY, status=2).stderr


@needs_probe
def test_the_map_fits_a_terminal_and_exports_every_block():
    text = run("threads", "--kernel=record_sm", *REPLAY, env={"COLUMNS": 80}).stdout
    assert max(map(len, text.splitlines())) <= 80 and "700 blocks ran on 132 of 132 SMs" in text
    assert len(run("threads", "--kernel=record_sm", "--format=csv", *REPLAY).stdout.splitlines()) == 701


@needs_probe
def test_failures_of_the_program_are_reported():
    assert "never started CUDA" in run("threads", "--kernel=k", "true", status=2).stderr
    failing = [*REPLAY[:2], REPLAY[2] + "; exit 3", REPLAY[3]]
    assert rules(report("threads", "--kernel=k", *failing, status=1)) == ["threads.program-failed"]


def replay_part(tmp_path, size, then=""):
    part = tmp_path / "part.kwrun"
    part.write_bytes(PLACEMENT[:size])
    return [*REPLAY[:2], REPLAY[2] + then, part]


@needs_probe
@pytest.mark.parametrize(
    ("size", "then", "words"),
    [
        (0, "; kill -9 $$", "SIGKILL"),
        (START_OF_MAP, "; kill -9 $$", "SIGKILL"),
        (START_OF_MAP, "; exit 137", "was killed, left through _exit"),
        (START_OF_MAP, "", "was killed, left through _exit"),
        (START_OF_MAP + 1000, "", "truncated"),
        (START_OF_MAP - 5, "", "truncated"),
    ],
)
def test_a_run_that_was_cut_is_not_blamed_on_the_pattern(tmp_path, size, then, words):
    said = run("threads", "--kernel=record_sm", *replay_part(tmp_path, size, then), status=2).stderr
    assert "cut short" in said and words in said
    assert "matched" not in said and "never started" not in said


@needs_probe
def test_a_whole_run_without_the_kernel_says_that_none_matched(tmp_path):
    (tmp_path / "whole").write_bytes(PLACEMENT[:START_OF_MAP] + PLACEMENT[END_OF_MAP:])
    said = run("threads", "--kernel=k", *REPLAY[:3], tmp_path / "whole", status=2).stderr
    assert "no launch matched" in said


@needs_probe
def test_launches_that_a_cut_may_have_cost_are_skipped(tmp_path):
    cut = replay_part(tmp_path, END_OF_MAP)
    assert report("threads", "--kernel=record_sm", *cut)["skipped"] == []
    (skipped,) = report("threads", "--kernel=record_sm", "--count=2", *cut)["skipped"]
    assert "cut short" in skipped["why"]
    assert report("threads", "--kernel=record_sm", "--count=2", *REPLAY)["skipped"] == []


@pytest.fixture
def debugger(tmp_path):
    def answering(transcript):
        return {
            "KERNWRIGHT_CUDA_GDB": ROOT / "tests/stand_ins/debugger/cuda-gdb",
            "TRANSCRIPT": RECORDED / f"{transcript}.transcript",
            "ARGUMENTS": tmp_path / "arguments",
        }

    return answering


def test_a_warp_shows_only_its_live_lanes(debugger):
    flags = ["--at=values.cu:19", "-b2", "-t5,2", "-pvalue", "-ppair", "--warp"]
    threads = report("threads", *flags, "true", env=debugger("warp"))["threads"]
    assert [(t["lane"], t["thread"], t["values"]) for t in threads] == [
        (lane, [lane, 2, 0], {"value": str(2032 + lane), "pair": f"{{block = 2, thread = {32 + lane}}}"})
        for lane in range(16)
    ]


def test_lanes_that_took_another_branch_are_marked(debugger):
    result = report(
        "threads", "--at=values.cu:13", "-b1", "-t3", "-pvalue", "--warp", "true", env=debugger("odd")
    )
    assert [thread["diverged"] for thread in result["threads"]] == [True, False] * 16
    assert "16 lanes of its warp had diverged" in result["summary"]


def test_the_debugger_is_told_the_thread_the_visit_and_the_program(debugger):
    env = debugger("loop")
    flags = ["--at=values.cu:17", "-b1", "-t3", "-pstep", "-psum", "--skip=3"]
    (thread,) = report("threads", *flags, "true", "a b", env=env)["threads"]
    assert thread["values"] == {"step": "3", "sum": "3009"}
    told = env["ARGUMENTS"].read_text().splitlines()
    assert {"ignore 1 3", "cuda block (1,0,0) thread (3,0,0)", "print -- sum"} < set(told) and told[
        -1
    ] == "a b"


def test_another_threads_values_are_never_shown(debugger):
    said = run(
        "threads", "--at=values.cu:17", "-b2", "-pstep", "-psum", "true", env=debugger("loop"), status=2
    )
    assert "not in that thread" in said.stderr


def test_a_breakpoint_that_moved_is_reported(debugger):
    result = report(
        "threads", "--at=values.cu:16", "-b1", "-t3", "-pstep", "-psum", "true", env=debugger("loop")
    )
    assert (rules(result), result["stopped_at"]["line"]) == (["threads.line-moved"], 17)


def test_it_says_when_debug_information_is_needed(debugger):
    flags = ["--at=values.cu:19", "-pvalue", "true"]
    result = report("threads", *flags, env=debugger("lineinfo"), status=1)
    assert result["threads"][0]["values"] == {"value": None} and "-G" in result["findings"][0]["fix"]
    assert "-G" in run("threads", *flags, env=debugger("plain"), status=2).stderr
    said = run("threads", "--at=values.cu:13", "-t2", "true", env=debugger("never"), status=2).stderr
    assert "did not reach" in said and "-G" not in said


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "either --kernel or --at"),
        (["--kernel=k", "--at=a.cu:1"], "either --kernel or --at"),
        (["--kernel=k", "--print=x"], "goes with --at"),
        (["--at=a.cu"], "FILE:LINE"),
        (["--at=a.cu:0"], "FILE:LINE"),
        (["--at=a.cu:1", "--block=1,2,3,4"], "--block"),
        (["--at=a.cu:1", "--thread=-1"], "--thread"),
        (["--at=a.cu:1", "--print=a\nquit"], "one line"),
        (["--at=a.cu:1"], "KERNWRIGHT_CUDA_GDB"),
    ],
)
def test_mistakes_are_refused(flags, words):
    assert words in run("threads", *flags, "true", env={"KERNWRIGHT_CUDA_GDB": "absent"}, status=2).stderr
