"""Each way to install this build does the main job away from the checkout."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from harness import BUILD, FIXTURES, ROOT
from porting import HIPCXX

slow = pytest.mark.skipif(
    not os.environ.get("KERNWRIGHT_SLOW_TESTS"),
    reason="it builds everything again; set KERNWRIGHT_SLOW_TESTS=1",
)


def call(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-2000:]
    return result.stdout


def try_out(prefix, work, python, path=""):
    """`prefix` holds lib/, include/ and share/."""
    shutil.copytree(ROOT / "examples/attention", work / "attention")
    shutil.copy(FIXTURES / "inspect/sm_90.cubin", work)
    env = {name: value for name, value in os.environ.items() if name != "KERNWRIGHT_PROGRAM"} | {
        "PYTHONPATH": path
    }

    def kernwright(*words):
        return json.loads(call(prefix / "bin/kernwright", *words, "--format=json", cwd=work, env=env))

    ported = kernwright("port", "attention", "-o", "out", "--verify")
    assert (work / "out/kernwright/warp.h").exists()
    assert not HIPCXX or all(kernel["registers"] for kernel in ported["kernels"] or [{"registers": 0}])

    [agent] = [part for part in kernwright("doctor")["parts"] if part["id"] == "agent"]
    if (BUILD / "lib/kernwright/libkernwright-agent.so").exists():
        assert agent["detail"].startswith(str(prefix.resolve()))
    for file in [
        "include/kernwright/warp.h",
        "share/man/man1/kernwright.1",
        "share/kernwright/schema/report.json",
    ]:
        assert (prefix / file).stat().st_size > 0

    code = "import kernwright as k; print(k._program.program(), len(k.inspect('sm_90.cubin')['kernels']))"
    program, kernels = call(python, "-c", code, cwd=work, env=env).rsplit(maxsplit=1)
    assert program == str(prefix.resolve() / "bin/kernwright") and int(kernels) > 0


def try_out_tree(prefix, work):
    try_out(prefix, work, sys.executable, str(prefix / "lib/python3/dist-packages"))


def test_an_installed_tree_can_be_moved(tmp_path):
    call("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    try_out_tree((tmp_path / "first").rename(tmp_path / "moved here"), tmp_path)


def test_the_tarball(tmp_path):
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "TGZ", "-B", tmp_path / "dist")
    call("tar", "-xf", *(tmp_path / "dist").glob("*.tar.gz"), cwd=tmp_path)
    try_out_tree(next(tmp_path.glob("kernwright-*")), tmp_path)


def test_the_deb(tmp_path):
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "DEB", "-B", tmp_path / "dist")
    call("dpkg-deb", "--extract", *(tmp_path / "dist").glob("*.deb"), tmp_path / "root")
    try_out_tree(tmp_path / "root/usr", tmp_path)


@slow
def test_pip_builds_from_a_git_url(tmp_path):
    call(sys.executable, "-m", "venv", tmp_path / "venv")
    call(tmp_path / "venv/bin/pip", "install", f"git+{ROOT.as_uri()}")
    assert call(tmp_path / "venv/bin/kernwright", "--version").startswith("kernwright ")
    try_out(
        next(tmp_path.glob("venv/lib/*/site-packages/kernwright")), tmp_path, tmp_path / "venv/bin/python"
    )
