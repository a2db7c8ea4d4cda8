"""The reproducers of compiler bugs, and the real compilers that scripts/setup/tilelang*.sh install."""

import os
from pathlib import Path

import pytest
from harness import DEPS, FIXTURES

KERNELS = FIXTURES / "triage" / "kernels"
slow = pytest.mark.skipif(not os.environ.get("KERNWRIGHT_SLOW_TESTS"), reason="needs KERNWRIGHT_SLOW_TESTS=1")


def python_for(script):
    folder = DEPS / f"tilelang-{Path(script).name.split('_')[0]}"
    if not (folder / "stamp").exists():
        pytest.skip(f"{folder.name} is not installed; `./dev setup` does it")
    return folder / "bin" / "python"
