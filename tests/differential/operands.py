"""The inputs of a probe: edge values first, then random ones. They depend on nothing but the types."""

import functools
import random
import struct

# Bits of exponent and of fraction.
FLOATS = {"f64": (11, 52), "f32": (8, 23), "bf16": (8, 7), "f16": (5, 10), "e5m2": (5, 2), "e4m3": (4, 3)}
CROSSED = 24  # Each pair of the first so many edges meets in the first two operands.
COUNTS = [
    0,
    1,
    2,
    4,
    7,
    8,
    15,
    16,
    17,
    24,
    30,
    31,
    32,
    33,
    40,
    63,
    64,
    65,
    255,
    256,
    257,
    288,
    2**31,
    2**32 - 1,
]


def width(kind):
    if kind.endswith("x2"):
        return 2 * width(kind[:-2])
    if kind in FLOATS:
        return 1 + sum(FLOATS[kind])
    return int(kind[1:]) if kind[1:].isdigit() else 32


def encode(kind, value):
    """The bits of a float that the format holds, or of its neighbour towards zero."""
    exponent_bits, fraction_bits = FLOATS[kind]
    (bits,) = struct.unpack("<Q", struct.pack("<d", abs(value)))
    exponent = (bits >> 52) - 1023 + 2 ** (exponent_bits - 1) - 1
    digits = (bits % 2**52 + 2**52) >> 52 - fraction_bits
    size = digits >> 1 - exponent if exponent < 1 else ((exponent - 1) << fraction_bits) + digits
    return (value < 0) << width(kind) - 1 | (min(size, 2 ** (width(kind) - 1) - 1) if value else 0)


def decode(kind, bits):
    exponent_bits, fraction_bits = FLOATS[kind]
    exponent, fraction = bits >> fraction_bits & 2**exponent_bits - 1, bits % 2**fraction_bits
    if exponent == 2**exponent_bits - 1:
        size = float("nan" if fraction else "inf")
    else:
        scale = max(exponent, 1) - 2 ** (exponent_bits - 1) + 1
        size = (bool(exponent) + fraction / 2**fraction_bits) * 2.0**scale
    return -size if bits >> width(kind) - 1 & 1 else size


def _float_edges(kind):
    sign, normal = 2 ** (width(kind) - 1), 2 ** FLOATS[kind][1]
    infinity, one = sign - normal, encode(kind, 1)
    sizes = [
        0,
        1,
        normal - 1,
        normal,
        one - 1,
        one,
        one + 1,
        encode(kind, 0.5),
        encode(kind, 3),
        infinity - 1,
    ]
    sizes += [infinity, infinity + 1, sign - 1, infinity + normal // 2]
    # Ties, and the ends of every narrower format and of every integer type.
    marks = [1.5, 2.5, 127.5, 255.5, 448, 464, 57344, 61440, 65504, 65520, 32767.5, 65535.5]
    marks += [1 + odd * 2.0**-digits for digits in (3, 4, 8, 11, 24) for odd in (1, 3)]
    marks += [2.0**n for n in (-150, -149, -134, -126, -25, -24, -17, -14, -10, -6, 31, 32, 63, 64, 126, 128)]
    sizes += [(encode(kind, mark) + step) % sign for mark in marks for step in (-1, 0, 1)]
    return [size | negative for size in dict.fromkeys(sizes) for negative in (0, sign)]


def _integer_edges(bits):
    top = 2 ** (bits - 1)
    values = [0, 1, 2, 3, -1, -2, -3, top, top - 1, top + 1, 127, 128, -128, -129, 255, 256, 32767, 32768]
    values += [-32768, 65535, 2**23, 2**24 - 1, 0x5555555555555555, 0x807F00FF807F00FF]
    # Ties for each float format.
    values += [s * (2**n + odd) for n in (8, 11, 24, 53) for odd in (1, 3) for s in (1, -1)]
    values += [s * 2**n + step for n in (15, 16, 31, 32) for step in (-1, 0, 1) for s in (1, -1)]
    return [value % 2**bits for value in [*values, 65504, 65519, 65520]]


@functools.cache
def edges(kind):
    if kind.endswith("x2"):
        low = edges(kind[:-2])
        return [low[(7 * i + 3) % CROSSED] << width(kind) // 2 | value for i, value in enumerate(low)]
    if kind in FLOATS:
        return list(range(256)) if width(kind) == 8 else _float_edges(kind)
    special = {"pred": [0, 1], "count": COUNTS, "lane": list(range(32))}
    special["offset"] = [n % 2**32 for n in range(-12, 13)]
    return special.get(kind) or _integer_edges(width(kind))


def _draw(kind, generator):
    """A kind such as "exact:f16x2" has small whole numbers, whose sums are the same in any order."""
    mood, _, kind = kind.rpartition(":")
    if kind.endswith("x2"):
        low, high = (_draw(f"{mood}:{kind[:-2]}", generator) for _ in range(2))
        return high << width(kind) // 2 | low
    if mood == "exact" and kind == "tf32":
        return encode("f32", generator.randint(1, 9) * generator.choice((1, -1))) | generator.getrandbits(13)
    if mood == "exact" and kind in ("e4m3", "e5m2"):
        return sum(encode(kind, generator.randint(-4, 4)) << 8 * i for i in range(4))
    if mood == "exact" and kind in FLOATS:
        return encode(kind, generator.randint(-8, 8))
    if mood == "few":
        return generator.choice([0, 1, 7, 2 ** (width(kind) - 1) + 7])
    choice = generator.random()
    if choice < 0.2 or kind in ("pred", "lane", "offset"):
        return generator.choice(edges(kind))
    if kind == "count":
        return generator.randrange(72)
    if choice < 0.7 and kind in FLOATS:
        return encode(
            kind, generator.uniform(-1, 1) * 2.0 ** generator.randint(-2, 6 if choice < 0.55 else 34)
        )
    bits = generator.getrandbits(width(kind))
    return bits >> generator.randrange(width(kind)) if choice < 0.4 else bits


@functools.cache
def rows(kinds, count):
    """One tuple of operands for each thread."""
    generator = random.Random(" ".join(kinds))
    table = [[_draw(kind, generator) for kind in kinds] for _ in range(count)]
    if count > CROSSED**2 and len(kinds) == 1:
        for row, value in zip(table, edges(kinds[0])):
            row[0] = value
    elif count > CROSSED**2:
        for i, row in enumerate(table[: CROSSED**2]):
            for j, kind in enumerate(kinds):
                first = edges(kind)[:CROSSED]
                row[j] = (
                    first[(i % CROSSED, i // CROSSED)[j] % len(first)] if j < 2 else generator.choice(first)
                )
    return [tuple(row) for row in table]
