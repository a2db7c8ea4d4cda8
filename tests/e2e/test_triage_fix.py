"""`triage --fix` on a small native library: whatever happens, the tree ends in the right state."""

import difflib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import FIXTURES, PROGRAM, report, rules, run

SOURCE = "src/unroll.cc"
ORIGINAL = (FIXTURES / "triage" / "library" / SOURCE).read_text()
FAULT = "  return extent.as<IntImmNode>()->value;\n"
CURED = ORIGINAL.replace(FAULT, "  if (!extent.as<IntImmNode>()) return 1;\n" + FAULT)
STILL_WRONG = CURED.replace("return 1;", "return 2;")
BROKEN = CURED.replace("return 1;", "return one;")
JOURNAL = ".kernwright-fix"


def diff(old, new, name=SOURCE):
    names = (f"a/{name}" if old else "/dev/null", f"b/{name}" if new else "/dev/null")
    return "".join(difflib.unified_diff(old.splitlines(True), new.splitlines(True), *names))


class Project:
    def __init__(self, built, folder):
        self.tree = Path(shutil.copytree(built, folder / "source tree"))
        self.source = self.tree / SOURCE
        self.patch = folder / "fix.patch"
        self.driver = self.tree / "build" / "driver"
        self.temporary = folder / "tmp"
        self.temporary.mkdir()
        self.env = {"TMPDIR": self.temporary}

    def arguments(self, patch, *flags):
        self.patch.write_bytes(patch if isinstance(patch, bytes) else patch.encode())
        return ["--fix", self.patch, "--source", self.tree, "--debugger", "none", *flags, "--", self.driver]

    def fix(self, patch, *flags, status, env=None):
        arguments = self.arguments(patch, "--yes", *flags)
        return report("triage", *arguments, status=status, env={**self.env, **(env or {})})

    def recover(self, *flags, status=0):
        return report("triage", "--recover", "--source", self.tree, *flags, status=status)

    def files(self):
        return {
            str(path.relative_to(self.tree)): path.is_file() and (path.read_bytes(), path.stat().st_mode)
            for path in self.tree.rglob("*")
            if path.relative_to(self.tree).parts[0] != "build"
        }

    def behaviour(self):
        return subprocess.run([self.driver], check=False).returncode


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    tree = shutil.copytree(FIXTURES / "triage" / "library", tmp_path_factory.mktemp("built") / "tree")
    subprocess.run(["make", "-s"], cwd=tree, check=True)
    return tree


@pytest.fixture
def project(built, tmp_path):
    return Project(built, tmp_path)


def steps(result):
    return [step["name"] if step["ok"] else "!" + step["name"] for step in result["fix"]["steps"]]


def test_a_good_patch_is_kept(project):
    names = project.files().keys()
    result = project.fix(diff(ORIGINAL, CURED), status=0)
    assert result["failure"]["signal"] == "SIGSEGV"
    assert result["fix"]["outcome"] == "kept"
    assert steps(result) == ["reproduce", "apply", "build", "load", "rerun"]
    assert result["fix"]["rebuilt_libraries"] == [str(project.tree / "build" / "libpasses.so")]
    assert (project.source.read_text(), project.behaviour()) == (CURED, 0)
    assert project.files().keys() == names


def test_a_patch_that_does_not_apply_changes_nothing(project):
    before = project.files()
    stale = diff(ORIGINAL, CURED).replace("static long trip_count", "static int trip_count")
    result = project.fix(diff("", "new\n", "NOTES") + stale, status=2)
    assert result["fix"]["outcome"] == "not-applied"
    assert SOURCE in result["fix"]["reason"]
    assert project.files() == before


def test_a_patch_that_does_not_build_is_undone(project):
    before = project.files()
    result = project.fix(diff(ORIGINAL, BROKEN), status=1)
    assert result["fix"]["outcome"] == "rolled-back"
    assert steps(result) == ["reproduce", "apply", "!build", "restore", "rebuild"]
    assert "one" in result["findings"][-1]["evidence"][0]["excerpt"]
    assert (project.files(), project.behaviour()) == (before, -signal.SIGSEGV)


def test_a_patch_that_does_not_cure_is_undone_and_the_new_failure_diagnosed(project):
    project.source.write_text(ORIGINAL + "// an edit that was never committed\n")
    project.source.chmod(0o640)
    before = project.files()
    patch = diff(ORIGINAL, STILL_WRONG) + diff("", "new\n", "docs/deep/NOTES")
    result = project.fix(patch, status=1)
    assert steps(result) == ["reproduce", "apply", "build", "load", "!rerun", "restore", "rebuild"]
    assert result["fix"]["rerun"]["failure"]["exit_status"] == 3
    assert (project.files(), project.behaviour()) == (before, -signal.SIGSEGV)


IGNORED_CRASH = """import ctypes, os, sys
if os.fork() == 0:
    ctypes.string_at(0)
sys.exit(os.wait()[1] != 0)
"""
CAUGHT_LOWERING = """from tilelang.engine.lower import lower, kernel
try:
    lower(kernel)
except ValueError:
    raise
"""
FAILING_COMPILER = """import sys
from unittest.mock import Mock
sys.modules["tvm"] = tvm = Mock()
tvm.transform.PassContext.current().configure_mock(opt_level=3, config={}, disabled_pass=[])
tvm.target.Target.current.return_value = None
kernel = Mock(spec=["attrs"], attrs={"global_symbol": "main"})
def lower(function):
    raise ValueError("cannot lower")
"""


@pytest.mark.parametrize(
    ("script", "old", "new"),
    [(IGNORED_CRASH, "!= 0", "< 0"), (CAUGHT_LOWERING, "raise", "pass")],
    ids=["crash", "exception"],
)
def test_a_patch_that_only_hides_the_failure_is_undone(tmp_path, script, old, new):
    (tmp_path / "tilelang" / "engine").mkdir(parents=True)
    (tmp_path / "tilelang" / "__init__.py").touch()
    (tmp_path / "tilelang" / "engine" / "lower.py").write_text(FAILING_COMPILER)
    (tmp_path / "run.py").write_text(script)
    (tmp_path / "fix.patch").write_text(diff(script, script.replace(old, new), "run.py"))
    flags = ["--fix", tmp_path / "fix.patch", "--source", tmp_path, "--build", "true", "--yes"]
    command = [sys.executable, tmp_path / "run.py"]
    result = report(
        "triage", *flags, "--debugger", "none", "--", *command, status=1, env={"TMPDIR": tmp_path}
    )
    assert steps(result) == ["reproduce", "apply", "build", "!rerun", "restore", "rebuild"]
    assert result["fix"]["rerun"]["failure"]["exit_status"] == 0
    assert (tmp_path / "run.py").read_text() == script


def fix_flaky(tmp_path, pattern, *flags, status, cures=False):
    """The command's n-th run fails if the n-th letter of the pattern, repeated, is F."""
    script = (
        f'echo >>"$0.runs"\nfails=$(echo {pattern * 100} | cut -c"$(wc -l <"$0.runs")")\ntest $fails != F\n'
    )
    (tmp_path / "run.sh").write_text(script)
    (tmp_path / "fix.patch").write_text(diff(script, script + ("true\n" if cures else "# hope\n"), "run.sh"))
    flags = ["--fix", tmp_path / "fix.patch", "--source", tmp_path, "--build", "true", "--yes", *flags]
    command = ["--debugger", "none", "--", "sh", tmp_path / "run.sh"]
    result = report("triage", *flags, *command, status=status, env={"TMPDIR": tmp_path})
    assert ((tmp_path / "run.sh").read_text() == script) == (status != 0)
    return result["fix"], len((tmp_path / "run.sh.runs").read_text())


@pytest.mark.parametrize("pattern", ["F.", "FFF....", "F......"])
def test_a_failure_that_comes_and_goes_does_not_pass_for_cured(tmp_path, pattern):
    fix, _ = fix_flaky(tmp_path, pattern, status=1)
    assert (fix["outcome"], fix["rerun"]["failure"]["exit_status"]) == ("rolled-back", 1)


@pytest.mark.parametrize(("pattern", "before", "after"), [("F", 3, 5), ("F.", 5, 13)])
def test_a_rarer_failure_takes_more_reruns_to_be_called_cured(tmp_path, pattern, before, after):
    fix, runs = fix_flaky(tmp_path, pattern, status=0, cures=True)
    assert (fix["outcome"], runs) == ("kept", before + after)
    assert (
        f"3 of {before} runs" in fix["steps"][0]["detail"] and f"{after} runs" in fix["steps"][-1]["detail"]
    )


def test_a_failure_that_does_not_come_back_proves_no_patch(tmp_path):
    fix, runs = fix_flaky(tmp_path, "F" + "." * 30, status=2)
    assert (fix["outcome"], runs) == ("not-applied", 20) and "--reruns" in fix["reason"]


def test_the_number_of_reruns_can_be_chosen(tmp_path):
    assert fix_flaky(tmp_path, "F", "--reruns=2", status=0, cures=True)[1] == 3


def test_a_build_that_changes_a_patched_file_proves_no_patch(project):
    cure = f"sed -i 's/return 2;/return 1;/' {SOURCE} && make"
    result = project.fix(diff(ORIGINAL, STILL_WRONG), "--build", cure, status=1)
    assert steps(result) == ["reproduce", "apply", "!build", "restore", "rebuild"]
    assert SOURCE in result["fix"]["reason"]
    assert (project.source.read_text(), project.behaviour()) == (ORIGINAL, -signal.SIGSEGV)


def test_a_rebuild_that_changes_a_restored_file_is_reported(project):
    result = project.fix(diff(ORIGINAL, CURED), "--build", f"echo '// built' >>{SOURCE}; make", status=1)
    assert "triage.build-changes-source" in rules(result)


def test_a_command_that_changes_a_patched_file_proves_no_patch(project):
    arguments = project.arguments(diff(ORIGINAL, CURED), "--yes", "--reruns=1")
    arguments[-1:] = ["sh", "-c", '"$0" && echo >>"$1"', project.driver, project.source]
    result = report("triage", *arguments, status=1, env=project.env)
    assert "changed while the command ran" in result["fix"]["reason"]
    assert project.source.read_text() == ORIGINAL


def test_a_command_that_does_not_fail_proves_no_patch(project):
    project.driver = "true"
    assert steps(project.fix(diff(ORIGINAL, CURED), status=2)) == ["!reproduce"]
    assert project.source.read_text() == ORIGINAL


def test_a_rerun_that_loads_another_copy_of_the_library_proves_nothing(project, tmp_path):
    shutil.copy2(project.tree / "build" / "libpasses.so", tmp_path)
    result = project.fix(diff(ORIGINAL, CURED), status=1, env={"LD_LIBRARY_PATH": tmp_path})
    assert "!load" in steps(result)
    assert str(tmp_path / "libpasses.so") in result["fix"]["reason"]
    assert project.source.read_text() == ORIGINAL


def test_a_build_that_renews_nothing_proves_nothing(project):
    assert "!load" in steps(project.fix(diff(ORIGINAL, CURED), "--build", "true", status=1))


@pytest.mark.parametrize(("answer", "content"), [("y\n", CURED), ("n\n", ORIGINAL), ("", ORIGINAL)])
def test_it_shows_the_diff_and_asks(project, answer, content):
    arguments = project.arguments(diff(ORIGINAL, CURED))
    result = run("triage", *arguments, input=answer, status=int(content == ORIGINAL), env=project.env)
    assert "+  if (!extent.as<IntImmNode>()) return 1;" in result.stderr
    assert project.source.read_text() == content


@pytest.mark.parametrize("name", ["../outside", "link/outside", ".git/config", f"{JOURNAL}/journal.json"])
def test_a_patch_cannot_reach_outside_the_sources(project, tmp_path, name):
    (project.tree / "link").symlink_to(tmp_path)
    arguments = project.arguments(diff(ORIGINAL, CURED) + diff("", "new\n", name), "--yes")
    assert " lies " in run("triage", *arguments, status=2).stderr
    assert not (tmp_path / "outside").exists()
    assert project.source.read_text() == ORIGINAL


def test_an_absolute_name_is_refused(project, tmp_path):
    patch = f"--- /dev/null\n+++ {tmp_path}/outside\n@@ -0,0 +1 @@\n+new\n"
    assert "outside" in run("triage", *project.arguments(patch, "--yes"), status=2).stderr
    assert not (tmp_path / "outside").exists()


@pytest.mark.parametrize(
    "saved",
    [
        lambda patch: patch.replace("\n", "\r\n").encode(),
        lambda patch: patch.encode("utf-8-sig"),
        lambda patch: patch.replace("\n", "\r\n").encode("utf-16"),
        lambda patch: patch.replace("a/", "").replace("b/", "").rstrip("\n").encode(),
    ],
    ids=["crlf", "bom", "powershell", "no-prefix"],
)
def test_a_patch_applies_however_it_was_saved(project, saved):
    project.fix(saved(diff(ORIGINAL, CURED)), status=0)
    assert project.source.read_bytes() == CURED.encode()


def test_an_edit_made_during_the_build_is_not_lost(project):
    edit_once = f"test -e build/edited || {{ echo '// mine' >> {SOURCE}; touch build/edited; }}; make"
    result = project.fix(diff(ORIGINAL, STILL_WRONG), "--build", edit_once, status=1)
    assert "triage.edit-set-aside" in rules(result)
    assert project.source.read_text() == ORIGINAL
    assert Path(f"{project.source}.kernwright-edited").read_text().endswith("// mine\n")


@pytest.fixture(scope="module")
def killer(tmp_path_factory):
    library = tmp_path_factory.mktemp("killer") / "kill_at_step.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, FIXTURES / "triage/kill_at_step.c"], check=True)
    return library


def killed_at(step, project, killer, *arguments):
    env = {**project.env, "LD_PRELOAD": killer, "KILL_AT_STEP": step, "KILL_UNDER": project.tree}
    return run("triage", *arguments, env=env, status=None).returncode == -signal.SIGKILL


@pytest.mark.parametrize("patched", [CURED, STILL_WRONG], ids=["curing", "not-curing"])
def test_a_kill_before_any_change_to_the_disk_is_recovered(built, tmp_path, killer, patched):
    outcomes = []
    for step in range(1, 100):
        (tmp_path / str(step)).mkdir()
        project = Project(built, tmp_path / str(step))
        before = project.files()
        patch = diff(ORIGINAL, patched) + diff("", "new\n", "docs/NOTES")
        if not killed_at(step, project, killer, *project.arguments(patch, "--yes", "--reruns=1")):
            break
        outcomes.append((project.recover()["fix"] or {}).get("outcome"))
        assert not (project.tree / JOURNAL).exists(), step
        if "kept" in outcomes:
            assert (project.source.read_text(), project.behaviour()) == (CURED, 0), step
        else:
            assert (project.files(), project.behaviour()) == (before, -signal.SIGSEGV), step
    assert 10 < len(outcomes) < 99
    assert ("rolled-back" in outcomes, "kept" in outcomes) == (True, patched == CURED)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def stop_during(stage, project, stopping_signal):
    """Signals kernwright while the given build or rerun waits, and returns the process that waited."""
    marker = project.tree / "build" / "waiting"
    wait_once = f"test -e '{marker}' || {{ echo $$ >'{marker}'; exec sleep 600; }}"
    is_patched = f"grep -q 'return 2' '{project.source}'"
    build = {
        "build": f"make && {{ {wait_once}; }}",
        "rerun": "make",
        "rebuild": f"{is_patched} || {wait_once}; make",
    }[stage]
    arguments = project.arguments(diff(ORIGINAL, STILL_WRONG), "--yes", "--build", build)
    if stage == "rerun":
        arguments[-1:] = ["sh", "-c", f"if {is_patched}; then {wait_once}; fi; exec '{project.driver}'"]
    env = {**os.environ, "TMPDIR": str(project.temporary)}
    # A background job inherits an ignored SIGINT, which kernwright would respect.
    command = ["env", "--default-signal=INT", PROGRAM, "triage", *arguments]
    with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: marker.exists() and marker.read_text().endswith("\n"))
        process.send_signal(stopping_signal)
        assert process.wait(120) == -stopping_signal
    return int(marker.read_text())


def has_ended(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


@pytest.mark.parametrize("stage", ["build", "rerun", "rebuild"])
def test_a_kill_while_a_child_runs_is_recovered(project, stage):
    before = project.files()
    child = stop_during(stage, project, signal.SIGKILL)
    refusal = run("triage", *project.arguments(diff(ORIGINAL, CURED), "--yes"), status=2)
    assert "--recover" in refusal.stderr
    assert project.recover()["fix"]["outcome"] == "rolled-back"
    assert (project.files(), project.behaviour()) == (before, -signal.SIGSEGV)
    wait_for(lambda: has_ended(child))


@pytest.mark.parametrize("stage", ["build", "rerun", "rebuild"])
def test_ctrl_c_undoes_the_patch(project, stage):
    before = project.files()
    assert has_ended(stop_during(stage, project, signal.SIGINT))
    if stage == "rebuild":
        assert project.source.read_text() == ORIGINAL
        project.recover()
    assert (project.files(), project.behaviour()) == (before, -signal.SIGSEGV)


def test_recovery_itself_may_be_killed(project, killer):
    before = project.files()
    stop_during("build", project, signal.SIGKILL)
    step = 1
    while killed_at(step, project, killer, "--recover", "--source", project.tree):
        step += 1
    assert step > 3
    assert (project.files(), project.behaviour()) == (before, -signal.SIGSEGV)


def write_journal(project, **changes):
    """A journal exactly as version 1 writes it, which every later kernwright must still recover."""
    entry = {"path": SOURCE, "before_mode": 0o644, "after_mode": 0o644}
    entry |= {"before_bytes": len(ORIGINAL), "after_bytes": len(CURED)}
    journal = {"version": 1, "verified": False, "build_command": "make", "build_folder": "."}
    journal |= {"new_folders": [], "files": [entry], **changes}
    folder = project.tree / JOURNAL
    folder.mkdir()
    (folder / "journal.json").write_text(json.dumps(journal))
    (folder / "0.before").write_text(ORIGINAL)
    (folder / "0.after").write_text(CURED)
    project.source.write_text(CURED)


def test_a_journal_of_version_1_is_recovered(project):
    write_journal(project)
    assert project.recover()["fix"]["outcome"] == "rolled-back"
    assert project.source.read_text() == ORIGINAL
    assert project.recover()["fix"] is None


@pytest.mark.parametrize(
    ("flags", "answer", "runs"), [([], "", False), ([], "y\n", True), (["-y"], "", True)]
)
def test_the_build_command_of_a_journal_from_elsewhere_needs_consent(project, flags, answer, runs):
    write_journal(project, build_command="touch ran")
    result = run("triage", "--recover", "--source", project.tree, *flags, input=answer)
    assert ((project.tree / "ran").exists(), "not rebuilt" in result.stdout) == (runs, not runs)
    assert project.source.read_text() == ORIGINAL


def test_a_copy_of_ones_own_journal_is_from_elsewhere(project, tmp_path):
    stop_during("build", project, signal.SIGKILL)
    copy = shutil.copytree(project.tree, tmp_path / "checkout")
    assert "Run that in" in run("triage", "--recover", "--source", copy, input="").stderr


def test_a_journal_with_a_link_is_left_alone(project, tmp_path):
    write_journal(project)
    (project.tree / JOURNAL / "clock").symlink_to(tmp_path / "mine")
    assert "is a link" in run("triage", "--recover", "--source", project.tree, "-y", status=2).stderr
    assert not (tmp_path / "mine").exists()


def test_a_secret_in_the_build_command_is_neither_shown_nor_saved(project):
    build = f"make TOKEN=made-up-one && cp {JOURNAL}/journal.json build/seen && echo made-up-one"
    result = project.fix(diff(ORIGINAL, CURED), "--build", build, "--reruns=1", status=0)
    saved = [project.tree / "build/seen", *(path for path in project.temporary.rglob("*") if path.is_file())]
    assert "made-up" not in json.dumps(result) + "".join(path.read_text() for path in saved)


def test_recovery_ends_though_the_build_folder_is_gone(project):
    write_journal(project, build_folder="removed")
    (finding,) = project.recover(status=1)["findings"]
    assert finding["rule"] == "triage.rebuild-failed" and "no folder" in finding["evidence"][0]["excerpt"]
    assert project.source.read_text() == ORIGINAL and not (project.tree / JOURNAL).exists()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"version": 2}, "version 2"),
        ({"files": None}, "not a fix journal"),
        ({"files": [{"path": SOURCE, "before_mode": 0o644, "before_bytes": 1}]}, "damaged"),
        ({"files": [{"path": "../outside"}]}, "outside"),
        ({"files": [{"path": SOURCE, "after_mode": 0o644, "after_bytes": len(CURED)}]}, "before_mode"),
        ({"files": [{"path": SOURCE, "before_mode": "420", "before_bytes": len(ORIGINAL)}]}, "before_mode"),
    ],
)
def test_a_journal_that_cannot_be_trusted_is_left_alone(project, changes, words):
    write_journal(project, **changes)
    before = project.files()
    assert words in run("triage", "--recover", "--source", project.tree, status=2).stderr
    assert project.files() == before
