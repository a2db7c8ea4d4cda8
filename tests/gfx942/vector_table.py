"""What each vector instruction does to one lane's values."""

import math
import operator
from ctypes import c_double, c_float, c_int

from gfx942.numbers import (
    bits_in,
    c_function,
    count_ones,
    decoder,
    divide,
    encoder,
    leading_zeros,
    reverse,
    signed,
    trailing_zeros,
)

_ldexp = c_function("ldexp", c_double, c_double, c_int)
_fma64 = c_function("fma", *[c_double] * 4)
fma32 = c_function("fmaf", *[c_float] * 4)
_c = {
    name: c_function(name, c_double, c_double)
    for name in "sqrt exp2 log2 floor ceil trunc rint sin cos".split()
}
_SMALLEST_NORMAL = {"f16": 2.0**-14, "f32": 2.0**-126, "f64": 2.0**-1022}


def float_class(kind, bits):
    """The bit of v_cmp_class's mask that a value answers to."""
    value = decoder(kind)(bits)
    if value != value:
        return bits >> {"f16": 9, "f32": 22, "f64": 51}[kind] & 1
    size = (value != 0) + (abs(value) >= _SMALLEST_NORMAL[kind]) + math.isinf(value)
    return 5 - size if math.copysign(1, value) < 0 else 6 + size


def _extreme(choose):
    return lambda *values: choose(
        [v for v in values if v == v] or values, key=lambda v: (v, math.copysign(1, v))
    )


def _without_subnormals(function):
    """The f32 transcendental unit takes none and gives none."""

    def flush(value):
        return math.copysign(0, value) if abs(value) < _SMALLEST_NORMAL["f32"] else value

    return lambda a: flush(function(flush(a)))


def _to_integer(kind):
    return lambda a: decoder(kind)(encoder(kind, True)(int(max(min(a, 1e30), -1e30)))) if a == a else 0


def _permute(a, b, selectors):
    both = a << 32 | b

    def byte(selector):
        if selector >= 12:
            return 0 if selector == 12 else 255
        return both >> 8 * selector & 255 if selector < 8 else 255 * (both >> 16 * (selector - 8) + 15 & 1)

    return sum(byte(selectors >> i & 255) << i for i in range(0, 32, 8))


def _dot(kind):
    read, step = decoder(kind), bits_in(kind)
    return lambda a, b, c: c + sum(read(a >> i) * read(b >> i) for i in range(0, 32, step))


def _distance(kind):
    read, step = decoder(kind), bits_in(kind)
    return lambda a, b, c: c + sum(abs(read(a >> i) - read(b >> i)) for i in range(0, 32, step))


def _pack(kind):
    return lambda a, b: encoder(kind, True)(a) | encoder(kind, True)(b) << 16


def _for_any_type(kind):
    bits = bits_in(kind)
    return {
        "mov": lambda a: a,
        "add": operator.add,
        "sub": operator.sub,
        "subrev": lambda a, b: b - a,
        "mul": operator.mul,
        "mul_lo": operator.mul,
        "mul_hi": lambda a, b: a * b >> 32,
        "mad": lambda a, b, c: a * b + c,
        "mad_legacy": lambda a, b, c: a * b + c,
        "med3": lambda *values: sorted(values)[1] if all(v == v for v in values) else _extreme(min)(*values),
        **dict.fromkeys(("min", "min3"), _extreme(min)),
        **dict.fromkeys(("max", "max3"), _extreme(max)),
        "and": operator.and_,
        "or": operator.or_,
        "xor": operator.xor,
        "not": operator.invert,
        "xnor": lambda a, b: ~(a ^ b),
        "add3": lambda a, b, c: a + b + c,
        "or3": lambda a, b, c: a | b | c,
        "and_or": lambda a, b, c: a & b | c,
        "xad": lambda a, b, c: (a ^ b) + c,
        "lshlrev": lambda a, b: b << a % bits,
        "lshrrev": lambda a, b: b >> a % bits,
        "ashrrev": lambda a, b: b >> a % bits,
        "lshl_or": lambda a, b, c: a << b % bits | c,
        "lshl_add": lambda a, b, c: (a << b % bits) + c,
        "add_lshl": lambda a, b, c: a + b << c % bits,
        "bfi": lambda mask, a, b: mask & a | ~mask & b,
        "bfm": lambda a, b: (1 << a % 32) - 1 << b % 32,
        "bfrev": lambda a: reverse(a, 32),
        "alignbit": lambda a, b, c: (a << 32 | b) >> c % 32,
        "alignbyte": lambda a, b, c: (a << 32 | b) >> c % 4 * 8,
        "perm": _permute,
        "ffbl": trailing_zeros,
        "fma": fma32 if kind == "f32" else _fma64,
        "rndne": _c["rint"],
        **{name: _c[name] for name in ("floor", "ceil", "trunc")},
        "fract": lambda a: a - _c["floor"](a),
        "frexp_mant": lambda a: math.frexp(a)[0],
        # The steps of the compiler's division do not matter here: its last one gives the rounded quotient.
        "div_fmas": _fma64,
        "div_fixup": lambda estimate, divisor, dividend: divide(dividend, divisor),
        "sin": lambda a: _c["sin"](2 * math.pi * a),
        "cos": lambda a: _c["cos"](2 * math.pi * a),
    }


_TRANSCENDENTAL = {
    "rcp": lambda a: divide(1, a),
    "rcp_iflag": lambda a: divide(1, a),
    "rsq": lambda a: divide(1, _c["sqrt"](a)),
    "sqrt": _c["sqrt"],
    "exp": _c["exp2"],
    "log": _c["log2"],
}

# The type of the result, then of each operand.
_IRREGULAR = {
    "accvgpr_read_b32": ("b32 b32", int),
    "accvgpr_write_b32": ("b32 b32", int),
    "accvgpr_mov_b32": ("b32 b32", int),
    "bfe_u32": ("u32 u32 u5 u5", lambda a, b, c: a >> b & (1 << c) - 1),
    "bfe_i32": ("i32 i32 u5 u5", lambda a, b, c: signed(a >> b, c) if c else 0),
    "bcnt_u32_b32": ("u32 b32 u32", lambda a, b: count_ones(a) + b),
    "ffbh_u32": ("u32 u32", lambda a: leading_zeros(a, 32)),
    "ffbh_i32": ("i32 i32", lambda a: leading_zeros(max(a, ~a), 32)),
    "pack_b32_f16": ("b32 f16 f16", lambda a, b: encoder("f16")(a) | encoder("f16")(b) << 16),
    "cvt_pk_u16_u32": ("b32 u32 u32", _pack("u16")),
    "cvt_pk_i16_i32": ("b32 i32 i32", _pack("i16")),
    "sad_u32": ("u32 u32 u32 u32", _distance("u32")),
    "sad_u16": ("u32 u32 u32 u32", _distance("u16")),
    "sad_u8": ("u32 u32 u32 u32", _distance("u8")),
    "dot8_i32_i4": ("i32 b32 b32 i32", _dot("i4")),
    "dot8_u32_u4": ("u32 b32 b32 u32", _dot("u4")),
    "dot4_i32_i8": ("i32 b32 b32 i32", _dot("i8")),
    "dot4_u32_u8": ("u32 b32 b32 u32", _dot("u8")),
    "dot2_i32_i16": ("i32 b32 b32 i32", _dot("i16")),
    "dot2_u32_u16": ("u32 b32 b32 u32", _dot("u16")),
    "dot2_f32_f16": ("f32 b32 b32 f32", _dot("f16")),
    **{f"cvt_f32_ubyte{i}": ("f32 u32", lambda a, i=i: a >> 8 * i & 255) for i in range(4)},
    **{f"ldexp_{f}": (f"{f} {f} i32", _ldexp) for f in ("f32", "f64")},
    **{f"frexp_exp_i32_{f}": (f"i32 {f}", lambda a: math.frexp(a)[1]) for f in ("f32", "f64")},
}


def look_up(name):
    """For a mnemonic without its v_: the result's type, the operands' types, and the function."""
    if name in _IRREGULAR:
        kinds, function = _IRREGULAR[name]
        return kinds.split()[0], kinds.split()[1:], function
    words = name.split("_")
    kinds = [word for word in words if word[0] in "biuf" and word[1:].isdigit()]
    stem = "_".join(words[: len(words) - len(kinds)])
    if not kinds:
        return None
    result, operand = kinds[0], kinds[-1]
    function = _for_any_type(result).get(stem)
    if stem == "cvt":
        function = float if result[0] == "f" else _to_integer(result)
    elif stem in _TRANSCENDENTAL:
        function = _without_subnormals(_TRANSCENDENTAL[stem]) if result == "f32" else _TRANSCENDENTAL[stem]
    return function and (result, [operand, operand, result], function)
