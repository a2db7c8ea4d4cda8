"""`setup`, against a small signed mirror of our own making. Its clang is a script that writes `true`."""

import gzip
import hashlib
import io
import json
import lzma
import platform
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest
from harness import report, run
from porting import script, tree

pytestmark = pytest.mark.skipif(
    not shutil.which("gpg") or platform.machine() != "x86_64", reason="needs gpg, on x86-64"
)

LIB = "usr/lib/x86_64-linux-gnu"
LLVM = "usr/lib/llvm-22"
CLANG = """#!/bin/sh
echo "$@" >"${CLANG_LOG:-/dev/null}"
while [ $# -gt 1 ]; do [ "$1" = -o ] && printf '#!/bin/sh\\ntrue\\n' >"$2" && chmod +x "$2"; shift; done
true
"""
TOOLS = {
    "clang-22": {f"{LLVM}/bin/clang++": CLANG, f"{LIB}/libLLVM.txt": ""},
    "lld-22": {},
    "llvm-22": {},
    "clang-tools-22": {},
    "libclang-common-22-dev": {f"{LLVM}/lib/clang/22/include/stddef.h": ""},
    "libclang-rt-22-dev": {},
    "patchelf": {},
    "libc6": {},
}


def rocm(version, hip="libamdhip64-dev", bitcode="rocm-device-libs-22"):
    """Name, version, files and dependencies. A Path is a link."""
    headers = {"usr/include/hip/hip_runtime.h": version, "usr/include/hip/hip_version.h": ""}
    blas = {"usr/include/hipblas/hipblas.h": "", f"{LIB}/libhipblas.so": Path("libhipblas.so.3")}
    return [
        (hip, version, headers, f"libamdhip64-7 (= {version})"),
        ("libamdhip64-7", version, {f"{LIB}/libamdhip64.so": version}, "libgone | libc6 (>= 2.38)"),
        (bitcode, version, {f"{LLVM}/lib/clang/22/amdgcn/bitcode/ocml.bc": version}, ""),
        ("libhsa-runtime-dev", version, {}, ""),
        ("libamd-comgr-dev", version, {}, "libamd-comgr3"),
        ("libamd-comgr3", version, {f"{LIB}/libamd_comgr.so.3": version}, ""),
        ("libhipblas-dev", version, blas, "libhipblas3"),
        ("libhipblas3", version, {f"{LIB}/libhipblas.so.3": version}, ""),
    ]


def deb(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as tar:
        for name, content in {"usr/share/doc/copyright": "", **files}.items():
            member = tarfile.TarInfo("./" + name)
            member.mode = 0o755
            if isinstance(content, Path):
                member.type, member.linkname, content = tarfile.SYMTYPE, str(content), ""
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content.encode()))
    packed = lzma.compress(data.getvalue(), preset=0)
    return f"!<arch>\n{'data.tar.xz':16}{0:<12}{0:<6}{0:<6}{644:<8}{len(packed):<10}`\n".encode() + packed


@pytest.fixture(scope="module")
def gpg():
    with tempfile.TemporaryDirectory() as home:  # Its socket needs a short path.

        def call(*arguments, **options):
            command = ["gpg", "--homedir", home, "--batch", "--quiet", "--passphrase", "", *arguments]
            return subprocess.check_output(command, **options)

        call("--quick-generate-key", "A test archive", "ed25519")
        yield call
        subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=True)


@pytest.fixture
def debian(tmp_path, gpg):
    """Publishes the suites, and gives the arguments and the options for `report`."""

    def publish(**suites):
        mirror = tmp_path / "mirror"
        suites["stable"] = suites.get("stable", []) + [(n, "22-1", files, "") for n, files in TOOLS.items()]
        for suite, packages in suites.items():
            index = contents = ""
            for name, version, files, depends in packages:
                path, content = f"pool/{name}_{version}.deb", deb(files)
                tree(mirror, {path: content})
                index += f"Package: {name}\nVersion: {version}\nDepends: {depends}\nFilename: {path}\n"
                index += f"Size: {len(content)}\nSHA256: {hashlib.sha256(content).hexdigest()}\n\n"
                contents += "".join(f"{file}   devel/{name}\n" for file in files)
            lists = {
                "main/binary-amd64/Packages.xz": lzma.compress(index.encode(), preset=0),
                "main/Contents-amd64.gz": gzip.compress(contents.encode()),
            }
            hashes = "".join(f" {hashlib.sha256(v).hexdigest()} {len(v)} {k}\n" for k, v in lists.items())
            signed = gpg("--clearsign", input=f"SHA256:\n{hashes}".encode())
            tree(mirror / "dists" / suite, {**lists, "InRelease": signed})
        (tmp_path / "keys.gpg").write_bytes(gpg("--export"))
        env = {"KERNWRIGHT_DEPS": tmp_path / "deps", "HIPCXX": None, "ROCM_PATH": tmp_path / "deps/rocm"}
        return ["--self-contained", "--mirror", mirror, "--keyring", tmp_path / "keys.gpg"], {"env": env}

    return publish


@pytest.mark.parametrize("suite", ["experimental", "testing"])
def test_rocm_is_chosen_by_version_and_content_wherever_it_lies(tmp_path, debian, suite):
    wanted = rocm("7.2.4+dfsg-1~exp1", hip="libhip-dev", bitcode="amdgpu-bitcode")
    flags, options = debian(stable=rocm("6.4.3-1"), unstable=rocm("7.10.0-1"), **{suite: wanted})
    result = report("setup", *flags, **options)
    root = Path(result["rocm_path"])
    assert (result["rocm_version"], result["hip_compiler"]) == ("7.2.4", str(root / "bin/hipcc"))
    files = [
        "include/hip/hip_runtime.h",
        "lib/libamdhip64.so",
        "lib/libamd_comgr.so.3",
        "amdgcn/bitcode/ocml.bc",
    ]
    assert {(root / file).read_text() for file in files} == {"7.2.4+dfsg-1~exp1"}
    assert "libc6" in json.loads((root / "installed.json").read_text())["packages"]

    shutil.rmtree(tmp_path / "mirror")
    assert report("setup", *flags, **options)["downloaded_bytes"] == 0


@pytest.mark.parametrize("works", [True, False])
def test_a_copy_from_another_host_needs_no_network_if_it_works(tmp_path, debian, works):
    flags, options = debian(experimental=rocm("7.2.4-1"))
    root = Path(report("setup", *flags, **options)["rocm_path"])
    manifest = json.loads((root / "installed.json").read_text())
    (root / "installed.json").write_text(json.dumps(manifest | {"glibc": "2.17", "folder": "/elsewhere"}))
    if works:
        shutil.rmtree(tmp_path / "mirror/dists")
    else:
        script(root / "llvm/bin/clang++", "echo no such loader; exit 127")
    result = run("setup", *flags, **options)
    assert ("nothing was downloaded" in result.stdout) == works
    assert ("does not work on this system" in result.stderr) != works


def test_a_later_rocm_serves_but_is_called_untested(debian):
    flags, options = debian(stable=rocm("6.4.3-1"), unstable=rocm("7.10.0-1"))
    result = report("setup", *flags, **options)
    assert result["rocm_version"] == "7.10.0" and "not tested" in result["skipped"][-1]["why"]


def test_a_mirror_with_only_an_old_rocm_is_an_error(debian):
    flags, options = debian(stable=rocm("6.4.3-1"))
    assert "offers no ROCm 7 or later" in run("setup", *flags, status=2, **options).stderr


def test_a_large_library_comes_on_request(debian):
    flags, options = debian(experimental=rocm("7.2.4-1"))
    assert report("setup", *flags, **options)["libraries"] == []
    added = report("setup", "--with", "hipblas", *flags, **options)
    assert added["libraries"] == ["hipblas"] and 0 < added["downloaded_bytes"] < 1000


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("dists/experimental/InRelease", "no good signature"),
        ("dists/experimental/main/binary-amd64/Packages.xz", "does not have the hash"),
        ("pool/libamdhip64-7_7.2.4-1.deb", "does not have the hash"),
    ],
)
def test_a_file_that_was_changed_on_the_mirror_installs_nothing(tmp_path, debian, file, message):
    flags, options = debian(experimental=rocm("7.2.4-1"))
    path = tmp_path / "mirror" / file
    path.write_bytes(path.read_bytes().replace(b"main/Contents", b"main/Comments") + b"\n")
    assert message in run("setup", *flags, status=2, **options).stderr
    assert [path.name for path in (tmp_path / "deps").iterdir()] == ["rocm.lock"]


def test_a_mirror_that_debian_did_not_sign_is_refused(debian):
    flags, options = debian(experimental=rocm("7.2.4-1"))
    assert "no good signature" in run("setup", *flags[:-2], status=2, **options).stderr


def test_clang_alone_needs_no_rocm(debian):
    flags, options = debian()
    result = report("setup", "--clang-only", *flags, **options)
    assert result["hip_compiler"] is None and Path(result["llvm_tools"], "clang++").read_text() == CLANG


@pytest.mark.skipif(not Path(f"/{LLVM}/bin/clang++").exists(), reason="the system has no clang 22 of its own")
def test_an_installed_rocm_is_used_as_it_is(tmp_path):
    files = {".info/version": "7.1.0-20\n", "include/hip/hip_version.h": "", "lib/libamdhip64.so": ""}
    compiler = script(tree(tmp_path / "rocm", files) / "bin/hipcc", "")
    env = {"KERNWRIGHT_DEPS": tmp_path / "deps", "HIPCXX": None, "ROCM_PATH": tmp_path / "rocm"}
    result = report("setup", "--mirror", tmp_path, env=env)
    assert (result["hip_compiler"], result["rocm_version"]) == (str(compiler), "7.1.0")
    assert not (tmp_path / "deps").exists()


def test_the_compiler_reads_its_arguments_as_hipcc_does(tmp_path, debian):
    flags, options = debian(experimental=rocm("7.2.4-1"))
    compiler = report("setup", *flags, **options)["hip_compiler"]

    def clang_got(line):
        env = {"CLANG_LOG": tmp_path / "log", "PATH": "/usr/bin:/bin"}
        subprocess.run([compiler, *line.split()], cwd=tmp_path, env=env, check=True)
        return (tmp_path / "log").read_text()

    linked = clang_got("-include p.cpp a.cpp b.o c.c -o d.cc")
    assert "-include p.cpp -x hip a.cpp -x none b.o -x c c.c -o d.cc --hip-link" in linked
    assert "--offload-arch=gfx942 -O3 -Xarch_device -gline-tables-only" in linked
    compiled = clang_got("-c -g -O1 --offload-arch=gfx90a a.cu")
    assert not any(word in compiled for word in ["gfx942", "-O3", "line-tables", "--hip-link"])
