"""`triage` runs compiled kernels through TileLang's real host code, with a pretend GPU and nvcc."""

from pathlib import Path

import pytest
from harness import BUILD, ROOT, report, rules
from triage_kernels import KERNELS, python_for, slow

SCRIPT = KERNELS / "cuda_for_the_device.py"
HEADER = "#define expf(x) ({})\n#define AtomicAdd(place, value) (*(place) += (value))\n"
EXP = "__builtin_expf(x)"
NOT_RUN = "Not examined: the front end; the generated source on a device"


@pytest.fixture
def triage(tmp_path):
    def on(kernels, *flags, exp=EXP, status=0, **variables):
        (tmp_path / "header.h").write_text(HEADER.format(exp))
        env = {
            "LD_LIBRARY_PATH": BUILD / "tests" / "tilelang_gpu",
            "CUDA_HOME": ROOT / "tests" / "stand_ins" / "tilelang_gpu",
            "STAND_IN_HEADER": tmp_path / "header.h",
            **variables,
        }
        command = [python_for(SCRIPT), SCRIPT, *kernels.split()]
        flags = ["--debugger", "none", "-o", tmp_path / "bundle", *flags]
        return report("triage", *flags, "--", *command, status=status, env=env)

    return on


def test_right_kernels_agree_on_the_device_and_only_the_sampled_blocks_run(triage):
    result = triage("scaled counted")
    scaled, counted = result["kernels"]
    assert scaled["on_device"]["elements"] == 200 and scaled["on_device"]["largest_error"] < 1e-6
    assert counted["values"]["blocks_run"] < counted["values"]["blocks"]
    assert counted["on_device"] == {"device": "Pretend GPU", "elements": 64, "largest_error": 0}
    assert result["summary"].startswith("healthy") and result["summary"].endswith("the front end")


def test_a_wrong_header_is_found_on_the_device(triage):
    result = triage("scaled", exp="__builtin_exp2f(x)", status=1)
    assert (result["failure"]["pass"], result["cause"]["class"]) == ("code generation", "wrong-code")
    assert "on the Pretend GPU, y[" in result["summary"]
    place = result["cause"]["kernel_place"]
    assert "T.exp(x[i])" in Path(place["file"]).read_text().splitlines()[place["line"] - 1]
    assert not any("--shrink" in step["argv"] for step in result["next_steps"])


@slow
@pytest.mark.parametrize(
    ("kernel", "exp", "why"), [("scaled", EXP + " * 1.03f", "rounding"), ("divided", "-1", "undefined")]
)
def test_a_difference_that_may_be_right_is_no_accusation_and_no_pass(triage, kernel, exp, why):
    result = triage(kernel, exp=exp)
    assert rules(result) == ["triage.device-departure"] and why in result["findings"][0]["message"]
    assert result["summary"].startswith("no failure") and result["summary"].endswith(NOT_RUN)


@slow
@pytest.mark.parametrize(
    ("trouble", "why"),
    [
        ({"STAND_IN_LAUNCH": "crashes"}, "SIGABRT"),
        ({"exp": "missing(x)"}, "missing"),
    ],
)
def test_trouble_on_the_device_is_not_examined(triage, trouble, why):
    result = triage("scaled", **trouble)
    assert result["findings"] == [] and result["kernels"][0]["on_device"] is None
    assert why in result["skipped"][0]["why"] and result["summary"].endswith(NOT_RUN)


@slow
def test_a_trap_is_wrong_code_unless_made_up_sizes_may_explain_it(triage):
    result = triage("scaled counted", STAND_IN_LAUNCH="fails", status=1)
    assert rules(result) == ["triage.wrong-code", "triage.device-departure"]
    assert "kernel counted" in result["summary"] and "CUDA_ERROR_ILLEGAL_ADDRESS" in result["summary"]


@slow
@pytest.mark.parametrize("flag", ["--no-device", "--lower-only"])
def test_the_device_can_be_left_alone(triage, flag):
    result = triage("scaled", flag, STAND_IN_LAUNCH="crashes")
    assert result["skipped"] == [] and result["summary"].endswith(NOT_RUN)


@slow
@pytest.mark.parametrize(("exp", "status"), [(EXP, 0), ("missing(x)", 1)])
def test_a_patch_for_a_fault_on_the_device_must_be_right_there(triage, tmp_path, exp, status):
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree" / "math.h").write_text("#define expf(x) (1)\n")
    (tmp_path / "fix.patch").write_text(
        f"--- a/math.h\n+++ b/math.h\n@@ -1 +1 @@\n-#define expf(x) (1)\n+#define expf(x) ({exp})\n"
    )
    fix = ["--fix", tmp_path / "fix.patch", "--source", tmp_path / "tree", "--build", "true", "--yes"]
    result = triage(
        "scaled", *fix, "--reruns", 1, status=status, STAND_IN_HEADER=tmp_path / "tree" / "math.h"
    )
    assert result["summary"].endswith("values on the Pretend GPU") == (status == 0)
