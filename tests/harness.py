"""Runs the built program as a user would."""

import functools
import json
import os
import subprocess
from pathlib import Path

import jsonschema
import pytest
from referencing import Registry, Resource

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
BUILD = Path(os.environ.get("KERNWRIGHT_BUILD", ROOT / "build"))
PROGRAM = Path(os.environ.get("KERNWRIGHT_PROGRAM", BUILD / "bin" / "kernwright"))
DEPS = Path(os.environ.get("KERNWRIGHT_DEPS", Path.home() / ".cache" / "kernwright"))


def run(*arguments, status=0, env=None, timeout=300, **options):
    """Runs kernwright and checks its exit status: one, a tuple of them, or None for any.

    `env` changes the environment; None removes a variable.
    """
    changed = {**os.environ, "COLUMNS": None, **(env or {})}
    result = subprocess.run(
        [PROGRAM, *map(str, arguments)],
        env={name: str(value) for name, value in changed.items() if value is not None},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=timeout,
        check=False,
        **options,
    )
    allowed = status if isinstance(status, tuple) else (status,)
    assert status is None or result.returncode in allowed, (
        f"status {result.returncode}\n{result.stdout[-3000:]}\n{result.stderr[-3000:]}"
    )
    return result


def report(command, *arguments, **options):
    """The JSON report of a command, held to the published schema."""
    parsed = json.loads(run(command, "--format", "json", *arguments, **options).stdout)
    validator().validate(parsed)
    return parsed


@functools.cache
def validator():
    schemas = {file.name: json.loads(file.read_text()) for file in (ROOT / "schema").glob("*.json")}
    registry = Registry().with_resources((name, Resource.from_contents(s)) for name, s in schemas.items())
    return jsonschema.Draft202012Validator(schemas["report.json"], registry=registry)


def rules(a_report):
    return [finding["rule"] for finding in a_report["findings"]]


def shared(path):
    """A file of other people's data, which lives beside the repository. Skips the test without it."""
    file = Path(os.environ.get("KERNWRIGHT_SHARED", ROOT.parent / "shared")) / path
    if not file.exists():
        pytest.skip(f"../shared/{path} is absent")
    return file
