"""Records TileLang scripts for `triage --from`, each in a fork, so that all share one import of TileLang.

It is run by TileLang's Python. Each line of its input names a script and a new folder.
"""

import json
import os
import sys
from pathlib import Path

scratch = sys.argv.pop()
os.environ.update(KERNWRIGHT_TRIAGE_RUN=scratch, KERNWRIGHT_TRIAGE_LOWER_ONLY="1", TILELANG_CACHE_DIR=scratch)
sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src/commands/triage/hooks"))
import kernwright_triage  # noqa: E402
from kernwright_triage import forks  # noqa: E402

kernwright_triage.install()
sys.dont_write_bytecode = False
import tilelang  # noqa: E402, F401

for line in sys.stdin:
    print("status", forks.record(*json.loads(line), 240), flush=True)
