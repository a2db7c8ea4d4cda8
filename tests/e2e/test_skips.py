"""CI does not stay green when a tool is missing."""

import os
import shutil
import subprocess
import sys

from harness import ROOT

TESTS = """
import pytest
from porting import needs_hip

@needs_hip
def test_hip(): pass

def test_gpu(): pytest.skip("there is no GPU")
"""


def test_a_missing_hip_compiler_fails_only_ci(tmp_path):
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    (tmp_path / "test_it.py").write_text(TESTS)
    bare = os.environ | {"PATH": "", "HIPCXX": "", "KERNWRIGHT_DEPS": tmp_path, "PYTHONPATH": ROOT / "tests"}
    for required, status, counts in [("", 0, "2 skipped"), ("1", 1, "1 skipped, 1 error")]:
        env = bare | {"KERNWRIGHT_REQUIRE_TOOLS": required}
        result = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, env=env, capture_output=True)
        assert result.returncode == status and counts in result.stdout.decode()
