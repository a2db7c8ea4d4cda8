"""Runs one block of a generated Ascend kernel under random schedules, as a second opinion on `check`.

It shares no code and no method with the checker. The kernel is turned into Python line by line, and
instructions really start and finish. Harm is what is seen to happen: two conflicting instructions
in flight at once or out of their order, a hang, or a flag in the wrong state. It knows only the
routines in our kernels.
"""

import functools
import random
import re
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field, replace
from itertools import takewhile

SIZES = {"half": 2, "bfloat16_t": 2, "float": 4, "uint8_t": 1}
ARENAS = {
    "ub": "UB",
    "ubuf": "UB",
    "l1": "L1",
    "cbuf": "L1",
    "l0a": "L0A",
    "l0b": "L0B",
    "l0c": "L0C",
    "cc": "L0C",
}
TILES = {"TileUbData": "UB", "TileMatL1": "L1", "TileMatL0A": "L0A", "TileMatL0B": "L0B", "TileAcc": "L0C"}


@dataclass
class View:
    memory: str
    address: int
    size: int  # of an element
    count: int = 0

    def __getitem__(self, index):
        return replace(self, address=self.address + index * self.size)

    __add__ = __getitem__

    def __matmul__(self, operand):  # a pointer cast
        return replace(operand, size=self.size) if isinstance(operand, View) else self


@dataclass
class Work:
    """Its operands are bit masks of 32-byte blocks, by memory."""

    position: int  # in its program
    reads: dict = field(default_factory=lambda: defaultdict(int))
    writes: dict = field(default_factory=lambda: defaultdict(int))

    def clashes_with(self, other):
        return any(
            mask & (b.writes.get(memory, 0) | b.reads.get(memory, 0))
            for a, b in ((self, other), (other, self))
            for memory, mask in a.writes.items()
        )


REWRITES = [
    (r"^__gm__ (\w+) \*(\w+) = .*", r"\2 = View('\2', 0, SIZES['\1'])"),
    (r"^AscendC::GlobalTensor<(\w+)> (\w+);", r"\2 = View('\2', 0, SIZES['\1'])"),
    (
        r"^auto (\w+) = ascend_(\w+)\.GetWithOffset<(\w+)>\((\d+), (\d+)\);",
        r"\1 = View(ARENAS['\2'], \5, SIZES['\3'], \4)",
    ),
    (
        r"^(AscendC::T(Pipe|Buf)|pipe\.|\w+\.SetGlobalBuffer|KERNEL_TASK|set_(ffts|mask|vector)|asc_(init|set_)).*",
        "pass",
    ),
    (r"\b(AscendC|HardEvent|tl|ascend|ascend_pto|pto|layout|PadValue|cce)::", ""),
    (
        rf"^({'|'.join(TILES)})\w*<(\w+), (\d+), (\d+).*> (\w+);",
        r"\5 = View(TILES['\1'], 0, SIZES['\2'], \3 * \4)",
    ),
    (r"^__\w+__ \w+ \*(\w+) =", r"\1 ="),
    (r"\(__(\w+)__ (\w+) ?\*\)", r"View(ARENAS.get('\1'), 0, SIZES['\2'])@"),
    (r"\((bool|int32_t)\)|static_cast<\w+>|&(?=\()|^(auto|int32_t) ", ""),
    (r"(Shape|Stride)<[^>]*>\(\)|\(uint32_t\[\]\)\{[^}]*\}|\d\.\d+e[-+]\d+f", "0"),
    (r"^for \(int32_t (\w+) = 0; \w+ < (.*); \+\+\w+\) \{", r"for \1 in range(\2): {"),
    (r"^if (.*) \{", r"if \1: {"),
    (r"^#if defined\((\w+)\)", r"if \1: {"),
    (r"^#endif", "}"),
    (r"^(\w+)<(.*?)> ?\(", r"\1([\2], "),
    (r"/", "//"),
    (r"&&", " and "),
    (r"\|\|", " or "),
    (r"EVENT_ID|;$", ""),
]


@functools.cache
def translate_line(line):
    for pattern, replacement in REWRITES:
        line = re.sub(pattern, replacement, line)
    # In these kernels a conditional expression only shortens a ragged last tile, and none is ragged.
    return re.sub(r"\(\([^?,]*\? (\d+) :[^,]*,", r"\1,", line)


def translate(source):
    """Python with the kernel's own line numbers."""
    lines = source.splitlines()
    start = next(number for number, line in enumerate(lines) if "__global__" in line)
    tensors = re.findall(r"__gm__ (\w+)\* (\w+)", lines[start])
    out = [""] * start + ["; ".join(f"{name} = View('{name}', 0, SIZES['{kind}'])" for kind, name in tensors)]
    depth = 0
    for text in lines[start + 1 : lines.index("}", start)]:
        line = translate_line(text.strip())
        if line == "}":
            out.append(" " * depth + "pass")
            depth -= 1
        elif line == "} else {":
            out.append(" " * (depth - 1) + "else:")
        else:
            out.append(" " * depth + line.removesuffix("{"))
            depth += line.endswith("{")
    return compile("\n".join(out), "kernel", "exec")


class Recorder(dict):
    """The names that a kernel sees. Calls append to `program`, and any other name stands for itself."""

    def __init__(self, core, values, is_pto):
        cube = core == 0
        super().__init__(
            values,
            View=View,
            SIZES=SIZES,
            ARENAS=ARENAS,
            TILES=TILES,
            range=range,
            true=1,
            false=0,
            block_idx=0,
        )
        self.update(ASCEND_IS_AIC=cube, ASC_IS_AIC=cube, __DAV_C220_CUBE__=cube)
        self.update(ASCEND_IS_AIV=not cube, ASC_IS_AIV=not cube, __DAV_C220_VEC__=not cube)
        for name in ("GetBlockIdx", "get_block_idx", "dim3"):
            self[name] = lambda *_: 0
        for name in ("GetSubBlockIdx", "get_subblockid", "asc_get_sub_block_id"):
            self[name] = lambda: max(core - 1, 0)
        self.core, self.is_pto, self.program, self.has_used_lock = core, is_pto, [], False

    def __missing__(self, name):
        if name in ("Exp", "Add", "Sub", "Mul", "Div", "Max", "Relu", "Fill"):
            return lambda *arguments: self.vector(arguments, arguments[-1])
        if name in ("TADD", "TRELU", "TEXP", "Broadcast", "reduce_max", "reduce_sum", "copy_ub_to_ub"):
            return lambda *arguments: self.vector(arguments, None)
        return getattr(self, name.removesuffix("_dynamic"), name.removeprefix("PIPE_"))

    def work(self, pipe, writes, reads):
        """Each operand is a view and a number of elements, and perhaps the core whose UB it is in."""
        work = Work(len(self.program))
        for masks, operands in ((work.writes, writes), (work.reads, reads)):
            for view, count, *owner in operands:
                memory = (view.memory, *(owner or [self.core])) if view.memory == "UB" else view.memory
                masks[memory] |= ((1 << max(count * view.size // 32, 1)) - 1) << (view.address // 32)
        self.program.append(("work", pipe, work))

    def vector(self, arguments, count):
        views = [(view, count or view.count) for view in arguments if isinstance(view, View)]
        self.work("V", views[:1], views[1:])

    def set_flag(self, source, target, number):
        self.program.append(("set", source, [(self.core, source, target, number)]))

    def wait_flag(self, source, target, number):
        self.program.append(("wait", target, [(self.core, source, target, number)]))

    def pair(self, source, target, number):
        self.set_flag(source, target, number)
        self.wait_flag(source, target, number)

    def pipe_barrier(self, pipe):
        self.program.append(("barrier", pipe, None))

    def cross_set(self, pipe, number):
        targets = (
            [(1, "flag", 0, number), (2, "flag", 0, number)]
            if self.core == 0
            else [(0, "flag", self.core, number)]
        )
        self.program.append(("set", pipe, targets))

    def wait_cross_flag(self, number):
        sources = [1, 2] if self.core == 0 else [0]
        self.program.append(("wait", "S", [(self.core, "flag", source, number) for source in sources]))

    def asc_sync_intra_arrive(self, pipe, number):
        target = (
            (1 + number // 16, "flag", 0, number % 16) if self.core == 0 else (0, "flag", self.core, number)
        )
        self.program.append(("set", pipe, [target]))

    def asc_sync_intra_wait(self, pipe, number):
        source = 1 + number // 16 if self.core == 0 else 0
        self.program.append(("wait", pipe, [(self.core, "flag", source, number % 16)]))

    def SetFlag(self, event, number):
        self.set_flag(*event[0].split("_"), number)

    def WaitFlag(self, event, number):
        self.wait_flag(*event[0].split("_"), number)

    def set_flag_pipeline(self, pipes, number):
        self.set_flag(*pipes, number)

    def wait_flag_pipeline(self, pipes, number):
        self.wait_flag(*pipes, number)

    def PipeBarrier(self, pipe):
        self.pipe_barrier(pipe[0])

    def CrossCoreSetFlag(self, mode_and_pipe, number):
        self.cross_set(mode_and_pipe[1], number)

    def ffts_cross_core_sync(self, pipe, word):
        self.cross_set(pipe, word >> 8)

    CrossCoreWaitFlag = wait_cross_flag
    asc_sync_notify = set_flag
    asc_sync_wait = wait_flag

    def TASSIGN(self, tile, address):
        tile.address = address

    def copy(self, pipe, memory, template, arguments):
        """Every tensor that our kernels write is dense, so a tile in GM counts as one run."""
        destination, source, _, rows, columns, *_ = arguments
        if self.is_pto:
            address, offset, rows, columns = arguments[3:]
            on_chip = View(memory, address, SIZES[template[1]])[offset]
            destination, source = (on_chip, arguments[0]) if pipe == "MTE2" else (arguments[0], on_chip)
        self.work(pipe, [(destination, rows * columns)], [(source, rows * columns)])

    def copy_gm_to_l1(self, template, *arguments):
        self.copy("MTE2", "L1", template, arguments)

    def copy_gm_to_ub(self, template, *arguments):
        self.copy("MTE2", "UB", template, arguments)

    def copy_ub_to_gm(self, template, *arguments):
        self.copy("MTE3", "UB", template, arguments)

    def copy_l0c_to_gm(self, template, *arguments):
        self.copy("FIX", "L0C", template, arguments)

    def copy_l1_to_l0a(self, template, destination, source, *_):
        count = template[1] * template[2]
        self.work("MTE1", [(destination, count)], [(source, count)])

    copy_l1_to_l0b = copy_l1_to_l0a

    def mma(self, template, a, b, c, *_):
        self.work("M", [(c, template[2] * template[3])], [(a, 64 * 64), (b, 64 * 64)])

    def through_l0(self, a, b, c, sizes, between):
        m, n, k = sizes
        assert k <= 128, "one slice of K is all that is simulated"
        slots = [(View("L0A", 0, a.size), m * k), (View("L0B", 0, b.size), k * n)]
        self.work("MTE1", slots, [(a, m * k), (b, k * n)])
        between()
        self.work("M", [(c, m * n)], slots)

    def gemm_v0(self, template, a, b, c, *_):
        number = int(self.is_pto)
        self.pair("MTE2", "MTE1", number)
        if not self.is_pto:
            self.pair("FIX", "M", 0)
            self.set_flag("M", "MTE1", 1)
        self.pair("M", "MTE1", number)
        self.through_l0(a, b, c, template[2:5], lambda: self.pair("MTE1", "M", number))
        if not self.is_pto:
            self.pair("M", "MTE1", 0)
            self.wait_flag("M", "MTE1", 1)
        self.pair("MTE1", "MTE2", number)
        self.pair("M", "FIX", number)

    def ascend_gemm_l1(self, template, c, a, b, *_):
        m, k, n = template[:3]
        # Its lock passes from M to MTE1 and back, as two events would.
        self.take_lock_back()
        self.through_l0(a, b, c, (m, n, k), lambda: self.pair("MTE1", "M", "lock"))
        self.set_flag("M", "MTE1", "lock")
        self.has_used_lock = True

    def take_lock_back(self):
        if self.has_used_lock:
            self.wait_flag("M", "MTE1", "lock")

    def asc_copy_gm2l1_nd2nz(self, destination, _source, _stride, _cache, rows, columns, *_):
        self.work("MTE2", [(destination, rows * columns)], [])

    def asc_copy_l0c2gm(self, destination, source, columns, rows, *_):
        self.work("FIX", [(destination, rows * columns)], [(source, rows * columns)])

    def asc_copy_l0c2ub(self, destination, source, columns, rows, *_):
        self.work(
            "FIX", [(destination, rows * columns // 2, core) for core in (1, 2)], [(source, rows * columns)]
        )

    def asc_copy_ub2gm_align(self, destination, source, _rows, length, *_):
        self.work("MTE3", [(destination, length)], [(source, length)])

    def asc_vf_call(self, _function, _threads, tile):
        self.work("V", [(tile, 32 * 128)], [])  # the ReLU of gemm_relu, in place


class HarmError(Exception):
    pass


class Run:
    """Starts whatever can start, and finishes work only when nothing can: the slowest pipe's last."""

    def __init__(self, programs, order, chance):
        self.programs = [deque(program) for program in programs]
        self.order, self.chance = order, chance
        self.queues = defaultdict(deque)
        self.in_flight = defaultdict(list)  # work, and the sets that wait for the work before them
        self.started = defaultdict(list)
        self.counters = Counter()

    def start(self, lane, kind, detail):
        flying = self.in_flight[lane]
        if kind == "barrier":
            return not flying
        if kind == "wait":
            if not all(self.counters[key] for key in detail):
                return False
            self.counters.subtract(detail)
            return True
        if kind == "work":
            for other, items in self.in_flight.items():
                # The compiler orders V with V, and the matrix unit accumulates in order.
                if other == lane and lane[1] in ("V", "M"):
                    continue
                rivals = [item for item in items if isinstance(item, Work)]
                if other[0] == lane[0]:
                    rivals += takewhile(
                        lambda item: item.position > detail.position, reversed(self.started[other])
                    )
                if any(map(detail.clashes_with, rivals)):
                    raise HarmError("race")
            self.started[lane].append(detail)
        flying.append(detail)
        self.fire_sets(flying)
        return True

    def fire_sets(self, flying):
        while flying and not isinstance(flying[0], Work):
            self.counters.update(flying.pop(0))

    def issue(self, core):
        program = self.programs[core]
        before = len(program)
        while program:
            kind, pipe, detail = program[0]
            if pipe == "ALL" and any(
                self.queues[lane] or self.in_flight[lane] for lane in self.order if lane[0] == core
            ):
                break
            if pipe == "S" and not self.start((core, pipe), kind, detail):
                break
            if pipe not in ("ALL", "S"):
                self.queues[core, pipe].append((kind, detail))
            program.popleft()
        return len(program) < before

    def start_all(self):
        moved = True
        while moved:
            moved = sum(map(self.issue, range(3)))
            for lane in self.order:
                queue = self.queues[lane]
                while queue and self.start(lane, *queue[0]):
                    queue.popleft()
                    moved = True

    def play(self):
        self.start_all()
        while busy := [lane for lane in self.order if self.in_flight[lane]]:
            flying = self.in_flight[self.chance.choice(busy[:-1] or busy)]
            flying.pop(0)
            self.fire_sets(flying)
            self.start_all()
        if any(self.programs) or any(self.queues.values()):
            raise HarmError("deadlock")
        if +self.counters:
            raise HarmError("leftover")


def sets_an_event_twice(program):
    """An event is one bit."""
    pending = Counter()
    for kind, _, detail in program:
        if kind in ("set", "wait") and detail[0][1] != "flag":
            pending[detail[0]] += 1 if kind == "set" else -1
            if pending[detail[0]] > 1:
                return True
    return False


def harm_in(source, values=(), schedules=20):
    """What goes wrong in some schedule: "race", "deadlock", "leftover", "set twice", or None."""
    code = translate(source)
    programs = []
    for core in range(3):
        recorder = Recorder(core, dict(values), "pto/common.h" in source)
        if core == 0 or "__cube__" not in source:
            exec(code, {"__builtins__": {}}, recorder)
        recorder.take_lock_back()
        programs.append(recorder.program)
    if any(map(sets_an_event_twice, programs)):
        return "set twice"
    lanes = sorted(
        {
            (core, pipe)
            for core, program in enumerate(programs)
            for _, pipe, _ in program
            if pipe not in ("ALL", "S")
        }
    )
    for seed in range(schedules):
        chance = random.Random(seed)
        slowest = lanes[seed % len(lanes)]
        order = [lane for lane in chance.sample(lanes, len(lanes)) if lane != slowest] + [slowest]
        try:
            Run(programs, order, chance).play()
        except HarmError as harm:
            return str(harm)
    return None
