"""Takes public CUDA projects to AMD by their own builds, and runs their own tests on the emulator.

`build` uses `kernwright build` on an unchanged checkout. `patch` applies `port --build --diff` in a Git
checkout, and builds that with ROCm alone. `nvcc` builds the same patched tree with NVIDIA's compiler, and
runs the tests if there is a GPU. The projects are in projects.toml, and CHECKOUTS has a folder for each.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import tomllib

ROOT = Path(__file__).resolve().parent.parent
WAYS = ["build", "patch", "nvcc"]


class Trial:
    def __init__(self, name: str, project: dict[str, Any], way: str, options: argparse.Namespace) -> None:
        self.project, self.way, self.options = project, way, options
        self.folder = options.work / f"{name}-{way}"
        self.log = options.logs / f"{name}-{way}.log"
        self.program = shlex.quote(str(options.program.resolve()))
        self.result: dict[str, Any] = {"project": name, "way": way}
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(options.checkouts / name, self.folder, symlinks=True)
        self.log.write_text("")

    def shell(self, command: str, seconds: int = 3600) -> tuple[int, str]:
        argv = ["timeout", "-k2", str(seconds), "sh", "-c", command]
        done = subprocess.run(argv, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        text = done.stdout.decode(errors="replace")
        with self.log.open("a") as log:
            log.write(f"$ {command}\n{text[-self.options.log_bytes :]}\n[status {done.returncode}]\n")
        return done.returncode, text

    def patch(self) -> str:
        """Gives the command that builds for AMD."""
        self.shell("git init -q && git add -Af && git -c user.name=- -c user.email=- commit -qm before")
        scan = "--verify=scan" * (self.way == "nvcc" and self.options.quick)
        line = (
            f"{self.program} port . {scan} --build {shlex.quote(self.project['build'])} --diff --format json"
        )
        status, _ = self.shell(f"{line} >{self.folder}.json")
        report = json.loads(Path(f"{self.folder}.json").read_text())
        Path(f"{self.folder}.patch").write_text(report.pop("diff"))
        self.log.with_suffix(".json").write_text(
            json.dumps([report["findings"], report["skipped"]], indent=1)
        )
        self.result["ported"] = status == 0 and self.shell(f"git apply {self.folder}.patch")[0] == 0
        self.result["units"] = len(report["units"])
        for kind, is_new in (("changed", False), ("new", True)):
            files = [file for file in report["patch"]["files"] if file["new"] == is_new]
            lines = (sum(file[key] for file in files) for key in ("added_lines", "removed_lines"))
            self.result[kind] = "{} files, +{} -{}".format(len(files), *lines)
        return str(report["patch"]["amd_command"])

    def build(self) -> None:
        command = self.project["build"]
        if self.way == "build":
            line = f"{self.program} build --format json --report {self.folder}.json"
            status, _ = self.shell(f"{line} -- sh -c {shlex.quote(command)}")
            report = json.loads(Path(f"{self.folder}.json").read_text())
            self.log.with_suffix(".json").write_text(
                json.dumps([report["findings"], report["skipped"]], indent=1)
            )
            self.result["units"] = sum(unit["cuda_arch"] is not None for unit in report["units"])
            self.result["not_compiled"] = [unit["file"] for unit in report["units"] if not unit["compiled"]]
        elif self.way == "patch":
            rocm = json.loads(subprocess.check_output([self.options.program, "setup", "--format=json"]))
            path = f"{Path(rocm['hip_compiler']).parent}:{os.environ['PATH']}"
            status, _ = self.shell(f"export PATH={shlex.quote(path)}; {self.patch()}")
        else:
            self.patch()
            status, _ = self.shell(self.project.get("nvcc_build", command))
        self.result["built"] = status == 0

    def test(self) -> None:
        runner = "" if self.way == "nvcc" else f"{self.program} emulate -- "
        self.result["passed"], self.result["failed"] = 0, []
        for test in self.project.get("tests", "").strip().splitlines():
            command, _, wanted = (part.strip() for part in test.partition(" => "))
            status, text = self.shell(runner + command, self.options.timeout)
            is_right = re.search(wanted or self.project.get("right", ""), text)
            is_wrong = "wrong" in self.project and re.search(self.project["wrong"], text)
            if status == self.project.get("status", 0) and is_right and not is_wrong:
                self.result["passed"] += 1
            else:
                self.result["failed"].append(command)

    def run(self) -> None:
        try:
            self.build()
            if self.way != "nvcc" or shutil.which("nvidia-smi"):
                self.test()
        except (OSError, ValueError, KeyError) as error:
            self.result["stopped"] = repr(error)
        print(json.dumps(self.result), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("trials", nargs="*", metavar="PROJECT:WAY", help=f"WAY is one of {', '.join(WAYS)}")
    parser.add_argument("--table", type=Path, default=ROOT / "bench/projects.toml")
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/kernwright")
    parser.add_argument("--work", type=lambda path: Path(path).resolve(), required=True)
    parser.add_argument("--logs", type=Path, required=True)
    parser.add_argument("--log-bytes", type=int, default=20_000)
    parser.add_argument("--timeout", type=int, default=120, help="for each test, in seconds")
    parser.add_argument("--quick", action="store_true", help="leave the hazards' repairs out for nvcc")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    projects = tomllib.loads(options.table.read_text())
    trials = [trial.split(":") for trial in options.trials] or [
        [name, way] for name in projects for way in WAYS
    ]
    options.logs.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(lambda trial: Trial(trial[0], projects[trial[0]], trial[1], options).run(), trials))


if __name__ == "__main__":
    main()
