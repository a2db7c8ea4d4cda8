"""Takes public CUDA projects to AMD by their own builds, and runs their own tests on the emulator.

`build` uses `kernwright build` on an unchanged checkout. `patch` applies `port --build --diff` in a Git
checkout, and builds that with ROCm alone. It then builds the same tree with NVIDIA's nvcc, and runs the tests
if there is a GPU. The projects are in projects.toml, and CHECKOUTS has a folder for each.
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
LOGGED_BYTES = 20_000  # Of each command.


class Trial:
    def __init__(self, name: str, way: str, project: dict[str, Any], options: argparse.Namespace) -> None:
        self.name, self.project, self.options = f"{name}-{way}", project, options
        self.folder = options.work.resolve() / self.name
        self.log = options.logs / f"{self.name}.log"
        self.program = shlex.quote(str(options.program.resolve()))
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(options.checkouts / project.get("checkout", name), self.folder / "amd", symlinks=True)
        self.log.write_text("")

    def shell(self, command: str, tree: str = "amd", seconds: int = 3600) -> tuple[int, str]:
        argv = ["timeout", "-k2", str(seconds), "sh", "-c", command]
        done = subprocess.run(argv, cwd=self.folder / tree, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        text = done.stdout.decode(errors="replace")
        with self.log.open("a") as log:
            log.write(f"$ {command}\n{text[-LOGGED_BYTES:]}\n[status {done.returncode}]\n")
        return done.returncode, text

    def say(self, stage: str, **results: object) -> None:
        print(self.name, stage, json.dumps(results), flush=True)

    def report(self) -> Any:
        report = json.loads((self.folder / "report.json").read_text())
        self.log.with_suffix(".json").write_text(
            json.dumps([report["findings"], report["skipped"]], indent=1)
        )
        return report

    def test(self, tree: str, runner: str) -> None:
        tests = self.project.get("tests", "").strip().splitlines()
        failed = []
        for command, _, wanted in (test.partition(" => ") for test in tests):
            status, text = self.shell(runner + command, tree, self.options.timeout)
            is_right = re.search(wanted or self.project.get("right", ""), text)
            is_wrong = "wrong" in self.project and re.search(self.project["wrong"], text)
            if status != self.project.get("status", 0) or not is_right or is_wrong:
                failed.append(command)
        self.say(f"tests on {tree}", passed=len(tests) - len(failed), failed=failed)

    def build(self) -> None:
        command = shlex.quote(self.project["build"])
        status, _ = self.shell(
            f"{self.program} build --format json --report ../report.json -- sh -c {command}"
        )
        units = self.report()["units"]
        failed = [unit["file"] for unit in units if not unit["compiled"]]
        self.say("build", status=status, units=sum(bool(unit["cuda_arch"]) for unit in units), failed=failed)
        self.test("amd", f"{self.program} emulate -- ")

    def patch(self) -> None:
        command = shlex.quote(self.project["build"])
        self.shell("git init -q")
        status, _ = self.shell(
            f"{self.program} port . --build {command} --diff --format json >../report.json"
        )
        report = self.report()
        (self.folder / "amd.patch").write_text(report["diff"])
        sizes = {}
        for kind in ("changed", "new"):
            files = [file for file in report["patch"]["files"] if file["new"] == (kind == "new")]
            lines = (sum(file[key] for file in files) for key in ("added_lines", "removed_lines"))
            sizes[kind] = "{} files, +{} -{}".format(len(files), *lines)
        self.say("port", status=status or self.shell("git apply ../amd.patch")[0], **sizes)
        shutil.copytree(self.folder / "amd", self.folder / "nvidia", symlinks=True)

        path = shlex.quote(f"{self.options.hipcc.parent}:{os.environ['PATH']}")
        self.say("ROCm", status=self.shell(f"PATH={path} AMD_GPU=gfx942 sh -c {command}")[0])
        self.test("amd", f"{self.program} emulate -- ")
        self.say("nvcc", status=self.shell(f"{self.options.for_nvidia} sh -c {command}", "nvidia")[0])
        if shutil.which("nvidia-smi"):
            self.test("nvidia", "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("trials", nargs="+", metavar="PROJECT:build|patch")
    parser.add_argument("--table", type=Path, default=ROOT / "bench/projects.toml")
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/kernwright")
    parser.add_argument("--hipcc", type=Path, default=Path.home() / ".cache/kernwright/rocm/bin/hipcc")
    parser.add_argument("--for-nvidia", default="", metavar="NAME=VALUE ...", help="for the build with nvcc")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--logs", type=Path, required=True)
    parser.add_argument("--timeout", type=int, default=120, help="for each test, in seconds")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    projects = tomllib.loads(options.table.read_text())
    options.logs.mkdir(parents=True, exist_ok=True)

    def run(words: str) -> None:
        name, way = words.split(":")
        trial = Trial(name, way, projects[name], options)
        try:
            {"build": trial.build, "patch": trial.patch}[way]()
        except (OSError, ValueError) as error:
            trial.say("stopped", error=repr(error))

    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(run, options.trials))


if __name__ == "__main__":
    main()
