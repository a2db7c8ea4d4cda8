"""The reproducers of compiler bugs, and the real compilers that scripts/setup/tilelang*.sh install."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from harness import DEPS, FIXTURES, ROOT

KERNELS = FIXTURES / "triage" / "kernels"
slow = pytest.mark.skipif(not os.environ.get("KERNWRIGHT_SLOW_TESTS"), reason="needs KERNWRIGHT_SLOW_TESTS=1")


def python_for(script):
    folder = DEPS / f"tilelang-{Path(script).name.split('_')[0]}"
    if not (folder / "stamp").exists():
        pytest.skip(f"{folder.name} is not installed; `./dev setup` does it")
    return folder / "bin" / "python"


class Recorder:
    """Makes bundles for `triage --from`. Each compiler is imported once, and each script is lowered once."""

    def __init__(self, folders):
        self._folders = folders
        self._servers = {}
        self._bundles = {}

    def __call__(self, script):
        script = KERNELS / script
        python = python_for(script)
        if python not in self._servers:
            command = [python, ROOT / "tests" / "record_kernels.py", self._folders.mktemp("recorder")]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self._servers[python] = subprocess.Popen(command, text=True, **pipes)
        if script not in self._bundles:
            server, bundle = self._servers[python], self._folders.mktemp(script.stem) / "bundle"
            print(json.dumps([str(script), str(bundle)]), file=server.stdin, flush=True)
            answer = next(line for line in server.stdout if line.startswith("status "))
            assert answer == "status 0\n", (bundle / "output.log").read_text()
            self._bundles[script] = bundle
        return self._bundles[script]

    def close(self):
        for server in self._servers.values():
            server.communicate()
