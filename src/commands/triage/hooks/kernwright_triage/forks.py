"""Runs many scripts for the price of one import of TileLang: each in a fork, with a bundle of its own."""

from __future__ import annotations

import os
import runpy
import signal
import sys

from . import events, lowering


def record(script: str, folder: str, seconds: int) -> int:
    """Runs `script` as the main program, records it in the new `folder`, and returns its wait status."""
    os.makedirs(folder)
    sys.stdout.flush()
    child = os.fork()
    if child != 0:
        return os.waitpid(child, 0)[1]
    signal.alarm(seconds)
    log = os.open(f"{folder}/output.log", os.O_WRONLY | os.O_CREAT, 0o666)
    for stream in (1, 2):
        os.dup2(log, stream)
    events.FOLDER = folder
    events.emit("bundle", version=1)
    events.announce_process()
    lowering.announce_tilelang(sys.modules["tilelang"])
    sys.argv[0] = script
    sys.path.insert(0, os.path.dirname(script))
    status = 0
    try:
        runpy.run_path(script, run_name="__main__")
    except BaseException:
        sys.excepthook(*sys.exc_info())
        status = 1
    if not sys.stdout.closed:
        sys.stdout.flush()
    os._exit(status)
