"""Sets up a grid as the HSA runtime would, and steps its wavefronts in turn."""

import collections
import functools
import math
import struct
from dataclasses import dataclass

from gfx942 import lanes, memory, scalar, vector
from gfx942.wavefront import LANES, Wavefront

# The high half of an address picks one of these.
IMAGE, SOURCE, RESULT, ARGUMENTS, PACKET = range(5)
TURN = 500
STACK_BYTES = 1024


@dataclass
class Result:
    output: bytes
    executed: collections.Counter  # Of mnemonics, over all wavefronts.


@functools.cache
def _handler(name):
    for unit in (lanes, memory, scalar, vector):
        if found := unit.handler(name):
            return found
    raise NotImplementedError(f"the emulator lacks {name}")


def _take_turn(code, wave, executed):
    for _ in range(TURN):
        instruction = code.instructions[wave.pc]
        wave.pc += instruction.size
        wave.steps += 1
        executed[instruction.name] += 1
        try:
            _handler(instruction.name)(wave, instruction)
        except Exception as error:
            raise RuntimeError(
                f"at {wave.pc - instruction.size:#x}, {instruction.text}: {error!r}"
            ) from error
        if wave.state != "running":
            return


def _start_block(code, symbol, regions, block, index, dynamic_lds):
    descriptor = code.symbols[symbol + ".kd"]
    lds_bytes, scratch_bytes = struct.unpack_from("<II", code.image, descriptor)
    resources, properties = struct.unpack_from("<IH", code.image, descriptor + 52)
    lds = bytearray(b"\xcd" * (lds_bytes + dynamic_lds))
    registers = []
    for bit, region in ((1, PACKET), (2, IMAGE), (3, ARGUMENTS), (4, IMAGE)):
        registers += [0, region] * (properties >> bit & 1)
    registers += [index if axis == 0 else 0 for axis in range(3) if resources >> 7 + axis & 1]
    threads, (x, y, _) = math.prod(block), block
    for first in range(0, threads, 64):
        wave = Wavefront(regions, lds, scratch_bytes + STACK_BYTES)
        wave.pc = code.symbols[symbol]
        wave.sgprs[: len(registers)] = registers
        wave.set_scalar("exec", 2 ** min(threads - first, 64) - 1)
        wave.vgprs[0] = [
            t % x | t // x % y << 10 | t // x // y << 20 for t in (first + lane for lane in LANES)
        ]
        yield wave


def launch(code, symbol, source, result_bytes, block, blocks=1, dynamic_lds=0, most_steps=2_000_000):
    """Runs a kernel that takes two pointers: to a copy of `source`, and to `result_bytes` of zeros."""
    dimensions = 1 + (block[1] * block[2] > 1) + (block[2] > 1)
    (lds_bytes,) = struct.unpack_from("<I", code.image, code.symbols[symbol + ".kd"])
    hidden = struct.pack("<3I3H46xH", blocks, 1, 1, *block, dimensions).ljust(256, b"\0")
    packet = struct.pack(
        "<6H5I32x", 0, dimensions, *block, 0, blocks * block[0], *block[1:], 0, lds_bytes + dynamic_lds
    )
    arguments = struct.pack("<QQ", SOURCE << 32, RESULT << 32) + hidden
    regions = [bytearray(each) for each in (code.image, source, result_bytes, arguments, packet)]
    executed = collections.Counter()
    for index in range(blocks):
        waves = list(_start_block(code, symbol, regions, block, index, dynamic_lds))
        while waves:
            if all(wave.state == "at a barrier" for wave in waves):
                for wave in waves:
                    wave.state = "running"
            for wave in waves:
                if wave.state == "running":
                    _take_turn(code, wave, executed)
                if wave.steps > most_steps:
                    raise RuntimeError(f"{symbol} does not end")
            waves = [wave for wave in waves if wave.state != "ended"]
    return Result(bytes(regions[RESULT]), executed)
