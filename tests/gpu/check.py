"""Checks `profile` and `threads` on an NVIDIA GPU. Needs nvcc, cuda-gdb, PyTorch, Triton and CuPy.

Usage: check.py [--keep FOLDER] [CHECK…]      --keep leaves the recordings, from which the fixtures come
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PROGRAM = Path(os.environ.get("KERNWRIGHT_PROGRAM", ROOT / "build/bin/kernwright")).resolve()
TUTORIAL = ROOT / "examples/tutorial/rms_norm.cu"
BUILDS = {
    "planted": [HERE / "planted.cu", "-O3", "-lineinfo"],
    "planted_more": [HERE / "planted_more.cu", "-O3", "-lineinfo"],
    "known": [HERE / "known.cu", "-O3", "-ldl"],
    "phases": [HERE / "phases.cu", "-O3", "-g"],
    "values": [HERE / "values.cu", "-g", "-G"],
    "values_lineinfo": [HERE / "values.cu", "-lineinfo"],
    "values_plain": [HERE / "values.cu"],
    "rms_norm": [TUTORIAL, "-O3", "-lineinfo"],
    "rms_norm_cured": [TUTORIAL, "-O3", "-lineinfo", "-DCURED"],
}
CHECKS = {}


def check(function):
    CHECKS[function.__name__] = function
    return function


def build(name):
    source, *flags = BUILDS[name]
    if not Path(name).exists():
        subprocess.run(["nvcc", "-arch=native", source.name, *flags, "-o", name], check=True)


def kernwright(name, command, *arguments):
    """The JSON report, with what the program and kernwright printed as `said`."""
    limited = [
        "timeout",
        "--signal=KILL",
        os.environ.get("CHECK_SECONDS", "60"),
        PROGRAM,
        command,
        "--format=json",
    ]
    result = subprocess.run([*limited, *arguments], capture_output=True, text=True, check=False)
    Path(f"{name}.json").write_text(result.stdout)
    Path(f"{name}.log").write_text(result.stderr)
    said = [line for line in result.stderr.splitlines() if not line.startswith("kernwright agent")]
    return {**json.loads(result.stdout or "{}"), "said": "\n".join(said)}


def profile(name, *arguments, status=0):
    report = kernwright(name, "profile", "-o", f"{name}.kwrun", *arguments)
    assert report["program"]["exit_status"] == status, report["said"]
    return report


def by_name(report):
    return {kernel["name"].split("(")[0]: kernel for kernel in report["kernels"]}


def launches(report):
    return sorted(kernel["launches"] for kernel in report["kernels"])


def judge(program):
    """Prints each verdict. Returns the kernels, and those that were wrong, out of range or uncured."""
    timed = subprocess.check_output([f"./{program}", "time"], text=True)
    Path(f"{program}.times").write_text(timed)
    micros = {name: float(value) for name, value in map(str.split, timed.splitlines())}
    kernels = by_name(profile(program, f"./{program}"))
    rows = list(csv.DictReader((HERE / f"{program}.tsv").read_text().splitlines(), delimiter="\t"))
    wrong, out_of_range, uncured = [], [], []
    for row in rows:
        name, cure = row["kernel"], row["cure"]
        verdict = kernels[name]["verdict"]
        low, high = verdict["speedup"] or (0, 0)
        gain = micros[name] / micros.get(cure, micros[name])
        print(f"  {name:20} {verdict['cause']:18} predicted {low:6.1f} to {high:6.1f}, measured {gain:6.1f}")
        wrong += [name] * (verdict["cause"] != row["cause"])
        out_of_range += [name] * (not low <= gain <= high <= 3.001 * low)
        uncured += [cure] * (cure != "-" and kernels[cure]["verdict"]["cause"] == row["cause"])
    print(f"  of {len(rows)}: wrong {wrong}, out of range {out_of_range}, still blamed {uncured}")
    return rows, wrong, out_of_range, uncured


@check
def planted():
    _, wrong, out_of_range, uncured = judge("planted")
    assert (wrong, uncured) == ([], []) and len(out_of_range) <= 2


@check
def planted_more():
    rows, wrong, _, _ = judge("planted_more")
    assert len(wrong) <= len(rows) // 10


@check
def counts():
    blocks, stored = "sm__ctas_launched.sum", "smsp__sass_data_bytes_mem_global_op_st.sum"
    sectors = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"
    conflicts = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum"
    report = profile("counts", f"--metrics={blocks},{stored},{sectors},{conflicts}", "./known", "counts")
    value = {(m["kernel"], m["name"]): m["value"] for m in report["requested_metrics"]}
    assert value["copy_floats", blocks] == 4096 and value["conflicts", blocks] == 1000, value
    assert value["copy_floats", stored] == value["copy_floats", sectors] * 32 == 4 << 20, value
    # The hardware also counts the odd collision with a store.
    assert 1 <= value["conflicts", conflicts] / (1000 * 64 * 31) < 1.001, value
    assert launches(report) == [1, 1, 5] and report["recording"]["copy_records"] == 3
    assert report["recording"]["range_records"] == 2
    assert any("ncclDevKernel" in skipped["why"] for skipped in report["skipped"])


@check
def results_unchanged():
    report = profile("side_effects", "--lines", "./known", "side-effects")
    assert report["said"] == "32 64 96" and "may wait" in str(report["skipped"])
    report = profile("side_effects", "--lines", "--always-replay", "./known", "side-effects")
    assert report["said"] == "32 64 96"
    assert all(kernel["busiest_unit"] for kernel in report["kernels"]), report["skipped"]
    report = profile("host_threads", "./known", "threads")
    assert (report["said"], launches(report)) == ("100 200 300 400", [100] * 4)


@check
def host_unaffected():
    report = profile("host_writes", "--lines", "--metrics=sm__ctas_launched.sum", "./known", "host-writes")
    assert (report["said"], launches(report)) == ("0 1280640", [20, 20])
    assert sorted(metric["value"] for metric in report["requested_metrics"]) == [1000, 1001], report[
        "skipped"
    ]
    assert profile("free_memory", "./known", "free-memory")["said"] == "0"


@check
def timeline_undistorted():
    """Kernels that follow a replay take as long as in a run without one."""
    plain = by_name(profile("unmeasured", "--set=none", "./planted_more", "time"))
    names = ["tiny_blocks_cured", "stride_2", "sines"]
    measured = by_name(profile("measured", f"--kernel=^({'|'.join(names)})$", "./planted_more", "time"))
    ratios = [measured[name]["duration_ns"] / plain[name]["duration_ns"] for name in names]
    print("  with replay over without:", [round(ratio, 3) for ratio in ratios])
    assert all(0.95 < ratio < 1.05 for ratio in ratios)


@check
def graph():
    report = profile("graph", "./known", "graph")
    assert (report["said"], launches(report)) == ("1600", [1, 10, 10, 10])
    assert report["recording"]["measured_kernels"] == 4, report["skipped"]
    assert all(kernel["busiest_unit"] for kernel in report["kernels"])


@check
def reset_and_hooks():
    assert launches(profile("reset", "./known", "reset")) == [5, 5]
    assert launches(profile("hooks", "--set=none", "--between-hooks", "./known", "hooks")) == [10]


@check
def million():
    report = profile("million", "./known", "launches", "1000000")
    print(f"  {Path('million.kwrun').stat().st_size / 1e6:.1f} bytes a launch")
    Path("million.kwrun").unlink()
    assert (report["launches"], report["dropped_records"]) == (1_000_000, 0)


@check
def killed():
    report = profile("killed", "--set=none", "./known", "killed", status=None)
    launched, saved = int(report["said"]), kernwright("killed_saved", "explain", "killed.kwrun")["launches"]
    print(f"  {saved} of {launched} launches in 2 s were saved")
    assert report["program"]["signal"] == "SIGKILL" and saved > launched / 2


@check
def lines():
    names = ["pointer_chase", "eight_way_banks", "shared_atomics", "sines", "double_newton"]
    kernels = by_name(profile("lines", "--lines", f"--kernel=^({'|'.join(names)})$", "./planted_more"))
    source = (HERE / "planted_more.cu").read_text().splitlines()
    found = []
    for name in names:
        samples = Counter()
        for stall in kernels[name]["lines"]:
            samples[stall["file"], stall["line"]] += stall["samples"]
        ((file, line), _), *_ = samples.most_common()
        print(f"  {name}: {Path(file).name}:{line}")
        found.append(file.endswith("planted_more.cu") and source[line - 1].endswith("// planted"))
    assert sum(found) >= 3


@check
def placement():
    and_keep = './known placement && cp "$KERNWRIGHT_AGENT_RUN" placement.kwrun'
    report = kernwright("placement", "threads", "--kernel=record_sm", "sh", "-c", and_keep)
    assert "launches" in report, report["said"]
    own = [int(sm) for sm in Path("placement.txt").read_text().split()]
    assert [block["sm"] for block in report["launches"][0]["blocks"]] == own and len(own) == 700


@check
def placement_beside_graph():
    report = kernwright("beside_graph", "threads", "--kernel=empty|count_up", "./known", "graph")
    assert report["said"] == "1600" and "count_up" in report["skipped"][0]["why"], report["said"]
    both = kernwright("both", "threads", "--kernel=.", "--count=2", "./known", "placement")
    assert [len(launch["blocks"]) for launch in both["launches"]] == [1, 700]


def values_at(name, marker, *arguments):
    source = (HERE / "values.cu").read_text().splitlines()
    line = 1 + next(number for number, text in enumerate(source) if text.endswith(marker))
    os.environ["KERNWRIGHT_DEBUGGER_LOG"] = f"{name}.transcript"
    return kernwright(name, "threads", f"--at=values.cu:{line}", *arguments)


@check
def values():
    warp = values_at("warp", "all threads", "-b2", "-t5,2", "-pvalue", "-ppair", "--warp", "./values")
    assert [thread["values"]["value"] for thread in warp.get("threads", [])] == [
        str(2032 + i) for i in range(16)
    ], warp
    loop = values_at("loop", "in the loop", "-b1", "-t3", "-pstep", "-psum", "--skip=3", "./values")
    assert loop["threads"][0]["values"] == {"step": "3", "sum": "3009"}
    odd = values_at("odd", "odd threads", "-b1", "-t3", "-pvalue", "--warp", "./values")
    assert [thread["diverged"] for thread in odd["threads"]] == [True, False] * 16


@check
def values_missing():
    assert "did not reach" in values_at("never", "odd threads", "-t2", "./values")["said"]
    assert "-G" in values_at("lineinfo", "all threads", "-pvalue", "./values_lineinfo")["findings"][0]["fix"]
    assert "-G" in values_at("plain", "all threads", "-pvalue", "./values_plain")["said"]


@check
def tutorial():
    before = by_name(profile("before", "--lines", "./rms_norm"))["rms_norm"]["verdict"]
    profile("after", "./rms_norm_cured")
    (pair,) = kernwright("gain", "compare", "before.kwrun", "after.kwrun")["pairs"]
    print(f"  {before['cause']}, predicted {before['speedup']}, measured {pair['speedup']}")
    assert (before["cause"], pair["outcome"]) == ("uncoalesced", "faster")


@check
def pytorch_and_triton():
    report = profile("pytorch", sys.executable, "frameworks.py", "pytorch")
    triton = by_name(report)["triton_double"]
    assert triton["launches"] == 3 and triton["busiest_unit"] == "dram", triton
    assert report["recording"]["range_records"] == 1
    product = next(kernel for kernel in report["kernels"] if kernel["operator"] == "aten::matmul")
    assert product["busiest_unit"] and product["location"]["file"].endswith("frameworks.py"), product


@check
def cupy():
    kernel = by_name(profile("cupy", sys.executable, "frameworks.py", "cupy"))["cupy_strided"]
    assert (kernel["launches"], kernel["verdict"]["cause"]) == (3, "uncoalesced")


@check
def data_loader():
    """Its thread fills pinned memory, so each pass takes a launch. The verdict is the same."""
    report = profile("data_loader", "--kernel=triton", sys.executable, "frameworks.py", "data_loader")
    assert (report["kernels"][0]["launches"], report["kernels"][0]["verdict"]["cause"]) == (
        12,
        "at-memory-roof",
    )


@check
def ranks():
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
    ]
    report = profile("ranks", *torchrun, "frameworks.py", "ranks")
    assert [(rank["rank"], rank["slowest"]) for rank in report["ranks"]] == [(0, False), (1, True)]
    assert len(report["devices"]) == 1 and report["kernels"][0]["busiest_unit"], report["skipped"]


def marked(location):
    return Path(location["file"]).read_text().splitlines()[location["line"] - 1].partition("# ")[2]


@check
def shapes_and_forward_lines():
    kernels = profile("shapes", "--set=none", sys.executable, "frameworks.py", "shapes")["kernels"]
    found = {
        (k["operator"], k["input_shapes"]) for k in kernels if k["location"] and marked(k["location"]) == "up"
    }
    inputs = "(2048x1024, 4096x1024, 4096)"
    assert {("aten::linear", inputs), ("AddmmBackward0", inputs)} <= found, found


@check
def load_over_time():
    report = profile("phases", "--pm-sampling=50", "./phases")
    straggler, streaming = (by_name(report)[name]["load"] for name in ("straggler", "stream_through"))
    gib = {link["link"]: round(link["bytes"] / 2**30, 3) for link in report["timeline"]["links"]}
    print("  SMs:", [round(sms) for sms in straggler["active_sms_pct"]], "GiB:", gib)
    print("  DRAM:", [round(dram) for dram in streaming["dram_pct"]])
    assert (straggler["tail_pct"], streaming["tail_pct"]) == (50, 0) and min(streaming["dram_pct"]) > 70
    assert 2 <= gib["pcie_in"] < 2.8 and 0.5 <= gib["pcie_out"] < 1


@check
def attached():
    """Three recordings of one process, whose results stay right, and which can then use torch.profiler."""
    for leftover in ("stop", "pace"):
        Path(leftover).unlink(missing_ok=True)
    with subprocess.Popen(
        [sys.executable, "frameworks.py", "serving"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            while server.poll() is None and not Path("pace").exists():
                time.sleep(0.1)
            reports = []
            for number, flag in enumerate(["--set=none", "--set=basic", "--pm-sampling"]):
                time.sleep(0.5)
                print("  seconds a step:", Path("pace").read_text())
                name = f"attached{number}"
                reports.append(profile(name, f"--attach={server.pid}", "--duration=2.5", flag, status=None))
        finally:
            Path("stop").touch()
        steps, longest, seen_by_torch = server.communicate(timeout=30)[0].split()
    print(f"  {steps} steps, the longest of {longest} s")
    assert (server.returncode, seen_by_torch) == (0, "1")
    for report in reports:
        assert (report["headline"]["cause"], marked(report["headline"]["location"])) == ("host-bound", "idle")
        assert report["steps"]["launches"] > 51, report["steps"]
    product = next(kernel for kernel in reports[1]["kernels"] if kernel["operator"] == "aten::matmul")
    assert reports[1]["recording"]["measured_kernels"] > 0
    assert product["input_shapes"] == "(2048x2048, 2048x2048)", product
    assert reports[2]["timeline"]["links"]


@check
def torch_profiler():
    """Whichever of the two asks for CUPTI second does without, and the report says so."""
    report = profile("torch_profiler", "--set=none", sys.executable, "frameworks.py", "torch_profiler")
    told = any(finding["rule"] == "profile.cupti-taken" for finding in report["findings"])
    print("  torch.profiler had CUPTI" if told else "  we had CUPTI")
    assert told or report["launches"] == 21


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=", ".join(CHECKS))
    options = parser.parse_args()
    failed = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        os.chdir(folder)
        for source in [HERE / "frameworks.py", *(sources[0] for sources in BUILDS.values())]:
            Path(source.name).write_bytes(source.read_bytes())
        with ThreadPoolExecutor() as pool:
            list(pool.map(build, BUILDS))
        for name in options.checks or CHECKS:
            start = time.monotonic()
            try:
                CHECKS[name]()
            except Exception:
                traceback.print_exc(limit=-2, file=sys.stdout)
                failed.append(name)
            print(
                f"{'FAILED' if name in failed else 'ok':6} {name} ({time.monotonic() - start:.1f} s)",
                flush=True,
            )
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
