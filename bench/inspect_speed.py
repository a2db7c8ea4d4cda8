"""Times `kernwright inspect --format json` beside `cuobjdump -res-usage`, and beside decompression alone.

python3 bench/inspect_speed.py /usr/local/cuda/lib64/lib{cublasLt,cusparse}.so
"""

import argparse
import ctypes
import json
import mmap
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@dataclass
class Cost:
    wall_s: float
    cpu_s: float
    peak_mib: float


def measure(command: list[str]) -> Cost:
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    wall_s = time.perf_counter() - start
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        sys.exit(f"{' '.join(command)} ended with status {child.returncode}")
    return Cost(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def median_of(costs: list[Cost]) -> Cost:
    return Cost(
        statistics.median(cost.wall_s for cost in costs),
        statistics.median(cost.cpu_s for cost in costs),
        max(cost.peak_mib for cost in costs),
    )


def decompression_s(program: str, library: Path) -> float:
    """Core-seconds in zstd and LZ4 alone, for the images that inspect opens, into one warm buffer."""
    listing = subprocess.run(
        [program, "inspect", "--format=json", "--top=1", library], capture_output=True, check=True
    )
    images = [
        i for i in json.loads(listing.stdout)["images"] if i["compression"] and i["kernels"] is not None
    ]
    zstd, lz4 = ctypes.CDLL("libzstd.so.1"), ctypes.CDLL("liblz4.so.1")
    zstd.ZSTD_createDCtx.restype = ctypes.c_void_p
    context = ctypes.c_void_p(zstd.ZSTD_createDCtx())
    plain = ctypes.create_string_buffer(max((i["plain_bytes"] for i in images), default=1))
    ctypes.memset(plain, 1, len(plain))
    total_s = 0.0
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        for image in images:
            packed = data[image["offset"] : image["offset"] + image["stored_bytes"]]
            start = time.process_time()
            if image["compression"] == "zstd":
                room, size = ctypes.c_size_t(len(plain)), ctypes.c_size_t(len(packed))
                written = zstd.ZSTD_decompressDCtx(context, plain, room, packed, size)
            else:
                written = lz4.LZ4_decompress_safe(packed, plain, len(packed), len(plain))
            total_s += time.process_time() - start
            if written != image["plain_bytes"]:
                sys.exit(f"the image at {image['offset']:#x} did not decompress")
    return total_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("libraries", type=Path, nargs="+")
    parser.add_argument("--program", default=str(ROOT / "build/bin/kernwright"))
    parser.add_argument("--cuobjdump", default="cuobjdump")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--floor", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()

    # A child's peak memory counts this process's own, so every child is timed before this one grows.
    results = []
    for library in options.libraries:
        ours = [options.program, "inspect", "--format=json", str(library)]
        theirs = [options.cuobjdump, "-res-usage", str(library)]
        measure(ours)  # fills the page cache for both
        runs = [(measure(ours), measure(theirs)) for _ in range(options.runs)]
        results.append((library, median_of([run[0] for run in runs]), median_of([run[1] for run in runs])))

    print(f"{len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}, median of {options.runs}")
    for library, own, peer in results:
        print(f"\n{library.name}")
        for name, cost in (("kernwright", own), ("cuobjdump", peer)):
            print(f"  {name:<11}{cost.wall_s:7.2f} s{cost.cpu_s:7.2f} core-s{cost.peak_mib:7.0f} MiB")
        speed, memory = peer.wall_s / own.wall_s, own.peak_mib / peer.peak_mib
        print(f"  {speed:.1f} times the speed, in {memory:.0%} of the memory")
        if options.floor and (floor_s := decompression_s(options.program, library)) > 0:
            print(f"  {own.cpu_s / floor_s:.2f} times the {floor_s:.2f} core-s of decompression alone")


if __name__ == "__main__":
    main()
