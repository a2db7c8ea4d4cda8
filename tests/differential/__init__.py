"""Checks every PTX lowering against the real instruction.

probes.py makes a tiny kernel of each instruction that `kernwright ptx` lists, and operands.py its inputs.
record.py runs them on an NVIDIA GPU, and recording.py keeps what they gave. replay.py runs their ports:
on the CPU, and as gfx942 code.
"""
