import subprocess
import sys

import kernwright
import pytest
from harness import DEPS, FIXTURES, PROGRAM, ROOT, report

CUBIN = FIXTURES / "inspect/sm_90.cubin"
STEPS = [FIXTURES / f"explain/orin_softmax_{step}.txt" for step in (1, 3)]


@pytest.fixture(autouse=True)
def this_build(monkeypatch):
    monkeypatch.setenv("KERNWRIGHT_PROGRAM", str(PROGRAM))


def test_returns_the_json_report():
    assert kernwright.inspect(CUBIN) == {**report("inspect", CUBIN), "exit_status": 0}
    assert kernwright.explain(STEPS[0])["kernels"][0]["verdict"]["cause"] == "small-grid"


def test_keywords_are_flags():
    answers = kernwright.inspect(CUBIN, runs_on=["sm_90", "sm_87"], top=1, size=False, kernel=None)["runs_on"]
    assert [answer["arch"] for answer in answers] == ["sm_90", "sm_87"]
    assert kernwright.compare(*reversed(STEPS), fail_on="slower")["exit_status"] == 1
    worse = kernwright.compare_binaries(CUBIN, CUBIN.with_name("sm_90_worse.cubin"), fail_on="any")
    assert worse["exit_status"] == 1 and worse["changes"]


def test_a_name_with_a_dash_is_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "--size").write_bytes(CUBIN.read_bytes())
    assert kernwright.inspect("--size")["kernels"]


def test_a_job_that_was_not_done_raises():
    with pytest.raises(kernwright.KernwrightError, match="absent.cubin"):
        kernwright.inspect("absent.cubin")
    with pytest.raises(kernwright.KernwrightError, match="did you mean --kernel"):
        kernwright.inspect(CUBIN, kernal="x")
    with pytest.raises(kernwright.KernwrightError, match="--iter"):
        kernwright.latency(iter=0)
    with pytest.raises(kernwright.KernwrightError, match="absent") as caught:
        kernwright.inspect(CUBIN, "absent")
    assert caught.value.report["kernels"]
    with pytest.raises(TypeError, match="list of words"):
        kernwright.triage("python kernel.py")


def test_a_childs_output_goes_to_stderr(tmp_path, capsys):
    result = kernwright.triage(
        [sys.executable, "-c", "print('hello'); 1 / 0"], debugger="none", bundle=tmp_path / "b"
    )
    assert (result["failure"]["kind"], result["exit_status"]) == ("exception", 1)
    assert "hello" in capsys.readouterr().err


def test_a_type_checker_knows_the_reports(tmp_path):
    (tmp_path / "use.py").write_text(
        "import kernwright\n"
        "registers: int | None = kernwright.inspect('a')['kernels'][0]['registers']\n"
        "kernwright.profile(['a'])['kernels'][0]['durration_ns']\n"
    )
    command = [DEPS / "venv/bin/mypy", "--strict", "use.py"]
    result = subprocess.run(
        command, cwd=tmp_path, env={"MYPYPATH": ROOT / "python"}, capture_output=True, text=True, check=False
    )
    [error] = [line for line in result.stdout.splitlines() if ": error:" in line]
    assert error.startswith("use.py:3") and "durration_ns" in error
