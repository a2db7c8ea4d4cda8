"""The packages in dist/ work with glibc 2.28. `./dev package` makes them, and runs these tests."""

import json
import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from harness import DEPS, FIXTURES, ROOT, rules

PROCESSOR = os.environ.get("KERNWRIGHT_PACKAGED")
pytestmark = pytest.mark.skipif(not PROCESSOR, reason="it tests what ./dev package makes")
on_x86 = pytest.mark.skipif(PROCESSOR != "x86_64", reason="the old system is x86-64")

PARTS = {"kernwright", "kernwright-as-user", "kernwright-replayer", "kernwright-semantic"}
PARTS |= {"libkernwright-agent.so", "libkernwright-optimizer.so", "access-probe.fatbin", "block-probe.fatbin"}
# These two run inside LLVM, which brings its own libstdc++.
WITH_LLVM = {"kernwright-semantic", "libkernwright-optimizer.so"}


def output(*command):
    return subprocess.check_output(command, text=True)


@pytest.fixture(scope="module")
def wheel():
    return max((ROOT / "dist").glob(f"*-manylinux_2_28_{PROCESSOR}.whl"))


@pytest.fixture(scope="module", params=["wheel", "deb", "tarball"])
def unpacked(request, wheel, tmp_path_factory):
    """The folder that holds bin/ and lib/."""
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "wheel":
        zipfile.ZipFile(wheel).extractall(folder)
        (folder / "kernwright/bin/kernwright").chmod(0o755)
    elif request.param == "deb":
        architecture = {"x86_64": "amd64", "aarch64": "arm64"}[PROCESSOR]
        output("dpkg-deb", "--extract", max((ROOT / "dist").glob(f"*_{architecture}.deb")), folder)
    else:
        output("tar", "-C", folder, "-xf", max((ROOT / "dist").glob(f"*-{PROCESSOR}.tar.gz")))
    return next(folder.glob("*/bin")).parent


def test_every_part_is_there_and_asks_no_more_than_glibc_2_28(unpacked):
    parts = [unpacked / "bin/kernwright", *(unpacked / "lib/kernwright").iterdir()]
    emulator = {"libkernwright-emulator.so"} if PROCESSOR == "x86_64" else set()
    assert {part.name for part in parts} >= PARTS | emulator
    for part in parts:
        if part.suffix == ".fatbin":
            continue
        facts = output("readelf", "--file-header", "--dynamic", "--version-info", part)
        assert {"x86_64": "X86-64", "aarch64": "AArch64"}[PROCESSOR] in facts, part
        assert "RPATH" not in facts and "RUNPATH" not in facts, part
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", facts))) <= 28, part
        needed = set(re.findall(r"NEEDED.*\[(?:lib)?([^.]+)", facts))
        allowed = {"c", "m", "dl", "rt", "pthread", "ld-linux-x86-64", "ld-linux-aarch64"}
        if part.name in WITH_LLVM:
            allowed |= {"stdc++", "gcc_s", "clang-cpp", "LLVM"}
            # The libstdc++ of GCC 12, as in Debian 12 and Ubuntu 22.04. For Arm it is that of GCC 14.
            newest = {"x86_64": 30, "aarch64": 33}[PROCESSOR]
            assert max(map(int, re.findall(r"GLIBCXX_3\.4\.(\d+)", facts))) <= newest, part
        assert needed <= allowed, part


def reporter(*program):
    def report(*words, status=0):
        done = subprocess.run([*program, *words, "--format=json"], capture_output=True, text=True)
        assert done.returncode == status, done.stdout[-3000:] + done.stderr[-3000:]
        return json.loads(done.stdout)

    return report


def read_files(report, folder):
    assert report("inspect", folder / "inspect/mixed.whl")["kernels"]
    assert report("explain", folder / "explain/orin_softmax_1.txt")["headline"]["cause"]
    assert rules(report("check", folder / "check/generated/reused_workspace.lowered.tir", status=1))


def test_it_reads_files_with_the_old_glibc(unpacked):
    sysroot = DEPS / f"g++-{PROCESSOR}/{PROCESSOR}-conda-linux-gnu/sysroot"
    loader = [next(sysroot.glob("lib64/ld-linux*")), "--library-path", sysroot / "lib64"]
    if os.uname().machine != PROCESSOR:
        loader.insert(0, f"qemu-{PROCESSOR}")
    read_files(reporter(*loader, unpacked / "bin/kernwright"), FIXTURES)


@pytest.fixture(scope="module")
def home(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    for name in ["check", "explain", "inspect"]:
        shutil.copytree(FIXTURES / name, folder / name)
    shutil.copytree(ROOT / "examples/attention", folder / "attention")
    shutil.copy(wheel, folder)
    return folder


def in_old_system(home):
    """A command's prefix. The command sees neither this system's files nor the checkout."""
    words = ["bwrap", "--die-with-parent", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]
    for name in ["bin", "lib", "lib64", "usr"]:
        words += ["--ro-bind", DEPS / "old-root/root" / name, f"/{name}"]
    for path in [DEPS / "old-root/tools", "/etc/resolv.conf", "/etc/hosts", "/etc/ssl/certs"]:
        words += ["--ro-bind-try", path, path]
    words += ["--bind", home, "/home/me", "--chdir", "/home/me"]
    for name in ["KERNWRIGHT_DEPS", "KERNWRIGHT_OPTIMIZER", "HIPCXX", "ROCM_PATH", "LD_LIBRARY_PATH"]:
        words += ["--unsetenv", name]
    return [*words, "--setenv", "HOME", "/home/me", "--setenv", "PATH", "/usr/bin"]


@pytest.fixture(scope="module")
def installed(wheel, home):
    enter = in_old_system(home)
    libc = "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))"
    assert output(*enter, "python3", "-c", libc) == "glibc 2.28\n"
    output(*enter, "python3", "-m", "venv", "venv")
    output(*enter, "venv/bin/pip", "install", "--no-index", wheel.name)
    return reporter(*enter, "venv/bin/kernwright")


@on_x86
def test_the_wheel_reads_files_on_an_old_system(installed):
    read_files(installed, Path("/home/me"))


@pytest.fixture(scope="module")
def set_up(installed):
    script = "source $0; mirror_of Debian http://ftp.debian.org/debian"
    installed("setup", "--mirror", output("bash", "-c", script, ROOT / "scripts/setup/common.sh").strip())
    return installed


@on_x86
def test_after_setup_it_checks_kernels_in_cpp(set_up, home):
    assert rules(set_up("check", "check/cases/no_flag_back.cpp", status=1)) == ["check.race"]
    file = "check/handwritten/class_tail_faulty.cpp"
    flags = re.search("--blocks.*", (home / file).read_text())[0].split()
    checked = set_up("check", file, *flags, status=1)
    assert ([finding["location"]["line"] for finding in checked["findings"]], checked["skipped"]) == (
        [27],
        [],
    )


@on_x86
def test_after_setup_it_runs_a_port(set_up, home):
    ported = set_up("port", "attention", "-o", "out", "--verify=run")
    assert "1 of 1 program passed" in ported["summary"]
    assert "hazards examined in 1 of 1" in ported["summary"]
    assert (home / ".cache/kernwright/rocm/libexec/optimizer.so").is_symlink()
