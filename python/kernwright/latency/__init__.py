"""What a kernel launch costs from Python: `python -m kernwright.latency`.

Only the launching happens here. The program checks the flags, supplies the kernels and writes the
report, so the two versions cannot drift apart.
"""
