"""Short kernels in which threads wait for each other, each wait put together from parts that vary freely.

A meeting is a split, a key and a call: every thread makes the call once, in the arm that its key picks. A
hand-over is a loop, a read and a write, along links that form no cycle. A lock is a way to take it and a way
to give it back.
"""

# ruff: noqa: E501  (each part is one line)

from .expressions import choose, lines
from .kernels import GUARDED, Kernel

# `FIRST` and `SECOND` are the calls of the two arms.
SPLITS = """
    if (key) FIRST else SECOND
    if (key) FIRST c ^= z; if (!key) SECOND
    if (key == 0) FIRST if (key > 0) SECOND
    switch (key + z % 2) { case 0: FIRST break; case 1: SECOND break; default: FIRST }
    do { if (key) { FIRST break; } SECOND } while (0);
    [&] { if (key) { FIRST return; } SECOND }();
    for (unsigned k = 0; k < key; ++k) FIRST for (unsigned k = key; k < 1; ++k) SECOND
    for (unsigned k = 0; k < 2 + z % 2; ++k) if (k == key) FIRST
    for (unsigned k = 0; k < 2 + z % 2; ++k) { if (k < key || k > key) continue; FIRST }
    for (unsigned left = 1u << key; left != 0; left /= 2) if (left & 1) FIRST
    for (int k = 2 + z % 2; k-- > 0;) { if (k == key) FIRST c += k; }
    { bool is_done = false; for (unsigned k = 0; k < 2 + z % 2; ++k) if (!is_done && (k || key)) { FIRST is_done = true; } }
    if (z & 4) { if (key) FIRST else SECOND } else { if (!key) FIRST else SECOND }
    if (key && b % 2) FIRST else if (key) SECOND else FIRST
    either(key, [&] FIRST, [&] SECOND);
    { unsigned (*const calls[])(unsigned*, unsigned, unsigned, unsigned) = {FUNCTION, FUNCTION}; a += calls[key](tile, t, b, z); }
"""
KEYS = """
    <lane|t / 2|t / 16|t / 32|t / 64> % 2
    <a|b> >> <0|7> & 1
    in[t / <8|32>] & 1
    t < z % 61
    t >= 32 * (z % 3)
    t < <blockDim.x / 2|16|32>
    threadIdx.<x|y|z> % 2
    (t * 7 + z) % 3 == 0
    __shfl_sync(~0u, a, 0, <8|32>) & 1
    __ballot_sync(~0u, b & 1) >> (31 - lane) & 1
"""
# The value of a meeting to which the thread brings `v`. `ALL` is the mask of a whole warp.
MEETINGS = """
    __shfl_<xor|up|down>_sync(ALL, v, <1|5|16>)
    __shfl_sync(ALL, v, z % 32)
    __ballot_sync(ALL, v & 2)
    __<any|all>_sync(ALL, v % 32 > 0) != 0
    __reduce_<add|max|xor>_sync(ALL, v)
    __match_any_sync(ALL, v % 4)
    (tile[t] = v, __syncwarp(ALL), tile[t ^ <1|16>])
    (tile[t] = v, __syncthreads(), tile[(t + <1|32|33>) % THREADS])
    (tile[t] = v, cg::this_thread_block().sync(), tile[THREADS - 1 - t])
    (tile[t] = v, cg::tiled_partition<[<4|32>]>(cg::this_thread_block()).sync(), tile[t ^ 3])
    cg::tiled_partition<[<8|32>]>(cg::this_thread_block()).shfl_xor(v, <1|4>)
    __syncthreads_count(v & 1)
    shuffled_in_ptx(v, <1|16>)
"""
MASKS = ["~0u", "~0u", "0xffffffff", "~(z >> 30)"]

# Each ends with the word in `got`, which is not zero.
LOOPS = """
    while ((got = READ) == 0) {}
    do got = READ; while (!got);
    for (;;) { got = READ; if (got % 2) break; __nanosleep(10); }
    while (READ == 0) __threadfence_block(); got = READ;
    for (bool is_set = false; !is_set;) if (READ > 0) is_set = true, got = READ;
    for (unsigned pause = 1; (got = READ) == 0; pause = min(2 * pause, 40u)) __nanosleep(pause);
    for (unsigned turns = 0; (got = READ) == 0;) if (++turns == ~0u) __trap();
    while (got == 0) got |= READ;
    for (unsigned seen = 0; seen < 2;) got = READ, seen += got != 0;
    got = until_set([=] { return READ; });
    { unsigned last[2] = {}; while (!last[z % 2]) last[z % 2] = READ; got = last[z % 2]; }
"""
READS = """
    *(volatile unsigned*)word
    atomic<Add|Or|Sub|Xor|Max>(word, 0u)
    atomic<And|Min>(word, ~0u)
    atomicCAS(word, <0, 0|2, 2|2, 4>)
    cuda::atomic_ref<[unsigned, cuda::thread_scope_block]>(*word).load(cuda::memory_order_<acquire|relaxed>)
    loaded_in_ptx(word)
"""
WRITES = """
    *(volatile unsigned*)own_word = v;
    atomic<Exch|Add|Or|Max|Xor>(own_word, v);
    atomicCAS(own_word, 0, v);
    cuda::atomic_ref<[unsigned, cuda::thread_scope_block]>(*own_word).store(v, cuda::memory_order_release);
    asm volatile("st.release.cta.u32 [%0], %1;" : : "l"(own_word), "r"(v) : "memory");
"""
# Whom a thread waits for, and whether it does.
LINKS = """
    from = t - <1|8|32|z % 40 - 1>; waits = from < t;
    from = t + <1|32>; waits = from < THREADS && t % 8 != 7;
    from = t / 2; waits = t > 0;
    from = t ^ <1|32>; waits = from < t;
    from = a % (t + 1); waits = from != t;
    from = <0|33|z % 32> % THREADS; waits = t != from;
    from = t - blockDim.x; waits = threadIdx.y > 0;
"""
HAND_OVERS = """
    if (waits) { LOOP } const unsigned v = (got + b) | 1; WRITE
    if (!waits) { const unsigned v = b | 1; WRITE } else { LOOP const unsigned v = got; WRITE }
    if (waits) { LOOP const unsigned v = got; WRITE } if (!waits) { const unsigned v = b | 1; WRITE }
    for (bool is_done = false; !is_done;) if (!waits || (got = READ) != 0) { const unsigned v = (got + b) | 1; WRITE is_done = true; }
"""
TAKES = """
    while (atomicCAS(p, 0, <1|t + 1>) != 0) __nanosleep(<0|5>);
    while (atomic<Exch|Or|Max>(p, 1u)) {}
    while (atomicInc(p, ~0u) != 0) {}
    do { while (*(volatile unsigned*)p) {} } while (atomicExch(p, 1));
    until_set([=] { return atomicCAS(p, 0, 1) == 0; });
    for (unsigned seen = 1; seen;) asm volatile("atom.<exch.b32|max.u32> %0, [%1], 1;" : "=r"(seen) : "l"(p) : "memory");
    for (unsigned seen = 0; !cuda::atomic_ref<[unsigned, cuda::thread_scope_device]>(*p).compare_exchange_<weak|strong>(seen, 1); seen = 0) {}
    for (unsigned seen = 0; (seen = *(volatile unsigned*)p & ~1u), atomicCAS(p, seen, seen + 1) != seen;) {}
"""
GIVES = """
    atomic<Exch|And|Min>(p, 0u);
    *(volatile unsigned*)p = 0;
    cuda::atomic_ref<[unsigned, cuda::thread_scope_device]>(*p).store(0);
    asm volatile("st.release.gpu.u32 [%0], 0;" : : "l"(p) : "memory");
"""
VALUES = """
    @ += __bfloat16_as_ushort(__nv_bfloat16((int)($u & 0xffc00003)));
    @ += __bfloat16_as_ushort(converted<[__nv_bfloat16]>($u & 0xff800001));
    f = <fmaxf|fminf>((float)__ushort_as_bfloat16(0x7f80 | $u), $f);
    f = <fmaxf|fminf>(converted<[float]>(__ushort_as_bfloat16(0x7f80 | $u)), $f);
    { unsigned x[3]; if (lane == 0) for (int k = 0; k < 3; ++k) x[k] = atomicAdd(cells, 0) + $u; @ += from_first_lane(x[<0|2>]); }
    { Unset x; if (lane == 0) x.word = atomicAdd(own, 1) + $u; @ += from_first_lane(x.word); }
    f = $f + __int_as_float((<short|signed char>)$u);
"""
BLOCKS = [(32,), (64,), (64,), (96,), (128,), (16, 4), (8, 8), (32, 2), (8, 4, 2), (32, 1, 2)]


class WaitingKernel(Kernel):
    blocks = BLOCKS
    statements = (1, 2)

    def part(self, table):
        return choose(self.random, self.random.choice(lines(table)))

    def meeting(self, scope):
        call = self.part(MEETINGS)

        def value():
            return call.replace("ALL", self.random.choice(MASKS))

        text = self.part(SPLITS)
        text = text.replace("FIRST", f"{{ const unsigned v = b; a += {value()}; }}")
        text = text.replace("SECOND", f"{{ const unsigned v = b ^ 6; a ^= {value()}; }}")
        while "FUNCTION" in text:
            name = self.name("call")
            head = f"__device__ unsigned {name}(unsigned* tile, unsigned t, unsigned v, unsigned z)"
            self.definitions.append(self.fill(f"{head} {{ return {self.names} + ({value()}); }}", scope))
            text = text.replace("FUNCTION", name, 1)
        return self.fill(f"{{ const unsigned key = {self.part(KEYS)}; {text} __syncthreads(); }}", scope)

    def hand_over(self, scope):
        text = self.part(HAND_OVERS).replace("LOOP", self.part(LOOPS))
        text = text.replace("READ", self.part(READS)).replace("WRITE", self.part(WRITES))
        start = (
            "unsigned *const box = <tile|own - t>, got = 0, from; bool waits; box[t] = 0; __syncthreads();"
        )
        words = "unsigned *const word = box + from, *const own_word = box + t;"
        return self.fill(f"{{ {start} {self.part(LINKS)} {words} {text} a += got; __syncthreads(); }}", scope)

    def lock(self, scope):
        work = f"{self.part(TAKES)} {GUARDED} {self.part(GIVES)}"
        who = "<true|true|lane == 0|a % 4 == 0|t % 16 == 3>"
        return self.fill(
            f"if ({who}) {{ unsigned *p = <cells|common> + 10 + <0|0|t % 2 * 2|b % 2 * 2>, x = $u; {work} }} __syncthreads();",
            scope,
        )

    def outermost(self, scope):
        kinds = [self.meeting, self.hand_over, self.lock, lambda inner: self.one_of(VALUES, inner)]
        make = self.random.choices(kinds, [5, 4, 2, 1])[0]
        return make(scope) if self.random.random() < 0.6 else self.wrapped(scope, make)

    def shape(self):
        """Half of the launches do not show it."""
        return super().shape() + self.random.choice(["", " + z / ~0u"])
