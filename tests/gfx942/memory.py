"""Loads, stores and atomics on global memory, LDS and scratch."""

import operator
import re

from gfx942.numbers import bits_in, decoder, encoder, signed
from gfx942.wavefront import PRIVATE_BASE, SHARED_BASE

_SIZES = {
    "byte": 1,
    "short": 2,
    "dword": 4,
    "dwordx2": 8,
    "dwordx3": 12,
    "dwordx4": 16,
    "dwordx8": 32,
    "dwordx16": 64,
}
_UPDATES = {
    "add": operator.add,
    "sub": operator.sub,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "min": min,
    "max": max,
    "inc": lambda old, limit: 0 if old >= limit else old + 1,
    "dec": lambda old, limit: limit if old == 0 or old > limit else old - 1,
    "swap": lambda old, new: new,
    "wrxchg": lambda old, new: new,
    "cmpst": lambda old, expected, new: new if old == expected else old,
}


def _place(wave, lane, address, size):
    """The buffer and the slice that a flat address stands for."""
    region, offset = address & ~0xFFFFFFFF, address & 0xFFFFFFFF
    if region == SHARED_BASE:
        buffer = wave.lds
    else:
        buffer = wave.scratch[lane] if region == PRIVATE_BASE else wave.memory[region >> 32]
    if offset + size > len(buffer):
        raise IndexError(f"lane {lane} reaches {address:#x}, past the end of {len(buffer)} bytes")
    return buffer, slice(offset, offset + size)


def _load(wave, lane, address, size):
    buffer, part = _place(wave, lane, address, size)
    return int.from_bytes(buffer[part], "little")


def _store(wave, lane, address, size, value):
    buffer, part = _place(wave, lane, address, size)
    buffer[part] = (value % 256**size).to_bytes(size, "little")


def _addresses(wave, space, vector_text, scalar_text, offset):
    """Each active lane with its flat address."""
    base = 0 if scalar_text == "off" else wave.scalar(scalar_text)
    row = wave.vector("0" if vector_text == "off" else vector_text)
    aperture = {"ds": SHARED_BASE, "scratch": PRIVATE_BASE}.get(space, 0)
    return [
        (lane, aperture + (base + row[lane] + offset) % 2 ** (32 if aperture else 64)) for lane in wave.active
    ]


def _only_address(wave, instruction, space, vector_text):
    scalar_text = instruction.operands[-1] if space in ("global", "scratch") else "off"
    return _addresses(wave, space, vector_text, scalar_text, instruction.number("offset"))


def _loader(space, size, is_signed, half):
    def execute(wave, instruction):
        destination, address = instruction.operands[:2]
        values = [_load(wave, *each, size) for each in _only_address(wave, instruction, space, address)]
        values = [signed(value, 8 * size) for value in values] if is_signed else values
        # gfx942's memory has error correction, so a 16-bit load clears the register's other half.
        wave.set_vector(destination, [v % 2**16 << 16 * half.endswith("hi") if half else v for v in values])

    return execute


def _storer(space, size, half):
    def execute(wave, instruction):
        values = wave.vector(instruction.operands[1])
        for lane, address in _only_address(wave, instruction, space, instruction.operands[0]):
            _store(wave, lane, address, size, values[lane] >> 16 * bool(half))

    return execute


def _two_places(is_read, stride, size):
    def execute(wave, instruction):
        operands = instruction.operands
        offsets = [instruction.number(f"offset{i}") * stride * size for i in (0, 1)]
        places = [_addresses(wave, "ds", operands[is_read], "off", offset) for offset in offsets]
        if is_read:
            pairs = [
                _load(wave, *low, size) | _load(wave, *high, size) << 8 * size for low, high in zip(*places)
            ]
            wave.set_vector(operands[0], pairs)
            return
        for addresses, values in zip(places, map(wave.vector, operands[1:])):
            for lane, address in addresses:
                _store(wave, lane, address, size, values[lane])

    return execute


def _atomic(space, operation, kind):
    size = bits_in(kind) // 8

    def execute(wave, instruction):
        returns = "_rtn" in instruction.name or "sc0" in instruction.modifiers
        address_text, *texts = instruction.operands[returns : -1 if space == "global" else None]
        rows = [wave.vector(text) for text in texts]
        if operation == "cmpswap":
            rows = [[both >> 8 * size for both in rows[0]], rows[0]]
        update = _UPDATES[operation.replace("cmpswap", "cmpst")]
        seen = []
        for lane, address in _only_address(wave, instruction, space, address_text):
            seen.append(_load(wave, lane, address, size))
            values = map(decoder(kind), [seen[-1], *(row[lane] for row in rows)])
            _store(wave, lane, address, size, encoder(kind)(update(*values)))
        if returns:
            wave.set_vector(instruction.operands[0], seen)

    return execute


def _scalar_load(wave, instruction):
    destination, base, offset = instruction.operands
    address = wave.scalar(base) + signed(wave.scalar(offset), 32) + instruction.number("offset")
    wave.set_scalar(destination, _load(wave, 0, address & ~3, _SIZES[instruction.name[len("s_load_") :]]))


def handler(name):
    if name.startswith("s_load_"):
        return _scalar_load
    if found := re.fullmatch(
        r"(global|flat|scratch)_(load|store)_([su]?)(byte|short|dword(?:x\d)?)(_d16\w*)?", name
    ):
        space, verb, sign, size, half = found.groups()
        return (
            _loader(space, _SIZES[size], sign == "s", half)
            if verb == "load"
            else _storer(space, _SIZES[size], half)
        )
    if found := re.fullmatch(r"ds_(read|write)_([biu])(\d+)(_d16\w*)?", name):
        verb, sign, bits, half = found.groups()
        return (
            _loader("ds", int(bits) // 8, sign == "i", half)
            if verb == "read"
            else _storer("ds", int(bits) // 8, half)
        )
    if found := re.fullmatch(r"ds_(read|write)2(st64)?_b(\d+)", name):
        return _two_places(found[1] == "read", 64 if found[2] else 1, int(found[3]) // 8)
    if (found := re.fullmatch(r"ds_([a-z]+)(?:_rtn)?_(.\d+)", name)) and found[1] in _UPDATES:
        return _atomic("ds", found[1], found[2])
    if found := re.fullmatch(r"(global|flat)_atomic_([su](?=m))?([a-z]+)(_x2)?(?:_(f32|f64))?", name):
        space, sign, operation, is_wide, float_kind = found.groups()
        return _atomic(
            space, operation, float_kind or ("i" if sign == "s" else "u") + ("64" if is_wide else "32")
        )
    return None
