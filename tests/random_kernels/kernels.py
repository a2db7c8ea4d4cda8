"""A random kernel from a seed.

It is valid because each statement is written for a `Scope`, which knows who runs it together: a barrier
needs the block, a warp call names the lanes that took the branch, and no lane reads from one outside its mask.
Threads share memory only through operations whose order cannot matter, or between barriers.

After each outermost statement, every thread stores a word made of what the statement set. The first row that
differs therefore names the statement.
"""

# ruff: noqa: E501  (each statement is one line)

import dataclasses
import math
import random
import re

from . import expressions
from .expressions import VARIABLES, lines

BLOCKS = [
    (32,),
    (64,),
    (64,),
    (96,),
    (128,),
    (128,),
    (160,),
    (256,),
    (16, 4),
    (32, 3),
    (8, 4, 2),
    (48,),
    (10, 7),
]
STATE = {
    "a": "unsigned",
    "b": "unsigned",
    "c": "unsigned",
    "i": "int",
    "w": "u64",
    "f": "float",
    "g": "float",
}
STATE["d"] = "double"
GIVEN = {"in": "const unsigned*", "own": "unsigned*", "tile": "unsigned*", "cells": "unsigned*"}
GIVEN |= {"common": "unsigned*", "z": "unsigned", "t": "unsigned", "lane": "unsigned"}

BLOCK, WARP, LANES = range(3)

# In these, `@` is a variable that is set, `MASK` the lanes that are here and `PEER` one of them.
ASSIGNMENTS = """
    @ <^=|+=> $u;
    @ <^=|+=> $u;
    @ = @ * 5 + $i;
    i = $i;
    w <^=|+=> $U;
    <f|g> = $f;
    d = $d;
    { unsigned x = $u; x <<= $n; @ += x; }
    { <int|short|i64|u64> x = $u; x >>= $n; @ += x; }
    { <short|unsigned char|int|unsigned|i64> x = $u; x <+=|-=|*=> $f; @ += x; }
    { <short|unsigned char|int|unsigned|u64> x = <$f|$d>; @ ^= x; }
    { unsigned x[4] = {a, b, c, z}; x[$u % 4] = $u; @ += x[$u % 4]; }
"""
WARP_CALLS = """
    @ += __shfl_sync(MASK, $u, PEER);
    <f|g> = __shfl_sync(MASK, $f, PEER);
    w ^= __shfl_sync(MASK, $U, PEER);
    { unsigned k = <1|2|4|8|16|7>, x = __shfl_xor_sync(MASK, $u, k); if (MASK >> (lane ^ k) & 1) @ += x; }
    { unsigned k = <1|2|3|16>, x = __shfl_down_sync(MASK, $u, k); if (MASK >> lane >> k & 1) @ += x; }
    { unsigned k = <1|4|5|16>, x = __shfl_up_sync(MASK, $u, k); if (lane >= k && MASK >> (lane - k) & 1) @ += x; }
    @ ^= __ballot_sync(MASK, $p);
    @ += __popc(__ballot_sync(MASK, $p) << (32 - lane));
    @ += __<any|all|uni>_sync(MASK, $p) != 0;
    @ ^= __match_any_sync(MASK, <$u|$U> % <3|8>);
    { int same; @ ^= __match_all_sync(MASK, $u % 2 * (z & 1), &same) != 0; @ += same != 0; }
    @ += __reduce_<add|min|max|and|or|xor>_sync(MASK, $u);
    i = __reduce_<min|max>_sync(MASK, $i);
    { unsigned x; int from = __ffs(MASK) - 1; if (lane == from) x = $u; @ += __shfl_sync(MASK, x, from); }
    { tile[t] = $u; __syncwarp(MASK); @ += tile[t - lane + PEER]; __syncwarp(MASK); }
    { unsigned x; asm volatile("shfl.sync.idx.b32 %0, %1, %2, 31, %3;" : "=r"(x) : "r"($u), "r"(PEER), "r"(MASK)); @ += x; }
    { unsigned x; asm volatile("redux.sync.<add|min|max>.<u32|s32> %0, %1, %2;" : "=r"(x) : "r"($u), "r"(MASK)); @ += x; }
"""
WHOLE_WARP_CALLS = """
    @ += __shfl_<up|down|xor>_sync(MASK, $u, <1|2|3|4|8|16|z % 32>, <32|32|16|8|4>);
    @ += __shfl_sync(MASK, $u, <0|31|$u|lane + 1>, <32|16|4>);
    d = __shfl_<up|down|xor>_sync(MASK, $d, <1|16>);
    <f|g> = __half2float(__shfl_xor_sync(MASK, $h, <1|8>));
    { unsigned x = $u; for (int k = 16; k > 0; k /= 2) x += __shfl_<xor|down>_sync(MASK, x, k); @ ^= x; }
    { float x = $f; for (int k = 1; k < 32; k *= 2) x = x + __shfl_xor_sync(MASK, x, k); f = x; }
    { unsigned x = $u; for (int k = 1; k < warpSize; k *= 2) { unsigned y = __shfl_up_sync(MASK, x, k); if (lane >= k) x += y; } @ ^= x; }
    { unsigned x; asm volatile("shfl.sync.<up|down|bfly|idx>.b32 %0, %1, %2, <0|31|0x181f|0x1000>, -1;" : "=r"(x) : "r"($u), "r"(z % 32)); @ += x; }
    { auto group = cg::tiled_partition<[<4|8|16|32>]>(cg::this_thread_block()); @ += group.<shfl|shfl_up|shfl_down|shfl_xor>($u, <1|3>); @ ^= group.ballot($p); }
    { auto group = cg::tiled_partition<[<4|16|32>]>(cg::this_thread_block()); @ += cg::<reduce|inclusive_scan>(group, $u, cg::<plus|less|bit_xor><[unsigned]>()); }
    { auto group = cg::labeled_partition(cg::tiled_partition<[32]>(cg::this_thread_block()), (int)($u % 3)); @ += group.shfl($u, 0) + group.thread_rank() * group.size(); }
    { unsigned x, y = $u; __syncwarp(); asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(x) : "r"(y)); @ += x; }
    { unsigned x = $u; __syncwarp(); asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.<s8.s8|u8.s8>.s32 {%0, %1}, {%2}, {%3}, {%0, %1};" : "+r"(a), "+r"(b) : "r"(c), "r"(x)); }
"""
BARRIERS = """
    { tile[t] = $u; __syncthreads(); @ += tile[$u % THREADS]; __syncthreads(); }
    { tile[t] = $u; __syncthreads(); if ($p) @ ^= tile[THREADS - 1 - t]; __syncthreads(); }
    @ += __syncthreads_count($p);
    @ += __syncthreads_<and|or>($p) != 0;
    { tile[t] = $u; for (unsigned k = 128; k > 0; k /= 2) { __syncthreads(); if (t < k && t + k < THREADS) tile[t] += tile[t + k]; } __syncthreads(); @ ^= tile[0]; __syncthreads(); }
    { tile[t] = $u; cg::this_thread_block().sync(); @ += tile[(t + 33) % THREADS]; cg::sync(cg::this_thread_block()); }
"""
# A cell of `cells` (shared) or `common` (global) serves one operation. `own` is the thread's alone.
ATOMICS = """
    atomic<Add|Sub>(<cells|common>, $u);
    atomicMax(<cells|common> + 1, $u);
    atomicMin((int*)<cells|common> + 2, $i);
    atomicXor(<cells|common> + 3, $u);
    atomicOr(<cells|common> + 4, 1u << $n);
    atomicInc(<cells|common> + 5, 37);
    atomicAdd((u64*)(<cells|common> + 6), $U);
    atomicAdd((float*)<cells|common> + 8, (float)($u % 8));
    { unsigned *p = <cells|common> + 9, x = $u, seen = 0, was; do { was = seen; seen = atomicCAS(p, was, was + x); } while (seen != was); }
    @ += atomic<Add|Sub|Min|Max|And|Or|Xor|Exch|Inc|Dec>(own, $u);
    @ += atomic<Min|Max>((int*)own, $i);
    @ += atomicCAS(own, $p ? *own : a, $u);
    asm volatile("red.global.add.u32 [%0], %1;" : : "l"(common), "r"($u) : "memory");
    { unsigned x; asm volatile("atom.global.<inc.u32|dec.u32|max.s32|exch.b32> %0, [%1], %2;" : "=r"(x) : "l"(own), "r"($u) : "memory"); @ += x; }
"""
LOCKS = """
    { unsigned *p = <cells|common> + 10, x = $u; while (atomicCAS(p, 0, 1) != 0) {} GUARDED atomicExch(p, 0); }
    { unsigned *p = <cells|common> + 10, x = $u; for (bool done = false; !done;) { if (atomicExch(p, 1) == 0) { GUARDED atomicExch(p, 0); done = true; } } }
    { unsigned *p = <cells|common> + 10, x = $u; if (lane == __ffs(MASK) - 1) { while (atomicExch(p, 1)) {} GUARDED atomicExch(p, 0); } }
"""
GUARDED = "__threadfence(); ((volatile unsigned*)p)[1] += x; __threadfence();"
# Warps that wait for each other. `FLAG` is a cell that nothing else uses.
WARP_WAITS = """
    if (<t / 32 % 2|t / 32 == 0|t / 32 == z % 2>) { tile[t] = $u; __syncthreads(); @ += tile[THREADS - 1 - t]; } else { tile[t] = $u; __syncthreads(); @ ^= tile[t % 32]; } __syncthreads();
    if (t / 32 == 1) { tile[t] = $u; __threadfence_block(); __syncwarp(); if (lane == 0) atomicExch(FLAG, 1); } else { while (atomicAdd(FLAG, 0) == 0) {} __threadfence_block(); @ += ((volatile unsigned*)tile)[32 + lane]; } __syncthreads();
    { volatile unsigned* turn = FLAG; while (*turn != t / 32) {} __threadfence_block(); tile[t] = $u + (t < 32 ? 0 : ((volatile unsigned*)tile)[t - 32]); @ += tile[t]; __threadfence_block(); __syncwarp(); if (lane == 0) *turn = t / 32 + 1; } __syncthreads();
    if (t < 32) { asm volatile("barrier.sync 1, 64;" ::: "memory"); @ += tile[t + 32]; } else if (t < 64) { tile[t] = $u; __threadfence_block(); asm volatile("barrier.arrive 1, 64;" ::: "memory"); } __syncthreads();
"""
# Lanes of one warp that wait for each other, as Volta allows.
LANE_WAITS = """
    if (<lane % 2|a & 1|lane / 16>) @ += __shfl_sync(~0u, $u, <0|17>); else @ ^= __shfl_sync(~0u, $u, <1|30>);
    if (lane % 2) { tile[t] = $u; __syncwarp(); @ += tile[t - 1]; } else { tile[t] = $u; __syncwarp(); @ ^= tile[t + 1]; } __syncwarp();
    if (t == 0) { while (atomicAdd(FLAG, 0) == 0) {} @ += atomicAdd(FLAG, 0); } else if (t == 1) atomicExch(FLAG, $u | 1);
"""
FIRST_FLAG = 12
CELLS = 32


@dataclasses.dataclass(frozen=True)
class Scope:
    together: int  # BLOCK, WARP or LANES.
    mask: str
    depth: int = 0

    def inside(self, together=BLOCK, mask=None):
        return Scope(max(self.together, together), mask or self.mask, self.depth + 1)


class Kernel:
    blocks = BLOCKS
    statements = (4, 8)  # The fewest and the most.

    def __init__(self, seed):
        self.seed = seed
        self.random = random.Random(seed)
        self.block = self.random.choice(self.blocks)
        self.threads = math.prod(self.block)
        self.grid = self.random.choice([1, 1, 2])
        self.is_ragged = self.threads % 32 != 0
        self.definitions = []
        self.names = 0
        self.flags = 0
        self.rows = []  # The statement behind each row of the output.
        self.text = self.write()

    def name(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def fill(self, form, scope):
        form = form.replace("GUARDED", GUARDED).replace("THREADS", str(self.threads))
        while "PEER" in form:
            peers = ["(__ffs(MASK) - 1)", "(31 - __clz(MASK))", "__fns(MASK, 0, 1 + $u % __popc(MASK))"]
            form = form.replace("PEER", self.random.choice(peers), 1)
        form = form.replace("MASK", scope.mask).replace("@", self.random.choice(VARIABLES["u"]))
        return expressions.fill(self.random, form, 2 if scope.depth == 0 else 1)

    def one_of(self, table, scope):
        return self.fill(self.random.choice(lines(table)), scope)

    def statement(self, scope):
        is_whole = scope.together <= WARP and not self.is_ragged
        kinds = [
            (5, lambda: self.one_of(ASSIGNMENTS, scope)),
            (2.5, lambda: expressions.ptx(self.random)[0]),
            (3, lambda: self.one_of(WARP_CALLS, scope)),
            (2 * is_whole, lambda: self.one_of(WHOLE_WARP_CALLS, scope)),
            (1.5 * (scope.together == BLOCK), lambda: self.one_of(BARRIERS, scope)),
            (1.5, lambda: self.one_of(ATOMICS, scope)),
            (0.15, lambda: self.one_of(LOCKS, scope)),
            ([4, 2, 0][min(scope.depth, 2)], lambda: self.control(scope)),
            (1 * (scope.depth < 2), lambda: self.wrapped(scope)),
        ]
        return self.random.choices([make for _, make in kinds], [weight for weight, _ in kinds])[0]()

    def body(self, scope):
        return " ".join(self.statement(scope) for _ in range(self.random.choice([1, 1, 2])))

    def control(self, scope):
        return self.random.choice([self.branch, self.branch, self.uniform_branch, self.loop])(scope)

    def branch(self, scope):
        taken, mask = self.name("taken"), self.name("mask")
        head = self.fill(f"bool {taken} = $p; unsigned {mask} = __ballot_sync(MASK, {taken});", scope)
        text = f"{{ {head} if ({taken}) {{ {self.body(scope.inside(LANES, mask))} }}"
        if self.random.random() < 0.6:
            text += f" else {{ {self.body(scope.inside(LANES, f'({scope.mask} & ~{mask})'))} }}"
        return text + " }"

    def uniform_branch(self, scope):
        together, condition = self.random.choice(
            [
                (BLOCK, "<z & 2|z & 16|blockIdx.x|in[blockIdx.x + 9] & 1>"),
                (WARP, "<t / 32 % 2|t / 32 == 0|t / 64|in[t / 32] & 2>"),
                (WARP, "__any_sync(MASK, $u % 32 == 0)"),
            ]
        )
        first, second = (self.body(scope.inside(together)) for _ in range(2))
        return f"if ({self.fill(condition, scope)}) {{ {first} }} else {{ {second} }}"

    def loop(self, scope):
        k, end, mask = self.name("k"), self.name("end"), self.name("mask")
        kind = self.random.randrange(4)
        if kind < 2:
            turns = self.fill(["<2|z % 4>", "t / 32 % 3"][kind], scope)
            return f"for (unsigned {k} = 0; {k} < {turns}; ++{k}) {{ {self.body(scope.inside(kind))} }}"
        inner = self.body(scope.inside(LANES, mask))
        head = self.fill(f"unsigned {end} = $u % 4, {mask} = MASK;", scope)
        if kind == 2:  # Lanes leave one by one.
            step = f"{mask} = __ballot_sync({mask}, {k} < {end}); if ({k} >= {end}) break;"
            return f"{{ {head} for (unsigned {k} = 0;; ++{k}) {{ {step} {inner} }} }}"
        step = f"{mask} = __ballot_sync({scope.mask}, {k} != {end}); if ({k} == {end}) continue;"
        return f"{{ {head} for (unsigned {k} = 0; {k} < z % 4; ++{k}) {{ {step} {inner} }} }}"

    def wrapped(self, scope, write=None):
        """The statement in a lambda, a macro or a function, where it must mean the same."""
        write = write or self.body
        form = self.random.randrange(3)
        if form == 0:
            return f"[&] {{ {write(scope.inside())} }}();"
        if form == 1:
            name, text = self.name(f"STEP{self.seed}_"), write(scope.inside())
            self.definitions.append(f"#define {name} do {{ {text} }} while (0)")
            return name + ";"
        name, mask = self.name("step"), self.name("mask")
        text = write(scope.inside(mask=mask))
        parameters = [f"{kind}& {variable}" for variable, kind in STATE.items()]
        parameters += [f"{kind} {variable}" for variable, kind in GIVEN.items()]
        head = self.random.choice(["", "__forceinline__ ", "__noinline__ "])
        self.definitions.append(
            f"__device__ {head}void {name}({', '.join(parameters)}, unsigned {mask}) {{ {text} }}"
        )
        return f"{name}({', '.join([*STATE, *GIVEN])}, {scope.mask});"

    def outermost(self, scope):
        # One kernel of this kind changes how its whole unit reads threadIdx, so most units must have none.
        may_wait = self.seed % 1000 < 250 and self.threads > 32
        luck = self.random.random()
        table = LANE_WAITS if luck < 0.002 else WARP_WAITS if luck < 0.1 and may_wait else None
        if table is None or self.is_ragged:
            return self.statement(scope)
        self.flags += 1
        table = table.replace("FLAG", f"cells + {FIRST_FLAG + self.flags}")
        if self.random.random() < 0.5:
            return self.one_of(table, scope)
        return self.wrapped(scope, lambda inner: self.one_of(table, inner))

    def observed(self, make):
        """The statement, and a store of each variable that it may have set."""
        known = len(self.definitions)
        statement = make()
        text = " ".join([statement, *self.definitions[known:]])
        changed = [v for v in STATE if re.search(rf'\b{v} [\^+]?= |"[=+]\w"\({v}\)', text)] or ["a"]
        word = " + 3 * ".join(f"digest({variable})" for variable in changed)
        self.rows.append(statement)
        return [statement, f"own[{len(self.rows)} * kRow] = {word};"]

    def shape(self):
        return ", ".join(map(str, self.block))

    def write(self):
        scope = Scope(BLOCK, "live" if self.is_ragged else self.random.choice(["0xffffffffu", "~0u"]))
        rank = ["threadIdx.x", "blockDim.x * threadIdx.y", "blockDim.x * blockDim.y * threadIdx.z"]
        body = [
            f"__shared__ unsigned tile[{self.threads}];",
            f"__shared__ __align__(8) unsigned cells[{CELLS}];",
            f"const unsigned t = {' + '.join(rank[: len(self.block)])}, lane = t % 32;",
            f"unsigned* own = out + blockIdx.x * {self.threads} + t;",
            f"const unsigned* first = in + {self.random.randrange(2048)} + blockIdx.x * 300 + t;",
            "unsigned a = first[0], b = first[256], c = first[512];",
            "int i = first[768];",
            "u64 w = (u64)b << 32 | c;",
            "float f = __uint_as_float(first[1024]), g = i * 0x1p-22f;",
            "double d = (i64)w * 0x1p-31;",
            f"if (t < {CELLS}) cells[t] = 0;",
            "__syncthreads();",
        ]
        if self.is_ragged:
            whole, rest = divmod(self.threads, 32)
            body.append(f"const unsigned live = t / 32 < {whole} ? ~0u : {2**rest - 1}u;")
        for _ in range(self.random.randint(*self.statements)):
            body += self.observed(lambda: self.outermost(scope))
        body += ["__syncthreads();", f"if (t < {CELLS}) common[{CELLS} * (1 + blockIdx.x) + t] = cells[t];"]
        if self.random.random() < 0.2:  # Some lanes leave, and the rest go on.
            body.append(self.fill("bool stays = $p; unsigned rest = __ballot_sync(MASK, stays);", scope))
            body.append("if (!stays) return;")
            body += self.observed(lambda: self.one_of(WARP_CALLS, Scope(LANES, "rest")))
        bounds = f"__launch_bounds__({self.threads}) " if self.random.random() < 0.3 else ""
        shape = self.shape()
        return "\n".join(
            [
                f"namespace random{self.seed} {{",
                *self.definitions,
                f"__global__ void {bounds}kernel(const unsigned* in, unsigned* out, unsigned* common, unsigned z) {{",
                *(f"  {line}" for line in body),
                "}",
                "void launch(const unsigned* in, unsigned* out, unsigned* common, unsigned z) {",
                f"  kernel<<<{self.grid}, dim3({shape})>>>(in, out, common, z);",
                "}",
                "}\n",
            ]
        )
