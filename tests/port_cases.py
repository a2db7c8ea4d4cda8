"""A case is a kernel `k(const unsigned* in, unsigned* out)` on one block, with its `out` on an NVIDIA GPU."""

import re
import struct
from pathlib import Path

FOLDER = Path(__file__).resolve().parent / "fixtures" / "port_cases"
RESULT_WORDS = 1024


def input_bytes():
    words, state = [], 1
    for _ in range(4096):
        state = (state * 1664525 + 1013904223) % 2**32
        words.append(state)
    return struct.pack("<4096I", *words)


def block_of(source_text):
    found = re.search(r"// block: (\d+) (\d+) (\d+)", source_text)
    return tuple(map(int, found.groups())) if found else (128, 1, 1)


def to_words(result):
    return list(struct.unpack(f"<{RESULT_WORDS}I", result))


def to_text(words):
    return "".join(f"{word:08x}" + ("\n" if i % 16 == 15 else " ") for i, word in enumerate(words))


def expected_words(case):
    return [int(word, 16) for word in case.with_suffix(".expected").read_text().split()]
