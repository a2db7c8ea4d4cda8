"""`profile --pm-sampling` on a pretend GPU, whose kernels have a tail of 40%."""

import json
import sys
from pathlib import Path

import pytest
from harness import report, rules, run
from pretend_gpu import GPU, needs_agent

pytestmark = needs_agent

CODE = "from gpu import *\nfor _ in range(5): launch('long', us=16000); launch('short', us=150); sync()"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def profile(*flags, **env):
    return report("profile", "--pm-sampling", *flags, sys.executable, "-SB", "-c", CODE, env={**GPU, **env})


def test_a_long_kernel_is_shown_in_tenths():
    result = profile("--trace=trace.json")
    long, short = result["kernels"]
    assert long["load"]["active_sms_pct"] == pytest.approx([100] * 6 + [10] * 4, abs=6)
    assert (long["load"]["launches"], long["load"]["tail_pct"]) == (5, 40) and "load" not in short
    assert long["load"]["dram_pct"] == [None] * 10
    (link,) = result["timeline"]["links"]
    assert (link["link"], link["mean_bytes_per_second"]) == ("pcie_in", pytest.approx(1e9))
    assert result["recording"]["measuring_ns"] == 0

    assert report("explain", "run.kwrun")["kernels"][0]["load"] == long["load"]
    text = " ".join(run("explain", "run.kwrun", "--details").stdout.split())
    assert "For the last 40% of its time" in text and "no launch spans 5 samples of 200 us" in text
    assert "offers no counters of NVLink" in text
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert {event["args"]["active SMs %"] for event in events if event["ph"] == "C"} >= {10, 100}
    assert report("explain", "trace.json")["launches"] == 10


def test_the_timeline_outlives_a_failure_to_sample():
    denied = profile(STAND_IN_FAULT="denied")
    assert "profile.counters-denied" in rules(denied) and denied["launches"] == 10
    overflowed = profile(STAND_IN_FAULT="overflow")
    assert "a longer interval" in str(overflowed["skipped"]) and overflowed["launches"] == 10
