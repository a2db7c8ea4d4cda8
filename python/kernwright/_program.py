"""Finds the kernwright program."""

from __future__ import annotations

import os
import shutil
from pathlib import Path


class KernwrightError(Exception):
    """The job could not be done. The message is the program's own."""


def program() -> Path:
    """KERNWRIGHT_PROGRAM, or else the one in this package, in this checkout, or on PATH."""
    if chosen := os.environ.get("KERNWRIGHT_PROGRAM"):
        return Path(chosen)
    package = Path(__file__).resolve().parent
    for candidate in (package / "bin" / "kernwright", package.parent.parent / "build" / "bin" / "kernwright"):
        if candidate.is_file():
            return candidate
    if on_path := shutil.which("kernwright"):
        return Path(on_path)
    raise KernwrightError("the kernwright program was not found; run ./dev build, or set KERNWRIGHT_PROGRAM")
