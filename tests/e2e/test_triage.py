"""`triage` on commands that have nothing to do with TileLang: every kind of failure is captured."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import FIXTURES, report, rules, run

needs_gdb = pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")
NO_GDB = ("--debugger", "none")


@pytest.fixture(autouse=True)
def private_temporary_folder(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    program = tmp_path_factory.mktemp("faults") / "faults"
    for output, flags in ((program, []), (f"{program}.so", ["-shared", "-fPIC"])):
        subprocess.run(
            ["cc", "-g", "-pthread", *flags, "-o", output, FIXTURES / "triage/faults.c"], check=True
        )
    return program


@pytest.fixture
def python(tmp_path):
    def command(text):
        (tmp_path / "script.py").write_text(text)
        return ["--", sys.executable, tmp_path / "script.py"]

    return command


def functions(frames):
    return [frame["function"] for frame in frames]


@needs_gdb
def test_a_healthy_command_leaves_nothing_behind(tmp_path):
    result = run("triage", "--format", "json", "--strict", "--", "sh", "-c", "cat", input="its input")
    assert json.loads(result.stdout)["failure"]["kind"] == "none"
    assert "its input" in result.stderr
    assert list((tmp_path / "tmp").iterdir()) == []


@needs_gdb
@pytest.mark.parametrize(
    ("how", "signal", "innermost"),
    [
        ("null", "SIGSEGV", ["read_through", "main"]),
        ("thread", "SIGSEGV", ["read_through", "crash_in_thread"]),
        ("assert", "SIGABRT", ["main"]),
        ("overflow", "SIGSEGV", ["recurse"]),
    ],
)
def test_a_crash_has_its_signal_and_the_frames_that_matter(faults, how, signal, innermost):
    failure = report("triage", "--", faults, how, status=1)["failure"]
    assert (failure["kind"], failure["signal"], failure["pass"]) == ("crash", signal, None)
    assert functions(failure["frames"])[: len(innermost)] == innermost
    assert Path(failure["frames"][0]["file"]).name == "faults.c"
    assert len(failure["frames"]) <= 4


@needs_gdb
def test_a_crash_under_a_shell_is_followed(faults):
    failure = report("triage", "--", "sh", "-c", f"{faults} null; exit $?", status=1)["failure"]
    assert (failure["kind"], failure["frames"][0]["function"]) == ("crash", "read_through")


@needs_gdb
def test_an_exit_status_is_not_taken_for_a_signal(faults):
    result = report("triage", "--", faults, "status", status=1)
    assert (result["failure"]["kind"], result["failure"]["exit_status"]) == ("exception", 139)
    assert "the last words" in result["findings"][0]["evidence"][0]["excerpt"]


@pytest.mark.parametrize("debugger", [pytest.param("gdb", marks=needs_gdb), "none"])
def test_a_crash_under_python_has_both_stacks(faults, python, debugger):
    script = f"import ctypes\ndef lower():\n    ctypes.CDLL('{faults}.so').read_through(None)\nlower()\n"
    failure = report("triage", "--debugger", debugger, *python(script), status=1)["failure"]
    assert functions(failure["frames"]) == ["read_through"]
    assert [(f["function"], f["line"]) for f in failure["python_frames"]] == [("lower", 3), ("<module>", 4)]


def test_a_debugger_that_stops_the_command_by_itself_is_no_crash(tmp_path):
    debugger = tmp_path / "cuda-gdb"
    debugger.write_text(
        '#!/bin/sh\nfor launcher; do :; done\n/bin/sh "$launcher"\n'
        "printf '@stop\\n#0  0x1 in cudbgReportDriverInternalError () from libcuda.so.1\\n@end\\n'\n"
    )
    debugger.chmod(0o755)
    assert "lost track" in run("triage", "--debugger", debugger, "--", "true", status=2).stderr


def test_a_crash_in_a_worker_that_the_script_survives_is_a_warning(python):
    script = "import ctypes, os\nif os.fork() == 0:\n    ctypes.string_at(0)\nos.wait()\n"
    assert rules(report("triage", *NO_GDB, *python(script))) == ["triage.child-crash"]


@needs_gdb
def test_a_hang_gives_its_stack_and_leaves_no_process(faults, tmp_path):
    script = f"setsid sleep 600 & echo $! >{tmp_path}/escapee; exec {faults} spin"
    failure = report("triage", "--timeout", 5, "--", "sh", "-c", script, status=1)["failure"]
    assert (failure["kind"], functions(failure["frames"])) == ("hang", ["spin", "main"])
    assert not Path("/proc", (tmp_path / "escapee").read_text().strip()).exists()


def test_a_hang_in_python_gives_the_python_stack(python):
    script = "import time\ndef wait():\n    time.sleep(600)\nwait()\n"
    failure = report("triage", *NO_GDB, "--timeout", 5, *python(script), status=1)["failure"]
    assert (failure["kind"], functions(failure["frames"])) == ("hang", ["wait", "<module>"])


def test_an_exception_has_its_message_and_place(python):
    result = report("triage", *NO_GDB, *python("def f():\n    raise KeyError('形状')\nf()\n"), status=1)
    assert (result["failure"]["type"], result["failure"]["message"]) == ("KeyError", "'形状'")
    assert result["findings"][0]["location"]["line"] == 2


def test_a_compiler_error_shows_the_line(tmp_path):
    (tmp_path / "kernel.c").write_text("int a;\nint b = missing;\n")
    result = report("triage", *NO_GDB, "--", "cc", "-fsyntax-only", tmp_path / "kernel.c", status=1)
    assert (rules(result), result["cause"]["line"]) == (["triage.compile-error"], 2)
    assert ">    2 | int b = missing;" in result["findings"][0]["evidence"][0]["excerpt"]


@needs_gdb
def test_a_core_dump_is_read(faults, tmp_path):
    dump = ["gdb", "-nx", "-batch", "-ex", "run", "-ex", f"gcore {tmp_path}/core", "--args", faults, "null"]
    subprocess.run(dump, capture_output=True, check=True)
    failure = report("triage", "--core", tmp_path / "core", status=1)["failure"]
    assert (failure["signal"], functions(failure["frames"])) == ("SIGSEGV", ["read_through", "main"])
    assert "not a core dump" in run("triage", "--core", faults, status=2).stderr


@needs_gdb
def test_a_null_check_is_proposed_only_where_the_evidence_fits(faults, tmp_path):
    tree = shutil.copytree(FIXTURES / "triage" / "library", tmp_path / "tree")
    subprocess.run(["make", "-s"], cwd=tree, check=True)
    cause = report("triage", "--", tree / "build/driver", status=1)["cause"]
    assert "as<IntImmNode>()" in cause["proposed_fix"]
    assert report("triage", "--", faults, "null", status=1)["cause"]["proposed_fix"] is None

    subprocess.run(["strip", "--strip-debug", tree / "build/libpasses.so"], check=True)
    without_lines = report("triage", "--source", tree, "--", tree / "build/driver", status=1)["cause"]
    assert (without_lines["file"], without_lines["line"]) == (cause["file"], cause["line"])


def test_the_bundle_has_the_reports_and_no_secret(python, tmp_path):
    script = "import os, sys\nprint(os.environ, sys.argv)\nraise ValueError(os.environ['HF_TOKEN'])\n"
    env = {"HF_TOKEN": "made-up-one", "PIP_INDEX_URL": "https://me:made-up-two@example.invalid/"}
    command = [*python(script), "--api-key", "made-up-three"]
    result = run("triage", *NO_GDB, "-o", tmp_path / "bundle", *command, env=env, status=1)
    files = {file.name: file.read_text() for file in (tmp_path / "bundle").rglob("*") if file.is_file()}
    assert {"report.json", "report.md", "output.log"} <= files.keys()
    assert "made-up" not in result.stdout + "".join(files.values())


def test_the_name_of_a_pass_and_a_count_of_tokens_are_no_secrets(python):
    command = [*python("raise ValueError('CombineCV 131072')"), "--pass", "CombineCV", "--max-token=131072"]
    result = report("triage", *NO_GDB, *command, env={"TL_SKIP_PASS": "CombineCV"}, status=1)
    assert result["failure"]["message"] == "CombineCV 131072"


def test_the_script_sees_a_fresh_cache_and_its_own_sitecustomize(python, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("MINE = True")
    script = """import os, sitecustomize, sys
assert sitecustomize.MINE and not any("hooks" in entry for entry in sys.path)
assert os.listdir(os.environ["TILELANG_CACHE_DIR"]) == os.listdir(os.environ["TMPDIR"]) == []
"""
    env = {"PYTHONPATH": tmp_path / "site", "TILELANG_CACHE_DIR": tmp_path}
    result = report("triage", *NO_GDB, *python(script), env=env)
    assert result["environment"]["variables"]["PYTHONPATH"] == str(tmp_path / "site")


@pytest.mark.parametrize(
    "command",
    [
        [sys.executable, "-I", "-c", ""],
        ["env", "PYTHONPATH=.", sys.executable, "-c", ""],
        ["sh", "-c", f"PYTHONPATH=. {sys.executable} -c pass"],
    ],
)
def test_a_python_that_ignores_the_hooks_is_not_called_examined(command):
    assert report("triage", *NO_GDB, "--strict", "--", *command, status=1)["skipped"]


def skipped_under(tmp_path, *lines):
    wrapper = tmp_path / "wrapper"
    wrapper.write_text("\n".join(["#!/bin/sh", *lines, ""]))
    wrapper.chmod(0o755)
    return report("triage", *NO_GDB, "--", wrapper)["skipped"]


@pytest.mark.parametrize("line", ["export PYTHONPATH=/opt/tilelang", "unset PYTHONPATH"])
def test_the_line_of_a_wrapper_that_replaces_the_path_is_named(tmp_path, line):
    (skipped,) = skipped_under(tmp_path, "# PYTHONPATH=old", line, f"exec {sys.executable} -c pass")
    assert "replaces PYTHONPATH" in skipped["why"] and skipped["location"]["line"] == 3


@pytest.mark.parametrize("start", ['. "$(dirname "$0")/settings" &&', "env -i"])
def test_a_python_that_lost_the_path_is_seen_beside_one_that_has_it(tmp_path, start):
    (tmp_path / "settings").write_text("export PYTHONPATH=/opt/tilelang\n")
    slow = f"{start} {sys.executable} -c 'import time; time.sleep(2)'"
    (skipped,) = skipped_under(tmp_path, f"{sys.executable} -c pass", slow)
    assert "replaces PYTHONPATH" in skipped["why"]


def test_a_wrapper_that_adds_to_the_path_loses_nothing(tmp_path):
    forks = f"{sys.executable} -c 'import os, time; os.fork(); time.sleep(0.5)'"
    assert skipped_under(tmp_path, 'export PYTHONPATH="/opt/tilelang:${PYTHONPATH}"', forks) == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "no command"),
        (["--", "no-such-program"], "no such program"),
        (["--debugger", "no-such-gdb", "--", "true"], "cannot find the debugger"),
        (["--fix", "x.patch", "--", "true"], "needs --source"),
        (["--baseline", ".", "--", "true"], "not a triage bundle"),
        (["-o", FIXTURES, "--", "true"], "already exists"),
        (["--timeout", "0", "--", "true"], "--timeout"),
    ],
)
def test_a_job_that_cannot_be_done_says_why(arguments, words):
    assert words in run("triage", *arguments, status=2).stderr
