"""The vector unit: operand modifiers, SDWA, packed pairs, comparisons and carries."""

import re

from gfx942 import lanes
from gfx942.numbers import bits_in, count_ones, decoder, encoder, signed
from gfx942.scalar import RELATIONS
from gfx942.vector_table import float_class, fma32, look_up

_SELECTIONS = {f"BYTE_{i}": (8 * i, 8) for i in range(4)} | {
    "WORD_0": (0, 16),
    "WORD_1": (16, 16),
    "DWORD": (0, 32),
}
_FLOAT_RELATIONS = RELATIONS | {"lg": lambda a, b: a < b or a > b, "o": lambda a, b: a == a and b == b}
_OUTPUT_FACTORS = {("mul", "2"): 2, ("mul", "4"): 4, ("div", "2"): 0.5}


def _bits(wave, instruction, text, index, kind, shift=None):
    """Source number `index` in each active lane, after its modifiers."""
    negated, sign_extended, absolute, text = re.fullmatch(
        r"(-(?![\d.])|neg\()?(sext\()?(\|)?([^|)]+).*", text
    ).groups()
    row = wave.vector(text, kind)
    if index == 0 and "row_mask" in instruction.modifiers:
        row = lanes.move_for_dpp(wave, instruction, row)
    values = [row[lane] for lane in wave.active]
    if selection := instruction.modifiers.get(f"src{index}_sel"):
        first, count = _SELECTIONS[selection]
        values = [
            signed(v >> first, count) if sign_extended else v >> first & (1 << count) - 1 for v in values
        ]
    if shift := 16 * instruction.bit("op_sel", index) if shift is None else shift:
        values = [value >> shift for value in values]
    if negated or absolute:
        sign = 1 << bits_in(kind) - 1
        values = [(value & ~sign if absolute else value) ^ sign * bool(negated) for value in values]
    return values


def _sources(wave, instruction, texts, kinds):
    pairs = enumerate(zip(texts, kinds))
    return [list(map(decoder(kind), _bits(wave, instruction, text, i, kind))) for i, (text, kind) in pairs]


def _write(wave, instruction, values, place=None):
    """`place` is the first bit and the width of a result that leaves the rest of its register alone."""
    destination = instruction.operands[0]
    if selection := instruction.modifiers.get("dst_sel"):
        first, count = _SELECTIONS[selection]
        unused = instruction.modifiers["dst_unused"]
        if unused == "UNUSED_PRESERVE":
            place = first, count
        else:
            values = [
                (signed(v, count) if unused == "UNUSED_SEXT" else v % 2**count) << first for v in values
            ]
    old = wave.vector(destination)
    if place:
        mask = (1 << place[1]) - 1 << place[0]
        values = [old[lane] & ~mask | value << place[0] & mask for lane, value in zip(wave.active, values)]
    if "row_mask" in instruction.modifiers:
        written = lanes.written_by_dpp(wave, instruction)
        values = [value if lane in written else old[lane] for lane, value in zip(wave.active, values)]
    wave.set_vector(destination, values)


def _ordinary(name, accumulates=False):
    result, kinds, function = look_up(name)
    # The other 16-bit instructions clear the high half.
    keeps_other_half = bits_in(result) == 16 and re.match(r"(fma|mad|med3|min3|max3|div_fixup)_.16", name)

    def execute(wave, instruction):
        texts = instruction.operands[1:] + instruction.operands[:1] * accumulates
        values = map(function, *_sources(wave, instruction, texts, kinds))
        for modifier in _OUTPUT_FACTORS.keys() & instruction.modifiers.items():
            values = [value * _OUTPUT_FACTORS[modifier] for value in values]
        place = (16 * instruction.bit("op_sel", len(texts)), 16) if keeps_other_half else None
        _write(wave, instruction, list(map(encoder(result, "clamp" in instruction.modifiers), values)), place)

    return execute


def _packed(name):
    kind, _, function = look_up(name)
    bits = bits_in(kind)

    def half(wave, instruction, is_high):
        sources = []
        for i, text in enumerate(instruction.operands[1:]):
            picks_high = instruction.bit("op_sel_hi", i, 1) if is_high else instruction.bit("op_sel", i)
            sign = instruction.bit("neg_hi" if is_high else "neg_lo", i) << bits - 1
            sources.append(
                [decoder(kind)(v ^ sign) for v in _bits(wave, instruction, text, i, kind, bits * picks_high)]
            )
        return map(encoder(kind, "clamp" in instruction.modifiers), map(function, *sources))

    def execute(wave, instruction):
        halves = zip(half(wave, instruction, False), half(wave, instruction, True))
        _write(wave, instruction, [high << bits | low for low, high in halves])

    return execute


def _move_pair(wave, instruction):
    texts = instruction.operands[1:]
    low, high = (
        _bits(wave, instruction, texts[i], i, "b64", 32 * instruction.bit("op_sel", i)) for i in (0, 1)
    )
    _write(wave, instruction, [b << 32 | a % 2**32 for a, b in zip(low, high)])


def _mixed_fma(wave, instruction):
    kinds = ["f16" if instruction.bit("op_sel_hi", i) else "f32" for i in range(3)]
    values = map(fma32, *_sources(wave, instruction, instruction.operands[1:], kinds))
    encode = encoder(instruction.name[-3:], "clamp" in instruction.modifiers)
    place = {"v_fma_mixlo_f16": (0, 16), "v_fma_mixhi_f16": (16, 16)}.get(instruction.name)
    _write(wave, instruction, list(map(encode, values)), place)


def _compare(relation, kind):
    relations = _FLOAT_RELATIONS if kind[0] == "f" else RELATIONS
    opposite = "o" if relation == "u" else relation[1:] if relation not in relations else None

    def execute(wave, instruction):
        a, b = instruction.operands[1:]
        if relation == "class":
            pairs = zip(_bits(wave, instruction, a, 0, kind), _bits(wave, instruction, b, 1, "b32"))
            truths = [mask >> float_class(kind, bits) & 1 for bits, mask in pairs]
        else:
            outcomes = map(
                relations[opposite or relation], *_sources(wave, instruction, (a, b), (kind, kind))
            )
            truths = [outcome != bool(opposite) for outcome in outcomes]
        wave.set_mask(instruction.operands[0], truths)

    return execute


def _mask_bits(wave, text):
    mask = wave.scalar(text, "b64")
    return [mask >> lane & 1 for lane in wave.active]


def _select(wave, instruction):
    no, yes = _sources(wave, instruction, instruction.operands[1:3], ("b32", "b32"))
    _write(
        wave,
        instruction,
        [b if c else a for a, b, c in zip(no, yes, _mask_bits(wave, instruction.operands[3]))],
    )


def _with_carry(wave, instruction):
    _, carry_out, *texts = instruction.operands
    a, b = _sources(wave, instruction, texts, ("u32", "u32"))[:: -1 if "rev" in instruction.name else 1]
    carries = _mask_bits(wave, texts[2] if len(texts) == 3 else "0")
    sign = 1 if "add" in instruction.name else -1
    sums = [x + sign * (y + carry) for x, y, carry in zip(a, b, carries)]
    _write(wave, instruction, list(map(encoder("u32", "clamp" in instruction.modifiers), sums)))
    wave.set_mask(carry_out, [total >> 32 for total in sums])


def _wide_product(wave, instruction):
    wide, narrow = instruction.name.split("_")[2:]
    sources = _sources(wave, instruction, instruction.operands[2:], (narrow, narrow, wide))
    sums = [a * b + c for a, b, c in zip(*sources)]
    _write(wave, instruction, sums)
    wave.set_mask(instruction.operands[1], [total >> 64 & 1 for total in sums])


def _scale_for_division(wave, instruction):
    _write(wave, instruction, _bits(wave, instruction, instruction.operands[2], 0, instruction.name[-3:]))
    wave.set_scalar(instruction.operands[1], 0)


def _count_lower_lanes(wave, instruction):
    first = 32 * ("_hi_" in instruction.name)
    masks, bases = _sources(wave, instruction, instruction.operands[1:], ("b32", "u32"))
    _write(
        wave,
        instruction,
        [count_ones((m << first) % 2**lane) + b for lane, m, b in zip(wave.active, masks, bases)],
    )


_SPECIAL = {
    "cndmask_b32": _select,
    "pk_mov_b32": _move_pair,
    r"fma_mix\w+": _mixed_fma,
    r"(addc?|subb?(rev)?)_co_u32": _with_carry,
    r"mad_.64_.32": _wide_product,
    r"div_scale_\w+": _scale_for_division,
    r"mbcnt_\w+": _count_lower_lanes,
}


def handler(name):
    if not name.startswith("v_"):
        return None
    name = name[2:]
    for pattern, execute in _SPECIAL.items():
        if re.fullmatch(pattern, name):
            return execute
    if found := re.fullmatch(r"cmp_(\w+)_(\w+)", name):
        return _compare(*found.groups())
    if name.startswith("pk_"):
        return look_up(name[3:]) and _packed(name[3:])
    if found := re.fullmatch(r"(fma|dot\d)(c|ak|mk)(_\w+)", name):
        return look_up(found[1] + found[3]) and _ordinary(found[1] + found[3], accumulates=found[2] == "c")
    return look_up(name) and _ordinary(name)
