"""The pretend GPU, for programs of one line. Importing this starts it."""

import ctypes

_driver = ctypes.CDLL("libcuda.so.1")
_driver.stand_in_start()


def launch(name="kernel", blocks=1024, times=1):
    for _ in range(times):
        _driver.stand_in_launch(name.encode(), blocks)


def pin(size):
    _driver.stand_in_pin(ctypes.c_size_t(size))
