"""A code object's memory image, symbols and instructions."""

import functools
import re
import struct
import subprocess
from dataclasses import dataclass

OBJDUMP = "llvm-objdump-22"
FLAGS = {"clamp", "sc0", "sc1", "nt", "glc", "slc", "row_mirror", "row_half_mirror"}


@dataclass
class Instruction:
    text: str
    size: int

    @functools.cached_property
    def _words(self):
        return re.findall(r"(?:[^\s,\[(]|\[[^\]]*\]|\([^)]*\))+", self.text)

    @functools.cached_property
    def name(self):
        return re.sub(r"_(e32|e64|sdwa|dpp)$", "", self._words[0])

    @functools.cached_property
    def modifiers(self):
        return dict(
            word.partition(":")[::2] for word in self._words[1:] if word in FLAGS or re.match(r"\w+:", word)
        )

    @functools.cached_property
    def operands(self):
        return [word for word in self._words[1:] if word.partition(":")[0] not in self.modifiers]

    def number(self, modifier, default=0):
        return int(self.modifiers[modifier], 0) if modifier in self.modifiers else default

    def bit(self, modifier, index, default=0):
        """An element of a modifier such as op_sel:[0,1]."""
        return int(self.modifiers[modifier][1 + 2 * index]) if modifier in self.modifiers else default


class CodeObject:
    def __init__(self, path):
        elf = path.read_bytes()
        self.image = bytearray()
        (table,), (count,) = struct.unpack_from("<Q", elf, 32), struct.unpack_from("<H", elf, 56)
        for i in range(count):
            kind, _, offset, address, _, size, memory_size, _ = struct.unpack_from(
                "<2I6Q", elf, table + 56 * i
            )
            if kind == 1:
                self.image = self.image.ljust(address + memory_size, b"\0")
                self.image[address : address + size] = elf[offset : offset + size]
        listing = subprocess.check_output([OBJDUMP, "-d", "-t", "-R", path], text=True)
        symbols = re.findall(r"(?m)^([0-9a-f]{16}) [lgw ] .*\t.* (\S+)$", listing)
        self.symbols = {name: int(address, 16) for address, name in symbols}
        # The image is loaded at address 0, so a symbol's value is its address.
        for place, name, addend in re.findall(
            r"(?m)^([0-9a-f]{16}) R_AMDGPU_\w+64 +([^\s+]+)\+?(\w*)", listing
        ):
            struct.pack_into(
                "<Q", self.image, int(place, 16), self.symbols.get(name, 0) + int(addend or "0", 0)
            )
        self.instructions = {
            int(address, 16): Instruction(text.strip(), 4 * len(words.split()))
            for text, address, words in re.findall(r"(?m)^\t(.*)// ([0-9A-F]+):((?: [0-9A-F]{8})+)", listing)
        }
