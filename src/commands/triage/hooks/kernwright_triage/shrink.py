"""Shrinks a failing script to a small one that fails in the same pass, in the same way.

It edits the script's own syntax tree, so the result is TileLang as people write it. An edit stays if
the failure does, and rounds of edits go on until none stays or the time is spent.
"""

from __future__ import annotations

import ast
import copy
import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable, Iterator
from typing import Any

from . import forks

Edit = Callable[[], object]


def _blocks(tree: ast.AST) -> Iterator[list[ast.stmt]]:
    for node in ast.walk(tree):
        for field in ("body", "orelse"):
            block = getattr(node, field, None)
            if isinstance(block, list):
                yield block


def _replace(block: list[Any], index: int, items: list[Any]) -> Edit:
    return lambda: block.__setitem__(slice(index, index + 1), items)


def _statements(tree: ast.AST) -> Iterator[Edit]:
    """Drops a statement, last first, unless a name that it defines is still used."""
    used = {
        node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    }
    for block in _blocks(tree):
        for index, statement in reversed(list(enumerate(block))):
            if isinstance(statement, ast.Assign):
                defined = {name.id for name in statement.targets if isinstance(name, ast.Name)}
            elif isinstance(statement, (ast.Import, ast.ImportFrom)):
                defined = {(alias.asname or alias.name).split(".")[0] for alias in statement.names}
            else:
                defined = {getattr(statement, "name", "")}
            if not defined & used:
                yield _replace(block, index, [])


def _loops_and_branches(tree: ast.AST) -> Iterator[Edit]:
    """Keeps only the first turn of a loop, or one side of a branch."""
    for block in _blocks(tree):
        for index, statement in enumerate(block):
            if isinstance(statement, ast.For):
                names = [name.id for name in ast.walk(statement.target) if isinstance(name, ast.Name)]
                first_turn = ast.parse("".join(f"{name} = 0\n" for name in names)).body
                yield _replace(block, index, first_turn + statement.body)
            elif isinstance(statement, (ast.If, ast.While)):
                yield from (
                    _replace(block, index, side) for side in (statement.body, statement.orelse) if side
                )


def _parameters(tree: ast.AST) -> Iterator[Edit]:
    """Drops a tensor that the kernel no longer names, or an option of a call."""
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and not node.args.defaults:
            used = {name.id for line in node.body for name in ast.walk(line) if isinstance(name, ast.Name)}
            for index, parameter in enumerate(node.args.args):
                if parameter.arg not in used:
                    yield _replace(node.args.args, index, [])
        elif isinstance(node, ast.Call):
            for index, keyword in enumerate(node.keywords):
                if keyword.arg in ("out_idx", "num_stages", "policy"):
                    yield _replace(node.keywords, index, [])


def _operands(tree: ast.AST) -> Iterator[Edit]:
    """Stores one operand in place of a sum or a product."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.BinOp):
            for side in (node.value.left, node.value.right):
                yield lambda node=node, side=side: setattr(node, "value", side)  # type: ignore[misc]


def _shapes(tree: ast.AST) -> Iterator[Edit]:
    """Makes a size smaller wherever it stands, since a shape, a tile and a loop must agree."""
    sizes: dict[int, list[ast.Constant]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and type(node.value) is int and node.value > 1:
            sizes.setdefault(node.value, []).append(node)

    def resize(nodes: list[ast.Constant], value: int) -> Edit:
        return lambda: [setattr(node, "value", value) for node in nodes]  # type: ignore[func-returns-value]

    for size in sorted(sizes, reverse=True):
        for smaller in sorted({max(size // 16, 1), size // 2}):
            yield resize(sizes[size], smaller)


class _Judge:
    """Lowers a script, and says how it fails."""

    def __init__(self, plan: dict[str, Any]) -> None:
        self._plan = plan
        self._scratch = tempfile.mkdtemp()
        self._rules: set[str] | None = None  # that the script breaks before any edit
        self.words = ""

    def failure(self, source: str) -> tuple[object, ...] | None:
        # Each script has a name of its own, because Python caches the lines of a file.
        folder = tempfile.mkdtemp(dir=self._scratch)
        with open(f"{folder}/kernel.py", "w", encoding="utf-8") as file:
            file.write(source)
        status = forks.record(file.name, f"{folder}/run", self._plan["seconds"])
        found = (
            self._wrong_code(f"{folder}/run")
            if self._plan["property"]
            else self._stop(f"{folder}/run", status)
        )
        shutil.rmtree(folder)
        return found

    def _wrong_code(self, bundle: str) -> tuple[object, ...] | None:
        command = [self._plan["program"], "triage", "--from", bundle, "--format", "json"]
        report = json.loads(subprocess.run(command, capture_output=True, check=False).stdout or "{}")
        cause = report.get("cause")
        if not cause or (report["failure"]["pass"] or "") != self._plan["pass"]:
            return None
        # An edit that gives the kernel a fault of its own leaves a test that no compiler can pass.
        rules = {finding["rule"] for finding in report["findings"]}
        self._rules = self._rules or rules
        if not rules <= self._rules:
            return None
        self.words = cause["analysis"]
        return cause["class"], cause["property"]

    def _stop(self, bundle: str, status: int) -> tuple[object, ...] | None:
        with open(f"{bundle}/events.jsonl", encoding="utf-8") as file:
            log = [json.loads(line) for line in file if line.endswith("\n")]
        steps = [event for event in log if event["event"] in ("enter", "leave", "phase")]
        if status == 0 or not steps or steps[-1].get("name", "") != self._plan["pass"]:
            return None
        raised = next((event for event in log if event["event"] in ("throw", "abandoned")), None)
        how = raised["message"].strip().splitlines()[-1] if raised else f"signal {os.WTERMSIG(status)}"
        self.words = f"{self._plan['pass'] or 'lowering'} fails with {how}"
        return (re.sub(r"\d+", "0", how) if raised else how,)


def _make_independent(tree: ast.Module, folder: str, arguments: list[str]) -> None:
    """Writes in what the script had from its command and its folder. Later edits drop what is not needed."""
    setting = ast.parse(f"import sys\nsys.path.insert(0, {folder!r})\nsys.argv[1:] = {arguments!r}").body
    futures = sum(isinstance(line, ast.ImportFrom) and line.module == "__future__" for line in tree.body)
    tree.body[futures:futures] = setting


def main() -> None:
    with open(sys.argv.pop(1), encoding="utf-8") as file:
        plan = json.load(file)
    sys.path[0] = os.path.dirname(plan["package"])  # in place of the current folder
    version = getattr(importlib.import_module("tilelang"), "__version__", "")
    with open(plan["script"], "rb") as script:
        tree = ast.parse(script.read())
    if ast.get_docstring(tree) is not None:
        del tree.body[0]
    _make_independent(tree, os.path.dirname(plan["script"]), sys.argv[1:])
    del sys.argv[1:]
    deadline = time.monotonic() + plan["total_seconds"]
    judge = _Judge(plan)
    failure = judge.failure(ast.unparse(tree))
    if failure is None:
        return
    words, tried, smaller = judge.words, set(), True
    while smaller:
        smaller = False
        for edits in (_statements, _loops_and_branches, _parameters, _operands, _shapes):
            index = 0
            while time.monotonic() < deadline:
                candidate = copy.deepcopy(tree)
                remaining = list(edits(candidate))[index:]
                if not remaining:
                    break
                remaining[0]()
                source = ast.unparse(candidate)
                if source not in tried and judge.failure(source) == failure:
                    tree, words, smaller = candidate, judge.words, True
                else:
                    index += 1
                tried.add(source)
    if time.monotonic() >= deadline:
        open(plan["timed_out"], "x").close()
    heading = textwrap.fill(f"With TileLang {version}, {words}.".replace("\\", "\\\\").replace('"', "'"), 100)
    check = "To test it: kernwright triage --lower-only -- python shrunk.py"
    with open(plan["result"], "w", encoding="utf-8") as file:
        file.write(f'"""{heading}\n\n{check}\n"""\n\n{ast.unparse(tree)}\n')
