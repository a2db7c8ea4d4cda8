"""Finds the kernwright program."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import Any


class KernwrightError(Exception):
    """The job could not be done. The message is the program's own.

    Where only some of the inputs could not be read, `report` covers the others.
    """

    def __init__(self, message: str, report: Any = None) -> None:
        super().__init__(message)
        self.report = report


def program() -> Path:
    """KERNWRIGHT_PROGRAM, or else the one that came with this package, or the one on PATH."""
    if chosen := os.environ.get("KERNWRIGHT_PROGRAM"):
        return Path(chosen)
    package = Path(__file__).resolve().parent
    # In a wheel; in a checkout's python/; under an installed prefix's lib/python3/dist-packages/.
    for folder in (package, package / "../../build", package / "../../../.."):
        if (candidate := (folder / "bin" / "kernwright").resolve()).is_file():
            return candidate
    if on_path := shutil.which("kernwright"):
        return Path(on_path)
    raise KernwrightError("the kernwright program was not found; run ./dev build, or set KERNWRIGHT_PROGRAM")
