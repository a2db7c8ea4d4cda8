"""What `check` makes of a clean operator with one synchronisation or queue call taken out.

    python3 bench/check_operator_mutants.py FOLDER COUNT [FLAG…]

COUNT calls are drawn. Where a mutant is still clean, a trap in the call's place tells whether it ran.
"""

from __future__ import annotations

import collections
import random
import re
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from check_operators import JOBS, check

# A statement of one line. Barriers of the V pipe are left out, since bisheng adds those itself.
CALL = re.compile(
    r"^[ \t]*[\w:.>\[\]-]*(template )?(SetFlag|WaitFlag|EnQue|FreeTensor|Sync\w*|PipeBarrier<PIPE_(?!V))"
    r"[^;\n{}=]*\);",
    re.MULTILINE,
)


def verdict_with(folder: Path, file: Path, call: re.Match[str], replacement: str) -> str:
    # Beside the operator, so that its relative includes still hold.
    with tempfile.TemporaryDirectory(dir=folder.parent) as copy:
        shutil.copytree(folder, copy, dirs_exist_ok=True)
        text = call.string[: call.start()] + replacement + call.string[call.end() :]
        (copy / file.relative_to(folder)).write_text(text)
        return check(Path(copy), sys.argv[3:]).verdict


def outcome_of(folder: Path, file: Path, call: re.Match[str]) -> str:
    verdict = verdict_with(folder, file, call, ";")
    never_ran = verdict == "clean" and verdict_with(folder, file, call, "AscendC::Trap();") == "clean"
    return "never ran" if never_ran else verdict


def main() -> None:
    folder = Path(sys.argv[1])
    if (verdict := check(folder, sys.argv[3:]).verdict) != "clean":
        sys.exit(f"{folder.name} is {verdict} as it is")
    files = sorted(file for file in (folder / "op_kernel").glob("*") if file.is_file())
    calls = [(file, call) for file in files for call in CALL.finditer(file.read_text(errors="replace"))]
    drawn = random.Random(0).sample(calls, min(int(sys.argv[2]), len(calls)))
    outcomes: collections.Counter[str] = collections.Counter()
    with ThreadPoolExecutor(JOBS) as pool:
        results = pool.map(lambda each: outcome_of(folder, *each), drawn)
        for (file, call), outcome in zip(drawn, results, strict=True):
            outcomes[outcome] += 1
            line = call.string.count("\n", 0, call.start()) + 1
            print(f"{outcome}: {file.name}:{line}: {call[0].strip()}", flush=True)
    print(f"{folder.name}: {len(drawn)} of {len(calls)} calls: {dict(outcomes)}")


if __name__ == "__main__":
    main()
