"""The pretend GPU, for programs of one line. Importing this starts it."""

import ctypes

_driver = ctypes.CDLL("libcuda.so.1")
_driver.stand_in_start()


def launch(name="kernel", blocks=1024, times=1, us=10, stream=0, takes_pinned=False):
    for _ in range(times):
        _driver.stand_in_launch(name.encode(), blocks, us, stream, takes_pinned)


def sync():
    _driver.stand_in_sync()


def is_watched():
    return bool(_driver.stand_in_is_watched() & 0xFF)


def create_stream():
    _driver.stand_in_create_stream()


def pin(size):
    _driver.stand_in_pin(ctypes.c_size_t(size))


def load(path):
    with open(path, "rb") as file:
        cubin = file.read()
    _driver.stand_in_load(cubin, ctypes.c_size_t(len(cubin)))
