"""Stands in for TileLang's compiled kernel launcher, which needs an NPU to be of any use."""


class CythonKernelWrapper:
    def __init__(self, *_: object) -> None:
        raise RuntimeError("this TileLang can lower kernels but not launch them")
