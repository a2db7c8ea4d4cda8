"""The registers of one wavefront, and how an operand's text names them."""

import functools
import re

from gfx942.numbers import bits_in, encoder

LANES = range(64)
ALL = 2**64 - 1
GARBAGE = 0xBAADF00D
SHARED_BASE, PRIVATE_BASE = 0x1000 << 48, 0x2000 << 48
_NAMED = {"vcc": (106, 2), "vcc_lo": (106, 1), "vcc_hi": (107, 1), "m0": (124, 1)}
_NAMED |= {"exec": (126, 2), "exec_lo": (126, 1), "exec_hi": (127, 1)}
_APERTURES = {"src_shared_base": SHARED_BASE, "src_private_base": PRIVATE_BASE}


@functools.cache
def register(text):
    """The file ("s" or "v"), first number and count of a register operand; None for a constant."""
    if text in _NAMED:
        return ("s", *_NAMED[text])
    found = re.fullmatch(r"([sva])\[?(\d+):?(\d*)\]?", text)
    if not found:
        return None
    first, count = int(found[2]), int(found[3] or found[2]) - int(found[2]) + 1
    return ("s", first, count) if found[1] == "s" else ("v", first + 256 * (found[1] == "a"), count)


@functools.cache
def constant(text, kind):
    if text in _APERTURES:
        return _APERTURES[text]
    if "." in text:
        return encoder("f64" if bits_in(kind) == 64 else "f16" if kind == "f16" else "f32")(float(text))
    value = int(text.removeprefix("lit(").removesuffix(")"), 0)
    if kind == "f64" and text.startswith("0x"):
        return value << 32
    return value & (ALL if bits_in(kind) == 64 else 0xFFFFFFFF)


@functools.cache
def _lanes_of(mask):
    return [lane for lane in LANES if mask >> lane & 1]


class Wavefront:
    def __init__(self, memory, lds, scratch_bytes):
        self.memory, self.lds = memory, lds
        self.scratch = [bytearray(scratch_bytes) for _ in LANES]
        self.sgprs = [GARBAGE] * 128
        self.vgprs = [[GARBAGE] * 64] * 512  # A row is replaced whole, never changed.
        self.scc = self.pc = self.steps = 0
        self.state = "running"

    @property
    def active(self):
        return _lanes_of(self.scalar("exec"))

    def scalar(self, text, kind="b32"):
        if not register(text):
            return constant(text, kind)
        _, first, count = register(text)
        return sum(self.sgprs[first + i] << 32 * i for i in range(count))

    def set_scalar(self, text, value):
        _, first, count = register(text)
        self.sgprs[first : first + count] = [value >> 32 * i & 0xFFFFFFFF for i in range(count)]

    def vector(self, text, kind="b32"):
        """Each lane's bits of any operand."""
        if not register(text) or register(text)[0] == "s":
            return [self.scalar(text, kind)] * 64
        _, first, count = register(text)
        values = self.vgprs[first]
        for i in range(1, count):
            values = [low | high << 32 * i for low, high in zip(values, self.vgprs[first + i])]
        return values

    def set_vector(self, text, values, lanes=None):
        """`values` has one entry for each of `lanes`, which are by default the active ones."""
        _, first, count = register(text)
        lanes = self.active if lanes is None else lanes
        for i in range(count):
            row = self.vgprs[first + i] = self.vgprs[first + i].copy()
            for lane, value in zip(lanes, values):
                row[lane] = value >> 32 * i & 0xFFFFFFFF

    def set_mask(self, text, truths):
        self.set_scalar(text, sum(1 << lane for lane, truth in zip(self.active, truths) if truth))
