"""Random expressions whose value on an NVIDIA GPU does not depend on the compiler's choices.

A form is C++ with holes: `$u` and `$i` are 32-bit integers, `$U` and `$I` 64-bit ones, `$f` a float, `$d` a
double, `$h` a half, `$b` a bfloat16, `$p` a truth and `$n` a shift's count. `<a|b>` is one of its words.

No signed sum overflows, no divisor is zero, and no product can be fused into a sum. Shifts do reach the
width and casts do leave the range, but by values that are known only when the kernel runs.
"""

# ruff: noqa: E501  (each form is one line)

import re

VARIABLES = {"u": ["a", "b", "c"], "i": ["i"], "U": ["w"], "f": ["f", "g"], "d": ["d"]}

LEAVES = {
    "u": "a, b, c, a, b, c, t, lane, z, <1u|7u|255u|0x80000000u|0xffffffffu|0x9e3779b9u>",
    "i": "i, i, (int)a, (int)b, (short)c, (signed char)a",
    "U": "w, w, (u64)a, (u64)i",
    "I": "(i64)w, (i64)i",
    "f": "f, g",
    "d": "d, (double)f",
    "h": "__ushort_as_half(<a|b|c>), __float2half(<f|g>)",
    "b": "__ushort_as_bfloat16(<a|b|c>), __float2bfloat16(<f|g>)",
    "p": "(<a|b|c> & <1|4|48>), (i < 0), (f < g), (lane < <1|5|16|31>), (t % <2|3|5> == 0)",
    "n": "(32 - lane), (lane + z % 8), (<a|b|c> ^ z) % <33|40|70|300>, (<a|b|c> & 31), lane, <1|8|31>",
}

FORMS = {
    "u": """
        ($u <+|-|*|^|&> $u)
        ($u | $u)
        ($u </|%> ($u | 1))
        ($p ? $u : $u)
        ($u << $n)
        ($u >> $n)
        ((1u << $n) - 1)
        SHIFT_<UP|DOWN>($u, $n)
        shifted($u, $n)
        (unsigned)$i
        (unsigned)$i
        (unsigned)$U
        (unsigned)($U >> 32)
        (unsigned)(<unsigned|unsigned char|unsigned short>)<$f|$d>
        (unsigned)converted<[<unsigned|unsigned char|short|int>]>(<$f|$d>)
        (unsigned)(unsigned char)fminf(fmaxf($f, 0.f), 255.f)
        bits($f)
        bits(__half2float($h))
        bits(__bfloat162float($b))
        <min|max|__umulhi|__umul24|__uhadd|__urhadd>($u, $u)
        <min|max>($u, $i)
        __brev($u)
        <__byte_perm|__usad|__funnelshift_l|__funnelshift_r|__dp4a>($u, $u, $u)
        __funnelshift_<lc|rc>($u, $u, $n)
        __v<add|sub|addss|subus|absdiffu|avgs|avgu|maxs|minu|cmpgts|cmpeq|sads|haddu|setleu><2|4>($u, $u)
        __v<abs|absss|neg|negss><2|4>($u)
        __<float2uint_rn|float2uint_rz|float2uint_ru|float2uint_rd>($f)
        __double2uint_<rn|rz|ru|rd>($d)
        (unsigned)__half2<uint|ushort>_<rn|rz|ru|rd>($h)
        in[$u % 4096]
    """,
    "i": """
        (int)$u
        ($i >> $n)
        ((<short|signed char|unsigned char>)$u >> $n)
        ($i </|%> (int)($u % 1000 + 1))
        (int)(<int|short|signed char>)<$f|$d>
        CAST(<int|short>, $f)
        (int)<floorf|rintf|ceilf>($f)
        (int)$h
        <min|max|__mulhi|__mul24|__hadd|__rhadd>($i, $i)
        abs($i | 1)
        (<__popc|__clz|__ffs>($u) - <0|16>)
        <__popcll|__clzll|__ffsll>($U)
        (int)__sad($i, $i, $u)
        __dp4a($i, $i, $i)
        __dp2a_<lo|hi>($i, $i, $i)
        __vi<max3_s32|min3_s32|max3_s32_relu>($i, $i, $i)
        __float2int_<rn|rz|ru|rd>($f)
        __double2int_<rn|rz|ru|rd>($d)
        (int)__half2<int|short>_<rn|rz|ru|rd>($h)
        (int)__bfloat162<int|short>_<rn|rz|ru|rd>($b)
        (int)(bool)$p
    """,
    "U": """
        ($U <+|-|*|^> $U)
        ((u64)$u << 32 | $u)
        ($U << $n)
        ($U >> $n)
        shifted($U, $n)
        (u64)$I
        (u64)<$f|$d>
        bits($d)
        __umul64hi($U, $U)
        __brevll($U)
        __float2ull_<rn|rz|ru|rd>($f)
    """,
    "I": """
        (i64)$U
        ($I >> $n)
        (i64)<$f|$d>
        converted<[i64]>($f)
        <llrintf|llroundf>($f)
        __mul64hi($I, $I)
        __double2ll_<rn|rz|ru|rd>($d)
    """,
    "f": """
        __uint_as_float($u)
        ((float)$i * <0x1p-24f|0x1p-16f|2.f|0x1p33f>)
        (float)<$u|$i|$U|$I|$d>
        ($f <+|-|/> $f)
        __f<add|mul|sub>_<rn|rn|rz|ru|rd>($f, $f)
        fmaf($f, $f, $f)
        <fminf|fmaxf|fdimf>($f, $f)
        <sqrtf|fabsf|floorf|ceilf|truncf|rintf|roundf|__saturatef|__frcp_rn|__fsqrt_rn>($f)
        __<int2float|uint2float>_<rn|rz|ru|rd>($u)
        __<ll2float|ull2float>_<rn|rz|ru|rd>($U)
        __double2float_<rn|rz|ru|rd>($d)
        __half2float($h)
        __bfloat162float($b)
        ($p ? $f : $f)
    """,
    "d": """
        __longlong_as_double($I)
        ((double)$I * <0x1p-40|0x1p-30|4.0>)
        (double)<$f|$u|$U>
        ($d <+|-> $d)
        __dmul_rn($d, $d)
        fma($d, $d, $d)
        <fmin|fmax>($d, $d)
        <floor|rint|trunc|round|fabs>($d)
    """,
    "h": """
        __float2half_<rn|rz|ru|rd>($f)
        __int2half_<rn|rz|ru|rd>($i)
        __double2half($d)
        __h<add_rn|sub_rn|mul_rn|max|min|max_nan|add_sat>($h, $h)
        __hfma<|_relu|_sat>($h, $h, $h)
        <__habs|__hneg|hfloor|hrint>($h)
    """,
    "b": """
        __float2bfloat16_<rn|rz|ru|rd>($f)
        __int2bfloat16_<rn|rz|ru|rd>($i)
        __h<add_rn|sub_rn|mul_rn|max|min>($b, $b)
        __hfma($b, $b, $b)
    """,
    "p": """
        ($u < $u)
        ($i >= $i)
        ($f <==|!=> $f)
        ($f < $f)
        ($d >= $d)
        ($p && $p)
        ($p || $p)
        (!$p)
        <isnan|isinf|isfinite>($f)
        __h<lt|ge|ne|eq|ltu|neu>($h, $h)
    """,
}

# The text, then the types of the result and of each operand.
PTX = """
    <add|sub|mul.lo|mul.hi|min|max>.<u32|s32> %0, %1, %2; :uuu
    <mul.hi|mul.lo|min|max>.<u64|s64> %0, %1, %2; :UUU
    <mad.lo|mad.hi|mad24.lo|mad24.hi|sad>.<u32|s32> %0, %1, %2, %3; :uuuu
    mad.wide.<u32|s32> %0, %1, %2, %3; :UuuU
    <add|sub>.sat.s32 %0, %1, %2; :uuu
    <shl.b32|shr.u32|shr.s32> %0, %1, %2; :uun
    <shl.b64|shr.u64|shr.s64> %0, %1, %2; :UUn
    shf.<l|r>.<wrap|clamp>.b32 %0, %1, %2, %3; :uuun
    bfe.<u32|s32> %0, %1, %2, %3; :uunn
    bfi.b32 %0, %1, %2, %3, %4; :uuunn
    bmsk.<wrap|clamp>.b32 %0, %1, %2; :unn
    <bfind.u32|bfind.s32|bfind.shiftamt.u32|clz.b32|popc.b32|brev.b32|cnot.b32|abs.s32> %0, %1; :uu
    prmt.b32<||.f4e|.b4e|.rc8|.ecl|.ecr|.rc16> %0, %1, %2, %3; :uuuu
    lop3.b32 %0, %1, %2, %3, <0x96|0xe8|0xca|0x1e|0x80|0x6a>; :uuuu
    dp4a.<u32|s32>.<u32|s32> %0, %1, %2, %3; :uuuu
    <vadd4|vsub4|vabsdiff4|vmin2|vmax2>.u32.u32.u32<|.sat|.add> %0, %1, %2, %3; :uuuu
    {.reg .u32 x; add.cc.u32 x, %1, %2; addc.u32 %0, x, %3;} :uuuu
    {.reg .u32 x; sub.cc.u32 x, %1, %2; subc.cc.u32 x, x, %3; subc.u32 %0, x, 0;} :uuuu
    {.reg .u32 x; mad.lo.cc.u32 x, %1, %2, %3; madc.hi.u32 %0, %1, %2, x;} :uuuu
    {.reg .pred p; setp.<lt|ge|ne>.<u32|s32> p, %1, %2; selp.b32 %0, %2, %3, p;} :uuuu
    {.reg .pred p; .reg .u32 x; setp.<lt|geu|nan>.f32 p, %1, %2; mov.u32 x, 3; @p mov.u32 x, %3; mov.u32 %0, x;} :uffu
    {.reg .b32 x, y; mov.b64 {x, y}, %1; mov.b64 %0, {y, x};} :UU
    cvt.<rni|rzi|rmi|rpi>.<u32|s32>.f32 %0, %1; :uf
    cvt.<rni|rzi>.<u64|s64>.f64 %0, %1; :Ud
    cvt.<rn|rz|rm|rp>.f32.<u32|s32> %0, %1; :fu
    cvt.<rn|rz><|.relu>.<f16x2|bf16x2>.f32 %0, %1, %2; :uff
    cvt.pack.sat.<u8|s8>.s32.b32 %0, %1, %2, %3; :uuuu
    <add|sub|mul>.<rn|rz|rm|rp><|.ftz><|.sat>.f32 %0, %1, %2; :fff
    <min|max><|.NaN>.f32 %0, %1, %2; :fff
    <add|sub|mul>.rn.<f16x2|bf16x2> %0, %1, %2; :uuu
    fma.rn<|.relu>.f16x2 %0, %1, %2, %3; :uuuu
    mov.u32 %0, %%<laneid|lanemask_lt|lanemask_ge|lanemask_eq|tid.x|tid.y|ntid.x|ctaid.x>; :u
"""

CONSTRAINTS = {"u": "r", "n": "r", "U": "l", "f": "f", "d": "d"}
CHOICE = re.compile(r"<(?![ <\[])([^<>()]*\|[^<>()]*)>")


def lines(table):
    return [line.strip() for line in table.strip().splitlines()]


def choose(random, form):
    """Settles each `<a|b>`. A template's brackets are written `<[` and `]>`."""
    return CHOICE.sub(lambda words: random.choice(words[1].split("|")), form)


def fill(random, form, depth=2):
    settled = choose(random, form).replace("<[", "<").replace("]>", ">")
    return re.sub(r"\$(\w)", lambda hole: expression(random, hole[1], depth), settled)


def expression(random, kind, depth=2):
    if depth == 0 or kind not in FORMS or random.random() < 0.35:
        leaf = choose(random, random.choice(LEAVES[kind].split(", ")))
        return f"({leaf})" if kind == "n" and " % " in leaf else leaf
    return fill(random, random.choice(lines(FORMS[kind])), depth - 1)


def ptx(random):
    """An asm statement, and the variable that it sets."""
    text, kinds = choose(random, random.choice(lines(PTX))).rsplit(" :", 1)
    target = random.choice(VARIABLES[kinds[0]])
    operands = [
        f'"{CONSTRAINTS[kind]}"({"(unsigned)" * (kind == "n")}{expression(random, kind, 1)})'
        for kind in kinds[1:]
    ]
    inputs = f" : {', '.join(operands)}" if operands else ""
    keyword = random.choice(["asm", "asm volatile"])
    return f'{keyword}("{text}" : "={CONSTRAINTS[kinds[0]]}"({target}){inputs});', target
