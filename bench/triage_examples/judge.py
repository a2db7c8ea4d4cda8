"""Has `kernwright triage` examine bundles that record.py saved, and counts the outcomes.

Usage: judge.py PROGRAM BUNDLE…
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path


def main() -> None:
    program, *bundles = sys.argv[1:]
    outcomes: Counter[str] = Counter()
    for bundle in map(Path, bundles):
        log = bundle / "events.jsonl"
        if not log.is_file() or '"lowered"' not in log.read_text():
            continue
        before = os.times().children_user
        command = [program, "triage", "--from", str(bundle), "--format", "json"]
        done = subprocess.run(command, capture_output=True, check=False)
        report = json.loads(done.stdout or "{}")
        if "kernels" not in report:
            outcome, words = "not judged", f"status {done.returncode}: {done.stderr.decode()}"
        elif report["cause"]:
            outcome, words = "accused", report["summary"]
        else:
            whole = (report["kernels"][0]["values"] or {}).get("whole")
            outcome = "compared to the last pass" if whole else "compared in part, or not"
            words = "; ".join(f"{part['what']}: {part['why']}" for part in report["skipped"])
        outcomes[outcome] += 1
        print(f"{bundle.name}  {os.times().children_user - before:.1f} s  {outcome}  {words}", flush=True)
    print(dict(outcomes))


if __name__ == "__main__":
    main()
