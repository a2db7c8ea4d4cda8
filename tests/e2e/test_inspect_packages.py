"""Kernels inside packages, what `--size` says could be saved, and long names in narrow columns."""

import io
import os
import re
import subprocess
import tarfile
import zipfile

import binaries as b
import pytest
from harness import FIXTURES, report, rules, run

HERE = FIXTURES / "inspect"
CUBIN = (HERE / "sm_90.cubin").read_bytes()
FILES = {"info/README": b"Read me.\n", "lib/größe.so": (HERE / "cuda.o").read_bytes()}


def tarball(files, compression=""):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(f"./{name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()


def zstd_frame(data):
    """Of blocks that are stored as they are."""
    blocks = [data[at : at + 2**16] for at in range(0, len(data), 2**16)]
    return b"\x28\xb5\x2f\xfd\0\x58" + b"".join(
        (len(block) << 3 | (block is blocks[-1])).to_bytes(3, "little") + block for block in blocks
    )


def installer(payload):
    script = (
        f'#!/bin/sh\n# This script was generated using Makeself 2.4.2\nfilesizes="{len(payload)}"\nexit 1\n'
    )
    return script.encode() + payload


PACKAGES = {
    "tar": tarball(FILES),
    "tar.gz": tarball(FILES, "gz"),
    "tar.bz2": tarball(FILES, "bz2"),
    "whl": b.wheel(FILES),
    "deb": b.archive({"debian-binary": b"2.0\n", "data.tar.xz": tarball(FILES, "xz")}),
    "conda": b.wheel(
        {"metadata.json": b"{}", "pkg-a.tar.zst": zstd_frame(tarball(FILES))}, zipfile.ZIP_STORED
    ),
    "run": installer(tarball(FILES, "gz")),
}


def inspect(folder, data, *flags, **options):
    (folder / "input").write_bytes(data)
    return report("inspect", folder / "input", *flags, **options)


@pytest.mark.parametrize("kind", PACKAGES)
def test_a_package_is_read_whole_or_called_corrupt(tmp_path, kind):
    found = inspect(tmp_path, PACKAGES[kind], "--strict", env={"LC_ALL": "C"})
    assert len(found["kernels"]) == 18
    assert all(image["member"].endswith("lib/größe.so") for image in found["images"])
    cut = PACKAGES[kind][: len(PACKAGES[kind]) // 2]
    (tmp_path / f"cut.{kind}").write_bytes(cut)
    assert "inspect.corrupt" in rules(report("inspect", tmp_path / f"cut.{kind}", status=1))


def test_a_static_library_whose_names_have_folders(tmp_path):
    (tmp_path / "some_long_folder").mkdir()
    (tmp_path / "some_long_folder" / "kernels.o").write_bytes(FILES["lib/größe.so"])
    subprocess.run(["ar", "rcP", "lib.a", "some_long_folder/kernels.o"], cwd=tmp_path, check=True)
    assert len(report("inspect", tmp_path / "lib.a", "--strict")["kernels"]) == 18


def test_a_sidecar_may_follow_its_kernel_and_gives_types(tmp_path):
    sidecar = b'{"kernelName": "add", "binFileName": "add", '
    sidecar += b'"supportInfo": {"inputs": [{"name": "x", "dtype": "float16"}]}}'
    (tmp_path / "ops.run").write_bytes(
        installer(tarball({"add.o": b.ascend_add(), "add.json": sidecar}, "gz"))
    )
    assert "float16" in run("inspect", tmp_path / "ops.run").stdout


def savings(found):
    return {saving["kind"]: saving for saving in found["size"]["savings"]}


def test_savings_name_their_units(tmp_path):
    debug = (FIXTURES / "explain" / "lines_debug.cubin").read_bytes()
    units = [b.fatbin(b.fatbin_entry(image, sm)) for image, sm in [(CUBIN, 90), (CUBIN, 90), (debug, 86)]]
    found = inspect(tmp_path, b.host({".nv_fatbin": b"".join(units)}), "--size")
    saved = savings(found)
    assert [unit["unit"] for unit in saved["device-debug"]["units"]] == [2]
    assert "-G" in saved["device-debug"]["how"] and 2000 < saved["device-debug"]["bytes"] < len(debug)
    assert saved["architectures"]["bytes"] == found["images"][2]["stored_bytes"]
    assert (
        saved["duplicates"]["bytes"] == sum(each["wasted_bytes"] for each in found["size"]["duplicates"]) > 0
    )
    assert saved["compression"]["estimated"] and len(CUBIN) < saved["compression"]["bytes"]
    assert "-compress-all" in run("inspect", tmp_path / "input", "--size", env={"COLUMNS": 200}).stdout


def test_a_plain_cubin_cannot_be_compressed_or_stripped():
    assert list(savings(report("inspect", HERE / "sm_90.cubin", "--size"))) == ["duplicates"]


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_shortened_names_stay_apart(tmp_path, form):
    def part(text):
        return f"{len(text)}{text}"

    space, padding = part("cub") + part("CUB_200802_SM_" + "500_" * 20), part("Padding" * 20)
    kernels = [("DeviceScanKernel", "Alpha"), ("DeviceScanKernel", "Beta"), ("DeviceReduceKernel", "Alpha")]
    names = [f"_ZN{space}{part(name)}I{padding}{part(word)}{padding}EEvv" for name, word in kernels]
    (tmp_path / "a.ptx").write_text(
        ".version 8.0 .target sm_80 " + "".join(f".entry {n} () {{}}" for n in names)
    )
    page = run("inspect", tmp_path / "a.ptx", "--top", "3", "--format", form, env={"COLUMNS": 100}).stdout
    if form == "html":
        page = "\n".join(re.findall('data-short="([^"]*)', page))
    assert all(re.search(f"{name}\\W+(lt;)?…{word}", page) for name, word in kernels[:2]), page
    assert "DeviceReduceKernel" in page


def test_a_large_member_goes_through_a_temporary_file_that_is_removed(tmp_path):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "big.o").write_bytes((HERE / "cuda.o").read_bytes())
    os.truncate(tmp_path / "big.o", 257 << 20)
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz", compresslevel=1) as archive:
        archive.add(tmp_path / "big.o", "big.o")
    found = report("inspect", tmp_path / "a.tar.gz", env={"TMPDIR": tmp_path / "tmp"})["kernels"]
    assert [k["name"] for k in found] == [k["name"] for k in report("inspect", HERE / "cuda.o")["kernels"]]
    assert found and not list((tmp_path / "tmp").iterdir())
