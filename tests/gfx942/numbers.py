"""Bits to values and back, by the type names of AMD's mnemonics: u32, i16, f64, b32."""

import ctypes
import ctypes.util
import functools
import math
import struct

_FORMATS = {"f16": ("<e", "<H"), "f32": ("<f", "<I"), "f64": ("<d", "<Q")}
_libm = ctypes.CDLL(ctypes.util.find_library("m") or "libm.so.6")


def c_function(name, *types):
    """C's functions give NaN and infinity where Python's raise. The first type is the result's."""
    function = getattr(_libm, name)
    function.restype, function.argtypes = types[0], types[1:]
    return function


def bits_in(kind):
    return int(kind[1:])


def signed(value, bits):
    return (value + (1 << bits - 1) & (1 << bits) - 1) - (1 << bits - 1)


@functools.cache
def decoder(kind):
    bits = bits_in(kind)
    mask = (1 << bits) - 1
    if kind[0] == "f":
        as_float, as_word = map(struct.Struct, _FORMATS[kind])
        return lambda word: as_float.unpack(as_word.pack(word & mask))[0]
    return (lambda word: signed(word, bits)) if kind[0] == "i" else mask.__and__


@functools.cache
def encoder(kind, clamp=False):
    bits = bits_in(kind)
    mask = (1 << bits) - 1
    if kind[0] != "f":
        low = -(1 << bits - 1) if kind[0] == "i" else 0
        return (lambda value: min(max(value, low), low + mask) & mask) if clamp else mask.__and__
    as_float, as_word = map(struct.Struct, _FORMATS[kind])

    def encode(value):
        if clamp:
            value = min(value, 1.0) if value > 0 else 0.0
        try:
            return as_word.unpack(as_float.pack(value))[0]
        except OverflowError:
            return encode(math.copysign(math.inf, value))

    return encode


def divide(a, b):
    if b != 0:
        return a / b
    return math.nan if a == 0 or a != a else math.copysign(math.inf, a) * math.copysign(1, b)


def leading_zeros(value, bits):
    return bits - value.bit_length() if value else -1


def trailing_zeros(value):
    return (value & -value).bit_length() - 1


def count_ones(value):
    return bin(value).count("1")


def reverse(value, bits):
    return int(f"{value:0{bits}b}"[::-1], 2)
