"""The Arm build, under qemu, gives the answers of this one. `./dev package-aarch64` makes it."""

import json
import subprocess

import pytest
from harness import ROOT, report
from jobs import offline_jobs

ARM = ROOT / "build-aarch64"
pytestmark = pytest.mark.skipif(not (ARM / "bin/kernwright").exists(), reason="run ./dev package-aarch64")


def under_qemu(*words):
    command = [
        "qemu-aarch64",
        "-L",
        "/usr/aarch64-linux-gnu",
        ARM / "bin/kernwright",
        *words,
        "--format=json",
    ]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)


def rounded(a_report):
    """Arm fuses multiplies and adds, which moves the last digits."""
    return json.loads(json.dumps(a_report), parse_float=lambda text: f"{float(text):.10g}")


@pytest.mark.parametrize("name", ["port", "inspect", "explain", "compare", "check", "rule"])
def test_an_offline_command(tmp_path, name):
    job = offline_jobs(tmp_path)[name]
    report(*job, status=(0, 1))  # port says something else of an OUT that is already there
    assert rounded(under_qemu(*job)) == rounded(report(*job, status=(0, 1)))


def test_the_agent_is_built_for_arm():
    machine = (ARM / "lib/kernwright/libkernwright-agent.so").read_bytes()[18:20]
    assert int.from_bytes(machine, "little") == 183
