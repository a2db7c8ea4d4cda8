"""What crosses lanes: permutes, DPP, lane reads and the matrix cores."""

import re

from gfx942.numbers import decoder, encoder
from gfx942.wavefront import LANES


def _dpp_source(instruction, lane):
    """The lane that `lane` reads, or None where that falls off its row."""
    row, position, number = lane // 16 * 16, lane % 16, instruction.number
    rules = {
        "quad_perm": lambda: lane // 4 * 4 + instruction.bit("quad_perm", lane % 4),
        "row_shl": lambda: lane + number("row_shl") if position + number("row_shl") < 16 else None,
        "row_shr": lambda: lane - number("row_shr") if position >= number("row_shr") else None,
        "row_ror": lambda: row + (position - number("row_ror")) % 16,
        "row_mirror": lambda: lane ^ 15,
        "row_half_mirror": lambda: lane ^ 7,
        "row_bcast": lambda: (
            (row - 1 if number("row_bcast") == 15 else 31) if lane > number("row_bcast") else None
        ),
        "wave_shl": lambda: lane + 1 if lane < 63 else None,
        "wave_shr": lambda: lane - 1 if lane > 0 else None,
    }
    (name,) = rules.keys() & instruction.modifiers.keys()
    return rules[name]()


def move_for_dpp(wave, instruction, values):
    active = set(wave.active)
    return [values[source] if (source := _dpp_source(instruction, lane)) in active else 0 for lane in LANES]


def written_by_dpp(wave, instruction):
    active = set(wave.active)
    return {
        lane
        for lane in active
        if instruction.number("row_mask") >> lane // 16 & instruction.number("bank_mask") >> lane // 4 % 4 & 1
        and ("bound_ctrl" in instruction.modifiers or _dpp_source(instruction, lane) in active)
    }


def _gather(wave, instruction, source_of):
    """An inactive lane supplies zero."""
    values, active = wave.vector(instruction.operands[-1]), set(wave.active)
    sources = map(source_of, wave.active)
    wave.set_vector(
        instruction.operands[0], [values[source] if source in active else 0 for source in sources]
    )


def _backward_permute(wave, instruction):
    addresses = wave.vector(instruction.operands[1])
    _gather(wave, instruction, lambda lane: (addresses[lane] + instruction.number("offset")) // 4 % 64)


def _swizzle(wave, instruction):
    mode, *numbers = instruction.modifiers["offset"][len("swizzle(") : -1].split(",")
    rules = {
        "SWAP": lambda lane: lane ^ int(numbers[0]),
        "REVERSE": lambda lane: lane ^ int(numbers[0]) - 1,
        "BROADCAST": lambda lane: lane - lane % int(numbers[0]) + int(numbers[1]),
        "QUAD_PERM": lambda lane: lane // 4 * 4 + int(numbers[lane % 4]),
    }
    _gather(wave, instruction, rules[mode])


def _read_lane(wave, instruction):
    destination, source, *which = instruction.operands
    lane = wave.scalar(which[0]) % 64 if which else (wave.active or [0])[0]
    wave.set_scalar(destination, wave.vector(source)[lane])


def _write_lane(wave, instruction):
    destination, source, lane = instruction.operands
    wave.set_vector(destination, [wave.scalar(source)], [wave.scalar(lane) % 64])


def _mfma(total, depth, element):
    """Lane 16q + n has quarter q of A's row n and of B's column n, and of D's column n."""
    bits = int(element.lstrip("bfi"))
    read = (lambda word: decoder("f32")(word << 16)) if element == "bf16" else decoder(element)

    def lines(words):
        return [
            [read(word >> bits * k) for word in words[n::16] for k in range(depth // 4)] for n in range(16)
        ]

    def execute(wave, instruction):
        assert not instruction.modifiers
        d, a, b, c = instruction.operands
        rows, columns, before = lines(wave.vector(a)), lines(wave.vector(b)), wave.vector(c)
        assert c[0] in "va0"

        def entry(lane, i):
            products = (x * y for x, y in zip(rows[lane // 16 * 4 + i], columns[lane % 16]))
            return encoder(total)(sum(products, decoder(total)(before[lane] >> 32 * i))) << 32 * i

        # MFMA pays no heed to EXEC.
        wave.set_vector(d, [sum(entry(lane, i) for i in range(4)) for lane in LANES], LANES)

    return execute


def handler(name):
    if found := re.fullmatch(r"v_mfma_(.32)_16x16x(\d+)_(f16|bf16|f32)", name):
        return _mfma(found[1], int(found[2]), found[3])
    return {
        "ds_bpermute_b32": _backward_permute,
        "ds_swizzle_b32": _swizzle,
        "v_readlane_b32": _read_lane,
        "v_readfirstlane_b32": _read_lane,
        "v_writelane_b32": _write_lane,
    }.get(name)
