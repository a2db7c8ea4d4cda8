"""The scalar unit: arithmetic on SGPRs, EXEC and control flow."""

import operator
import re

from gfx942.numbers import bits_in, count_ones, decoder, leading_zeros, reverse, signed, trailing_zeros

RELATIONS = {"eq": operator.eq, "lg": operator.ne, "ne": operator.ne, "lt": operator.lt}
RELATIONS |= {"le": operator.le, "gt": operator.gt, "ge": operator.ge}
LOGIC = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
    "andn2": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
}


def _extract(kind, value, where):
    count = where >> 16 & 127
    bits = value >> where % bits_in(kind) & (1 << count) - 1
    return signed(bits, count) if kind[0] == "i" and count else bits


# Each takes the type, SCC and the operands. These leave SCC alone,
_QUIET = {
    "mov": lambda k, scc, a: a,
    "mul": lambda k, scc, a, b: a * b,
    "mul_hi": lambda k, scc, a, b: a * b >> 32,
    "cselect": lambda k, scc, a, b: a if scc else b,
    "brev": lambda k, scc, a: reverse(a, bits_in(k)),
    "bfm": lambda k, scc, a, b: (1 << a % bits_in(k)) - 1 << b % bits_in(k),
    "ff1_i32": lambda k, scc, a: trailing_zeros(a),
    "flbit_i32": lambda k, scc, a: leading_zeros(a, bits_in(k)),
    "sext_i32": lambda k, scc, a: a,
    "pack_ll_b32": lambda k, scc, a, b: b << 16 | a,
}
# these set it when the result is not zero,
_TESTED = {name: lambda k, scc, *values, f=f: f(*values) for name, f in LOGIC.items()} | {
    "lshl": lambda k, scc, a, b: a << b % bits_in(k),
    "lshr": lambda k, scc, a, b: a >> b % bits_in(k),
    "ashr": lambda k, scc, a, b: a >> b % bits_in(k),
    "bcnt1_i32": lambda k, scc, a: count_ones(a),
    "abs": lambda k, scc, a: abs(a),
    "bfe": lambda k, scc, a, b: _extract(k, a, b),
}
# and these when it does not fit.
_CARRYING = {
    "add": lambda k, scc, a, b: a + b,
    "sub": lambda k, scc, a, b: a - b,
    "addc": lambda k, scc, a, b: a + b + scc,
    "subb": lambda k, scc, a, b: a - b - scc,
}
_CHOOSING = {"min": lambda k, scc, a, b: min(a, b), "max": lambda k, scc, a, b: max(a, b)}
_ARITHMETIC = _QUIET | _TESTED | _CARRYING | _CHOOSING
_CONDITIONS = {
    "scc0": lambda wave: not wave.scc,
    "scc1": lambda wave: wave.scc,
    "vccz": lambda wave: not wave.scalar("vcc"),
    "vccnz": lambda wave: wave.scalar("vcc"),
    "execz": lambda wave: not wave.scalar("exec"),
    "execnz": lambda wave: wave.scalar("exec"),
}


def _values(wave, operands, kind, has_short_constant=False):
    values = [decoder(kind)(wave.scalar(operand, kind)) for operand in operands]
    if has_short_constant and kind[0] == "i":
        values[-1] = signed(values[-1], 16)
    return values


def _arithmetic(stem, kind, has_short_constant):
    def execute(wave, instruction):
        destination, *sources = instruction.operands
        if has_short_constant and stem != "mov":
            sources.insert(0, destination)
        values = _values(wave, sources, kind, has_short_constant)
        result = _ARITHMETIC[stem](kind, wave.scc, *values)
        wave.set_scalar(destination, result)
        if stem in _TESTED:
            wave.scc = wave.scalar(destination) != 0
        elif stem in _CARRYING:
            wave.scc = decoder(kind)(result) != result
        elif stem in _CHOOSING:
            wave.scc = result != values[1]

    return execute


def _compare(holds, kind, has_short_constant=False):
    def execute(wave, instruction):
        wave.scc = holds(*_values(wave, instruction.operands, kind, has_short_constant))

    return execute


def _save_exec(combine):
    def execute(wave, instruction):
        before, source = wave.scalar("exec"), wave.scalar(instruction.operands[1], "b64")
        wave.set_scalar(instruction.operands[0], before)
        wave.set_scalar("exec", combine(source, before))
        wave.scc = wave.scalar("exec") != 0

    return execute


def _branch(condition):
    def execute(wave, instruction):
        if condition(wave):
            wave.pc += 4 * signed(int(instruction.operands[0], 0), 16)

    return execute


def _jump(wave, instruction):
    *link, target = instruction.operands
    back, wave.pc = wave.pc, wave.scalar(target)
    if link:
        wave.set_scalar(link[0], back)


def _set_bit(wave, instruction):
    destination, position = instruction.operands
    bit = 1 << wave.scalar(position) % bits_in(instruction.name[-3:])
    wave.set_scalar(destination, wave.scalar(destination) & ~bit | bit * ("bitset1" in instruction.name))


def _trap(wave, instruction):
    raise RuntimeError("the kernel trapped")


def _read_clock(wave, instruction):
    wave.set_scalar(instruction.operands[0], wave.steps)


_OTHERS = {
    "s_branch": _branch(lambda wave: True),
    "s_getpc_b64": lambda wave, instruction: wave.set_scalar(instruction.operands[0], wave.pc),
    "s_setpc_b64": _jump,
    "s_swappc_b64": _jump,
    "s_barrier": lambda wave, instruction: setattr(wave, "state", "at a barrier"),
    "s_endpgm": lambda wave, instruction: setattr(wave, "state", "ended"),
    "s_trap": _trap,
    "s_memtime": _read_clock,
    "s_memrealtime": _read_clock,
}


def handler(name):
    if re.fullmatch(r"s_(nop|waitcnt|sleep|setprio)|buffer_(inv|wbl2)", name):
        return lambda wave, instruction: None
    if found := re.fullmatch(r"s_cbranch_(\w+)", name):
        return _branch(_CONDITIONS[found[1]])
    if found := re.fullmatch(r"s_(\w+)_saveexec_b64", name):
        return _save_exec(LOGIC[found[1]])
    if found := re.fullmatch(r"s_cmp(k?)_(\w+)_(\w+)", name):
        return _compare(RELATIONS[found[2]], found[3], bool(found[1]))
    if found := re.fullmatch(r"s_bitcmp([01])_(\w+)", name):
        return _compare(lambda a, b: a >> b % bits_in(found[2]) & 1 == int(found[1]), found[2])
    if name.startswith("s_bitset"):
        return _set_bit
    if (found := re.fullmatch(r"s_(\w+?)(k?)_([biu]\d+)", name)) and found[1] in _ARITHMETIC:
        return _arithmetic(found[1], found[3], bool(found[2]))
    return _OTHERS.get(name)
